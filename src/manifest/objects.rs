//! Reading manifests: many documents and lists, and saying what a file is when it is none of those.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use serde_json::Value;

use super::{
    source::{Error, Origin, Source},
    yaml,
};
use crate::api::{GroupKind, Kind, Text, text};

/// One object as a file gives it, before the server has seen it.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub json: Shared,
    pub origin: Origin,
}

/// JSON that is copied only when it is changed. Every copy of a run holds all of its manifests.
#[derive(Clone, Debug)]
pub struct Shared(Arc<Value>);

impl Deref for Shared {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl DerefMut for Shared {
    fn deref_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.0)
    }
}

impl Manifest {
    pub fn new(json: Value, origin: Origin) -> Self {
        Self { json: Shared(Arc::new(json)), origin }
    }

    pub fn kind(&self) -> &str {
        self.json["kind"].as_str().unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.json["apiVersion"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.json["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The namespace that it names, if any.
    pub fn namespace(&self) -> Option<&str> {
        self.json["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind::of(self.api_version(), self.kind())
    }

    /// Its kind if that is simulated, and otherwise [`Kind::Other`].
    pub fn built_in_kind(&self) -> Kind {
        Kind::of(self.api_version(), self.kind())
    }

    /// Its kind with its group, as in `Deployment.apps`, then its namespace and name.
    pub fn identity(&self) -> (Text, Text, Text) {
        let GroupKind { group, kind } = self.group_kind();
        (text!("{kind}.{group}"), self.namespace().unwrap_or("default").into(), self.name().into())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.json["metadata"]["annotations"][key].as_str()
    }

    /// Whether it came out of a cluster, rather than being written to go into one.
    pub fn is_dumped(&self) -> bool {
        let meta = &self.json["metadata"];
        let status = &self.json["status"];
        ["uid", "creationTimestamp", "resourceVersion"]
            .iter()
            .any(|key| meta[key].as_str().is_some_and(|it| !it.is_empty()))
            || status["observedGeneration"].as_i64() > Some(0)
            || self.kind() == "Pod" && status["phase"].is_string()
    }
}

/// Every object in a file, with lists flattened.
pub fn parse(source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
    let documents = yaml::documents(&source.text).map_err(|broken| {
        mistaken_for_manifest(&source).unwrap_or_else(|| source.error_on(broken.line, unreadable(&broken.message)))
    })?;
    let mut manifests = Vec::new();
    for (document, json) in documents.into_iter().enumerate() {
        let origin = Origin { source: source.clone(), document, prefix: String::new(), finder: None };
        flatten(Manifest::new(json, origin), &mut manifests)
            .map_err(|error| mistaken_for_manifest(&source).unwrap_or(error))?;
    }
    Ok(manifests)
}

fn unreadable(message: &str) -> String {
    let cause = message.split_once(" at line ").map_or(message, |(cause, _)| cause);
    let lowered = cause.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| lowered.contains(word));
    if !mentions(&["budget", "limit"]) {
        format!("this is not valid YAML or JSON: {cause}")
    } else if mentions(&["alias", "anchor", "mergekeys"]) {
        "this file is past the limit of 50000 aliases and 10000 merge keys, which may stand for 1000000 values".into()
    } else if mentions(&["recursion", "depth"]) {
        "this file is nested past the limit of 64 levels in YAML, or 128 in JSON".into()
    } else {
        format!("this file is too large: {cause}")
    }
}

pub(super) fn flatten(mut manifest: Manifest, into: &mut Vec<Manifest>) -> Result<(), Error> {
    let origin = manifest.origin.clone();
    let list = match &mut *manifest.json {
        Value::Null => return Ok(()),
        Value::Array(items) => Some(("", std::mem::take(items))),
        Value::Object(fields)
            if fields.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List")) =>
        {
            fields
                .remove("items")
                .map(|items| ("items", if let Value::Array(items) = items { items } else { Vec::new() }))
        }
        Value::Object(_) => None,
        _ => return Err(origin.error("", "this is text, not a Kubernetes object with an apiVersion and a kind")),
    };
    if let Some((field, items)) = list {
        for (index, mut json) in items.into_iter().enumerate() {
            // The items of a typed list, as the API returns one, have no kind of their own.
            if let (Some(kind), Value::Object(fields)) = (manifest.kind().strip_suffix("List"), &mut json)
                && !kind.is_empty()
            {
                fields.entry("kind").or_insert(kind.into());
                fields.entry("apiVersion").or_insert(manifest.api_version().into());
            }
            let prefix = format!("{}{field}[{index}].", origin.prefix).trim_start_matches('[').into();
            flatten(Manifest::new(json, Origin { prefix, ..origin.clone() }), into)?;
        }
        return Ok(());
    }
    check_shape(&manifest)?;
    into.push(manifest);
    Ok(())
}

/// Refuses what parses but cannot be an object.
fn check_shape(manifest: &Manifest) -> Result<(), Error> {
    let (json, origin) = (&manifest.json, &manifest.origin);
    let flattened = ["containers", "replicas", "name"].iter().any(|key| json.get(key).is_some());
    if json.get("metadata").is_some_and(Value::is_null) && flattened {
        let message = "this YAML has lost its indentation, as happens when it is pasted into a chat or a ticket: \
                       give the original file, or run `kubectl get … -o yaml` again";
        return Err(origin.error("metadata", message));
    }
    if manifest.kind() == "Kustomization" || json.get("op").is_some() && json.get("path").is_some() {
        return Err(
            origin.error("kind", "this is a piece of a kustomization: give the output of `kustomize build` instead")
        );
    }
    if let Some(missing) = ["kind", "apiVersion"].into_iter().find(|key| json[key].as_str().is_none_or(str::is_empty)) {
        return Err(origin.error("", format!("this is not a Kubernetes object: it has no {missing}")));
    }
    let meta = &json["metadata"];
    let containers = json["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    if containers.map(|it| &it["image"]).chain([&meta["name"]]).filter_map(Value::as_str).any(|it| it.contains("{{")) {
        require_rendered(&origin.source)?;
    }
    if !(meta.is_object() || meta.is_null()) || meta["name"].is_object() {
        return Err(origin.error("metadata", "metadata must be a map whose name is a string"));
    }
    Ok(())
}

/// Recognises what people give in place of a manifest.
fn mistaken_for_manifest(source: &Source) -> Option<Error> {
    let find = |test: &dyn Fn(&str) -> bool| source.text.lines().position(test).map(|index| index + 1);
    let is_table = |line: &str| {
        let columns: Vec<&str> = line.split_whitespace().take(20).collect();
        columns.len() > 1 && ["NAME", "NAMESPACE", "LAST"].contains(&columns[0]) && !line.contains(char::is_lowercase)
    };
    const DUMP: &str = "`kubectl get deploy,rs,sts,ds,controllerrevisions,job,pods,pvc,quota,events -o yaml`";
    let (line, message) = if let Some(line) = find(&is_table) {
        (
            line,
            format!(
                "this is a table from `kubectl get`, which leaves out what is needed: give the output of {DUMP} instead"
            ),
        )
    } else if let Some(line) = find(&|line| line.starts_with("Name:")).filter(|_| source.text.contains("\nNamespace:"))
    {
        (
            line,
            format!(
                "this is the output of `kubectl describe`, which cannot be read back: give the output of {DUMP} instead"
            ),
        )
    } else if let Some(line) = find(&is_go_template) {
        (line, UNRENDERED.into())
    } else if let Some(line) = find(&|line| line.starts_with("```")) {
        (line, "this is a Markdown code block: remove the lines of backticks".into())
    } else {
        let is_pasted =
            |line: &str| line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}');
        let message = "this line has a no-break space, as text from a web page may: replace each with a plain space";
        (find(&is_pasted)?, message.into())
    };
    Some(source.error_on(line, message))
}

const UNRENDERED: &str = "this is an unrendered Helm chart template: render it with `helm template` first";

fn is_go_template(line: &str) -> bool {
    const STARTS: [&str; 10] =
        [".", "$", "/*", "if ", "include ", "template ", "range ", "with ", "define ", "toYaml "];
    let mut actions = line.split('#').next().unwrap_or_default().split("{{").skip(1);
    actions.any(|action| STARTS.iter().any(|it| action.trim_start_matches(['-', ' ']).starts_with(it)))
}

/// Refuses a chart's template that needs rendering, even if it happens to be valid YAML.
pub fn require_rendered(source: &Source) -> Result<(), Error> {
    source.text.lines().position(is_go_template).map_or(Ok(()), |index| Err(source.error_on(index + 1, UNRENDERED)))
}

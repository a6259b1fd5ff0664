//! Reading manifests: many documents, and lists.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use serde_json::Value;

use super::{
    mistaken::{check_shape, mistaken_for_manifest, require_no_message},
    source::{Error, Origin, Source},
    yaml::{self, Broken, Contents},
};
use crate::{
    api::{GroupKind, Kind, Text, text},
    words::count,
};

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

    /// As findings name it: `deployment/web`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind().to_lowercase(), self.name())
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

/// Every object in a file, with lists flattened. What is passed over goes into `notes`.
pub fn parse(source: Arc<Source>, notes: &mut Vec<String>) -> Result<Vec<Manifest>, Error> {
    manifests_in(yaml::read(&source.text), source, notes)
}

pub(super) fn manifests_in(
    read: Result<Contents, Broken>,
    source: Arc<Source>,
    notes: &mut Vec<String>,
) -> Result<Vec<Manifest>, Error> {
    let explained = |error: Error| mistaken_for_manifest(&source).unwrap_or(error);
    let contents = read.map_err(|broken| {
        let error = source.error_on(broken.line, broken.message);
        if broken.is_too_large { error } else { explained(error) }
    })?;
    if !contents.repeated.is_empty() {
        tell_repeats(&source, &contents, notes)?;
    }
    let mut manifests = Vec::new();
    for (document, json) in contents.documents.into_iter().enumerate() {
        let origin = Origin { source: source.clone(), document, prefix: String::new(), finder: None };
        require_no_message(&json, &origin).map_err(explained)?;
        flatten(Manifest::new(json, origin), &mut manifests).map_err(explained)?;
    }
    Ok(manifests)
}

/// The last of two equal keys wins. To lose a field that way is a note, and to lose an object is an error.
fn tell_repeats(source: &Source, contents: &Contents, notes: &mut Vec<String>) -> Result<(), Error> {
    const MOST_NOTES: usize = 10;
    let mut maps = Vec::new();
    source.outlines().iter().for_each(|outline| outline.find_repeats(&mut maps));
    for repeats in &maps {
        let has = |key: &str| repeats.iter().any(|it| it.key == key);
        if (has("kind") || has("apiVersion")) && (has("metadata") || has("items")) {
            let message = "a second object begins here with no `---` before it, so kubectl would drop the first: \
                           put a line of `---` between documents, or a `-` before each item of a list";
            return Err(source.error_on(repeats[0].second_line, message));
        }
    }
    let mut lossy = maps.iter().flatten().filter(|it| contents.repeated.contains(it.key));
    for repeat in lossy.by_ref().take(MOST_NOTES) {
        let ((name, line), (_, first)) = (source.place(repeat.second_line), source.place(repeat.first_line));
        notes.push(format!(
            "{name}:{line}: `{}` is also on line {first}; only the last counts, as in kubectl",
            repeat.key
        ));
    }
    if let more @ 1.. = lossy.count() {
        notes.push(format!("{} has {}", source.name, count(more, "more repeated key")));
    }
    Ok(())
}

pub(super) fn flatten(mut manifest: Manifest, into: &mut Vec<Manifest>) -> Result<(), Error> {
    let origin = manifest.origin.clone();
    let list = match &mut *manifest.json {
        Value::Null => return Ok(()),
        Value::Array(items) => Some(("", std::mem::take(items))),
        Value::Object(fields)
            if fields.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List")) =>
        {
            match fields.remove("items") {
                None => None,
                Some(Value::Null) => return Ok(()),
                Some(Value::Array(items)) => Some(("items", items)),
                Some(_) => return Err(origin.error("items", "`items` must be a list: put a `-` before each object")),
            }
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

//! Saying what a file is when it is no manifest.

use serde_json::Value;

use super::{
    Manifest,
    source::{Error, Origin, Source},
};
use crate::api::{catalog, is_secret};

/// Refuses what parses but cannot be an object.
pub(super) fn check_shape(manifest: &Manifest) -> Result<(), Error> {
    let (json, origin) = (&manifest.json, &manifest.origin);
    let flattened = ["containers", "replicas", "name"].iter().any(|key| json.get(key).is_some());
    if json.get("metadata").is_some_and(Value::is_null) && flattened {
        let message = "this YAML has lost its indentation, as happens when it is pasted into a chat or a ticket: \
                       give the original file, or run `kubectl get … -o yaml` again";
        return Err(origin.error("metadata", message));
    }
    if is_kustomization(json) || json.get("op").is_some() && json.get("path").is_some() {
        return Err(
            origin.error("kind", "this is a piece of a kustomization: give the output of `kustomize build` instead")
        );
    }
    if json.as_object().is_some_and(|fields| fields.is_empty()) {
        return Err(origin.error("", "this is an empty map, which kubectl refuses too: remove it"));
    }
    if let Some(missing) = ["kind", "apiVersion"].into_iter().find(|key| json[key].as_str().is_none_or(str::is_empty)) {
        return Err(origin.error("", format!("this is not a Kubernetes object: it has no {missing}")));
    }
    require_possible_kind(manifest)?;
    // The server's refusal would quote such a key.
    let is_joined = |(key, value): (&String, &Value)| value.is_null() && key.contains([':', '=']);
    for field in ["data", "stringData"].into_iter().filter(|_| is_secret(json)) {
        if json[field].as_object().is_some_and(|values| values.iter().any(is_joined)) {
            return Err(origin.error(field, format!("a key of {field} has no value: write `key: value`, with a space")));
        }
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

/// Refuses a mangled kind, which would otherwise pass for a custom one that is not simulated.
fn require_possible_kind(manifest: &Manifest) -> Result<(), Error> {
    let kind = manifest.kind();
    let is_miscased = |entry: &&catalog::Entry| entry.name != kind && entry.name.eq_ignore_ascii_case(kind);
    // The server refuses a miscased kind that is applied, but it never sees a dump.
    let meant = catalog::CATALOG
        .iter()
        .find(is_miscased)
        .filter(|_| manifest.is_dumped() && !manifest.api_version().contains('.'));
    let problem = match meant {
        Some(entry) => format!("there is no kind {kind:?}: did you mean `{}`?", entry.name),
        None if kind.chars().all(|sign| sign.is_ascii_alphanumeric() || sign == '-') => return Ok(()),
        None => format!("{kind:?} cannot be a kind, which has only ASCII letters, digits and hyphens"),
    };
    Err(manifest.origin.error("kind", problem))
}

/// Whether it is input for `kustomize`. Flux has a custom resource of the same kind, in another group.
pub(super) fn is_kustomization(json: &Value) -> bool {
    let group = catalog::group_of(json["apiVersion"].as_str().unwrap_or_default());
    group == "kustomize.config.k8s.io" || group.is_empty() && json["kind"] == "Kustomization"
}

/// Whether a document is meant for a cluster, even if it is faulty. Other tools' settings have a `kind` too.
pub(super) fn resembles_object(json: &Value) -> bool {
    let (kind, api_version) = (json["kind"].as_str(), json["apiVersion"].as_str());
    let has = |key: &str| json.get(key).is_some();
    match json {
        Value::Array(items) => items.iter().any(resembles_object),
        _ if api_version.is_some_and(|it| it.starts_with("skaffold/")) => false,
        _ if has("metadata") && has("spec") || is_kustomization(json) => true,
        _ if api_version.is_some() && kind.is_some_and(|kind| catalog::by_kind(kind).is_some()) => true,
        _ => (kind.is_some() || api_version.is_some()) && ["metadata", "spec", "items", "objects"].into_iter().any(has),
    }
}

/// How the lines begin that tools print around their YAML, and what to say of each.
const MESSAGES: [(&[&str], &str); 4] = [
    (
        &["Error from server", "Error: ", "error: ", "Unable to connect to the server", "The connection to the server"],
        "this line is an error from the command that made the file, so objects may be missing: \
         run that command again until it succeeds, or remove the line",
    ),
    (
        &["Pulled: ", "Digest: "],
        "Helm prints `Pulled:` and `Digest:` when it fetches a chart, and they are not YAML objects: \
         remove both lines, or run `helm pull` first and `helm template` on the file that it saves",
    ),
    (
        &["NAME: ", "LAST DEPLOYED: ", "Release \"", "HOOKS:", "MANIFEST:"],
        "this is the report of `helm install` or `helm upgrade`, which has text around its manifests: \
         give the output of `helm template` or `helm get manifest` instead",
    ),
    (
        &["WARNING: ", "Warning: ", "walk.go:", "coalesce.go:", "manifest_sorter.go:", "No resources found"],
        "this line is a warning from the command that made the file: \
         remove it, and keep standard error out of the file (leave out `2>&1`)",
    ),
];

/// Refuses a tool's message that happens to be valid YAML, and so has become a field of the object beside it.
pub(super) fn require_no_message(document: &Value, origin: &Origin) -> Result<(), Error> {
    for key in document.as_object().into_iter().flat_map(|fields| fields.keys()) {
        let line = format!("{key}: ");
        if let Some((_, cause)) = MESSAGES[..2].iter().find(|it| it.0.iter().any(|start| line.starts_with(start))) {
            return Err(origin.error(key, cause));
        }
    }
    Ok(())
}

/// The first line that is a tool's message, and what to say of it.
fn first_message(source: &Source) -> Option<(usize, &'static str)> {
    // As in `W0131 09:30:00.000000`.
    let is_log = |line: &str| {
        let stamp = line.strip_prefix(['I', 'W', 'E']).and_then(|rest| rest.split_once(' '));
        stamp.is_some_and(|(date, _)| date.len() == 4 && date.parse::<u16>().is_ok())
    };
    let [.., warning] = &MESSAGES;
    source.text.lines().zip(1..).find_map(|(line, number)| {
        let known = MESSAGES.iter().find(|it| it.0.iter().any(|start| line.starts_with(start)));
        Some((number, known.or(is_log(line).then_some(warning))?.1))
    })
}

/// Recognises what people give in place of a manifest.
pub(super) fn mistaken_for_manifest(source: &Source) -> Option<Error> {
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
    } else if let Some((line, cause)) = first_message(source) {
        (line, cause.into())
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

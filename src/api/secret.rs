//! Hiding the values of Secrets.
//!
//! This lists what may be shown, and hides all else. So a value in a misspelt field, or in an annotation that some
//! tool has copied it to, is hidden too.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashMap;
use serde_json::Value;

/// What is printed in place of a value.
pub const HIDDEN: &str = "(hidden)";

const PUBLIC_METADATA: &str = "name generateName namespace labels uid resourceVersion generation creationTimestamp \
    deletionTimestamp deletionGracePeriodSeconds ownerReferences finalizers managedFields selfLink";

/// The prefixes of annotations that are known to hold no value.
const PUBLIC_ANNOTATIONS: [&str; 3] = ["helm.sh/", "meta.helm.sh/", "kubernetes.io/service-account."];

/// Replaces one value. It is told whether the value should be base64.
type Mask<'a> = dyn FnMut(&mut Value, bool) + 'a;

/// Hides the values of each Secret in some JSON, for printing. It looks into lists and Templates too.
pub fn hide_secret(json: &mut Value) {
    mask_within(json, &mut |value, _| *value = HIDDEN.into());
}

/// Whether this is a Secret, or was meant to be one. A reference to one is not.
pub fn is_secret(json: &Value) -> bool {
    let (Some(kind), has) = (json["kind"].as_str(), |key: &str| json.get(key).is_some()) else { return false };
    let is_custom = json["apiVersion"].as_str().is_some_and(|version| version.contains('.'));
    let is_named = ["secret", "secrets"].iter().any(|name| name.eq_ignore_ascii_case(kind));
    has("stringData") || is_named && (has("data") || has("metadata") && !is_custom)
}

/// Replaces values for a saved file. Equal values get one stand-in and others do not, so a replay makes the same
/// changes. A stand-in is only a number, so nobody can test a guess against it.
#[derive(Default)]
pub struct StandIns(FxHashMap<Vec<u8>, usize>);

impl StandIns {
    /// Whether nothing has been replaced.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The stand-in for one value. It is JSON if the value is, as that of a pull secret must be.
    pub fn of(&mut self, value: &[u8]) -> String {
        let next = self.0.len() + 1;
        let number = self.0.entry(value.into()).or_insert(next);
        match value.trim_ascii_start().first() {
            None => String::new(),
            Some(b'{') => format!(r#"{{"hidden":{number}}}"#),
            Some(_) => format!("hidden-{number}"),
        }
    }

    /// Replaces the values of each Secret in a document. Returns whether it has any.
    pub fn hide_within(&mut self, json: &mut Value) -> bool {
        mask_within(json, &mut |value, is_encoded| self.replace(value, is_encoded))
    }

    /// Replaces the values in one Secret, or in any kind of patch for one.
    pub fn hide(&mut self, body: &mut Value) {
        let mask = &mut |value: &mut Value, is_encoded| self.replace(value, is_encoded);
        let Value::Array(operations) = body else { return mask_at(body, &[], mask) };
        for operation in operations {
            let pointer = operation["path"].as_str().unwrap_or("/unknown");
            let steps: Vec<String> = pointer.split('/').skip(1).map(|step| step.replace("~1", "/")).collect();
            if let Some(value) = operation.get_mut("value") {
                mask_at(value, &steps.iter().map(String::as_str).collect::<Vec<_>>(), mask);
            }
        }
    }

    /// A value that the server would refuse gets a stand-in that it refuses too.
    fn replace(&mut self, value: &mut Value, is_encoded: bool) {
        *value = match value.as_str() {
            Some(HIDDEN) => return,
            Some(text) if is_encoded => match BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")) {
                Ok(bytes) => BASE64_STANDARD.encode(self.of(&bytes)).into(),
                Err(_) => format!("{} is not base64", self.of(text.as_bytes())).into(),
            },
            Some(text) => self.of(text.as_bytes()).into(),
            None => self.of(value.to_string().as_bytes()).len().into(),
        };
    }
}

/// Returns whether it has found a Secret.
fn mask_within(json: &mut Value, mask: &mut Mask) -> bool {
    if is_secret(json) {
        mask_at(json, &[], mask);
        return true;
    }
    let objects = (json["kind"] == "Template").then(|| json["objects"].to_string());
    let is_secret_list = json["kind"] == "SecretList";
    let mut has_found = false;
    match json {
        Value::Object(fields) if is_secret_list => {
            for item in fields.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
                mask_at(item, &[], mask);
                has_found = true;
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(|value| has_found |= mask_within(value, mask)),
        Value::Array(items) => items.iter_mut().for_each(|item| has_found |= mask_within(item, mask)),
        _ => {}
    }
    if let Some(objects) = objects.filter(|_| has_found) {
        mask_parameters(json, &objects, mask);
    }
    // What holds a Secret may repeat it in an annotation.
    if let Some(annotations) = json.get_mut("metadata").and_then(|it| it.get_mut("annotations")).filter(|_| has_found) {
        mask_at(annotations, &["metadata", "annotations"], mask);
    }
    has_found
}

/// `path` is where `json` is in its Secret.
fn mask_at(json: &mut Value, path: &[&str], mask: &mut Mask) {
    match (path, json) {
        (["apiVersion" | "kind" | "type" | "immutable"] | [.., "$patch" | "$retainKeys"], _) | (_, Value::Null) => {}
        (["metadata", field, ..], _) if PUBLIC_METADATA.split(' ').any(|public| public == *field) => {}
        (["metadata", "annotations", key], _) if PUBLIC_ANNOTATIONS.iter().any(|start| key.starts_with(start)) => {}
        (_, Value::Object(fields)) => {
            for (key, mut value) in std::mem::take(fields) {
                mask_at(&mut value, &[path, &[&key]].concat(), mask);
                // With no space after its colon, `{password:x}` is one key.
                let holds_value = key.contains([':', '=', ' ']);
                fields.insert(if holds_value { HIDDEN.into() } else { key }, value);
            }
        }
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| mask_at(item, &[path, &[""]].concat(), mask)),
        (_, value) => mask(value, matches!(path, ["data", _])),
    }
}

/// Masks the parameters of a Template that filled its Secrets, which have been masked. `before` is its objects until then.
fn mask_parameters(template: &mut Value, before: &str, mask: &mut Mask) {
    let (after, mut names) = (template["objects"].to_string(), String::new());
    gather_names(&template["objects"], &mut names);
    for parameter in template.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten() {
        let braced = format!("{{{}}}", parameter["name"].as_str().unwrap_or_default());
        let fills_secret = before.matches(&braced).count() > after.matches(&braced).count();
        // A parameter that also names something, or is a number elsewhere, is no password.
        let is_public = names.contains(&braced) || after.contains(&format!("${{{braced}}}"));
        if let Some(value) = parameter.get_mut("value").filter(|_| fills_secret && !is_public) {
            mask(value, false);
        }
    }
}

fn gather_names(json: &Value, names: &mut String) {
    names.extend(["name", "namespace", "image"].iter().filter_map(|key| json[key].as_str()));
    match json {
        Value::Object(fields) => fields.values().for_each(|value| gather_names(value, names)),
        Value::Array(items) => items.iter().for_each(|item| gather_names(item, names)),
        _ => {}
    }
}

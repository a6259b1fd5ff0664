//! Fields that a kind does not have, so that a misspelt one is never passed over in silence.

use serde_json::Value;

use super::Shape;
use crate::{
    api::{ApiError, FieldError, StatusReason},
    apiserver::decode::versions,
    words,
};

/// A field that the API does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// As in `spec.strategy.rollingUpdate.maxUnavaliable`.
    pub path: String,
    /// The same as a JSON pointer.
    pointer: String,
    /// The field that it most resembles.
    pub meant: Option<&'static str>,
    /// Inside a pod spec or a status, where it may simply be newer than rollsim.
    pub tolerated: bool,
}

impl Unknown {
    /// ": did you mean …?", or nothing.
    pub fn hint(&self) -> String {
        words::hint(self.meant)
    }

    /// Takes it out of the object in which it was found.
    pub fn remove_from(&self, json: &mut Value) {
        let (parent, key) = self.pointer.rsplit_once('/').unwrap_or_default();
        if let Some(Value::Object(fields)) = json.pointer_mut(parent) {
            fields.remove(&key.replace("~1", "/").replace("~0", "~"));
        }
    }
}

/// The fields of a manifest that its kind does not have. Nothing is known of a custom resource's.
pub fn unknown(json: &Value) -> Vec<Unknown> {
    let (api_version, kind) = versions::version_and_kind(json);
    if let Some(of) = super::of(api_version, kind) {
        let mut search = Search { path: Vec::new(), found: Vec::new() };
        search.value(json, &Shape::Object(of), false);
        search.found
    } else if versions::stored_type(api_version, kind).is_some() {
        let mut converted = json.clone();
        versions::convert(&mut converted);
        unknown(&converted)
    } else {
        Vec::new()
    }
}

/// Strict decoding: refuses an object for its unknown fields, apart from the tolerated ones.
pub fn refuse(json: &Value, unknown: &[Unknown]) -> Result<(), ApiError> {
    let error = |it: &Unknown| FieldError { field: it.path.clone(), problem: format!("unknown field{}", it.hint()) };
    let refused: Vec<FieldError> = unknown.iter().filter(|it| !it.tolerated).map(error).collect();
    if refused.is_empty() {
        return Ok(());
    }
    let kind = json["kind"].as_str().unwrap_or_default();
    let version = json["apiVersion"].as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    let message = format!("{kind} in version {version:?} cannot be handled as a {kind}: {}", strict(&refused));
    Err(ApiError::about(StatusReason::BadRequest, message, refused))
}

/// The server's words for fields that do not exist.
pub fn strict(unknown: &[FieldError]) -> String {
    let each: Vec<String> = unknown.iter().map(|it| format!("unknown field {:?}", it.field)).collect();
    format!("strict decoding error: {}", each.join(", "))
}

enum Step<'a> {
    Field(&'a str),
    Index(usize),
}

struct Search<'a> {
    path: Vec<Step<'a>>,
    found: Vec<Unknown>,
}

impl<'a> Search<'a> {
    fn value(&mut self, json: &'a Value, shape: &Shape, tolerated: bool) {
        match (shape, json) {
            (Shape::Object(of), Value::Object(fields)) => {
                let tolerated = tolerated || of.name == "v1.PodSpec" || of.name.ends_with("Status");
                for (name, value) in fields {
                    self.path.push(Step::Field(name));
                    match of.field(name) {
                        Some(field) => self.value(value, &field.shape, tolerated),
                        // Directives of a patch, and a field of every object's metadata until 1.25.
                        None if name.starts_with('$') || name == "clusterName" => {}
                        None => self.add(words::nearest(name, of.fields().iter().map(|it| it.name)), tolerated),
                    }
                    self.path.pop();
                }
            }
            (Shape::List(of), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.step(Step::Index(index), item, of, tolerated);
                }
            }
            (Shape::Map(of), Value::Object(entries)) => {
                for (key, value) in entries {
                    self.step(Step::Field(key), value, of, tolerated);
                }
            }
            _ => {}
        }
    }

    fn step(&mut self, step: Step<'a>, json: &'a Value, shape: &Shape, tolerated: bool) {
        self.path.push(step);
        self.value(json, shape, tolerated);
        self.path.pop();
    }

    fn add(&mut self, meant: Option<&'static str>, tolerated: bool) {
        let (mut path, mut pointer) = (String::new(), String::new());
        for step in &self.path {
            match step {
                Step::Field(name) => {
                    path += &if path.is_empty() { name.to_string() } else { format!(".{name}") };
                    pointer += &format!("/{}", name.replace('~', "~0").replace('/', "~1"));
                }
                Step::Index(index) => {
                    path += &format!("[{index}]");
                    pointer += &format!("/{index}");
                }
            }
        }
        self.found.push(Unknown { path, pointer, meant, tolerated });
    }
}

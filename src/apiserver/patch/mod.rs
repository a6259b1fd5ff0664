//! The three kinds of patch, and the patch that `kubectl apply` and `helm upgrade` work out.

mod operations;
mod strategic;
mod three_way;

pub use operations::json_patch;
use serde_json::Value;
pub use strategic::strategic;
use three_way::three_way;

use super::{
    Patch,
    decode::versions,
    fields::{Field, Type},
};

const DIRECTIVE: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const ORDER: &str = "$setElementOrder/";
const DELETE_FROM: &str = "$deleteFromPrimitiveList/";

/// The patch that makes `live` say what `file` says, and drops what only the `previous` file said.
pub fn for_apply(previous: &Value, file: &Value, live: &Value) -> Patch {
    let (mut previous, mut file) = (previous.clone(), file.clone());
    // kubectl always sends annotations, so a file without any leaves those of others alone.
    if let Some(Value::Object(metadata)) =
        file.get_mut("metadata").filter(|_| live["metadata"]["annotations"].is_object())
    {
        metadata.entry("annotations").or_insert(Value::Object(Default::default()));
    }
    let Some(of) = type_of(&file) else { return Patch::Merge(three_way(&previous, &file, live, None)) };
    // Its older versions have other fields than the stored one.
    if file["kind"] == "HorizontalPodAutoscaler" {
        versions::convert(&mut previous);
        versions::convert(&mut file);
    }
    Patch::Strategic(three_way(&previous, &file, live, Some(of)))
}

/// The merge patch from one manifest to the next, which knows nothing of the live object.
pub fn between(previous: &Value, file: &Value) -> Patch {
    Patch::Merge(three_way(previous, file, previous, None))
}

/// The type of a whole object, if its kind is built in.
pub fn type_of(json: &Value) -> Option<&'static Type> {
    let (api_version, kind) = versions::version_and_kind(json);
    versions::stored_type(api_version, kind)
}

/// The type of a field's object, or of its list's items.
fn inner(field: Option<&Field>) -> Option<&'static Type> {
    field?.shape.object()
}

/// What tells an item of a merged list from the others: its merge key, or else the whole of it.
fn identity<'a>(item: &'a Value, field: &Field) -> &'a Value {
    field.merge_key.map_or(item, |key| &item[key])
}

fn position(list: &[Value], item: &Value, field: &Field) -> Option<usize> {
    list.iter().position(|other| identity(other, field) == identity(item, field))
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// As Go prints a map, which is how the server quotes a patch.
pub fn as_go(json: &Value) -> String {
    match json {
        Value::Object(fields) => {
            let pairs: Vec<_> = fields.iter().map(|(key, value)| format!("{key}:{}", as_go(value))).collect();
            format!("map[{}]", pairs.join(" "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(as_go).collect::<Vec<_>>().join(" ")),
        Value::String(text) => text.clone(),
        Value::Null => "<nil>".into(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests;

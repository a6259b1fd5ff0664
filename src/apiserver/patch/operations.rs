//! JSON patch (RFC 6902), with the liberties that the server takes.

use json_patch::{AddOperation, PatchOperation};
use serde_json::Value;

/// How many bytes the `copy` operations of one patch may add. Each can double the object.
const MOST_COPIED: usize = 3 << 20;

/// Applies a list of operations. `None` means that one failed: the server does not say which.
pub fn json_patch(mut json: Value, operations: &[PatchOperation]) -> Option<Value> {
    let mut copied = 0;
    for operation in operations {
        let mut operation = serde_json::to_value(operation).ok()?;
        for key in ["path", "from"] {
            if let Some(Value::String(path)) = operation.get_mut(key) {
                *path = counted_from_the_start(&json, path);
            }
        }
        let is_in_map =
            |path: &str| path.rsplit_once('/').and_then(|it| json.pointer(it.0)).is_some_and(Value::is_object);
        let operation = match serde_json::from_value(operation).ok()? {
            // A key that is absent can be replaced, and equals null.
            PatchOperation::Replace(it) if is_in_map(it.path.as_str()) => {
                PatchOperation::Add(AddOperation { path: it.path, value: it.value })
            }
            PatchOperation::Test(it) if it.value.is_null() && is_in_map(it.path.as_str()) => {
                if json.pointer(it.path.as_str()).is_some_and(|value| !value.is_null()) {
                    return None;
                }
                continue;
            }
            other => other,
        };
        if let PatchOperation::Copy(copy) = &operation {
            copied += json.pointer(copy.from.as_str())?.to_string().len();
        }
        let deepens = matches!(operation, PatchOperation::Copy(_) | PatchOperation::Move(_) | PatchOperation::Add(_));
        json_patch::patch_unsafe(&mut json, &[operation]).ok()?;
        if copied > MOST_COPIED || deepens && is_deeper_than(&json, 128) {
            return None;
        }
    }
    Some(json)
}

/// An index of -1 is a list's last item.
fn counted_from_the_start(json: &Value, path: &str) -> String {
    let mut done = String::new();
    for (place, word) in path.split('/').enumerate() {
        let back = word.strip_prefix('-').and_then(|digits| digits.parse::<usize>().ok());
        let index = back.and_then(|back| json.pointer(&done)?.as_array()?.len().checked_sub(back));
        done += if place == 0 { "" } else { "/" };
        done += &index.map_or_else(|| word.into(), |index| index.to_string());
    }
    done
}

fn is_deeper_than(json: &Value, levels: usize) -> bool {
    let inner = |value| levels == 0 || is_deeper_than(value, levels - 1);
    match json {
        Value::Object(fields) => fields.values().any(inner),
        Value::Array(items) => items.iter().any(inner),
        _ => false,
    }
}

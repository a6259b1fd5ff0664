//! Strategic merge patches, and the three-way merge of `kubectl apply` and `helm upgrade`.

use serde_json::{Map, Value};

/// The key by which the items of a list are merged. Other lists are replaced whole.
fn merge_key(list: &str, items: &[Value]) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "schedulingGates" => Some("name"),
        "ports" if items.iter().any(|port| port.get("containerPort").is_some()) => Some("containerPort"),
        "ports" => Some("port"),
        "volumeMounts" => Some("mountPath"),
        "topologySpreadConstraints" => Some("topologyKey"),
        "hostAliases" => Some("ip"),
        "conditions" => Some("type"),
        "ownerReferences" => Some("uid"),
        _ => None,
    }
}

/// Applies a strategic merge patch, kubectl's default kind.
pub fn strategic(live: &mut Value, patch: &Value) {
    merge("", live, patch, &Value::Null, false);
}

/// Makes `live` say what `file` says, and drops what only the `previous` file said. Everything else stays.
pub fn three_way(live: &mut Value, file: &Value, previous: &Value) {
    merge("", live, file, previous, true);
}

fn merge(field: &str, live: &mut Value, patch: &Value, previous: &Value, applying: bool) {
    match patch {
        Value::Object(fields) => {
            if !live.is_object() || patch["$patch"] == "replace" {
                *live = Value::Object(Map::new());
            }
            // A patched strategy keeps only the keys in the file, so that a switch to Recreate clears `rollingUpdate`.
            let before = (applying && field == "strategy").then(|| live.clone());
            let Value::Object(target) = live else { return };
            let dropped = previous.as_object().into_iter().flatten().filter(|(key, _)| !fields.contains_key(*key));
            dropped.for_each(|(key, _)| drop(target.remove(key)));
            for (key, value) in fields.iter().filter(|(key, _)| !key.starts_with('$')) {
                if value.is_null() || value["$patch"] == "delete" {
                    target.remove(key);
                } else {
                    merge(key, target.entry(key).or_insert(Value::Null), value, &previous[key], applying);
                }
            }
            if let Some(keys) = patch["$retainKeys"].as_array() {
                target.retain(|key, _| keys.iter().any(|kept| kept == key));
            } else if before
                .is_some_and(|before| before.as_object() != Some(target) && before.get("rollingParams").is_none())
            {
                target.retain(|key, _| fields.contains_key(key));
            }
        }
        Value::Array(items) => match (merge_key(field, items), live.as_array_mut()) {
            (Some(key), Some(target)) => merge_list(key, target, items, previous, applying),
            _ => *live = patch.clone(),
        },
        _ => *live = patch.clone(),
    }
}

/// The patch's items come in its order. New ones go before the live items that it does not name.
fn merge_list(key: &str, live: &mut Vec<Value>, patch: &[Value], previous: &Value, applying: bool) {
    let previous = previous.as_array().map_or(&[][..], Vec::as_slice);
    let place = |list: &[Value], item: &Value| list.iter().position(|other| other[key] == item[key]);
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for item in patch.iter().filter(|item| item["$patch"] != "delete" && item.get(key).is_some()) {
        let at = place(live, item);
        let mut merged = at.map(|at| live[at].clone()).unwrap_or_default();
        merge("", &mut merged, item, place(previous, item).map_or(&Value::Null, |at| &previous[at]), applying);
        named.push((at, merged));
    }
    if !patch.iter().any(|item| item["$patch"] == "replace") {
        let kept = live.iter().enumerate().filter(|(_, item)| place(patch, item).or(place(previous, item)).is_none());
        others.extend(kept.map(|(at, item)| (at, item.clone())));
    }
    live.clear();
    let mut others = others.into_iter().peekable();
    for (at, item) in named {
        while let Some((_, earlier)) = others.next_if(|(other, _)| at.is_some_and(|at| *other < at)) {
            live.push(earlier);
        }
        live.push(item);
    }
    live.extend(others.map(|(_, item)| item));
    // An item without its merge key is kept as it is, for validation to refuse.
    live.extend(patch.iter().filter(|item| item.get(key).is_none() && item.get("$patch").is_none()).cloned());
}

//! The patch that `kubectl apply` and `helm upgrade` send.

use serde_json::{Map, Value, json};

use super::{DELETE_FROM, DIRECTIVE, ORDER, RETAIN_KEYS, identity, inner, items, position};
use crate::apiserver::fields::{Field, Type};

type Fields = Map<String, Value>;

/// A patch that makes `live` say what `file` says, and drops what only the `previous` file said.
///
/// With a type it is a strategic merge patch. Without one, as for a custom resource, it is a merge patch.
pub fn three_way(previous: &Value, file: &Value, live: &Value, of: Option<&'static Type>) -> Value {
    object(previous, file, live, of, false).into()
}

fn object(previous: &Value, file: &Value, live: &Value, of: Option<&'static Type>, retain_keys: bool) -> Fields {
    let mut patch = Fields::new();
    let Value::Object(wanted) = file else { return patch };
    for (key, value) in wanted {
        let field = of.and_then(|of| of.field(key));
        match (value, live.get(key), field) {
            (Value::Object(_), Some(current @ Value::Object(_)), _) => {
                let changes =
                    object(&previous[key], value, current, inner(field), field.is_some_and(|it| it.retain_keys));
                if !changes.is_empty() {
                    patch.insert(key.clone(), changes.into());
                }
            }
            (Value::Array(wanted), Some(Value::Array(current)), Some(field)) if field.patch_merges => {
                list(items(previous.get(key)), wanted, current, field, &mut patch);
            }
            (_, current, _) if current != Some(value) => drop(patch.insert(key.clone(), value.clone())),
            _ => {}
        }
    }
    for key in previous.as_object().into_iter().flat_map(Map::keys).filter(|key| !wanted.contains_key(*key)) {
        patch.insert(key.clone(), Value::Null);
    }
    // So a strategy that becomes Recreate loses the `rollingUpdate` that the server had filled in.
    if retain_keys {
        let has_others = live.as_object().is_some_and(|live| live.keys().any(|key| !wanted.contains_key(key)));
        let keys: Vec<&str> = wanted.iter().filter(|(_, value)| !value.is_null()).map(|it| it.0.as_str()).collect();
        if !keys.is_empty() && (!patch.is_empty() || has_others) {
            patch.insert(RETAIN_KEYS.into(), keys.into());
        }
    }
    patch
}

/// Adds the changes to a merged list.
///
/// Items are told apart by one key alone. So a file that drops one of two variables of a name deletes both, and one
/// that adds port 53 for UDP beside 53 for TCP changes the protocol of the first.
fn list(previous: &[Value], file: &[Value], live: &[Value], field: &Field, patch: &mut Fields) {
    let mut dropped: Vec<Value> = Vec::new();
    for (at, item) in previous.iter().enumerate() {
        if counterpart(previous, at, file, field).is_none() && position(&dropped, item, field).is_none() {
            dropped.push(item.clone());
        }
    }
    let mut changes = Vec::new();
    for (at, item) in file.iter().enumerate().rev().filter(|(_, item)| position(&dropped, item, field).is_none()) {
        match (counterpart(file, at, live, field), field.merge_key) {
            (None, _) => changes.push(item.clone()),
            (Some(current), Some(key)) => {
                let before = counterpart(file, at, previous, field).unwrap_or(&Value::Null);
                let mut change = object(before, item, current, inner(Some(field)), field.retain_keys);
                if !change.is_empty() {
                    change.insert(key.into(), item[key].clone());
                    changes.push(change.into());
                }
            }
            (Some(_), None) => {}
        }
    }
    changes.sort_by_cached_key(|item| position(file, item, field));
    let same_order = file.iter().map(|it| identity(it, field)).eq(live.iter().map(|it| identity(it, field)));
    let named = |item: &Value| field.merge_key.map_or_else(|| item.clone(), |key| json!({key: item[key]}));
    let is_unchanged = changes.is_empty() && dropped.is_empty() && same_order;
    if !file.is_empty() && !is_unchanged {
        patch.insert(format!("{ORDER}{}", field.name), file.iter().map(named).collect());
    }
    match field.merge_key {
        Some(key) => changes.extend(dropped.iter().map(|item| json!({key: item[key], DIRECTIVE: "delete"}))),
        None if dropped.is_empty() => {}
        None => drop(patch.insert(format!("{DELETE_FROM}{}", field.name), dropped.into())),
    }
    if !changes.is_empty() {
        patch.insert(field.name.into(), changes.into());
    }
}

/// The item of `other` with the same key as `list[at]`. Items of one key are paired from the last back.
fn counterpart<'a>(list: &[Value], at: usize, other: &'a [Value], field: &Field) -> Option<&'a Value> {
    let is_namesake = |item: &&Value| identity(item, field) == identity(&list[at], field);
    other.iter().rev().filter(is_namesake).nth(list[at + 1..].iter().filter(is_namesake).count())
}

//! Strategic merge patches: merge patches in which the table of fields says which lists are merged, and by which key.

use serde_json::{Map, Value};

use super::{DELETE_FROM, DIRECTIVE, ORDER, RETAIN_KEYS, identity, inner, items, position};
use crate::apiserver::fields::{Field, Type};

/// Applies a patch to an object of a type. The error is the server's message.
pub fn strategic(live: &mut Value, patch: &Value, of: Option<&'static Type>) -> Result<(), String> {
    if !patch.is_object() {
        return Err("invalid JSON document".into());
    }
    merge(live, patch, of)
}

fn merge(live: &mut Value, patch: &Value, of: Option<&'static Type>) -> Result<(), String> {
    let (Value::Object(target), Value::Object(changes)) = (&mut *live, patch) else {
        *live = without_directives(patch);
        return Ok(());
    };
    match changes.get(DIRECTIVE) {
        None => merge_fields(target, changes, of)?,
        Some(directive) if directive == "replace" => *live = without_directives(patch),
        Some(directive) if directive == "delete" => target.clear(),
        Some(other) => {
            return Err(format!("unknown patch type: {} in map: {patch}", other.as_str().unwrap_or_default()));
        }
    }
    Ok(())
}

fn merge_fields(
    target: &mut Map<String, Value>,
    changes: &Map<String, Value>,
    of: Option<&'static Type>,
) -> Result<(), String> {
    if let Some(Value::Array(kept)) = changes.get(RETAIN_KEYS) {
        let is_kept = |key: &str| kept.iter().any(|it| it == key);
        if changes.iter().any(|(key, value)| !key.starts_with('$') && !value.is_null() && !is_kept(key)) {
            return Err("invalid patch format of retainKeys".into());
        }
        target.retain(|key, _| is_kept(key));
    }
    for (key, change) in changes {
        if let Some(list) = key.strip_prefix(DELETE_FROM)
            && let Some(Value::Array(live)) = target.get_mut(list)
        {
            live.retain(|item| !items(Some(change)).contains(item));
        }
    }
    for (key, change) in changes {
        // An order may come without any change to the items.
        let name = key.strip_prefix(ORDER).filter(|list| !changes.contains_key(*list)).unwrap_or(key);
        let field = of.and_then(|of| of.field(name));
        match (target.get_mut(name), field) {
            (Some(Value::Array(live)), Some(field)) if field.patch_merges && change.is_array() => {
                let order = changes.get(&format!("{ORDER}{name}")).map(|order| items(Some(order)));
                merge_list(live, items(changes.get(name)), order, field)?;
            }
            _ if is_directive(key) => {}
            _ if change.is_null() => drop(target.remove(key)),
            (Some(live), _) => merge(live, change, inner(field))?,
            (None, _) if change[DIRECTIVE] == "delete" => {}
            (None, _) => drop(target.insert(key.clone(), without_directives(change))),
        }
    }
    Ok(())
}

fn merge_list(live: &mut Vec<Value>, patch: &[Value], order: Option<&[Value]>, field: &Field) -> Result<(), String> {
    let (directives, changes): (Vec<Value>, Vec<Value>) =
        patch.iter().cloned().partition(|item| item.get(DIRECTIVE).is_some());
    if directives.iter().any(|item| item[DIRECTIVE] == "replace") {
        *live = changes.iter().map(without_directives).collect();
        return Ok(());
    }
    if let Some(key) = field.merge_key
        && let Some(item) = patch.iter().find(|item| item.get(key).is_none())
    {
        return Err(format!("map: {} does not contain declared merge key: {key}", super::as_go(item)));
    }
    if let Some(order) = order {
        let mut rest = order.iter();
        if !changes.iter().all(|item| rest.any(|other| identity(other, field) == identity(item, field))) {
            let [changes, order] = [patch, order].map(|list| super::as_go(&list.into()));
            return Err(format!(
                "The order in patch list:\n{changes}\n doesn't match $setElementOrder list:\n{order}\n"
            ));
        }
    }
    let length = live.len();
    live.retain(|item| position(&directives, item, field).is_none());
    // When an order is given, the server lets the first new items stand in the places that deletions left.
    let known = if order.is_some() { length } else { live.len() };
    for change in &changes {
        match position(live, change, field) {
            Some(at) => merge(&mut live[at], change, inner(Some(field)))?,
            None => live.push(without_directives(change)),
        }
    }
    *live = in_order(live, known, order.unwrap_or(&changes), field);
    Ok(())
}

/// Puts the items that `order` names in that order. Each other item stays ahead of those that it was ahead of.
///
/// Only the first `known` items had a place, so one that is newly added goes ahead of the others.
fn in_order(list: &[Value], known: usize, order: &[Value], field: &Field) -> Vec<Value> {
    let place = |item: &Value| position(list, item, field).filter(|at| *at < known);
    let (mut named, mut others): (Vec<&Value>, Vec<&Value>) =
        list.iter().partition(|item| position(order, item, field).is_some());
    named.sort_by_cached_key(|item| position(order, item, field));
    others.sort_by_cached_key(|item| place(item));
    let (mut others, mut ordered) = (others.into_iter().peekable(), Vec::new());
    for item in named {
        while let Some(earlier) = others.next_if(|other| place(other) < place(item)) {
            ordered.push(earlier.clone());
        }
        ordered.push(item.clone());
    }
    ordered.extend(others.cloned());
    ordered
}

fn is_directive(key: &str) -> bool {
    key == DIRECTIVE || key == RETAIN_KEYS || key.starts_with(ORDER) || key.starts_with(DELETE_FROM)
}

/// A part of a patch as a value of its own.
fn without_directives(patch: &Value) -> Value {
    match patch {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, value)| !is_directive(key) && !value.is_null());
            kept.map(|(key, value)| (key.clone(), without_directives(value))).collect()
        }
        Value::Array(items) => items.iter().filter(|it| it.get(DIRECTIVE).is_none()).map(without_directives).collect(),
        _ => patch.clone(),
    }
}

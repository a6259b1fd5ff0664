//! The merge of server-side apply: checking a configuration, laying it over an object, and removing what it dropped.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Layout, layout::Expected};
use crate::{
    api::{FieldSet, Step},
    apiserver::patch::as_go,
};

/// A part of a configuration that cannot be merged.
pub struct Misfit {
    /// As in `.spec.containers[name="web"].imag`.
    pub path: String,
    pub problem: String,
}

/// Finds unknown fields, values of the wrong sort, and items of a list that have the same key.
pub fn check(layout: Layout, value: &Value, path: &str, found: &mut Vec<Misfit>) {
    let mut report = |path: String, problem: String| found.push(Misfit { path, problem });
    match (layout.expected(), value) {
        (Expected::Map, Value::Object(fields)) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                match layout.key(name) {
                    Some(inner) => check(inner, value, &path, found),
                    None => found.push(Misfit { path, problem: "field not declared in schema".into() }),
                }
            }
        }
        (Expected::List, Value::Array(items)) => {
            let mut seen = BTreeSet::new();
            for (index, item) in items.iter().enumerate() {
                let step = layout.splits_list().then(|| layout.step_to(item));
                let spelt = step.as_ref().map_or(format!("[{index}]"), Step::to_string);
                if step.is_some_and(|step| !seen.insert(step)) {
                    found.push(Misfit { path: path.into(), problem: format!("duplicate entries for key {spelt}") });
                }
                check(layout.item(), item, &format!("{path}{spelt}"), found);
            }
        }
        (Expected::Anything, _)
        | (_, Value::Null)
        | (Expected::String, Value::String(_))
        | (Expected::Number, Value::Number(_))
        | (Expected::Boolean, Value::Bool(_)) => {}
        (Expected::Map, _) => report(path.into(), format!("expected map, got &{{{}}}", as_go(value))),
        (Expected::List, _) => report(path.into(), format!("expected list, got &{{{}}}", as_go(value))),
        (Expected::Boolean, _) => report(path.into(), format!("expected boolean, got &{{{}}}", as_go(value))),
        (Expected::String, _) => {
            report(path.into(), format!("expected string, got &value.valueUnstructured{{Value:{value}}}"));
        }
        (Expected::Number, _) => {
            let given = match value {
                Value::String(_) => "string",
                Value::Bool(_) => "bool",
                Value::Array(_) => "[]interface {}",
                _ => "map[string]interface {}",
            };
            report(path.into(), format!("expected numeric (int or float), got {given}"));
        }
    }
}

/// Lays `config` over `live`. A null leaves a map or a list that has parts as it is.
pub fn merge(layout: Layout, live: &mut Value, config: &Value) {
    match (&mut *live, config) {
        (Value::Object(fields), Value::Object(given)) if layout.splits_map() => {
            for (name, value) in given {
                merge(layout.key(name).unwrap_or(Layout::Free), fields.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(given)) if layout.splits_list() => {
            *items = merge_lists(layout, std::mem::take(items), given);
        }
        (Value::Object(fields), Value::Null) if layout.splits_map() && !fields.is_empty() => {}
        (Value::Array(items), Value::Null) if layout.splits_list() && !items.is_empty() => {}
        _ => *live = config.clone(),
    }
}

/// The given items come in their order, and the others keep their places among them as far as they can.
///
/// Live `[a, x, b]` and given `[b, new, a]` make `[x, b, new, a]`.
fn merge_lists(layout: Layout, live: Vec<Value>, given: &[Value]) -> Vec<Value> {
    let given: Vec<(Step, &Value)> = given.iter().map(|item| (layout.step_to(item), item)).collect();
    let is_given: BTreeSet<&Step> = given.iter().map(|(step, _)| step).collect();
    // The live items that are also given, by their key. Of several that share a key, nothing is kept.
    let mut shared: BTreeMap<Step, Value> = BTreeMap::new();
    let mut places = Vec::new();
    for item in live {
        let step = layout.step_to(&item);
        if is_given.contains(&step) {
            shared.entry(step.clone()).and_modify(|twin| *twin = Value::Null).or_insert(item);
            places.push((step, None));
        } else {
            places.push((step, Some(item)));
        }
    }
    let anchors: Vec<&Step> = given.iter().map(|(step, _)| step).filter(|step| shared.contains_key(step)).collect();
    let (mut anchors, mut places) = (anchors.into_iter().peekable(), places.into_iter().peekable());
    let mut merged = Vec::new();
    for (step, item) in &given {
        // Everything up to the next shared item goes first.
        while let Some((_, other)) = places.next_if(|(place, _)| anchors.peek() != Some(&place)) {
            merged.extend(other);
        }
        if anchors.next_if_eq(&step).is_some() {
            places.next();
        }
        let mut value = shared.remove(step).unwrap_or_default();
        merge(layout.item(), &mut value, item);
        merged.push(value);
    }
    merged.extend(places.filter_map(|(_, other)| other));
    merged
}

/// Removes what the applier had `before` and nobody has `now` (upstream: `prune`).
///
/// A declared field counts as owned if anything in it is. So when the applier drops the last thing that anyone owns
/// in `strategy`, the defaults in there go too. A map or a list that loses all its parts becomes null, which a
/// custom resource's schema then refuses, as it does on the real server.
pub fn prune(layout: Layout, value: &mut Value, before: &FieldSet, now: &FieldSet) {
    let stays = |step: Step, inner: Layout, is_declared: bool, value: &mut Value| {
        let (before, now) = (before.child(&step), now.child(&step));
        let owns = |set: &FieldSet| set.is_member || is_declared && !set.is_empty();
        if before.is_empty() {
            return true;
        }
        prune(inner, value, before, now);
        !owns(before) || owns(now)
    };
    let is_emptied = match value {
        Value::Object(fields) if layout.splits_map() && !fields.is_empty() => {
            fields.retain(|name, value| {
                let inner = layout.key(name).unwrap_or(Layout::Free);
                stays(Step::field(name), inner, layout.declared(name).is_some(), value)
            });
            fields.is_empty()
        }
        Value::Array(items) if layout.splits_list() && !items.is_empty() => {
            items.retain_mut(|item| stays(layout.step_to(item), layout.item(), false, item));
            items.is_empty()
        }
        _ => false,
    };
    if is_emptied {
        *value = Value::Null;
    }
}

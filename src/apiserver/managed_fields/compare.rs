//! Which fields a value has, and which differ between two values.

use std::collections::{BTreeMap, btree_map::Entry};

use serde_json::Value;

use super::Layout;
use crate::api::{FieldSet, Step};

/// A part of a value that can have an owner of its own.
pub struct Part<'a> {
    pub layout: Layout<'a>,
    pub value: &'a Value,
    /// It is a field of a type, and not a key of a map or an item of a list.
    pub is_declared: bool,
    /// Later items of the list that have the same key. Together with them it is owned whole.
    pub twins: Vec<&'a Value>,
}

/// Takes a map or a list apart. Anything that is owned whole has no parts.
pub fn parts<'a>(layout: Layout<'a>, value: &'a Value) -> BTreeMap<Step, Part<'a>> {
    let mut parts = BTreeMap::new();
    match value {
        Value::Object(fields) if layout.splits_map() => {
            for (name, value) in fields {
                let declared = layout.declared(name);
                let inner = declared.or_else(|| layout.key(name)).unwrap_or(Layout::Free);
                let part = Part { layout: inner, value, is_declared: declared.is_some(), twins: Vec::new() };
                parts.insert(Step::field(name), part);
            }
        }
        Value::Array(items) if layout.splits_list() => {
            for value in items {
                match parts.entry(layout.step_to(value)) {
                    Entry::Occupied(first) => first.into_mut().twins.push(value),
                    Entry::Vacant(place) => {
                        place.insert(Part { layout: layout.item(), value, is_declared: false, twins: Vec::new() });
                    }
                }
            }
        }
        _ => {}
    }
    parts
}

/// The fields that an applier of `value` owns (upstream: `ToFieldSet`).
///
/// A field such as `spec` is only the way to the fields in it, unless it is empty. A list's items and a map's keys
/// are owned themselves as well.
pub fn applied_fields(layout: Layout, value: &Value) -> FieldSet {
    let parts = parts(layout, value);
    let mut set = FieldSet::default();
    set.is_member = parts.is_empty() && !(value.is_array() && layout.splits_list());
    for (step, part) in parts {
        let mut child = applied_fields(part.layout, part.value);
        child.is_member |= !part.is_declared;
        set.put(step, child);
    }
    set
}

#[derive(Default)]
pub struct Difference {
    /// Added, or given another value.
    pub changed: FieldSet,
    pub removed: FieldSet,
}

/// What a write did to a value that was or is absent if `None` (upstream: `Compare`).
pub fn difference(layout: Layout, old: Option<&Value>, new: Option<&Value>) -> Difference {
    let mut whole = Difference::default();
    if old == new {
        return whole;
    }
    let [mut before, after] = [old, new].map(|value| value.map(|value| parts(layout, value)).unwrap_or_default());
    let holds_parts = |value: &Value| match value {
        Value::Object(_) => layout.splits_map(),
        Value::Array(_) => layout.splits_list(),
        other => other.is_null(),
    };
    let only_parts_differ = old.is_some_and(holds_parts) && new.is_some_and(holds_parts);
    whole.changed.is_member = new.is_some() && (!only_parts_differ || before.is_empty() && after.is_empty());
    whole.removed.is_member = new.is_none();
    let mut put = |step: Step, part: Difference| {
        whole.changed.put(step.clone(), part.changed);
        whole.removed.put(step, part.removed);
    };
    for (step, part) in after {
        let earlier = before.remove(&step);
        if part.twins.is_empty() {
            put(
                step,
                difference(part.layout, earlier.filter(|it| it.twins.is_empty()).map(|it| it.value), Some(part.value)),
            );
        } else if earlier.as_ref().is_none_or(|it| (it.value, &it.twins) != (part.value, &part.twins)) {
            let mut removed = difference(part.layout, earlier.map(|it| it.value), None).removed;
            removed.is_member = false;
            put(step, Difference { changed: FieldSet::member(), removed });
        }
    }
    for (step, part) in before {
        put(step, difference(part.layout, Some(part.value), None));
    }
    whole
}

//! The fields in which two versions of an object differ.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use super::{Object, Text, annotation::*};

/// One field that a write has changed. It holds no value but an image or a count of replicas, so it can be shown.
#[derive(Clone, Debug)]
pub struct Difference {
    /// As in `spec.template.spec.containers[web].image`.
    pub path: String,
    how: How,
}

#[derive(Clone, Debug)]
enum How {
    Added,
    Removed,
    Changed,
    FromTo(Text, Text),
}

/// The annotations that tools and controllers write for themselves.
const BOOKKEEPING: [&str; 4] = [LAST_APPLIED, REVISION, HELM_RELEASE, HELM_RELEASE_NAMESPACE];

impl Object {
    /// What a later version says otherwise, apart from its status and from what tools note on it.
    pub(crate) fn differences(&self, later: &Self) -> Vec<Difference> {
        let written = |object: &Self| {
            let (mut labels, mut annotations) = (object.meta.labels.clone(), object.meta.annotations.clone());
            labels.remove(MANAGED_BY);
            BOOKKEEPING.iter().for_each(|key| annotations.remove(key));
            let mut json = object.encode();
            json["metadata"] = serde_json::json!({"labels": labels, "annotations": annotations});
            json["status"] = Value::Null;
            json
        };
        let mut all = Vec::new();
        compare("", &written(self), &written(later), &mut all);
        all
    }
}

fn compare(path: &str, old: &Value, new: &Value, all: &mut Vec<Difference>) {
    if old == new {
        return;
    }
    let is_map = |it: &Value| it.is_object() || it.is_null();
    let has_free_keys = ["metadata", "labels", "annotations", "data"].iter().any(|name| path.ends_with(name));
    if old.is_object() && new.is_object() || has_free_keys && is_map(old) && is_map(new) {
        let keys: BTreeSet<&String> =
            [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
        for key in keys {
            let dot = if path.is_empty() { "" } else { "." };
            compare(&format!("{path}{dot}{key}"), &old[key], &new[key], all);
        }
        return;
    }
    if let (Some(olds), Some(news)) = (by_name(old), by_name(new)) {
        let before = all.len();
        for name in olds.iter().chain(&news).map(|it| it.0).collect::<BTreeSet<_>>() {
            let [old, new] =
                [&olds, &news].map(|items| items.iter().find(|it| it.0 == name).map_or(&Value::Null, |it| it.1));
            compare(&format!("{path}[{name}]"), old, new, all);
        }
        // Otherwise only their order has changed.
        if all.len() > before {
            return;
        }
    }
    let is_shown = path == "spec.replicas" || path.starts_with("spec.") && path.ends_with("].image");
    let word = |it: &Value| it.as_str().map_or_else(|| it.to_string().into(), Text::from);
    let how = match (old, new) {
        (Value::Null, _) => How::Added,
        (_, Value::Null) => How::Removed,
        _ if is_shown => from_to(&word(old), &word(new)),
        _ => How::Changed,
    };
    all.push(Difference { path: path.into(), how });
}

/// Leaves out a registry and folder that two images have in common.
fn from_to(old: &str, new: &str) -> How {
    match old.rsplit_once('/').zip(new.rsplit_once('/')) {
        Some((old, new)) if old.0 == new.0 => How::FromTo(old.1.into(), new.1.into()),
        _ => How::FromTo(old.into(), new.into()),
    }
}

/// The items of a list in which each has a name. No list is an empty one.
fn by_name(list: &Value) -> Option<Vec<(&str, &Value)>> {
    if list.is_null() {
        return Some(Vec::new());
    }
    list.as_array()?.iter().map(|item| Some((item["name"].as_str()?, item))).collect()
}

impl Difference {
    /// The same with its path from the pod template on, if it is in there.
    pub fn in_template(&self) -> Option<Self> {
        let path = self.path.strip_prefix("spec.template.")?;
        Some(Self { path: path.strip_prefix("spec.").unwrap_or(path).into(), how: self.how.clone() })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = &self.path;
        match &self.how {
            How::Added => write!(f, "{path} (added)"),
            How::Removed => write!(f, "{path} (removed)"),
            How::Changed => write!(f, "{path}"),
            How::FromTo(old, new) => write!(f, "{path} ({old} → {new})"),
        }
    }
}

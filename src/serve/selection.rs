//! Which objects a list or a watch is about: its namespace, and its label and field selectors.

use serde_json::Value;

use super::watch_cache::Version;
use crate::{
    api::{ApiError, Selector, StatusReason, Text},
    apiserver::rest::{EVENT_FIELDS, NEW_EVENTS, Query, Resource, Target},
    clients::jsonpath::plain,
};

/// The fields that each kind can be selected by, beside its name and namespace. After `=` is what an absent one counts
/// as, and after `@` is its path, where that differs from its name.
const SELECTABLE: [(&str, &str); 9] = [
    (
        "Pod",
        "spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName spec.hostNetwork=false \
         status.phase status.podIP status.podIPs status.nominatedNodeName",
    ),
    (
        "Event",
        "involvedObject.kind involvedObject.namespace involvedObject.name involvedObject.uid involvedObject.apiVersion \
         involvedObject.resourceVersion involvedObject.fieldPath reason reportingComponent source@source.component type",
    ),
    ("Secret", "type"),
    ("Service", "spec.clusterIP spec.type"),
    ("Namespace", "status.phase"),
    ("Node", "spec.unschedulable=false"),
    ("ReplicaSet", "status.replicas=0"),
    ("ReplicationController", "status.replicas=0"),
    ("Job", "status.successful=0@status.succeeded"),
];

struct SelectableField {
    name: String,
    pointer: String,
    absent: &'static str,
}

fn selectable_fields(resource: &Resource) -> Vec<SelectableField> {
    let field = |name: &str, path: &str, absent| SelectableField {
        name: name.into(),
        pointer: format!("/{}", path.replace('.', "/")),
        absent,
    };
    if let Some(custom) = &resource.custom {
        let paths = custom.selectable_fields.iter().map(|it| it.json_path.trim_start_matches('.'));
        return paths.map(|path| field(path, path, "")).collect();
    }
    let words = SELECTABLE.iter().find(|(kind, _)| *kind == resource.kind).map_or("", |(_, words)| words);
    let read = |word: &'static str| {
        let (word, path) = word.split_once('@').map_or((word, None), |(word, path)| (word, Some(path)));
        let (name, absent) = word.split_once('=').unwrap_or((word, ""));
        field(name, path.unwrap_or(name), absent)
    };
    words.split_whitespace().map(read).collect()
}

enum Field {
    Name,
    Namespace,
    Other(SelectableField),
}

struct Term {
    field: Field,
    equal: bool,
    value: String,
}

pub struct Selection {
    pub namespace: Text,
    labels: Selector,
    terms: Vec<Term>,
}

impl Selection {
    pub fn read(target: &Target, query: &Query) -> Result<Self, ApiError> {
        let bad_request = |message| ApiError::new(StatusReason::BadRequest, message);
        let labels = query.text("labelSelector").parse().map_err(bad_request)?;
        let mut terms = terms(query.text("fieldSelector"), &target.resource).map_err(bad_request)?;
        if !target.name.is_empty() {
            terms.push(Term { field: Field::Name, equal: true, value: target.name.to_string() });
        }
        Ok(Self { namespace: target.namespace.clone(), labels, terms })
    }

    pub fn has_selector(&self) -> bool {
        !(self.labels.is_empty() && self.terms.is_empty())
    }

    pub fn matches(&self, version: &Version) -> bool {
        let meta = &version.object.meta;
        if !(self.namespace.is_empty() || self.namespace == meta.namespace) || !self.labels.matches(&meta.labels) {
            return false;
        }
        let mut json = None;
        self.terms.iter().all(|term| {
            let is_equal = match &term.field {
                Field::Name => meta.name == term.value,
                Field::Namespace => meta.namespace == term.value,
                Field::Other(field) => {
                    match json.get_or_insert_with(|| version.object.encode()).pointer(&field.pointer) {
                        None | Some(Value::Null) => field.absent == term.value,
                        Some(value) => plain(value) == term.value,
                    }
                }
            };
            is_equal == term.equal
        })
    }
}

/// Reads `status.phase!=Running,spec.nodeName=node-1`. In a value, a backslash escapes a comma, `=` or itself.
fn terms(selector: &str, resource: &Resource) -> Result<Vec<Term>, String> {
    let mut escaped = false;
    let ends_term = |sign| {
        let ends = sign == ',' && !escaped;
        escaped = sign == '\\' && !escaped;
        ends
    };
    let mut terms = Vec::new();
    for term in selector.split(ends_term).filter(|term| !term.is_empty()) {
        let Some((name, value)) = term.split_once('=') else {
            return Err(format!("invalid selector: '{selector}'; can't understand '{term}'"));
        };
        let (name, equal, value) = match name.strip_suffix('!') {
            Some(name) => (name, false, value),
            None => (name, true, value.strip_prefix('=').unwrap_or(value)),
        };
        let value = value.replace(r"\,", ",").replace(r"\=", "=").replace(r"\\", r"\");
        terms.push(Term { field: field(name.trim(), resource)?, equal, value });
    }
    Ok(terms)
}

fn field(name: &str, resource: &Resource) -> Result<Field, String> {
    let mut stored_name = name.to_string();
    if resource.api_version == NEW_EVENTS {
        for (core, new) in EVENT_FIELDS {
            stored_name = stored_name.replace(new, core);
        }
    }
    let selectable = selectable_fields(resource);
    let has_own = !selectable.is_empty() || resource.custom.is_some();
    match (name, selectable.into_iter().find(|it| it.name == stored_name)) {
        ("metadata.name", _) => Ok(Field::Name),
        ("metadata.namespace", _) => Ok(Field::Namespace),
        (_, Some(field)) => Ok(Field::Other(field)),
        _ if has_own => Err(format!("field label not supported: {name}")),
        _ => Err(format!("{name:?} is not a known field selector: only \"metadata.name\", \"metadata.namespace\"")),
    }
}

//! What a release changes, and which workloads roll because of which field.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    api::{Difference, Id, Object, Text},
    apiserver::WriteKind,
    findings::RuleContext,
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub namespace: Text,
    pub object: String,
    pub action: Action,
    /// Outside the pod template.
    pub fields: Vec<String>,
    /// In the pod template.
    pub template_fields: Vec<String>,
    /// Whether pods of the new template are created.
    pub rolls: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Deleted,
    Changed,
    Created,
    /// The new manifests leave it out, and nothing deletes it.
    Kept,
}

pub fn of(cx: &RuleContext) -> Vec<Change> {
    let server = cx.server();
    let mut changes: BTreeMap<Id, Change> = BTreeMap::new();
    for entry in cx.entries().iter().filter(|it| cx.command_of(it).is_some()) {
        let Some(object) = server.known(entry.object) else { continue };
        match entry.kind {
            WriteKind::Created => drop(changes.insert(object.id, Change::new(object, Action::Created))),
            // A hook that is cleaned up afterwards was still created.
            WriteKind::Deleted { .. } => {
                _ = changes.entry(object.id).or_insert_with(|| Change::new(object, Action::Deleted))
            }
            _ => {
                for difference in server.differences(entry) {
                    changes
                        .entry(object.id)
                        .or_insert_with(|| Change::new(object, Action::Changed))
                        .add(object, &difference);
                }
            }
        }
    }
    changes.extend(cx.dropped().into_iter().map(|it| (it.id, Change::new(it, Action::Kept))));
    for rename in cx.renames() {
        changes.entry(rename.new.id).and_modify(|it| it.renamed_from = Some(rename.old.path()));
    }
    for (&id, change) in &mut changes {
        change.rolls =
            !change.template_fields.is_empty() && cx.now.metrics.get(id).is_some_and(|it| it.created + it.deleted > 0);
    }
    let mut changes: Vec<Change> = changes.into_values().collect();
    changes.sort_by_key(|it| (!it.rolls, it.action));
    changes
}

impl Change {
    fn new(object: &Object, action: Action) -> Self {
        let (namespace, fields, template_fields) = (object.meta.namespace.clone(), Vec::new(), Vec::new());
        Self { namespace, object: object.path(), action, fields, template_fields, rolls: false, renamed_from: None }
    }

    fn add(&mut self, object: &Object, difference: &Difference) {
        match object.template().and(difference.in_template()) {
            Some(field) => self.template_fields.push(field.to_string()),
            None => self.fields.push(difference.to_string()),
        }
    }
}

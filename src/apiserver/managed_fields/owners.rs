//! How each write changes who owns what, and when an apply conflicts.

use serde_json::Value;

use super::{
    Layout,
    compare::{Difference, applied_fields, difference},
    merge::{merge, prune},
};
use crate::api::{FieldConflict, FieldSet, ManagedFieldsEntry, Manager, Operation, Step, annotation::LAST_APPLIED};

/// The manager that `kubectl apply --server-side` is by default. It may take over from client-side apply.
pub const KUBECTL: &str = "kubectl";

/// Beyond this many managers that update, the oldest are merged into one.
const MOST_UPDATERS: usize = 10;

/// The owners of one object's fields, while a write changes them.
pub struct Owners<'a> {
    pub entries: Vec<ManagedFieldsEntry>,
    pub layout: Layout<'a>,
    /// The part that this write cannot change: `status` for most, and `spec` for a write to the status.
    pub ignored: Option<&'static str>,
}

impl Owners<'_> {
    /// An update never conflicts. It takes over the fields that it changes, and nobody owns what it removes.
    pub fn update(&mut self, old: &Value, new: &Value, manager: &Manager) {
        let Difference { changed, removed } = self.difference(old, new);
        // The real server keeps track of a Scale only if its count has an owner already.
        if manager.subresource == "scale" && self.entries.iter().all(|it| it.fields.intersection(&changed).is_empty()) {
            return;
        }
        for entry in &mut self.entries {
            entry.fields.subtract(&removed);
            if !entry.manager.is(manager) {
                entry.fields.subtract(&changed);
            }
        }
        if !changed.is_empty() {
            let own = self.entry(manager);
            own.gain(&changed, manager.time);
            own.manager.time = manager.time;
        }
        self.tidy();
    }

    /// Gives `live` with `config` applied, or the fields of others that this would change.
    ///
    /// The manager then owns just the fields of `config`. It shares those that had that value already.
    pub fn apply(
        &mut self,
        live: &Value,
        config: &Value,
        manager: &Manager,
        force: bool,
    ) -> Result<Value, Vec<FieldConflict>> {
        let fields = self.ownable(applied_fields(self.layout, config));
        let own = self.entry(manager);
        let before = own.fields.clone();
        own.gain(&fields, manager.time);
        own.fields = fields;
        let mut owned = FieldSet::of(&["metadata"]);
        for entry in &self.entries {
            owned.add(&entry.fields);
        }
        let mut merged = live.clone();
        merge(self.layout, &mut merged, config);
        prune(self.layout, &mut merged, &before, &owned);

        let Difference { changed, removed } = self.difference(live, &merged);
        if !force {
            let conflicts = self.conflicts(changed.clone(), live, manager);
            if !conflicts.is_empty() {
                return Err(conflicts);
            }
        }
        for entry in self.entries.iter_mut().filter(|entry| !entry.manager.is(manager)) {
            entry.fields.subtract(&changed);
            entry.fields.subtract(&removed);
        }
        let own = &mut self.entry(manager).manager;
        *own = Manager { time: manager.time.filter(|_| merged != *live), ..manager.clone() };
        self.tidy();
        // Keeping the annotation up to date lets the user go back to client-side apply.
        if manager.name == KUBECTL
            && let Some(annotation) =
                merged.pointer_mut("/metadata/annotations").and_then(|it| it.get_mut(LAST_APPLIED))
        {
            let mut config = config.clone();
            if let Some(Value::Object(annotations)) = config.pointer_mut("/metadata/annotations") {
                annotations.remove(LAST_APPLIED);
            }
            *annotation = format!("{config}\n").into();
        }
        Ok(merged)
    }

    fn conflicts(&self, mut changed: FieldSet, live: &Value, manager: &Manager) -> Vec<FieldConflict> {
        if manager.name == KUBECTL {
            changed.subtract(&self.applied_client_side(live));
        }
        let mut conflicts = Vec::new();
        for entry in self.entries.iter().filter(|entry| !entry.manager.is(manager)) {
            conflicts.extend(entry.conflicts(&changed));
        }
        conflicts.sort_by(|a, b| (&a.owner.name, a.owner.operation).cmp(&(&b.owner.name, b.owner.operation)));
        conflicts
    }

    /// The fields that client-side apply last set, and that nobody has changed since.
    fn applied_client_side(&self, live: &Value) -> FieldSet {
        let text = live["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or_default();
        let Ok(applied) = serde_json::from_str::<Value>(text) else { return FieldSet::default() };
        let Difference { changed, removed } = difference(self.layout, Some(&applied), Some(live));
        let mut fields = applied_fields(self.layout, &applied);
        fields.subtract(&changed);
        fields.subtract(&removed);
        fields
    }

    fn difference(&self, old: &Value, new: &Value) -> Difference {
        let Difference { changed, removed } = difference(self.layout, Some(old), Some(new));
        Difference { changed: self.ownable(changed), removed: self.ownable(removed) }
    }

    /// Leaves out what names the object, what the server sets, and what this write cannot change.
    fn ownable(&self, mut fields: FieldSet) -> FieldSet {
        let mut metadata = fields.child(&Step::field("metadata")).clone();
        for name in ["name", "namespace", "creationTimestamp", "selfLink", "uid", "generation", "resourceVersion"] {
            metadata.put(Step::field(name), FieldSet::default());
        }
        (metadata.is_member, fields.is_member) = (false, false);
        fields.put(Step::field("metadata"), metadata);
        for name in ["apiVersion", "kind"].into_iter().chain(self.ignored) {
            fields.put(Step::field(name), FieldSet::default());
        }
        fields
    }

    fn entry(&mut self, manager: &Manager) -> &mut ManagedFieldsEntry {
        let at = self.entries.iter().position(|entry| entry.manager.is(manager)).unwrap_or_else(|| {
            self.entries.push(ManagedFieldsEntry::new(manager.clone()));
            self.entries.len() - 1
        });
        &mut self.entries[at]
    }

    /// Drops managers that own nothing, merges the oldest updaters, and sorts as the server does.
    fn tidy(&mut self) {
        self.entries.retain(|entry| !entry.fields.is_empty());
        self.entries.sort_by_cached_key(|ManagedFieldsEntry { manager: it, .. }| {
            (it.operation, it.time, it.name.clone(), it.api_version.clone(), it.subresource.clone())
        });
        let first_updater = self.entries.partition_point(|entry| entry.manager.operation == Operation::Apply);
        while self.entries.len() - first_updater > MOST_UPDATERS {
            let oldest = self.entries.remove(first_updater);
            let next = &mut self.entries[first_updater];
            next.fields.add(&oldest.fields);
            (next.manager.name, next.manager.subresource) = ("ancient-changes".into(), "".into());
        }
    }
}

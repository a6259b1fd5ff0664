//! What follows from a write to a definition: its kind is served, its status is set, and its objects go with it.
//!
//! The real server does this in loops of its own, within milliseconds.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Definition, definition::fill_defaults};
use crate::{
    api::{GroupKind, Kind, Object, Time},
    apiserver::{ApiServer, Cause, Deletion, Why, WriteKind, why},
};

/// Holds a definition until the objects of its kind have gone.
const CLEANUP: &str = "customresourcecleanup.apiextensions.k8s.io";

impl Object {
    pub(in crate::apiserver) fn fill_definition_defaults(&mut self) {
        let mut spec = self.untyped("spec").clone();
        fill_defaults(&mut spec);
        self.set_untyped("spec", spec);
    }

    /// Adds a definition's storage version to the versions in which objects may have been stored.
    pub(in crate::apiserver) fn note_stored_version(&mut self) {
        let mut status = self.untyped("status").as_object().cloned().unwrap_or_default();
        let mut stored = status.get("storedVersions").and_then(Value::as_array).cloned().unwrap_or_default();
        let versions = self.untyped("spec")["versions"].as_array().into_iter().flatten();
        let storage = versions.filter(|it| it["storage"] == true).map(|it| it["name"].clone()).next();
        stored.extend(storage.filter(|name| !stored.contains(name)));
        status.insert("storedVersions".into(), stored.into());
        if status.get("acceptedNames").is_none_or(|names| names.get("plural").is_none()) {
            status.insert("acceptedNames".into(), json!({"kind": "", "plural": ""}));
        }
        self.set_untyped("status", status.into());
    }

    /// Sets one condition in the status of a kind that is only stored. Its time moves only if `is_true` changes.
    pub(crate) fn set_untyped_condition(&mut self, name: &str, is_true: bool, reason: &str, message: &str, now: Time) {
        let mut status = self.untyped("status").as_object().cloned().unwrap_or_default();
        let mut conditions = status.get("conditions").and_then(Value::as_array).cloned().unwrap_or_default();
        let value = if is_true { "True" } else { "False" };
        let mut new =
            json!({"type": name, "status": value, "reason": reason, "message": message, "lastTransitionTime": now});
        match conditions.iter_mut().find(|it| it["type"] == name) {
            Some(old) => {
                if old["status"] == value {
                    new["lastTransitionTime"] = old["lastTransitionTime"].take();
                }
                *old = new;
            }
            None => conditions.push(new),
        }
        status.insert("conditions".into(), conditions.into());
        self.set_untyped("status", status.into());
    }
}

pub fn begin_deletion(definition: &mut Object, now: Time) {
    let message = "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon";
    definition.meta.set_finalizer(CLEANUP, true);
    definition.set_untyped_condition("Terminating", true, "InstanceDeletionPending", message, now);
}

impl ApiServer {
    /// Follows a write to a definition. `cause` gives the cause of each write that this leads to.
    pub(in crate::apiserver) fn follow_definition(
        &mut self,
        object: &Arc<Object>,
        write: WriteKind,
        cause: &dyn Fn(Why) -> Cause,
    ) {
        match write {
            _ if write.is_final() => {
                self.registry.undefine(object.name());
                // Another may have been waiting for one of its names.
                let is_waiting = |it: &&Arc<Object>| it.is_definition() && !self.registry.is_defined_by(it.name());
                for waiting in self.store.all(Kind::Other).filter(is_waiting).cloned().collect::<Vec<_>>() {
                    self.establish(&waiting, cause);
                }
            }
            WriteKind::Created | WriteKind::Respecified => self.establish(object, cause),
            WriteKind::Deleted { .. } => {
                self.registry.close(object.name());
                let mut deleting = Object::clone(object);
                let message = "CustomResource deletion is in progress";
                deleting.set_untyped_condition("Terminating", true, "InstanceDeletionInProgress", message, self.now);
                let _ = self.update(deleting, true, cause(why!("the objects of its kind are being deleted")));
                for id in self.instances(object).map(|it| it.id).collect::<Vec<_>>() {
                    let _ =
                        self.delete(id, Deletion::default(), cause(why!("its definition {} was deleted", object.id)));
                }
                self.release_definition(object.name(), cause);
            }
            _ => {}
        }
    }

    /// Serves a definition's kind unless another has one of its names, and says which in its status.
    fn establish(&mut self, object: &Object, cause: &dyn Fn(Why) -> Cause) {
        let Ok(definition) = Definition::read(object) else { return };
        let (accepted, clash) = self.registry.free_names(object.name(), &definition);
        let (mut new, now) = (object.clone(), self.now);
        match &clash {
            None => {
                self.registry.define(definition);
                new.set_untyped_condition("NamesAccepted", true, "NoConflicts", "no conflicts found", now);
            }
            Some((reason, name)) => {
                new.set_untyped_condition("NamesAccepted", false, reason, &format!("{name:?} is already in use"), now);
            }
        }
        if self.registry.is_defined_by(object.name()) {
            let message = "the initial names have been accepted";
            new.set_untyped_condition("Established", true, "InitialNamesAccepted", message, now);
        } else {
            new.set_untyped_condition("Established", false, "NotAccepted", "not all names are accepted", now);
        }
        let mut status = new.untyped("status").clone();
        status["acceptedNames"] = json!(accepted);
        new.set_untyped("status", status);
        let why = if clash.is_none() { "its kind is now served" } else { "another definition has one of its names" };
        let _ = self.update(new, true, cause(Why::new(why)));
    }

    fn instances<'a>(&'a self, definition: &'a Object) -> impl Iterator<Item = &'a Arc<Object>> {
        let (spec, is_served) = (definition.untyped("spec"), self.registry.is_defined_by(definition.name()));
        let word = |value: &'a Value| value.as_str().unwrap_or_default();
        let kind = GroupKind { group: word(&spec["group"]), kind: word(&spec["names"]["kind"]) };
        self.store.all(Kind::Other).filter(move |it| is_served && it.group_kind() == kind)
    }

    /// Lets a deleted definition go, if no object of its kind is left.
    pub(in crate::apiserver) fn release_definition(&mut self, name: &str, cause: &dyn Fn(Why) -> Cause) {
        let held = self.store.find(super::DEFINITION, "", name).filter(|it| it.meta.has_finalizer(CLEANUP));
        if let Some(held) = held.filter(|it| self.instances(it).next().is_none()) {
            let mut released = Object::clone(held);
            released.meta.set_finalizer(CLEANUP, false);
            let _ = self.update(released, false, cause(why!("no object of its kind is left")));
        }
    }
}

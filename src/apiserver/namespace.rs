//! Namespaces: what the server sets in one, and when it refuses new objects (upstream: `NamespaceLifecycle`).

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use super::{ApiServer, Cause};
use crate::api::{ApiError, Body, FieldError, GroupKind, Id, Meta, Object, StatusReason, Text, Untyped};

pub const NAMESPACE: GroupKind = GroupKind { group: "", kind: "Namespace" };

/// The finalizer in a namespace's spec, which the namespace controller removes once it is empty.
pub const NAMESPACE_FINALIZER: &str = "kubernetes";

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const UNDELETABLE: [&str; 3] = ["default", "kube-public", "kube-system"];

/// Why a namespace takes no new objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Closed {
    Terminating,
    Deleted,
}

impl Object {
    pub(crate) fn is_namespace(&self) -> bool {
        matches!(self.body, Body::Other(_)) && self.group_kind() == NAMESPACE
    }

    /// A namespace has finalizers in its spec, beside those that any object has.
    pub(crate) fn namespace_finalizers(&self) -> &[Value] {
        let finalizers = self.is_namespace().then(|| self.untyped("spec")["finalizers"].as_array()).flatten();
        finalizers.map_or(&[], Vec::as_slice)
    }

    pub(crate) fn set_namespace_finalizers(&mut self, finalizers: Vec<Value>) {
        self.set_untyped("spec", if finalizers.is_empty() { json!({}) } else { json!({"finalizers": finalizers}) });
    }

    /// Every namespace has its name as a label, so that a selector can pick it.
    pub(super) fn label_namespace(&mut self) {
        let name = self.meta.name.clone();
        self.meta.labels.set(NAME_LABEL, &name);
    }

    /// Gives a namespace its label and its finalizer, and this phase.
    pub(super) fn set_namespace_phase(&mut self, phase: &str) {
        let mut finalizers = self.namespace_finalizers().to_vec();
        if !finalizers.contains(&NAMESPACE_FINALIZER.into()) {
            finalizers.push(NAMESPACE_FINALIZER.into());
        }
        self.label_namespace();
        self.set_namespace_finalizers(finalizers);
        self.set_untyped("status", json!({"phase": phase}));
    }
}

impl ApiServer {
    /// The namespaces that nobody created: the four that every cluster has, and those that objects are in.
    ///
    /// They are not stored. Each is as old as the oldest object in it.
    pub fn implied_namespaces(&self) -> Vec<Object> {
        let start = self.store.everything().map(|it| it.meta.created).min().unwrap_or(self.now.stored());
        let usual = UNDELETABLE.into_iter().chain(["kube-node-lease"]).map(|name| (name, start));
        let used = self.store.everything().map(|it| (it.namespace(), it.meta.created));
        let mut seen = BTreeSet::from([""]);
        let mut implied = Vec::new();
        for (name, created) in usual.chain(used).filter(|(name, _)| seen.insert(name)) {
            if self.store.find(NAMESPACE, "", name).is_none() && !self.closed_namespaces.contains_key(name) {
                let body = Untyped { api_version: "v1".into(), kind: "Namespace".into(), fields: Default::default() };
                let meta = Meta { created, generation: 1, ..Meta::named(&Text::default(), name) };
                let mut namespace = Object { id: Id::NONE, meta, body: Body::Other(Arc::new(body)) };
                namespace.set_namespace_phase("Active");
                implied.push(namespace);
            }
        }
        implied
    }

    /// Stores one of the [implied namespaces](Self::implied_namespaces), so that it can be changed or deleted.
    pub fn declare_namespace(&mut self, mut namespace: Object, cause: Cause) -> Arc<Object> {
        namespace.meta.uid = self.draw_uid();
        self.insert(namespace, cause)
    }

    pub(super) fn require_open_namespace(&self, object: &Object) -> Result<(), ApiError> {
        let namespace = object.namespace();
        let is_missing = || !namespace.is_empty() && self.store.find(NAMESPACE, "", namespace).is_none();
        match self.closed_namespaces.get(namespace) {
            Some(Closed::Terminating) => {
                let name = if object.name().is_empty() { &object.meta.generate_name } else { object.name() };
                let message = format!(
                    "{} {name:?} is forbidden: unable to create new content in namespace {namespace} because it is being terminated",
                    self.registry.resource_name(object)
                );
                let problem = format!("namespace {namespace} is being terminated");
                let cause = FieldError { field: "metadata.namespace".into(), problem };
                Err(ApiError::about(StatusReason::Forbidden, message, vec![cause]))
            }
            Some(Closed::Deleted) => Err(ApiError::not_found("namespaces", namespace)),
            None if self.registry.is_strict && is_missing() => Err(ApiError::not_found("namespaces", namespace)),
            None => Ok(()),
        }
    }

    /// Follows a write to a namespace.
    pub(super) fn track_namespace(&mut self, namespace: &Object, removed: bool) {
        let name = namespace.meta.name.clone();
        match (removed, namespace.meta.is_deleting()) {
            (true, _) if !self.registry.is_strict => self.closed_namespaces.insert(name, Closed::Deleted),
            (false, true) => self.closed_namespaces.insert(name, Closed::Terminating),
            _ => self.closed_namespaces.remove(&name),
        };
    }
}

/// Marks a namespace that is being deleted, or refuses.
pub(super) fn begin_deletion(namespace: &mut Object) -> Result<(), ApiError> {
    if UNDELETABLE.contains(&namespace.name()) {
        let message = format!("namespaces {:?} is forbidden: this namespace may not be deleted", namespace.name());
        return Err(ApiError::new(StatusReason::Forbidden, message));
    }
    namespace.set_namespace_phase("Terminating");
    Ok(())
}

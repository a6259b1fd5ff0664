//! Whether the objects that a pod needs exist.
//!
//! Input is often partial. An object that it never mentions is assumed to exist, unless the cluster is said to be complete.

use rustc_hash::FxHashSet;

use super::priority::refusal;
use crate::{
    api::{ApiError, Denial, DenialCause, GroupKind, NeededBy, Object, ObjectReference, ReferenceKind, Text, text},
    apiserver::ApiServer,
};

#[derive(Clone, Debug, Default)]
pub struct Presence {
    pub is_complete: bool,
    /// By kind, namespace and name: those that exist, have existed, or are created by a later step.
    mentioned: FxHashSet<(ReferenceKind, Text, Text)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existence {
    Present,
    Assumed,
    Missing,
}

impl Presence {
    pub fn mention(&mut self, kind: GroupKind, namespace: &str, name: &str) {
        if let Some(kind) = ReferenceKind::of(kind) {
            self.mentioned.insert((kind, kind.namespace_for(namespace).into(), name.into()));
        }
    }
}

/// The keys of a ConfigMap or a Secret.
pub fn keys_of(object: &Object) -> impl Iterator<Item = &str> {
    let maps = ["data", "binaryData", "stringData"].into_iter().filter_map(|field| object.untyped(field).as_object());
    maps.flat_map(|map| map.keys().map(String::as_str))
}

impl ApiServer {
    pub fn existence(&self, namespace: &Text, reference: &ObjectReference) -> Existence {
        let (Presence { is_complete, mentioned }, ObjectReference { kind, name, key, .. }) =
            (&self.presence, reference);
        let is_in_every_namespace = matches!(
            (kind, name.as_str()),
            (ReferenceKind::ServiceAccount, "default") | (ReferenceKind::ConfigMap, "kube-root-ca.crt")
        ) || *kind == ReferenceKind::PriorityClass && self.priority_of(name).is_some();
        let namespace = kind.namespace_for(namespace);
        match (self.store.find(kind.group_kind(), namespace, name), key) {
            _ if is_in_every_namespace => Existence::Present,
            (Some(_), None) => Existence::Present,
            (Some(object), Some(key)) if keys_of(object).any(|it| it == key) => Existence::Present,
            // A chart ships an empty Secret for a controller to fill.
            (Some(object), Some(_)) if !is_complete && keys_of(object).next().is_none() => Existence::Assumed,
            (None, _) if !is_complete && !mentioned.contains(&(*kind, namespace.into(), name.clone())) => {
                Existence::Assumed
            }
            _ => Existence::Missing,
        }
    }

    /// The first object or key that is missing, of those that some part of a pod needs.
    pub fn first_missing<'a>(
        &self,
        object: &'a Object,
        needs: impl Fn(&NeededBy) -> bool,
    ) -> Option<&'a ObjectReference> {
        let mut references = object.pod_spec()?.references.iter().filter(|it| needs(&it.needed_by));
        references.find(|it| self.existence(&object.meta.namespace, it) == Existence::Missing)
    }

    /// Refuses a pod whose ServiceAccount or PriorityClass is missing.
    pub(super) fn admit_references(&self, object: &Object) -> Result<(), ApiError> {
        let Some(missing) = object.pod().and_then(|_| self.first_missing(object, |it| *it == NeededBy::Pod)) else {
            return Ok(());
        };
        let (namespace, name) = (object.namespace(), &missing.name);
        let message = match missing.kind {
            ReferenceKind::PriorityClass => text!("no PriorityClass with name {name} was found"),
            _ => text!("error looking up service account {namespace}/{name}: serviceaccount {name:?} not found"),
        };
        Err(refusal(object, Denial { message, cause: DenialCause::Missing(missing.clone()) }))
    }
}

//! Which revision a pod or a set belongs to.

use std::sync::Arc;

use crate::{
    api::{Body, Kind, Object, annotation},
    apiserver::Store,
};

/// The object that records a member's revision: a pod's controller, or else the member itself.
pub fn set_of<'a>(store: &'a Store, member: &'a Object) -> &'a Object {
    store.controller_of(member).filter(|_| member.built_in_kind() == Kind::Pod).map_or(member, Arc::as_ref)
}

/// The number of a ReplicaSet, RC or ControllerRevision in its owner's history.
pub fn revision_of(object: &Object) -> i64 {
    match &object.body {
        Body::ControllerRevision(stored) => stored.revision,
        Body::ReplicationController(_) => object.rollout_version(),
        _ => object.meta.annotations.number(annotation::REVISION).unwrap_or(0),
    }
}

/// Whether a pod of a StatefulSet or a DaemonSet has the hash of its latest ControllerRevision.
pub fn has_latest_hash(store: &Store, workload: &Object, member: &Object) -> bool {
    let latest = store.controlled(workload.id, Kind::ControllerRevision).max_by_key(|it| revision_of(it));
    let hash = member.meta.labels.get(annotation::REVISION_HASH).unwrap_or(member.name());
    let images = |it: &Object| it.pod_spec().map(|spec| spec.images());
    latest.map_or_else(|| images(member) == images(workload), |latest| latest.name().ends_with(hash))
}

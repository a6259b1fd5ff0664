//! Generated objects by their role, as in `web@newest`, so that no scenario has to hold a generated name.

use std::sync::Arc;

use crate::{
    api::{Body, Kind, Object, annotation},
    apiserver::Store,
    words::suggestion,
};

const ROLES: [&str; 4] = ["newest", "oldest", "new", "old"];

pub fn check(name: &str) -> Result<(), String> {
    match name.split_once('@') {
        Some((_, role)) if !ROLES.contains(&role) => {
            Err(format!("the role in {name:?} is none of {}{}", ROLES.join(", "), suggestion(role, ROLES)))
        }
        _ => Ok(()),
    }
}

/// Finds an object by its name, or by `WORKLOAD@ROLE` among that workload's objects of this kind.
pub fn by_role(store: &Store, kind: Kind, namespace: &str, name: &str) -> Option<Arc<Object>> {
    let Some((workload, role)) = name.split_once('@') else {
        return match kind {
            Kind::Other => store.all(kind).find(|it| it.name() == name && it.meta.namespace == namespace).cloned(),
            _ => store.find(kind.entry().name, namespace, name).cloned(),
        };
    };
    let mut namesakes = Kind::WORKLOADS.iter().filter_map(|kind| store.find(kind.entry().name, namespace, workload));
    namesakes.find_map(|workload| pick(store, workload, kind, role)).cloned()
}

/// What is being deleted is picked only if nothing else fits.
fn pick<'a>(store: &'a Store, workload: &Object, kind: Kind, role: &str) -> Option<&'a Arc<Object>> {
    let family = store.dependents(workload.id).flat_map(|child| [child].into_iter().chain(store.dependents(child.id)));
    let members = family.filter(|it| it.built_in_kind() == kind && !it.is_deployer_pod());
    let recency = |it: &&Arc<Object>| (!it.meta.is_deleting(), it.meta.created, it.id);
    match role {
        "newest" => members.max_by_key(recency),
        "oldest" => members.min_by_key(|it| (it.meta.is_deleting(), it.meta.created, it.id)),
        "new" => members.filter(|it| is_current(store, workload, it)).max_by_key(recency),
        "old" => members
            .filter(|it| !is_current(store, workload, it))
            .max_by_key(|it| (!it.meta.is_deleting(), revision_of(holder(store, it)), recency(it))),
        _ => None,
    }
}

/// The object that records a member's revision: a pod's controller, or else the member itself.
fn holder<'a>(store: &'a Store, member: &'a Object) -> &'a Object {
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

/// The objects that hold a workload's revisions, the earliest first.
pub fn revisions(store: &Store, workload: &Object) -> Vec<Arc<Object>> {
    let kind = match workload.built_in_kind() {
        Kind::Deployment => Kind::ReplicaSet,
        Kind::DeploymentConfig => Kind::ReplicationController,
        _ => Kind::ControllerRevision,
    };
    let mut all: Vec<_> = store.controlled(workload.id, kind).cloned().collect();
    all.sort_by_key(|it| revision_of(it));
    all
}

/// Whether a member belongs to the revision that the workload asks for now.
pub fn is_current(store: &Store, workload: &Object, member: &Object) -> bool {
    match &workload.body {
        Body::Deployment(it) => holder(store, member).template().is_some_and(|own| own.same_as(&it.spec.template)),
        Body::DeploymentConfig(it) => holder(store, member).rollout_version() == it.status.latest_version,
        Body::StatefulSet(_) | Body::DaemonSet(_) => {
            let latest = store.controlled(workload.id, Kind::ControllerRevision).max_by_key(|it| revision_of(it));
            let hash = member.meta.labels.get(annotation::REVISION_HASH).unwrap_or(member.name());
            let images = |it: &Object| it.pod_spec().map(|spec| spec.images());
            latest.map_or_else(|| images(member) == images(workload), |latest| latest.name().ends_with(hash))
        }
        _ => member.pod_spec() == workload.pod_spec(),
    }
}

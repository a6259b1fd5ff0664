//! Generated objects by their role, as in `web@newest`, so that no scenario has to hold a generated name.

use std::sync::Arc;

use super::{is_current, revision::set_of, revision_of};
use crate::{
    api::{Kind, Object},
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
            _ => store.find(kind, namespace, name).cloned(),
        };
    };
    let mut namesakes = Kind::WORKLOADS.iter().filter_map(|kind| store.find(*kind, namespace, workload));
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
            .max_by_key(|it| (!it.meta.is_deleting(), revision_of(set_of(store, it)), recency(it))),
        _ => None,
    }
}

//! A workload and the objects below it.

use std::sync::Arc;

use crate::{
    api::{Id, Kind, Object},
    apiserver::{ApiServer, Store},
};

/// The highest workload above an object, or the object itself if it is one.
pub fn workload_of(server: &ApiServer, id: Id) -> Option<&Object> {
    server.lineage(id).filter(|object| object.built_in_kind().is_workload()).last().map(|object| &**object)
}

/// The objects that control a workload's pods: itself, and its sets.
pub fn holders(store: &Store, workload: Id) -> impl Iterator<Item = &Arc<Object>> {
    store.get(workload).into_iter().chain(store.dependents(workload).filter(|it| it.replica_set().is_some()))
}

/// A workload's pods, terminating and finished ones too.
pub fn pods_of(store: &Store, workload: Id) -> impl Iterator<Item = &Arc<Object>> {
    holders(store, workload).flat_map(|holder| store.controlled(holder.id, Kind::Pod))
}

//! The Recreate strategy.

use super::Sync;
use crate::{
    api::{ApiError, Kind, Object},
    apiserver::why,
    runtime::Queue,
};

impl Sync<'_, '_> {
    /// Every old pod must have stopped before a new one is asked for (upstream: `rolloutRecreate`).
    pub(super) fn recreate(&mut self) -> Result<(), ApiError> {
        let mut emptied = false;
        self.cx.blame_template();
        for old in self.old() {
            emptied |= self.resize(old, 0, why!("Recreate stops every old pod before it starts a new one"))?;
        }
        let running = |index: usize| {
            let (set, pods) = (&self.sets[index], self.cx.store().tally(self.sets[index].id));
            (pods.active + pods.terminating).max(set.replica_set().map_or(0, |set| set.status.replicas))
        };
        let old_pods: i64 = self.old().map(running).sum();
        if emptied || old_pods > 0 {
            self.cx.waits(why!("Recreate waits for {} old {pod|pods} to stop", old_pods));
            return Ok(());
        }
        let replicas = self.spec.replicas;
        let why = why!("no old pod is left, and {} needs {} {pod|pods}", self.object.id, replicas);
        self.cx.blame_key();
        match self.new {
            Some(new) => {
                self.resize(new, replicas, why)?;
            }
            None => {
                self.create_set(replicas, why)?;
            }
        }
        if self.was_complete() { self.prune_history() } else { Ok(()) }
    }
}

/// A terminating pod is in no ReplicaSet's status, so the last one to go must wake its Deployment (upstream: `deletePod`).
pub(super) fn wake_when_empty(pod: &Object, queue: &mut Queue) {
    let store = queue.store;
    let Some(owner) = store.controller_of(pod).and_then(|set| store.controller_of(set)) else { return };
    let has_no_pod = |set: &Object| store.controlled(set.id, Kind::Pod).next().is_none();
    if owner.deployment().is_some_and(|deployment| deployment.spec.is_recreate())
        && store.controller_of(pod).is_some_and(|set| has_no_pod(set))
        && store.controlled(owner.id, Kind::ReplicaSet).all(|set| has_no_pod(set))
    {
        queue.wake(owner.id);
    }
}

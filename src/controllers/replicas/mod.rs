//! The ReplicaSet and ReplicationController controllers, which upstream are one piece of code too.

mod ranking;
#[cfg(test)]
mod tests;
mod victims;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{
    claiming::{claim_where, possible_adopters},
    expectations::Expectations,
    pods,
};
use crate::{
    api::{ApiError, Condition, Id, Kind, Object, ReplicaSet, ReplicaSetStatus, seconds, text},
    apiserver::why,
    runtime::{Change, Context, Controller, Queue},
};

/// The most pods that one sync creates or deletes.
const BURST: i64 = 500;

#[derive(Clone)]
pub struct ReplicasController {
    kind: Kind,
    expectations: Expectations,
    /// The sets that may have pods to adopt or release. The others use the store's counts, and list no pods.
    needs_claiming: FxHashSet<Id>,
    rankings: ranking::Rankings,
}

impl Controller for ReplicasController {
    fn name(&self) -> &'static str {
        if self.kind == Kind::ReplicaSet { "replicaset-controller" } else { "replication-controller" }
    }

    fn watches(&self) -> &'static [&'static str] {
        if self.kind == Kind::ReplicaSet { &["ReplicaSet", "Pod"] } else { &["ReplicationController", "Pod"] }
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let (object, store) = (change.object, queue.store);
        self.expectations.observe(change);
        self.rankings.observe(change, store);
        let Some(pod) = object.pod() else {
            if change.alters(Object::selector) {
                self.needs_claiming.insert(object.id);
            }
            return queue.wake(object.id);
        };
        let versions =
            change.before.filter(|before| before.meta.controller_id() != object.meta.controller_id()).into_iter();
        for set in versions
            .chain([object])
            .filter_map(|pod| store.controller_of(pod))
            .filter(|set| set.built_in_kind() == self.kind)
        {
            queue.wake(set.id);
            if set.template().is_some_and(|it| it.metadata.labels != object.meta.labels) && !set.selects(object) {
                self.needs_claiming.insert(set.id);
            }
            if set.min_ready_seconds() > 0
                && pod.status.ready
                && change.before.and_then(Object::pod).is_some_and(|it| !it.status.ready)
            {
                queue.wake_after(set.id, seconds(set.min_ready_seconds()));
            }
        }
        for set in possible_adopters(change, queue, self.kind) {
            self.needs_claiming.insert(set.id);
            queue.wake(set.id);
        }
    }

    /// Upstream: `syncReplicaSet`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else {
            self.needs_claiming.remove(&key);
            return Ok(());
        };
        let Some(set) = object.replica_set() else { return Ok(()) };
        let may_act = self.expectations.are_met(key, cx.now()) && !object.meta.is_deleting();
        let claimed = self.claim(cx, object)?;
        // The status counts the pods as they were before this sync's writes, and catches up in the next.
        let mut status = count(cx, object, set, claimed.as_deref());
        let (wanted, has) = (set.spec.replicas, status.replicas);
        let managed = match wanted - has {
            _ if !may_act => Ok(()),
            0 => Ok(()),
            1.. => self.create(cx, object, set, has),
            ..0 => self.delete(cx, object, claimed.as_deref(), wanted, has),
        };
        match &managed {
            Ok(()) => status.conditions.remove("ReplicaFailure"),
            Err(_) if status.conditions.get("ReplicaFailure").is_some() => {}
            Err(error) => {
                let reason = if wanted > has { "FailedCreate" } else { "FailedDelete" };
                status.conditions.set(Condition::new("ReplicaFailure", true, reason, text!("{error}"), cx.now()));
            }
        }
        if status != set.status {
            write_status(cx, object, status)?;
        }
        managed
    }
}

impl ReplicasController {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            expectations: Expectations::default(),
            needs_claiming: FxHashSet::default(),
            rankings: Default::default(),
        }
    }

    /// Adopts and releases pods. Returns the active ones, or `None` if they are just those that the cache lists.
    fn claim(&mut self, cx: &mut Context, set: &Object) -> Result<Option<Vec<Arc<Object>>>, ApiError> {
        if !self.needs_claiming.contains(&set.id) {
            return Ok(None);
        }
        let belongs =
            |pod: &Object| if pod.is_active_pod() { set.selects(pod) } else { pod.meta.controller().is_some() };
        let mut pods = claim_where(cx, set, Kind::Pod, belongs)?;
        if pods.iter().map(|pod| pod.id).eq(cx.store().controlled(set.id, Kind::Pod).map(|pod| pod.id)) {
            self.needs_claiming.remove(&set.id);
            return Ok(None);
        }
        pods.retain(|pod| pod.is_active_pod());
        Ok(Some(pods))
    }

    fn create(&mut self, cx: &mut Context, object: &Object, set: &ReplicaSet, has: i64) -> Result<(), ApiError> {
        let (pod, why) = (
            pods::from_template(object, &set.spec.template),
            why!("{} needs {} {pod|pods} and has {}", object.id, set.spec.replicas, has),
        );
        self.expectations.reset(object.id, cx.now());
        pods::create(cx, &mut self.expectations, object.id, (set.spec.replicas - has).min(BURST), || {
            (pod.clone(), why.clone())
        })
    }

    fn delete(
        &mut self,
        cx: &mut Context,
        set: &Object,
        claimed: Option<&[Arc<Object>]>,
        wanted: i64,
        has: i64,
    ) -> Result<(), ApiError> {
        let (count, store, now) = ((has - wanted).min(BURST) as usize, cx.store(), cx.now());
        let first = match claimed {
            Some(pods) => victims::first(pods.iter(), set, count + 1, store, now),
            None => self.rankings.first(set, count + 1, store, now),
        };
        self.expectations.reset(set.id, now);
        let mut result = Ok(());
        for victim in first.iter().take(count) {
            let (choice, tie) =
                first.get(count).filter(|_| wanted > 0).map_or(("", false), |survivor| victim.loses_to(survivor));
            let why = why!("{} needs {} {pod|pods} and has {}", set.id, wanted, has).chosen(choice, tie);
            result = result.and(pods::delete(cx, &mut self.expectations, set.id, victim.pod, why));
        }
        result
    }
}

/// Upstream: `calculateStatus`. It also asks for a sync at the moment when the next ready pod becomes available.
fn count(cx: &mut Context, object: &Object, set: &ReplicaSet, claimed: Option<&[Arc<Object>]>) -> ReplicaSetStatus {
    let (tally, min_ready, now) = (cx.store().tally(object.id), seconds(set.spec.min_ready_seconds), cx.now());
    let among = |test: &dyn Fn(&crate::api::Pod) -> bool| {
        Some(claimed?.iter().filter(|it| it.pod().is_some_and(test)).count() as i64)
    };
    let replicas = among(&|_| true).unwrap_or(tally.active);
    if let Some(next) = tally.next_available(min_ready, now) {
        cx.requeue_at(next);
    }
    ReplicaSetStatus {
        replicas,
        fully_labeled_replicas: replicas,
        ready_replicas: among(&|pod| pod.status.ready).unwrap_or(tally.ready),
        available_replicas: among(&|pod| pod.is_available(min_ready, now))
            .unwrap_or_else(|| tally.available(min_ready, now)),
        observed_generation: object.meta.generation,
        conditions: set.status.conditions.clone(),
    }
}

/// After a conflict it reads the set afresh and writes the same status once more (upstream: `updateReplicaSetStatus`).
fn write_status(cx: &mut Context, set: &Object, status: ReplicaSetStatus) -> Result<(), ApiError> {
    let write = |cx: &mut Context, set: &Object| {
        let why = why!("it has {} {pod|pods}, with {} available", status.replicas, status.available_replicas);
        cx.put_status(set, why, |set| set.edit_replica_set(|set| set.status = status.clone())).map(drop)
    };
    match cx.server().store().get(set.id).cloned() {
        Some(fresh) if fresh.meta.resource_version != set.meta.resource_version => write(cx, &fresh),
        Some(_) => write(cx, set),
        None => Ok(()),
    }
}

//! The StatefulSet controller: pods with fixed names, made, removed and replaced in order.

mod claims;
mod members;
mod status;
mod steps;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    claiming::{claim_where, suitors},
    history::{self, History},
    pods,
};
use crate::{
    api::{ApiError, Id, Kind, Object, StatefulSet, StatefulSetStatus, Text, Time, seconds},
    engine::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct StatefulSets;

/// What one sync knows.
struct Sync<'a> {
    object: &'a Object,
    set: &'a StatefulSet,
    history: History,
    /// By ordinal.
    pods: BTreeMap<i64, Arc<Object>>,
    now: Time,
}

/// What a step leaves for the next.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Proceed,
    Stop,
    /// It deleted a pod for being on an old revision.
    Replaced,
}

impl Controller for StatefulSets {
    fn name(&self) -> &'static str {
        "statefulset-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["StatefulSet", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if queue.view.count(Kind::StatefulSet) > 0 {
            queue.wake_self_or_controller(change, "StatefulSet");
            pods::wake_when_available(change, queue, Kind::StatefulSet);
            suitors(change, queue, Kind::StatefulSet).for_each(|set| queue.wake(set.id));
        }
    }

    /// Upstream: `UpdateStatefulSet`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some((object, set)) = cx.view().get(key).and_then(|it| Some((it, it.stateful_set()?))) else {
            return Ok(());
        };
        let ordinal = |pod: &Object| members::ordinal(object, pod);
        let pods = claim_where(cx, object, Kind::Pod, |pod| object.selects(pod) && ordinal(pod).is_some())?;
        let pods = pods.into_iter().filter_map(|pod| Some((ordinal(&pod)?, pod))).collect();
        let history = History::sync(cx, object, &set.spec.template, || reported_hash(object, set))?;
        let sync = Sync { object, set, history, pods, now: cx.now() };

        let flow = sync.act(cx);
        let status = sync.write_status(cx, flow == Ok(Flow::Replaced));
        flow?;
        sync.poll(cx, &status?);
        sync.prune(cx)
    }
}

impl Sync<'_> {
    /// Scaling up comes before scaling down, and both before updating (upstream: `updateStatefulSet`).
    fn act(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        if self.object.meta.is_deleting() {
            return Ok(Flow::Stop);
        }
        self.settle_claim_owners(cx)?;
        if self.fill_ordinals(cx)? == Flow::Stop || self.remove_surplus(cx)? == Flow::Stop {
            return Ok(Flow::Stop);
        }
        self.update_one(cx)
    }

    /// Only a sync notices that a pod has become available, so that can take twice minReadySeconds.
    fn poll(&self, cx: &mut Context, status: &StatefulSetStatus) {
        if self.min_ready().is_zero() || status.available_replicas == self.set.spec.replicas {
            return;
        }
        if status.ready_replicas > status.available_replicas {
            cx.requeue_after(self.min_ready());
        } else {
            cx.requeue_periodically(self.min_ready());
        }
    }

    fn prune(&self, cx: &mut Context) -> Result<(), ApiError> {
        let limit = self.set.spec.revision_history_limit;
        if self.history.older().len() as i64 <= limit {
            return Ok(());
        }
        let in_use =
            |name| name == self.current_revision() || self.pods.values().any(|it| history::label_of(it) == name);
        let unused = self.history.older().iter().filter(|it| !in_use(it.name()));
        history::prune(cx, self.object, limit, unused.rev().skip(limit.max(0) as usize))
    }

    fn ordinals(&self) -> std::ops::Range<i64> {
        let start = self.set.spec.ordinals.start;
        start..start.saturating_add(self.set.spec.replicas.max(0))
    }

    fn min_ready(&self) -> Duration {
        seconds(self.set.spec.min_ready_seconds)
    }

    /// The revision that the pods had before the update that is going on.
    fn current_revision(&self) -> &str {
        Some(self.set.status.current_revision.as_str()).filter(|it| !it.is_empty()).unwrap_or(self.update_revision())
    }

    fn update_revision(&self) -> &str {
        self.history.newest.name()
    }
}

/// The hash that the status gives the present template, if the status is that recent.
fn reported_hash(object: &Object, set: &StatefulSet) -> Option<Text> {
    let hash = set.status.update_revision.strip_prefix(object.name())?.strip_prefix('-')?;
    (set.status.observed_generation >= object.meta.generation).then(|| hash.into())
}

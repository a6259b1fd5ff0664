//! The StatefulSet controller: pods with fixed names, made, removed and replaced in order.

mod claims;
mod pod_control;
mod pod_index;
mod status;
mod steps;

use std::{ops::Range, time::Duration};

use rustc_hash::FxHashMap;

use self::pod_index::PodIndex;
use super::{
    claiming::{claim_where, possible_adopters},
    history::{self, History},
    pods,
};
use crate::{
    api::{ApiError, Id, Kind, Object, StatefulSet, StatefulSetStatus, Text, Time, seconds},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone, Default)]
pub struct StatefulSets {
    /// An index is dropped and rebuilt when the spec changes, or when a pod is adopted or released.
    pod_indexes: FxHashMap<Id, PodIndex>,
}

/// What one sync knows.
struct Sync<'a> {
    object: &'a Object,
    set: &'a StatefulSet,
    history: History,
    pod_index: &'a PodIndex,
    now: Time,
}

/// Whether the sync continues after a step.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Proceed,
    Stop,
    /// The step deleted a pod of an old revision.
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
        if change.object.built_in_kind() == Kind::Pod {
            self.observe_pod(change, queue);
        } else if change.alters(|it| it.meta.generation) {
            self.pod_indexes.remove(&change.object.id);
        }
        queue.wake_self_or_controller(change, "StatefulSet");
    }

    /// Upstream: `UpdateStatefulSet`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some((object, set)) = cx.store().get(key).and_then(|it| Some((it, it.stateful_set()?))) else {
            return Ok(());
        };
        let history = History::sync(cx, object, &set.spec.template, || reported_hash(object, set))?;
        let mut pod_index = self.pod_indexes.remove(&key).map_or_else(|| claim_pods(cx, object, set), Ok)?;
        pod_index.refresh(seconds(set.spec.min_ready_seconds), cx.now());
        let result = Sync { object, set, history, pod_index: &pod_index, now: cx.now() }.run(cx);
        if result.is_ok() {
            pod_index.changed.clear();
        }
        self.pod_indexes.insert(key, pod_index);
        result
    }
}

impl StatefulSets {
    fn observe_pod(&mut self, change: &Change, queue: &mut Queue) {
        let (earlier, pod) = (change.before.unwrap_or(change.object), change.object);
        let set = queue.store.controller_of(pod).filter(|set| set.selects(pod));
        if let Some((set, ordinal)) = set.and_then(|set| Some((set.id, pod_control::ordinal(set, pod)?)))
            && earlier.meta.controller_id() == Some(set)
        {
            // During a relist, a pod's deletion can arrive after its replacement, so look the name up in the cache.
            let present = queue.store.find(Kind::Pod, &pod.meta.namespace, pod.name());
            let present = present.filter(|it| it.meta.controller_id() == Some(set));
            if let Some(pod_index) = self.pod_indexes.get_mut(&set) {
                pod_index.set(ordinal, present);
            }
        } else {
            for set in [earlier, pod].iter().filter_map(|it| it.meta.controller_id()) {
                self.pod_indexes.remove(&set);
            }
        }
        for set in possible_adopters(change, queue, Kind::StatefulSet) {
            self.pod_indexes.remove(&set.id);
            queue.wake(set.id);
        }
        pods::wake_when_available(change, queue, Kind::StatefulSet);
    }
}

/// Claims the pods that match a set's selector and are named after it.
fn claim_pods(cx: &mut Context, object: &Object, set: &StatefulSet) -> Result<PodIndex, ApiError> {
    let mut pod_index = PodIndex::new(ordinals(set));
    for pod in
        claim_where(cx, object, Kind::Pod, |pod| object.selects(pod) && pod_control::ordinal(object, pod).is_some())?
    {
        if let Some(ordinal) = pod_control::ordinal(object, &pod) {
            pod_index.set(ordinal, Some(&pod));
        }
    }
    Ok(pod_index)
}

fn ordinals(set: &StatefulSet) -> Range<i64> {
    set.spec.ordinals.start..set.spec.ordinals.start.saturating_add(set.spec.replicas.max(0))
}

impl Sync<'_> {
    /// The status is written even if a step fails.
    fn run(&self, cx: &mut Context) -> Result<(), ApiError> {
        let flow = self.act(cx);
        let status = self.write_status(cx, flow == Ok(Flow::Replaced));
        flow?;
        self.poll(cx, &status?);
        self.prune(cx)
    }

    /// Scaling up comes before scaling down, and both before updating (upstream: `updateStatefulSet`).
    fn act(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        if self.object.meta.is_deleting() {
            return Ok(Flow::Stop);
        }
        self.update_claim_owners(cx)?;
        if self.fill_ordinals(cx)? == Flow::Stop || self.remove_extra_pods(cx)? == Flow::Stop {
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
        let in_use = |name| {
            name == self.current_revision() || self.pod_index.pods.values().any(|it| history::label_of(it) == name)
        };
        let unused = self.history.older().iter().filter(|it| !in_use(it.name()));
        history::prune(cx, self.object, limit, unused.rev().skip(limit.max(0) as usize))
    }

    fn ordinals(&self) -> Range<i64> {
        ordinals(self.set)
    }

    fn min_ready(&self) -> Duration {
        seconds(self.set.spec.min_ready_seconds)
    }

    /// The revision that the pods had before the update that is going on.
    fn current_revision(&self) -> &str {
        let current = self.set.status.current_revision.as_str();
        if current.is_empty() { self.update_revision() } else { current }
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

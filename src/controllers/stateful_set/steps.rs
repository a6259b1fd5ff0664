//! The three steps of a sync: fill the ordinals, remove the surplus, update one pod.

use super::{Flow, Sync};
use crate::{
    api::{ApiError, Object, Phase, PodManagement, StrategyType},
    controllers::history::label_of,
    engine::{Context, Why, why},
    math::rolling::slow_start,
};

/// A sync creates no more pods than this. Their arrival wakes the next.
const MOST_CREATED: usize = 5000;

impl Sync<'_> {
    fn is_ordered(&self) -> bool {
        self.set.spec.pod_management_policy == PodManagement::OrderedReady
    }

    /// Terminating, or not available (upstream: `isUnavailable`).
    fn is_down(&self, object: &Object) -> bool {
        object.meta.is_deleting() || !object.pod().is_some_and(|pod| pod.is_available(self.min_ready(), self.now))
    }

    /// Lowest first. `OrderedReady` stops at the first ordinal that is down (upstream: `processReplica`).
    pub(super) fn fill_ordinals(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        if self.is_ordered() {
            let first_down = self.ordinals().find(|ordinal| self.pods.get(ordinal).is_none_or(|pod| self.is_down(pod)));
            return first_down.map_or(Ok(Flow::Proceed), |ordinal| self.fill(cx, ordinal).map(|()| Flow::Stop));
        }
        let mut ordinals = self.ordinals().take(self.pods.len() + MOST_CREATED);
        for batch in slow_start(self.set.spec.replicas) {
            let results: Vec<_> =
                ordinals.by_ref().take(batch as usize).map(|ordinal| self.fill(cx, ordinal)).collect();
            results.into_iter().collect::<Result<(), _>>()?;
        }
        Ok(Flow::Proceed)
    }

    fn fill(&self, cx: &mut Context, ordinal: i64) -> Result<(), ApiError> {
        let Some(object) = self.pods.get(&ordinal) else { return self.create_pod(cx, ordinal) };
        let phase = object.pod().map(|pod| pod.status.phase).unwrap_or_default();
        if self.is_down(object) {
            cx.waits(self.waiting_for(object));
        }
        match phase {
            _ if object.meta.is_deleting() => Ok(()),
            Phase::Succeeded | Phase::Failed => {
                self.delete_pod(cx, object, why!("it has ended, and {} needs its name for a new pod", self.object.id))
            }
            Phase::Pending => self.create_claims(cx, ordinal),
            _ => Ok(()),
        }
    }

    /// Highest first. `OrderedReady` lets each be gone before the next (upstream: `processCondemned`).
    pub(super) fn remove_surplus(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let range = self.ordinals();
        let mut surplus = self.pods.range(..range.start).chain(self.pods.range(range.end..)).rev();
        while let Some((&ordinal, pod)) = surplus.next() {
            if pod.meta.is_deleting() {
                cx.waits(self.waiting_for(pod));
            } else if self.is_ordered()
                && self.is_down(pod)
                && let Some((_, lower)) = surplus.rfind(|(_, lower)| self.is_down(lower))
            {
                cx.waits(self.waiting_for(lower));
            } else {
                let rule = "{} wants {}, which leaves out ordinal {}";
                self.delete_pod(cx, pod, why!(rule, self.object.id, self.set.spec.replicas, ordinal))?;
            }
            if self.is_ordered() {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::Proceed)
    }

    /// Walks down to the partition, and deletes the first pod that is out of date, healthy or not.
    pub(super) fn update_one(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let (strategy, range) = (&self.set.spec.update_strategy, self.ordinals());
        let rolling = strategy.kind == StrategyType::RollingUpdate;
        for ordinal in (range.start.saturating_add(strategy.partition())..range.end).rev().take_while(|_| rolling) {
            let Some(pod) = self.pods.get(&ordinal) else { return Ok(Flow::Stop) };
            if self.is_outdated(pod) && !pod.meta.is_deleting() {
                cx.blame_template();
                let why =
                    why!("{} updates one pod at a time, and this is not on {}", self.object.id, self.history.newest.id);
                self.delete_pod(cx, pod, why.chosen("it has the highest ordinal of those left", false))?;
                return Ok(Flow::Replaced);
            }
            if self.is_down(pod) {
                cx.waits(self.waiting_for(pod));
                return Ok(Flow::Stop);
            }
        }
        let outdated = self.pods.range(range).filter(|(_, pod)| self.is_outdated(pod)).count();
        match outdated {
            0 => {}
            _ if rolling => {
                cx.waits(why!("partition {} keeps {} pods on an old revision", strategy.partition(), outdated))
            }
            _ => cx.waits(why!("under OnDelete, {} pods keep an old revision until they are deleted", outdated)),
        }
        Ok(Flow::Proceed)
    }

    fn is_outdated(&self, pod: &Object) -> bool {
        label_of(pod) != self.update_revision()
    }

    fn waiting_for(&self, object: &Object) -> Why {
        let ready = object.pod().is_some_and(|pod| pod.status.ready);
        match () {
            () if object.meta.is_deleting() => why!("it waits for {} to be gone", object.id),
            () if ready => why!("it waits for {} to have been ready for {}", object.id, self.min_ready()),
            () if self.is_ordered() && self.is_outdated(object) => {
                why!(
                    "under OrderedReady it updates nothing until {}, on an old revision, is ready or is deleted",
                    object.id
                )
            }
            () => why!("it waits for {} to be ready", object.id),
        }
    }
}

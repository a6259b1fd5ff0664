//! The three steps of a sync: fill the ordinals, remove the surplus, update one pod.

use super::{Flow, Sync};
use crate::{
    api::{ApiError, Object, Phase, PodManagement, StrategyType},
    apiserver::{Why, why},
    controllers::history::label_of,
    math::rolling::slow_start,
    runtime::Context,
};

impl Sync<'_> {
    fn is_ordered(&self) -> bool {
        self.set.spec.pod_management_policy == PodManagement::OrderedReady
    }

    /// Lowest first. `OrderedReady` stops at the first ordinal that is vacant or down (upstream: `processReplica`).
    pub(super) fn fill_ordinals(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let (vacant, mut down) = (&self.pod_index.vacant, self.pod_index.down.range(self.ordinals()));
        if self.is_ordered() {
            let first = vacant.first().into_iter().chain(down.next()).min();
            return first.map_or(Ok(Flow::Proceed), |&ordinal| self.fill(cx, ordinal).map(|()| Flow::Stop));
        }
        down.try_for_each(|&ordinal| self.fill(cx, ordinal))?;
        let mut ordinals = vacant.iter();
        for batch in slow_start(vacant.len() as i64) {
            let created = ordinals.by_ref().take(batch as usize).map(|&ordinal| self.create_pod(cx, ordinal));
            created.fold(Ok(()), Result::and)?;
        }
        Ok(Flow::Proceed)
    }

    fn fill(&self, cx: &mut Context, ordinal: i64) -> Result<(), ApiError> {
        let Some(object) = self.pod_index.pods.get(&ordinal) else { return self.create_pod(cx, ordinal) };
        let phase = object.pod().map(|pod| pod.status.phase).unwrap_or_default();
        cx.waits(self.waiting_for(object));
        match phase {
            _ if object.meta.is_deleting() => Ok(()),
            Phase::Succeeded | Phase::Failed => {
                self.delete_pod(cx, object, why!("it has exited, and {} needs its name for a new pod", self.object.id))
            }
            Phase::Pending => self.create_claims(cx, ordinal),
            _ => Ok(()),
        }
    }

    /// Highest first. `OrderedReady` lets each be gone before the next (upstream: `processCondemned`).
    pub(super) fn remove_surplus(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let range = self.ordinals();
        let (pods, down) = (&self.pod_index.pods, &self.pod_index.down);
        let lowest_down = down.range(..range.start).chain(down.range(range.end..)).next().and_then(|it| pods.get(it));
        for (&ordinal, pod) in pods.range(..range.start).chain(pods.range(range.end..)).rev() {
            if pod.meta.is_deleting() {
                cx.waits(self.waiting_for(pod));
            } else if self.is_ordered()
                && down.contains(&ordinal)
                && let Some(lower) = lowest_down.filter(|lower| lower.id != pod.id)
            {
                cx.waits(self.waiting_for(lower));
            } else {
                let rule = "{} needs {} {pod|pods}, so ordinal {} is no longer needed";
                self.delete_pod(cx, pod, why!(rule, self.object.id, self.set.spec.replicas, ordinal))?;
            }
            if self.is_ordered() {
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::Proceed)
    }

    /// Walks down to the partition, as far as the first pod that is out of date, missing or down.
    /// One that is out of date is deleted, healthy or not.
    pub(super) fn update_one(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let (pod_index, strategy, range) = (self.pod_index, &self.set.spec.update_strategy, self.ordinals());
        let rolling = strategy.kind == StrategyType::RollingUpdate;
        let lowest = range.start.saturating_add(strategy.partition());
        let obstacles = pod_index.not_on(self.update_revision()).chain([&pod_index.down, &pod_index.vacant]);
        let highest = obstacles.filter_map(|ordinals| ordinals.range(range.clone()).next_back()).max();
        match highest.filter(|&&ordinal| rolling && ordinal >= lowest).map(|ordinal| pod_index.pods.get(ordinal)) {
            Some(Some(pod)) if self.is_outdated(pod) && !pod.meta.is_deleting() => {
                cx.blame_template();
                let why = why!(
                    "{} updates one pod at a time, and this pod is not yet on {}",
                    self.object.id,
                    self.history.newest.id
                );
                self.delete_pod(cx, pod, why.chosen("the highest ordinal is updated first", false))?;
                return Ok(Flow::Replaced);
            }
            Some(Some(pod)) => cx.waits(self.waiting_for(pod)),
            Some(None) => {}
            None => match pod_index.not_on(self.update_revision()).map(|ordinals| ordinals.len()).sum::<usize>() {
                0 => {}
                old if rolling => {
                    cx.waits(why!("partition {} keeps {} {pod|pods} on an old revision", strategy.partition(), old))
                }
                old => cx.waits(why!(
                    "the strategy is OnDelete, so {} old {pod stays|pods stay} until you delete {it|them}",
                    old
                )),
            },
        }
        Ok(Flow::Stop)
    }

    fn is_outdated(&self, pod: &Object) -> bool {
        label_of(pod) != self.update_revision()
    }

    fn waiting_for(&self, object: &Object) -> Why {
        let ready = object.pod().is_some_and(|pod| pod.status.ready);
        match () {
            () if object.meta.is_deleting() => why!("it waits for {} to be gone", object.id),
            () if ready => why!("it waits until {} has been ready for {}", object.id, self.min_ready()),
            () if self.is_ordered() && self.is_outdated(object) => {
                why!(
                    "its policy is OrderedReady, so it updates nothing until the old {} is ready or deleted",
                    object.id
                )
            }
            () => why!("it waits for {} to be ready", object.id),
        }
    }
}

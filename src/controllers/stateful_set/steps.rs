//! The three steps of a sync: fill the ordinals, remove the extra pods, update one pod.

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

    /// Lowest first. `OrderedReady` stops at the first ordinal that is missing or unavailable (upstream: `processReplica`).
    pub(super) fn fill_ordinals(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let (missing, mut unavailable) = (&self.pod_index.missing, self.pod_index.unavailable.range(self.ordinals()));
        if self.is_ordered() {
            let first = missing.first().into_iter().chain(unavailable.next()).min();
            let Some(&ordinal) = first else { return Ok(Flow::Proceed) };
            self.fill(cx, ordinal)?;
            return Ok(Flow::Stop);
        }
        for &ordinal in unavailable {
            self.fill(cx, ordinal)?;
        }
        let mut ordinals = missing.iter();
        for batch in slow_start(missing.len() as i64) {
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

    /// Highest first. `OrderedReady` waits for each pod to be gone (upstream: `processCondemned`).
    pub(super) fn remove_extra_pods(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let range = self.ordinals();
        let (pods, unavailable) = (&self.pod_index.pods, &self.pod_index.unavailable);
        let lowest_unavailable =
            unavailable.range(..range.start).chain(unavailable.range(range.end..)).next().and_then(|it| pods.get(it));
        for (&ordinal, pod) in pods.range(..range.start).chain(pods.range(range.end..)).rev() {
            if pod.meta.is_deleting() {
                cx.waits(self.waiting_for(pod));
            } else if self.is_ordered()
                && unavailable.contains(&ordinal)
                && let Some(lower) = lowest_unavailable.filter(|lower| lower.id != pod.id)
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

    /// Finds the highest ordinal, at or above the partition, whose pod is outdated, missing or unavailable.
    /// An outdated pod is deleted, whether or not it is healthy.
    pub(super) fn update_one(&self, cx: &mut Context) -> Result<Flow, ApiError> {
        let (pod_index, strategy, range) = (self.pod_index, &self.set.spec.update_strategy, self.ordinals());
        let rolling = strategy.kind == StrategyType::RollingUpdate;
        let lowest = range.start.saturating_add(strategy.partition());
        let obstacles = pod_index.not_on(self.update_revision()).chain([&pod_index.unavailable, &pod_index.missing]);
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

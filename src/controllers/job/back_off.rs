//! The wait after a Job's pod has failed: 10 s, doubling to 10 min. It is kept in memory, so a restart forgets it.

use std::{sync::Arc, time::Duration};

use super::counting::PodCounts;
use crate::api::{ContainerState, Object, Time};

/// Upstream: `backoffRecord`.
#[derive(Clone, Copy, Default)]
pub struct BackOff {
    /// Since the last success.
    pub failures: u32,
    pub last_failure: Time,
}

impl BackOff {
    /// The back-off once the newly finished pods are counted.
    pub fn after(self, counts: &PodCounts) -> Self {
        let last_success = counts.newly_succeeded.iter().map(finish_time).max();
        let failures = counts.newly_failed.iter().map(finish_time).filter(|&time| Some(time) > last_success);
        failures.fold(if last_success.is_some() { Self::default() } else { self }, |record, time| Self {
            failures: record.failures + 1,
            last_failure: record.last_failure.max(time),
        })
    }

    pub fn length(self) -> Duration {
        let doublings = self.failures.checked_sub(1);
        doublings.map_or(Duration::ZERO, |doublings| Duration::from_secs((10 << doublings.min(6)).min(600)))
    }

    /// No pod is created before this.
    pub fn ends(self) -> Time {
        self.last_failure + self.length()
    }
}

/// When a pod exited. If it has not, when it was last reported unready, was deleted or was created (upstream: `getFinishedTime`).
pub fn finish_time(object: &Arc<Object>) -> Time {
    let reported = object.pod().and_then(|pod| {
        let exits: Option<Vec<Time>> = pod.main_statuses().iter().map(|it| it.terminated()?.finished_at).collect();
        let running = pod.main_statuses().iter().filter_map(|it| match it.state {
            ContainerState::Running { since } => Some(since),
            _ => None,
        });
        let last_report = running.fold(pod.status.ready_since, Time::max);
        let unready = pod.status.started.filter(|_| !pod.status.ready).map(|started| started.max(last_report));
        exits.and_then(|exits| exits.into_iter().max()).or(unready)
    });
    reported.or(object.meta.deletion_requested()).unwrap_or(object.meta.created).stored()
}

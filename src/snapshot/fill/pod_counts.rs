//! The counts in a status, and what is left of them once the pods in the dump are taken away.

use std::time::Duration;

use crate::api::*;

/// How many pods there are, and how many of them are ready and available.
#[derive(Clone, Copy, Default)]
pub struct PodCounts {
    pub pods: i64,
    pub ready: i64,
    pub available: i64,
}

impl PodCounts {
    pub fn new(pods: i64, ready: i64, available: i64) -> Self {
        let pods = pods.clamp(0, i32::MAX.into());
        // Old statuses have no count of ready pods.
        let ready = ready.max(available).clamp(0, pods);
        Self { pods, ready, available: available.clamp(0, ready) }
    }

    /// What a workload's status counts.
    pub fn of(workload: &Object) -> Self {
        match &workload.body {
            Body::ReplicaSet(it) | Body::ReplicationController(it) => {
                Self::new(it.status.replicas, it.status.ready_replicas, it.status.available_replicas)
            }
            Body::Deployment(it) => {
                Self::new(it.status.replicas, it.status.ready_replicas, it.status.available_replicas)
            }
            Body::DeploymentConfig(it) => {
                Self::new(it.status.replicas, it.status.ready_replicas, it.status.available_replicas)
            }
            // Old statuses have no count of available pods.
            Body::StatefulSet(it) => Self::new(
                it.status.replicas,
                it.status.ready_replicas,
                it.status.available_replicas.max(it.status.ready_replicas),
            ),
            Body::DaemonSet(it) => {
                Self::new(it.status.current_number_scheduled, it.status.number_ready, it.status.number_available)
            }
            Body::Job(it) => Self::new(it.status.active, it.status.ready, it.status.ready),
            _ => Self::default(),
        }
    }

    pub fn of_pods(pods: &[&Object], min_ready: Duration, now: Time) -> Self {
        let among = |test: &dyn Fn(&Pod) -> bool| {
            pods.iter().filter(|it| it.is_active_pod() && it.pod().is_some_and(test)).count() as i64
        };
        Self {
            pods: among(&|_| true),
            ready: among(&|it| it.status.ready),
            available: among(&|it| it.is_available(min_ready, now)),
        }
    }

    pub fn without(self, other: Self) -> Self {
        Self::new(self.pods - other.pods, self.ready - other.ready, self.available - other.available)
    }

    /// The healthiest `pods` of them: in a rollout it is the old version that works.
    pub fn best(self, pods: i64) -> Self {
        Self::new(pods.min(self.pods), self.ready, self.available)
    }

    pub fn as_status(self) -> ReplicaSetStatus {
        let Self { pods, ready, available } = self;
        ReplicaSetStatus {
            replicas: pods,
            fully_labeled_replicas: pods,
            ready_replicas: ready,
            available_replicas: available,
            observed_generation: 1,
            ..Default::default()
        }
    }
}

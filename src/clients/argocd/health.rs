//! Argo CD's idea of an object's health, by which it decides whether the next wave may start.

use crate::{
    api::{Body, Object, Phase, StrategyType},
    clients::{action::Progress, kubectl::rollout_status::judge},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Healthy,
    Progressing,
    Degraded,
}

/// Workloads are judged as `kubectl rollout status` judges them. A kind that has no check is healthy.
pub fn of(object: &Object) -> Health {
    let (is_healthy, is_degraded) = match &object.body {
        Body::Job(job) => (job.status.conditions.is_true("Complete"), job.status.conditions.is_true("Failed")),
        Body::Pod(pod) => {
            let serves = pod.status.ready && pod.spec.json()["restartPolicy"] == "Always";
            (serves || pod.status.phase == Phase::Succeeded, pod.status.phase == Phase::Failed)
        }
        Body::ReplicaSet(set) => {
            let is_observed = set.status.observed_generation >= object.meta.generation;
            let has_failed = set.status.conditions.is_true("ReplicaFailure");
            (is_observed && set.status.available_replicas >= set.spec.replicas, has_failed)
        }
        Body::StatefulSet(set) if set.spec.update_strategy.kind == StrategyType::OnDelete => {
            (set.status.ready_replicas >= set.spec.replicas, false)
        }
        Body::DaemonSet(set) if set.spec.update_strategy.kind == StrategyType::OnDelete => (true, false),
        // A paused workload is Suspended, which holds the sync up too.
        _ if object.is_paused() => (false, false),
        _ if object.rolls_out() => judge(object, 0).map_or((false, true), |(it, _)| (it == Progress::Done, false)),
        _ => (true, false),
    };
    match (is_healthy, is_degraded) {
        (_, true) => Health::Degraded,
        (true, _) => Health::Healthy,
        _ => Health::Progressing,
    }
}

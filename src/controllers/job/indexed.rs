//! Indexed Jobs: each index from 0 to `completions` − 1 must succeed once, and may have a back-off limit of its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    back_off::{BackOff, finish_time},
    failure_policy,
};
use crate::{
    api::{
        FailureAction, Id, Indexes, Job, Object, PodSpec, Replacement, Time,
        annotation::{COMPLETION_INDEX, INDEX_FAILURES, INDEX_FAILURES_IGNORED},
        text,
    },
    apiserver::edit_pod_spec,
};

const VARIABLE: &str = "JOB_COMPLETION_INDEX";

/// How the indexes of a Job stand, as one sync finds them.
#[derive(Default)]
pub struct Progress {
    pub succeeded: Indexes,
    pub failed: Indexes,
    /// Those that have a pod which needs no replacement yet.
    taken: Indexes,
    /// The last failed pod of each index that waits for a retry. It has the count of failures, so it keeps its
    /// finalizer until its replacement has that count (upstream: `podsWithDelayedDeletionPerIndex`).
    retried: BTreeMap<i64, Arc<Object>>,
}

/// A pod's index, if its Job has that one.
pub fn index_of(job: &Job, pod: &Object) -> Option<i64> {
    pod.meta.annotations.number(COMPLETION_INDEX).filter(|index| (0..job.spec.completions.unwrap_or(0)).contains(index))
}

/// How many earlier pods of its index have failed: those that counted, and those that were ignored.
fn earlier_failures(pod: &Object) -> [i64; 2] {
    [INDEX_FAILURES, INDEX_FAILURES_IGNORED].map(|key| pod.meta.annotations.number(key).unwrap_or(0).clamp(0, 1 << 31))
}

impl Progress {
    /// `succeeded` and `failed` are the pods that have yet to be counted.
    pub fn take(job: &Job, pods: &[Arc<Object>], succeeded: &[Arc<Object>], failed: &[Arc<Object>]) -> Self {
        let completions = job.spec.completions.unwrap_or(0);
        let mut progress = Self {
            succeeded: job.status.completed_indexes.below(completions),
            failed: job.status.failed_indexes.as_ref().map(|it| it.below(completions)).unwrap_or_default(),
            ..Self::default()
        };
        succeeded.iter().filter_map(|pod| index_of(job, pod)).for_each(|index| progress.succeeded.insert(index));
        let waits_for_the_end = job.spec.pod_replacement_policy == Replacement::Failed;
        let holds_its_index = |it: &&Arc<Object>| {
            it.is_active_pod() || waits_for_the_end && it.pod().is_some_and(|pod| !pod.is_finished())
        };
        for index in pods.iter().filter(holds_its_index).filter_map(|pod| index_of(job, pod)) {
            progress.taken.insert(index);
        }
        if let Some(limit) = job.spec.backoff_limit_per_index {
            progress.judge_failures(job, failed, limit);
        }
        progress
    }

    /// Upstream: `calculateFailedIndexes`.
    fn judge_failures(&mut self, job: &Job, failed: &[Arc<Object>], limit: i64) {
        let mut failed: Vec<_> = failed.iter().filter_map(|pod| Some((index_of(job, pod)?, pod))).collect();
        failed.retain(|(index, _)| !self.succeeded.contains(*index));
        failed.sort_by_key(|(_, pod)| (earlier_failures(pod).iter().sum::<i64>(), finish_time(pod)));
        for (index, pod) in failed {
            match failure_policy::action(job, pod) {
                FailureAction::FailIndex => self.failed.insert(index),
                FailureAction::Count if earlier_failures(pod)[0] >= limit => self.failed.insert(index),
                _ => drop(self.retried.insert(index, pod.clone())),
            }
        }
        self.retried.retain(|&index, _| !self.failed.contains(index) && !self.taken.contains(index));
    }

    /// Whether a failed pod must keep its finalizer for now.
    pub fn holds_back(&self, job: &Job, pod: &Object) -> bool {
        index_of(job, pod).and_then(|index| self.retried.get(&index)).is_some_and(|it| it.id == pod.id)
    }

    /// The lowest indexes that need a pod (upstream: `firstPendingIndexes`).
    pub fn pending(&self, job: &Job, most: i64) -> Vec<i64> {
        let settled = self.succeeded.clone().union(&self.failed).union(&self.taken);
        let first = settled.first_missing_from(0);
        let all = std::iter::successors(Some(first), |index| Some(settled.first_missing_from(index + 1)));
        all.take_while(|&index| index < job.spec.completions.unwrap_or(0)).take(most as usize).collect()
    }

    /// When the back-off of an index ends, if it has one.
    pub fn retry_time(&self, index: i64) -> Option<Time> {
        let pod = self.retried.get(&index)?;
        let failures = u32::try_from(earlier_failures(pod).iter().sum::<i64>() + 1).unwrap_or(u32::MAX);
        Some(BackOff { failures, last_failure: finish_time(pod) }.ends())
    }

    /// How many failures of an index, before its last, `podFailurePolicy` has ignored.
    pub fn ignored_failures(&self, index: i64) -> i64 {
        self.retried.get(&index).map_or(0, |pod| earlier_failures(pod)[1])
    }

    /// Makes a new pod of `owner` the pod of one index.
    pub fn assign(&self, owner: &Object, job: &Job, index: i64, pod: &mut Object) {
        let ending = format!("-{index}-");
        let stem = &owner.name()[..owner.name().floor_char_boundary(58 - ending.len())];
        pod.meta.generate_name = text!("{stem}{ending}");
        pod.meta.labels.set(COMPLETION_INDEX, index.to_string());
        pod.meta.annotations.set(COMPLETION_INDEX, index.to_string());
        if let Ok(spec) = with_index(&job.spec.template.spec, format!("{}-{index}", owner.name())) {
            pod.set_pod_spec(spec);
        }
        if job.spec.backoff_limit_per_index.is_some() {
            let [counted, ignored] = self.retried.get(&index).map_or([0, 0], |last| {
                let [counted, ignored] = earlier_failures(last);
                let is_ignored = failure_policy::action(job, last) == FailureAction::Ignore;
                if is_ignored { [counted, ignored + 1] } else { [counted + 1, ignored] }
            });
            pod.meta.annotations.set(INDEX_FAILURES, counted.to_string());
            if ignored > 0 {
                pod.meta.annotations.set(INDEX_FAILURES_IGNORED, ignored.to_string());
            }
        }
    }
}

/// The spec with a host name, and with the index in the environment of each container.
fn with_index(spec: &PodSpec, hostname: String) -> Result<Arc<PodSpec>, String> {
    let source = json!({"fieldRef": {"fieldPath": format!("metadata.labels['{COMPLETION_INDEX}']")}});
    edit_pod_spec(spec, |spec| {
        spec["hostname"] = hostname.into();
        for list in ["initContainers", "containers"] {
            for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                let mut variables = container["env"].as_array().cloned().unwrap_or_default();
                if variables.iter().all(|it| it["name"] != VARIABLE) {
                    variables.push(json!({"name": VARIABLE, "valueFrom": source}));
                }
                container["env"] = variables.into();
            }
        }
    })
}

/// The active pods whose index the Job no longer has, or that repeat an index. Of those, the last in the list stays.
pub fn strays(job: &Job, active: &[Arc<Object>]) -> Vec<Id> {
    let mut seen = BTreeSet::new();
    active
        .iter()
        .rev()
        .filter(|pod| index_of(job, pod).is_none_or(|index| !seen.insert(index)))
        .map(|it| it.id)
        .collect()
}

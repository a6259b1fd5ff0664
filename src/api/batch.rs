//! The `batch` group: Jobs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Conditions, Indexes, Operator, Resource, Rest, Selector, Template, Text, Time, Truth, Uid};
use crate::api::{is_zero, resource::api_types};

pub type Job = Resource<JobSpec, JobStatus>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replacement {
    #[default]
    TerminatingOrFailed,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureAction {
    #[default]
    Count,
    Ignore,
    FailIndex,
    FailJob,
}

api_types! {
    pub struct JobSpec {
        pub parallelism: i64,
        pub completions: Option<i64>,
        pub backoff_limit: i64,
        pub active_deadline_seconds: Option<i64>,
        pub ttl_seconds_after_finished: Option<i64>,
        pub suspend: bool,
        pub manual_selector: bool,
        pub pod_replacement_policy: Replacement,
        pub completion_mode: Text,
        pub backoff_limit_per_index: Option<i64>,
        pub max_failed_indexes: Option<i64>,
        pub pod_failure_policy: Option<PodFailurePolicy>,
        pub success_policy: Option<SuccessPolicy>,
        pub selector: Option<Selector>,
        pub template: Template,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct PodFailurePolicy {
        pub rules: Vec<FailureRule>,
    }

    pub struct FailureRule {
        pub action: FailureAction,
        pub on_exit_codes: Option<ExitCodes>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub on_pod_conditions: Vec<ConditionPattern>,
    }

    pub struct ExitCodes {
        pub container_name: Option<Text>,
        pub operator: Option<Operator>,
        pub values: Vec<i32>,
    }

    pub struct ConditionPattern {
        #[serde(rename = "type")]
        pub name: Text,
        pub status: Truth,
    }

    pub struct SuccessPolicy {
        pub rules: Vec<SuccessRule>,
    }

    pub struct SuccessRule {
        pub succeeded_indexes: Option<Text>,
        pub succeeded_count: Option<i64>,
    }

    pub struct JobStatus {
        pub active: i64,
        pub ready: i64,
        pub terminating: i64,
        pub succeeded: i64,
        pub failed: i64,
        #[serde(skip_serializing_if = "is_zero")]
        pub completed_indexes: Indexes,
        /// It is there if the Job has `backoffLimitPerIndex`.
        pub failed_indexes: Option<Indexes>,
        pub start_time: Option<Time>,
        pub completion_time: Option<Time>,
        pub conditions: Conditions,
        #[serde(rename = "uncountedTerminatedPods", skip_serializing_if = "is_zero")]
        pub uncounted: Uncounted,
    }

    /// The pods of a Job that have ended, and are not yet in its counters.
    pub struct Uncounted {
        pub succeeded: BTreeSet<Uid>,
        pub failed: BTreeSet<Uid>,
    }
}

impl JobSpec {
    pub fn is_indexed(&self) -> bool {
        self.completion_mode == "Indexed"
    }
}

impl SuccessRule {
    /// Upstream: `matchSuccessPolicy`.
    pub fn is_met(&self, succeeded: &Indexes) -> bool {
        match self.succeeded_indexes.as_deref().map(Indexes::parse) {
            Some(named) => named.count_shared(succeeded) >= self.succeeded_count.unwrap_or(named.count()).max(1),
            None => self.succeeded_count.is_some_and(|count| succeeded.count() >= count.max(1)),
        }
    }
}

impl JobStatus {
    /// Its `Complete` or `Failed` condition.
    pub fn ending(&self) -> Option<&super::Condition> {
        ["Complete", "Failed"]
            .into_iter()
            .find(|name| self.conditions.is_true(name))
            .and_then(|name| self.conditions.get(name))
    }
}

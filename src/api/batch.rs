//! The `batch` group: Jobs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Conditions, Resource, Rest, Selector, Template, Text, Time, Uid};
use crate::api::{is_zero, resource::api_types};

pub type Job = Resource<JobSpec, JobStatus>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replacement {
    #[default]
    TerminatingOrFailed,
    Failed,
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
        pub selector: Option<Selector>,
        pub template: Template,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct JobStatus {
        pub active: i64,
        pub ready: i64,
        pub terminating: i64,
        pub succeeded: i64,
        pub failed: i64,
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

impl JobStatus {
    /// Its `Complete` or `Failed` condition.
    pub fn ending(&self) -> Option<&super::Condition> {
        ["Complete", "Failed"]
            .into_iter()
            .find(|name| self.conditions.is_true(name))
            .and_then(|name| self.conditions.get(name))
    }
}

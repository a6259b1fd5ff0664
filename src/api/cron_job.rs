//! CronJobs.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Object, Resource, Rest, Schedule, Template, TemplateMeta, Text, Time, Uid, is_zero, resource::api_types, time_zone,
};

pub type CronJob = Resource<CronJobSpec, CronJobStatus>;

/// What happens when a run is due and an earlier one has not ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConcurrencyPolicy {
    #[default]
    Allow,
    Forbid,
    Replace,
}

api_types! {
    pub struct CronJobSpec {
        pub schedule: Text,
        pub time_zone: Option<Text>,
        pub starting_deadline_seconds: Option<i64>,
        pub concurrency_policy: ConcurrencyPolicy,
        pub suspend: bool,
        pub successful_jobs_history_limit: i64,
        pub failed_jobs_history_limit: i64,
        pub job_template: JobTemplate,
    }

    pub struct JobTemplate {
        pub metadata: TemplateMeta,
        pub spec: JobTemplateSpec,
    }

    /// A Job's spec before it has a Job's defaults.
    pub struct JobTemplateSpec {
        pub template: Template,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct CronJobStatus {
        /// The Jobs that the schedule has started, and that have not ended.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub active: Vec<JobReference>,
        pub last_schedule_time: Option<Time>,
        pub last_successful_time: Option<Time>,
    }

    pub struct JobReference {
        pub api_version: Text,
        pub kind: Text,
        pub namespace: Text,
        pub name: Text,
        pub uid: Uid,
        #[serde(skip_serializing_if = "is_zero")]
        pub resource_version: Text,
    }
}

impl CronJobSpec {
    /// Without `timeZone` the controller manager's own zone counts, which is taken to be UTC.
    pub fn parsed_schedule(&self) -> Result<Schedule, String> {
        Schedule::parse(&self.schedule, self.time_zone.as_deref().map_or(Ok(TimeZone::UTC), time_zone)?)
    }
}

impl JobTemplate {
    /// The manifest of a Job that `owner` controls, with one more annotation.
    pub fn manifest(&self, owner: &Object, name: &str, (key, value): (&str, &str)) -> Value {
        let metadata = json!({
            "name": name,
            "namespace": owner.meta.namespace,
            "labels": self.metadata.labels,
            "annotations": self.metadata.annotations.with(key, value),
            "ownerReferences": [owner.as_controller()],
        });
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": self.spec})
    }
}

impl JobReference {
    pub fn to(job: &Object) -> Self {
        Self {
            api_version: job.api_version().into(),
            kind: job.kind().into(),
            namespace: job.meta.namespace.clone(),
            name: job.meta.name.clone(),
            uid: job.meta.uid,
            resource_version: job.meta.resource_version.to_string().into(),
        }
    }
}

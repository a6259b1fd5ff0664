//! The `apps` group: Deployments, ReplicaSets, StatefulSets, DaemonSets and their revisions.

use serde::{Deserialize, Serialize};

use super::{Conditions, Resource, Rest, Selector, Template, Text};
use crate::{
    api::{is_zero, resource::api_types},
    math::{Amount, Bounds},
};

/// A ReplicaSet or a ReplicationController.
pub type ReplicaSet = Resource<ReplicaSetSpec, ReplicaSetStatus>;
pub type Deployment = Resource<DeploymentSpec, DeploymentStatus>;
pub type StatefulSet = Resource<StatefulSetSpec, StatefulSetStatus>;
pub type DaemonSet = Resource<DaemonSetSpec, DaemonSetStatus>;

/// What the retired APIs store for "no deadline" and "keep all history".
pub const UNLIMITED: i64 = i32::MAX as i64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StrategyType {
    #[default]
    RollingUpdate,
    Recreate,
    OnDelete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PodManagement {
    #[default]
    OrderedReady,
    Parallel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retention {
    #[default]
    Retain,
    Delete,
}

api_types! {
    pub struct Strategy {
        #[serde(rename = "type")]
        pub kind: StrategyType,
        pub rolling_update: Option<RollingUpdate>,
    }

    #[derive(Copy)]
    pub struct RollingUpdate {
        pub max_surge: Option<Amount>,
        pub max_unavailable: Option<Amount>,
        pub partition: Option<i64>,
    }

    pub struct ReplicaSetSpec {
        pub replicas: i64,
        #[serde(skip_serializing_if = "is_zero")]
        pub min_ready_seconds: i64,
        pub selector: Option<Selector>,
        pub template: Template,
        /// On a DeploymentConfig's RC: the config as it was then, which the deployer follows.
        #[serde(skip)]
        pub config: Option<std::sync::Arc<super::ConfigSpec>>,
    }

    pub struct ReplicaSetStatus {
        pub replicas: i64,
        pub fully_labeled_replicas: i64,
        pub ready_replicas: i64,
        pub available_replicas: i64,
        pub observed_generation: i64,
        pub conditions: Conditions,
    }

    pub struct DeploymentSpec {
        pub replicas: i64,
        pub selector: Option<Selector>,
        pub template: Template,
        pub strategy: Strategy,
        #[serde(skip_serializing_if = "is_zero")]
        pub min_ready_seconds: i64,
        pub revision_history_limit: i64,
        pub progress_deadline_seconds: i64,
        #[serde(skip_serializing_if = "is_zero")]
        pub paused: bool,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct DeploymentStatus {
        pub replicas: i64,
        pub updated_replicas: i64,
        pub ready_replicas: i64,
        pub available_replicas: i64,
        pub unavailable_replicas: i64,
        pub observed_generation: i64,
        pub collision_count: i64,
        pub conditions: Conditions,
    }

    pub struct StatefulSetSpec {
        pub replicas: i64,
        pub selector: Option<Selector>,
        pub template: Template,
        pub service_name: Text,
        pub update_strategy: Strategy,
        pub pod_management_policy: PodManagement,
        #[serde(skip_serializing_if = "is_zero")]
        pub min_ready_seconds: i64,
        pub revision_history_limit: i64,
        #[serde(skip_serializing_if = "is_zero")]
        pub ordinals: Ordinals,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub volume_claim_templates: Vec<ClaimTemplate>,
        #[serde(rename = "persistentVolumeClaimRetentionPolicy")]
        pub retention: RetentionPolicy,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct Ordinals {
        pub start: i64,
    }

    pub struct ClaimTemplate {
        pub metadata: ClaimMeta,
        pub spec: std::sync::Arc<super::ClaimSpec>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct ClaimMeta {
        pub name: Text,
        pub labels: super::Labels,
        pub annotations: super::Labels,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct RetentionPolicy {
        pub when_deleted: Retention,
        pub when_scaled: Retention,
    }

    pub struct StatefulSetStatus {
        pub replicas: i64,
        pub ready_replicas: i64,
        pub available_replicas: i64,
        pub current_replicas: i64,
        pub updated_replicas: i64,
        pub observed_generation: i64,
        pub current_revision: Text,
        pub update_revision: Text,
    }

    pub struct DaemonSetSpec {
        pub selector: Option<Selector>,
        pub template: Template,
        pub update_strategy: Strategy,
        #[serde(skip_serializing_if = "is_zero")]
        pub min_ready_seconds: i64,
        pub revision_history_limit: i64,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct DaemonSetStatus {
        pub desired_number_scheduled: i64,
        pub current_number_scheduled: i64,
        pub updated_number_scheduled: i64,
        pub number_misscheduled: i64,
        pub number_ready: i64,
        pub number_available: i64,
        pub number_unavailable: i64,
        pub observed_generation: i64,
    }

    /// One stored template of a StatefulSet or DaemonSet.
    pub struct ControllerRevision {
        pub revision: i64,
        pub data: std::sync::Arc<RevisionData>,
    }

    pub struct RevisionData {
        pub spec: RevisionSpec,
    }

    pub struct RevisionSpec {
        pub template: Template,
    }



}

impl Strategy {
    /// maxSurge and maxUnavailable as written. What is absent counts as 0.
    pub fn limits(&self) -> (Amount, Amount) {
        let limits = self.rolling_update.unwrap_or_default();
        (limits.max_surge.unwrap_or_default(), limits.max_unavailable.unwrap_or_default())
    }

    pub fn partition(&self) -> i64 {
        self.rolling_update.and_then(|update| update.partition).unwrap_or(0)
    }
}

impl DeploymentSpec {
    pub fn is_recreate(&self) -> bool {
        self.strategy.kind == StrategyType::Recreate
    }

    pub fn bounds(&self) -> Bounds {
        let (surge, unavailable) = self.strategy.limits();
        if self.is_recreate() {
            Bounds::recreate(self.replicas)
        } else {
            Bounds::rolling(self.replicas, surge, unavailable)
        }
    }
}

impl DeploymentStatus {
    /// Every replica is new and available (upstream: `DeploymentComplete`).
    pub fn is_complete(&self, replicas: i64, generation: i64) -> bool {
        [self.updated_replicas, self.replicas, self.available_replicas] == [replicas; 3]
            && self.observed_generation >= generation
    }
}

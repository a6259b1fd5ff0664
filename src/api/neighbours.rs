//! The kinds that hold a rollout up or interfere with it: nodes, volumes, quotas, budgets and autoscalers.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Conditions, NodeSelector, Quantity, Resource, Resources, Rest, Selector, Text, Time, is_zero, workloads::api_types,
};
use crate::math::Amount;

pub type Node = Resource<NodeSpec, NodeStatus>;
pub type Claim = Resource<ClaimSpec, ClaimStatus>;
pub type Volume = Resource<VolumeSpec, ClaimStatus>;
pub type Quota = Resource<QuotaSpec, QuotaStatus>;
pub type Budget = Resource<BudgetSpec, BudgetStatus>;
pub type Autoscaler = Resource<AutoscalerSpec, AutoscalerStatus>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    /// In a toleration: every effect.
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::enum_variant_names, reason = "Kubernetes' own names")]
pub enum AccessMode {
    ReadWriteOnce,
    ReadWriteOncePod,
    ReadWriteMany,
    ReadOnlyMany,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SelectPolicy {
    #[default]
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PolicyUnit {
    #[default]
    Pods,
    Percent,
}

api_types! {
    pub struct NodeSpec {
        #[serde(skip_serializing_if = "is_zero")]
        pub unschedulable: bool,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub taints: Vec<Taint>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct Taint {
        pub key: Text,
        #[serde(skip_serializing_if = "is_zero")]
        pub value: Text,
        pub effect: Effect,
        pub time_added: Option<Time>,
    }

    pub struct NodeStatus {
        /// A resource that is not listed is plentiful, unless `capacity` says that this is a real node.
        pub allocatable: Arc<Resources>,
        #[serde(skip_serializing_if = "is_zero")]
        pub capacity: Arc<Resources>,
        pub conditions: Conditions,
    }

    pub struct ClaimSpec {
        pub access_modes: Vec<AccessMode>,
        #[serde(skip_serializing_if = "is_zero")]
        pub volume_name: Text,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct ClaimStatus {
        pub phase: Text,
    }

    pub struct VolumeSpec {
        pub access_modes: Vec<AccessMode>,
        pub node_affinity: Option<VolumeAffinity>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct VolumeAffinity {
        pub required: NodeSelector,
    }

    pub struct QuotaSpec {
        pub hard: Resources,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub scopes: Vec<Text>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct QuotaStatus {
        pub hard: Resources,
        pub used: Resources,
    }

    pub struct BudgetSpec {
        pub selector: Option<Selector>,
        pub min_available: Option<Amount>,
        pub max_unavailable: Option<Amount>,
        pub unhealthy_pod_eviction_policy: Option<Text>,
    }

    pub struct BudgetStatus {
        pub expected_pods: i64,
        pub desired_healthy: i64,
        pub current_healthy: i64,
        pub disruptions_allowed: i64,
        pub observed_generation: i64,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        pub disrupted_pods: BTreeMap<Text, Time>,
        pub conditions: Conditions,
    }

    pub struct AutoscalerSpec {
        pub scale_target_ref: ScaleTarget,
        pub min_replicas: i64,
        pub max_replicas: i64,
        pub metrics: Vec<Metric>,
        pub behavior: Option<Behavior>,
    }

    pub struct ScaleTarget {
        #[serde(skip_serializing_if = "is_zero")]
        pub api_version: Text,
        pub kind: Text,
        pub name: Text,
    }

    pub struct Metric {
        pub resource: Option<ResourceMetric>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct ResourceMetric {
        pub name: Text,
        pub target: MetricTarget,
    }

    pub struct MetricTarget {
        #[serde(rename = "type")]
        pub kind: Text,
        pub average_utilization: Option<i64>,
        pub average_value: Option<Quantity>,
    }

    pub struct Behavior {
        pub scale_up: ScalingRules,
        pub scale_down: ScalingRules,
    }

    pub struct ScalingRules {
        pub stabilization_window_seconds: i64,
        pub select_policy: SelectPolicy,
        pub policies: Vec<ScalingPolicy>,
    }

    pub struct ScalingPolicy {
        #[serde(rename = "type")]
        pub unit: PolicyUnit,
        pub value: i64,
        pub period_seconds: i64,
    }

    pub struct AutoscalerStatus {
        pub current_replicas: i64,
        pub desired_replicas: i64,
        pub last_scale_time: Option<Time>,
        /// Percent of the pods' CPU requests.
        #[serde(rename = "currentCPUUtilizationPercentage")]
        pub utilization: Option<i64>,
        pub conditions: Conditions,
    }
}

pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

impl Node {
    /// Whether its kubelet reports in. A node that says nothing about it is taken to.
    pub fn is_ready(&self) -> bool {
        self.status.conditions.get("Ready").is_none() || self.status.conditions.is_true("Ready")
    }

    /// How much of a resource it has for pods, in thousandths.
    pub fn room(&self, resource: &str) -> i64 {
        let unlisted = if self.status.capacity.0.is_empty() { i64::MAX } else { 0 };
        self.status.allocatable.0.get(resource).map_or(unlisted, |amount| amount.milli)
    }
}

impl ClaimSpec {
    /// Whether it can be attached to one node only.
    pub fn is_exclusive(&self) -> bool {
        !self.access_modes.iter().any(|mode| matches!(mode, AccessMode::ReadWriteMany | AccessMode::ReadOnlyMany))
    }
}

impl AutoscalerSpec {
    /// Its target for CPU, the one metric that is simulated.
    pub fn cpu_target(&self) -> Option<&MetricTarget> {
        let resources = self.metrics.iter().filter_map(|metric| metric.resource.as_ref());
        resources.filter(|metric| metric.name == "cpu").map(|metric| &metric.target).next()
    }
}

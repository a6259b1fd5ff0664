//! The `autoscaling` group: HorizontalPodAutoscalers.

use serde::{Deserialize, Serialize};

use super::{Conditions, GroupKind, Quantity, Resource, Rest, Text, Time, is_zero, resource::api_types};

pub type HorizontalPodAutoscaler = Resource<AutoscalerSpec, AutoscalerStatus>;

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
        pub value: Option<Quantity>,
    }

    pub struct Behavior {
        pub scale_up: ScalingRules,
        pub scale_down: ScalingRules,
    }

    pub struct ScalingRules {
        /// Without one, scaling down waits as long as the controller manager's flag says.
        pub stabilization_window_seconds: Option<i64>,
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

impl AutoscalerSpec {
    /// Its target for CPU, the one metric that is simulated.
    pub fn cpu_target(&self) -> Option<&MetricTarget> {
        let resources = self.metrics.iter().filter_map(|metric| metric.resource.as_ref());
        resources.filter(|metric| metric.name == "cpu").map(|metric| &metric.target).next()
    }
}

impl ScaleTarget {
    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind::of(&self.api_version, &self.kind)
    }
}

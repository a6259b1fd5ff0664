//! The `policy` group: PodDisruptionBudgets.

use std::collections::BTreeMap;

use super::{Conditions, Resource, Selector, Text, Time};
use crate::{api::resource::api_types, math::Amount};

pub type PodDisruptionBudget = Resource<BudgetSpec, BudgetStatus>;

api_types! {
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
}

impl PodDisruptionBudget {
    /// Whether a pod that is not ready may be evicted without using up the budget.
    pub fn lets_unhealthy_pods_go(&self) -> bool {
        let status = &self.status;
        self.spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
            || status.desired_healthy > 0 && status.current_healthy >= status.desired_healthy
    }
}

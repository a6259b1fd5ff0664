//! ResourceQuotas.

use crate::api::{Operator, Resource, Resources, Rest, Text, resource::api_types};

pub type ResourceQuota = Resource<QuotaSpec, QuotaStatus>;

api_types! {
    pub struct QuotaSpec {
        pub hard: Resources,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub scopes: Vec<Text>,
        pub scope_selector: Option<ScopeSelector>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct ScopeSelector {
        pub match_expressions: Vec<ScopeRequirement>,
    }

    pub struct ScopeRequirement {
        pub scope_name: Text,
        pub operator: Option<Operator>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub values: Vec<Text>,
    }

    pub struct QuotaStatus {
        pub hard: Resources,
        pub used: Resources,
    }
}

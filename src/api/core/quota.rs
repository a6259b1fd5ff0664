//! ResourceQuotas.

use crate::api::{Resource, Resources, Rest, Text, resource::api_types};

pub type ResourceQuota = Resource<QuotaSpec, QuotaStatus>;

api_types! {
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
}

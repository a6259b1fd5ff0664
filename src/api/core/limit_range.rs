//! LimitRanges.

use serde::Deserialize;

use super::pod_spec::read_only;
use crate::api::{Object, Resources, Text};

read_only! {
    /// One entry of `spec.limits`.
    pub struct Limit {
        /// `Container`, `Pod` or `PersistentVolumeClaim`.
        #[serde(rename = "type")]
        pub kind: Text,
        pub min: Resources,
        pub max: Resources,
        pub default: Resources,
        pub default_request: Resources,
        pub max_limit_request_ratio: Resources,
    }
}

impl Object {
    /// The entries of a LimitRange.
    pub(crate) fn limit_range(&self) -> Option<Vec<Limit>> {
        ((self.api_version(), self.kind()) == ("v1", "LimitRange"))
            .then(|| Vec::deserialize(&self.untyped("spec")["limits"]).unwrap_or_default())
    }
}

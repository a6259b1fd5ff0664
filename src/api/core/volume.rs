//! PersistentVolumes and their claims.

use serde::{Deserialize, Serialize};

use crate::api::{NodeSelector, Resource, Rest, Text, is_zero, resource::api_types};

pub type PersistentVolumeClaim = Resource<ClaimSpec, ClaimStatus>;

pub type PersistentVolume = Resource<VolumeSpec, ClaimStatus>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::enum_variant_names, reason = "Kubernetes' own names")]
pub enum AccessMode {
    ReadWriteOnce,
    ReadWriteOncePod,
    ReadWriteMany,
    ReadOnlyMany,
}

api_types! {
    pub struct ClaimSpec {
        pub access_modes: Vec<AccessMode>,
        #[serde(skip_serializing_if = "is_zero")]
        pub volume_name: Text,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct ClaimStatus {
        pub phase: Text,
        #[serde(flatten)]
        pub rest: Rest,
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
}

impl ClaimSpec {
    /// Whether it can be attached to one node only.
    pub fn is_exclusive(&self) -> bool {
        !self.access_modes.iter().any(|mode| matches!(mode, AccessMode::ReadWriteMany | AccessMode::ReadOnlyMany))
    }
}

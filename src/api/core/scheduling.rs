//! Why a pod fits on no node.

use std::collections::BTreeSet;

use crate::api::Text;

/// The scheduler's verdict on a pod that it cannot place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FitError {
    /// The whole message of the Event and of the pod's condition.
    pub message: Text,
    /// The same without what it says of preemption.
    pub summary: Text,
    pub causes: BTreeSet<Unfit>,
}

/// What keeps a pod off some nodes. The first listed explains most: most clusters have nodes that are tainted on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unfit {
    ClaimMissing,
    /// A claim is not bound, or its volume cannot be reached from the node.
    VolumeUnavailable,
    /// Another pod has the disk or the claim to itself.
    VolumeInUse,
    TopologySpread,
    AntiAffinity,
    Affinity,
    HostPort,
    Insufficient,
    TooManyPods,
    /// The nodes are cordoned, or there are none.
    NoNodes,
    NodeSelector,
    Taint,
    Other,
}

impl Unfit {
    /// Whether other pods are in the way, so that one going makes room for one.
    pub fn is_crowding(self) -> bool {
        matches!(
            self,
            Self::VolumeInUse
                | Self::TopologySpread
                | Self::AntiAffinity
                | Self::HostPort
                | Self::Insufficient
                | Self::TooManyPods
        )
    }
}

impl FitError {
    pub fn main_cause(&self) -> Unfit {
        self.causes.first().copied().unwrap_or(Unfit::Other)
    }
}

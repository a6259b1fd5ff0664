//! Nodes and their taints.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Conditions, Resource, Resources, Rest, Text, Time, is_zero, resource::api_types};

pub type Node = Resource<NodeSpec, NodeStatus>;

pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub const NOT_READY: &str = "node.kubernetes.io/not-ready";

const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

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
        /// Since when its kubelet has sent no heartbeat. A real cluster has that in the node's Lease.
        #[serde(skip)]
        pub silent_since: Option<Time>,
        #[serde(flatten)]
        pub rest: Arc<Rest>,
    }
}

impl Node {
    /// Whether its kubelet works. The `Ready` condition shows a failure only later.
    pub fn is_up(&self) -> bool {
        self.is_ready() && self.status.silent_since.is_none()
    }

    /// Whether someone has declared it shut down.
    pub fn is_out_of_service(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == OUT_OF_SERVICE)
    }

    /// Its `Ready` condition. A node that says nothing about it is taken to be ready.
    pub fn is_ready(&self) -> bool {
        self.status.conditions.get("Ready").is_none() || self.status.conditions.is_true("Ready")
    }

    /// How much of a resource it has for pods, in thousandths.
    pub fn room(&self, resource: &str) -> i64 {
        let unlisted = if self.status.capacity.0.is_empty() { i64::MAX } else { 0 };
        self.status.allocatable.0.get(resource).map_or(unlisted, |amount| amount.milli)
    }
}

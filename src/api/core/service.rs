//! Services and their EndpointSlices.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::api::{Id, Labels, List, PodSpec, Resource, Rest, Text, Uid, is_zero, resource::api_types};

pub type Service = Resource<ServiceSpec, Rest>;

/// The label that ties an EndpointSlice to its Service.
pub const SERVICE_NAME: &str = "kubernetes.io/service-name";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum TargetPort {
    Number(i64),
    Name(Text),
}

api_types! {
    pub struct ServiceSpec {
        #[serde(rename = "type", skip_serializing_if = "is_zero")]
        pub kind: Text,
        pub selector: Labels,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub ports: Vec<ServicePort>,
        /// `None`, as a word, makes it headless.
        #[serde(rename = "clusterIP", skip_serializing_if = "is_zero")]
        pub cluster_ip: Text,
        #[serde(skip_serializing_if = "is_zero")]
        pub publish_not_ready_addresses: bool,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct ServicePort {
        #[serde(skip_serializing_if = "is_zero")]
        pub name: Text,
        pub port: i64,
        pub target_port: Option<TargetPort>,
        #[serde(skip_serializing_if = "is_zero")]
        pub node_port: i64,
        #[serde(skip_serializing_if = "is_zero")]
        pub protocol: Text,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct EndpointSlice {
        pub address_type: Text,
        pub endpoints: List<Arc<Endpoint>>,
        pub ports: List<EndpointPort>,
    }

    pub struct EndpointPort {
        pub name: Text,
        pub port: Option<i64>,
        pub protocol: Text,
    }

    pub struct Endpoint {
        pub addresses: Vec<Text>,
        pub conditions: EndpointConditions,
        #[serde(skip_serializing_if = "is_zero")]
        pub node_name: Text,
        #[serde(skip_serializing_if = "is_zero")]
        pub target_ref: EndpointTarget,
        /// The pod in this run's store.
        #[serde(skip)]
        pub pod: Option<Id>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    #[derive(Copy)]
    pub struct EndpointConditions {
        pub ready: Option<bool>,
        pub serving: Option<bool>,
        pub terminating: Option<bool>,
    }

    pub struct EndpointTarget {
        pub kind: Text,
        pub name: Text,
        pub namespace: Text,
        pub uid: Uid,
    }
}

impl ServiceSpec {
    /// Whether the control plane finds its endpoints.
    pub fn has_selector(&self) -> bool {
        !self.selector.is_empty() && self.kind != "ExternalName"
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.has_selector() && self.selector.within(labels)
    }
}

impl ServicePort {
    pub fn protocol(&self) -> &str {
        if self.protocol.is_empty() { "TCP" } else { &self.protocol }
    }

    /// The container that it reaches, by its place among all of them, and the port there (upstream: `FindPort`).
    ///
    /// A name must be declared. A number need not be, and then goes to the first ordinary container.
    pub fn target_in(&self, spec: &PodSpec) -> Option<(usize, i64)> {
        let inits = spec.init_containers.len();
        let serving = spec.all_containers().enumerate().filter(|(place, it)| *place >= inits || it.is_sidecar());
        let mut ports = serving.flat_map(|(place, it)| it.ports.iter().map(move |port| (place, port)));
        let number = match &self.target_port {
            Some(TargetPort::Name(name)) if !name.is_empty() => {
                let named = ports.find(|(_, it)| it.name == *name && it.protocol == self.protocol());
                return named.map(|(place, it)| (place, it.container_port));
            }
            Some(TargetPort::Number(number @ 1..)) => *number,
            _ => self.port,
        };
        Some((ports.find(|(_, it)| it.container_port == number).map_or(inits, |it| it.0), number))
    }
}

//! Cluster IPs and node ports, which the server gives to a Service and keeps when it is replaced.
use std::{net::Ipv4Addr, ops::Range};

use serde_json::json;

use crate::api::{Object, Text, text};

const FIRST_IP: Ipv4Addr = Ipv4Addr::new(10, 96, 1, 1);
const NODE_PORTS: Range<i64> = 30000..32768;

/// How many of each have been given out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocator {
    ips: u32,
    ports: i64,
}

impl Allocator {
    /// Fills in what a Service leaves out, from its `old` version if it has one.
    pub fn allocate(&mut self, object: &mut Object, old: Option<&Object>) {
        let old = old.and_then(Object::service).map(|it| &*it.spec);
        object.edit_service(|service| {
            let spec = service.spec_mut();
            if spec.kind == "ExternalName" {
                return;
            }
            if spec.cluster_ip.is_empty() {
                spec.cluster_ip =
                    old.map(|it| it.cluster_ip.clone()).filter(|it| !it.is_empty()).unwrap_or_else(|| self.next_ip());
            }
            spec.rest.entry("clusterIPs").or_insert_with(|| json!([spec.cluster_ip]));
            let wants_ports = spec.kind == "NodePort"
                || spec.kind == "LoadBalancer" && spec.rest.get("allocateLoadBalancerNodePorts") != Some(&json!(false));
            for port in spec.ports.iter_mut().filter(|it| wants_ports && it.node_port == 0) {
                let before = old.and_then(|it| it.ports.iter().find(|it| it.name == port.name && it.node_port != 0));
                port.node_port = before.map_or_else(|| self.next_port(), |it| it.node_port);
            }
        });
    }

    fn next_ip(&mut self) -> Text {
        self.ips += 1;
        text!("{}", Ipv4Addr::from_bits(FIRST_IP.to_bits() + self.ips - 1))
    }

    /// From the top of the range down, since people choose their own at the bottom.
    fn next_port(&mut self) -> i64 {
        self.ports = self.ports % (NODE_PORTS.end - NODE_PORTS.start) + 1;
        NODE_PORTS.end - self.ports
    }
}

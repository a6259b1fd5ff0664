//! The page of a Service.

use super::page::{Page, put};
use crate::{
    api::{Object, ServicePort, ServiceSpec, TargetPort},
    apiserver::Store,
};

impl Page {
    pub fn service(&mut self, object: &Object, spec: &ServiceSpec, store: &Store) {
        let or = |text: &str, default: &str| if text.is_empty() { default } else { text }.to_string();
        self.marks(object);
        put!(self, "Selector:\t{}", or(&spec.selector.to_string(), "<none>"));
        put!(self, "Type:\t{}\nIP:\t{}", or(&spec.kind, "ClusterIP"), spec.cluster_ip);
        for port in &spec.ports {
            let (name, protocol) = (or(&port.name, "<unset>"), port.protocol());
            put!(self, "Port:\t{name}  {}/{protocol}", port.port);
            match &port.target_port {
                Some(TargetPort::Name(target)) => put!(self, "TargetPort:\t{target}/{protocol}"),
                Some(TargetPort::Number(target)) => put!(self, "TargetPort:\t{target}/{protocol}"),
                None => put!(self, "TargetPort:\t{}/{protocol}", port.port),
            }
            if port.node_port != 0 {
                put!(self, "NodePort:\t{name}  {}/{protocol}", port.node_port);
            }
            put!(self, "Endpoints:\t{}", endpoints(object, port, store));
        }
    }
}

/// The first three ready addresses of a port, and how many more there are.
fn endpoints(service: &Object, port: &ServicePort, store: &Store) -> String {
    let slices = store.everything().filter(|it| it.meta.controller_id() == Some(service.id));
    let mut addresses = Vec::new();
    for slice in slices.filter_map(|it| it.endpoint_slice()) {
        let Some(number) = slice.ports.iter().find(|it| it.name == port.name).and_then(|it| it.port) else { continue };
        let ready = slice.endpoints.iter().filter(|it| it.conditions.ready != Some(false));
        addresses.extend(ready.flat_map(|it| it.addresses.first()).map(|address| format!("{address}:{number}")));
    }
    if addresses.len() > 3 {
        format!("{} + {} more...", addresses[..3].join(","), addresses.len() - 3)
    } else {
        addresses.join(",")
    }
}

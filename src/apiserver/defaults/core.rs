//! The core group, apart from pods.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Fields, Fill, pod, template_labels};
use crate::api::HIDDEN;

pub fn replication_controller(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill_absent("replicas", 1);
    pod::pod_spec(spec.existing("template")?.part("spec")?);
    let labels = template_labels(spec)?;
    spec.fill("selector", labels.clone());
    root.part("metadata")?.fill("labels", labels);
    Some(())
}

pub fn service(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill("type", "ClusterIP");
    spec.fill("sessionAffinity", "None");
    match spec.text("sessionAffinity") {
        "None" => drop(spec.remove("sessionAffinityConfig")),
        "ClientIP" => spec.part("sessionAffinityConfig")?.part("clientIP")?.fill_absent("timeoutSeconds", 10800),
        _ => {}
    }
    for port in spec.items("ports") {
        port.fill("protocol", "TCP");
        if port.get("targetPort").is_none_or(|target| target == 0 || target == "") {
            port.insert("targetPort".into(), port.get("port").cloned().unwrap_or_default());
        }
    }
    if is_reachable_from_outside(spec) {
        spec.fill("externalTrafficPolicy", "Cluster");
    }
    if spec.text("type") == "LoadBalancer" {
        spec.fill_absent("allocateLoadBalancerNodePorts", true);
    }
    if spec.text("type") != "ExternalName" {
        spec.fill_absent("internalTrafficPolicy", "Cluster");
        let selects_nothing = spec.text("clusterIP") == "None" && !spec.contains_key("selector");
        spec.fill_absent("ipFamilyPolicy", if selects_nothing { "RequireDualStack" } else { "SingleStack" });
        let both = selects_nothing && spec.text("ipFamilyPolicy") != "SingleStack";
        let family = if spec.text("clusterIP").contains(':') { "IPv6" } else { "IPv4" };
        spec.fill("ipFamilies", if both { json!(["IPv4", "IPv6"]) } else { json!([family]) });
    }
    let address = spec.get("clusterIP")?.clone();
    spec.fill("clusterIPs", json!([address]));
    Some(())
}

fn is_reachable_from_outside(spec: &Fields) -> bool {
    has_node_ports(spec) || spec.text("type") == "ClusterIP" && spec.contains_key("externalIPs")
}

fn has_node_ports(spec: &Fields) -> bool {
    matches!(spec.text("type"), "NodePort" | "LoadBalancer")
}

/// An update of a Service keeps the addresses and ports that it leaves out, and loses those that its new type lacks.
pub fn keep_allocations(spec: &mut Fields, old: &Fields) {
    let drop_unchanged = |spec: &mut Fields, keys: &[&str]| {
        spec.retain(|key, value| !keys.contains(&key.as_str()) || old.get(key) != Some(value));
    };
    if spec.text("type") == "ExternalName" {
        drop_unchanged(spec, &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"]);
    } else if let Some(address) = old.get("clusterIP") {
        spec.fill("clusterIP", address.clone());
        if spec.get("clusterIP") != Some(address) && spec.get("clusterIPs") == old.get("clusterIPs") {
            spec.remove("clusterIPs");
        }
        spec.fill("clusterIPs", json!([spec.get("clusterIP")]));
    }
    if !is_reachable_from_outside(spec) {
        drop_unchanged(spec, &["externalTrafficPolicy"]);
    }
    if spec.text("type") != "LoadBalancer" {
        drop_unchanged(spec, &["allocateLoadBalancerNodePorts", "loadBalancerClass"]);
    }
    if spec.text("type") != "LoadBalancer" || spec.text("externalTrafficPolicy") != "Local" {
        drop_unchanged(spec, &["healthCheckNodePort"]);
    } else if let Some(port) = old.get("healthCheckNodePort") {
        spec.fill("healthCheckNodePort", port.clone());
    }
    keep_node_ports(spec, old.get("ports").and_then(Value::as_array).map_or(&[], Vec::as_slice));
}

fn keep_node_ports(spec: &mut Fields, old: &[Value]) {
    let needed = has_node_ports(spec);
    let given: Vec<Value> = spec.items("ports").filter_map(|port| port.get("nodePort").cloned()).collect();
    let none_is_new = given.iter().all(|number| old.iter().any(|port| port["nodePort"] == *number));
    for port in spec.items("ports") {
        let namesake = old.iter().find(|it| it.get("name") == port.get("name"));
        match namesake.and_then(|it| it.get("nodePort")) {
            Some(number) if needed && !given.contains(number) => port.fill("nodePort", number.clone()),
            _ if !needed && none_is_new => drop(port.remove("nodePort")),
            _ => {}
        }
    }
}

pub fn endpoints(root: &mut Fields) -> Option<()> {
    for port in root.items("subsets").flat_map(|subset| subset.items("ports")) {
        port.fill("protocol", "TCP");
    }
    Some(())
}

/// `stringData` is only a way to write `data`.
pub fn secret(root: &mut Fields) -> Option<()> {
    root.fill("type", "Opaque");
    if let Some(Value::Object(plain)) = root.remove("stringData") {
        for (key, value) in plain {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_string);
            root.part("data")?.insert(key, BASE64_STANDARD.encode(text).into());
        }
    }
    // With no space after its colon, `{password:x}` is one key. It is refused, and no message may quote it.
    let data = root.existing("data")?;
    for (key, value) in std::mem::take(data) {
        data.insert(if key.contains([':', '=', ' ']) { HIDDEN.into() } else { key }, value);
    }
    Some(())
}

/// `dataSource` is dropped unless it names a claim or a snapshot. It and `dataSourceRef` then copy each other.
pub fn claim(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    let is_known = |source: &mut Fields| {
        let names = (source.text("apiGroup"), source.text("kind"));
        matches!(names, ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot"))
    };
    if let Some(source) = spec.get("dataSourceRef").cloned() {
        spec.fill("dataSource", source);
    } else if spec.existing("dataSource").is_some_and(is_known) {
        spec.fill("dataSourceRef", spec.get("dataSource").cloned());
    } else {
        spec.remove("dataSource");
    }
    claim_template(root)
}

pub fn claim_template(root: &mut Fields) -> Option<()> {
    root.part("spec")?.fill_absent("volumeMode", "Filesystem");
    Some(())
}

pub fn volume(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill("persistentVolumeReclaimPolicy", "Retain");
    spec.fill_absent("volumeMode", "Filesystem");
    pod::volume_source(spec);
    Some(())
}

/// A container's default limit is the maximum, and its default request is the default limit, or else the minimum.
pub fn limit_range(root: &mut Fields) -> Option<()> {
    for limit in root.part("spec")?.items("limits").filter(|limit| limit.text("type") == "Container") {
        for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
            for (resource, amount) in limit.existing(from).cloned().unwrap_or_default() {
                limit.part(to)?.fill(&resource, amount);
            }
        }
    }
    Some(())
}

//! Services.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    container,
    field::{Field, Seen, text},
    formats, meta,
};

pub fn service(object: Field) {
    let spec = object.at("spec");
    let (kind, is_headless) = (spec.at("type").text(), spec.value["clusterIP"] == "None");
    if !is_headless && kind != "ExternalName" {
        spec.at("ports").required();
    }
    match kind {
        "NodePort" | "LoadBalancer" if is_headless => {
            spec.at("clusterIPs").index(0).invalid(format_args!("may not be set to 'None' for {kind} services"));
        }
        "ExternalName" => external_name(spec),
        _ => {}
    }
    ports(spec);
    meta::labels(spec.at("selector"));
    spec.needs_choice("sessionAffinity", &["ClientIP", "None"]);
    if let Some(timeout) = spec.at("sessionAffinityConfig").at("clientIP").get("timeoutSeconds")
        && !(1..=86400).contains(&timeout.int())
    {
        timeout.invalid("must be greater than 0 and less than 86400");
    }
    if kind != "ExternalName" {
        addresses(spec);
    }
    spec.each("externalIPs").for_each(|address| address.must_be(formats::ip));
    spec.needs_choice("type", &["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
    distinct_ports(spec);
    load_balancer(spec);
    traffic(spec);
}

fn external_name(spec: Field) {
    for (_, field) in spec.present(&["clusterIPs", "ipFamilies", "ipFamilyPolicy"]) {
        field.forbidden("may not be set for ExternalName services");
    }
    let name = spec.at("externalName");
    match name.text().strip_suffix('.').unwrap_or(name.text()) {
        "" => name.missing(),
        host => name.check_text(host, formats::subdomain),
    }
}

fn ports(spec: Field) {
    let mut names = Seen::new();
    for port in spec.each("ports") {
        if let Some(name) = port.get("name") {
            name.must_be(formats::dns_label);
            name.unique_among(&mut names);
        } else if spec.at("ports").list().len() > 1 {
            port.at("name").missing();
        }
        port.at("port").between(1, 65535);
        port.needs_choice("protocol", &["SCTP", "TCP", "UDP"]);
        container::port_or_name(port.at("targetPort"));
        port.optional("appProtocol", formats::qualified_name);
    }
}

fn distinct_ports(spec: Field) {
    for number in spec.each("ports").filter_map(|port| port.get("nodePort")) {
        match spec.at("type").text() {
            "ClusterIP" => number.forbidden("may not be used when `type` is 'ClusterIP'"),
            "NodePort" | "LoadBalancer" if !(30000..=32767).contains(&number.int()) => {
                number.invalid("provided port is not in the valid range. The range of valid ports is 30000-32767");
            }
            _ => {}
        }
    }
    for name in ["nodePort", "port"] {
        let mut taken = BTreeSet::new();
        for port in spec.each("ports").filter(|port| port.has(name)) {
            if !taken.insert((port.at(name).int(), port.at("protocol").text())) {
                if name == "port" { port.duplicate() } else { port.at(name).duplicate() }
            }
        }
    }
}

fn addresses(spec: Field) {
    let all = spec.at("clusterIPs");
    if all.is_set() && !spec.has("clusterIP") {
        all.invalid("must be empty when `clusterIP` is not specified");
    } else if all.is_set() && all.value[0] != spec.value["clusterIP"] {
        all.invalid("first value must match `clusterIP`");
    }
    let mut families = Seen::new();
    for family in spec.each("ipFamilies") {
        family.one_of(&["IPv4", "IPv6"]);
        family.unique_among(&mut families);
    }
    spec.optional_choice("ipFamilyPolicy", &["PreferDualStack", "RequireDualStack", "SingleStack"]);
    for address in all.items().filter(|address| address.text() != "None") {
        address.must_be(formats::ip);
    }
}

fn load_balancer(spec: Field) {
    let is_balanced = spec.value["type"] == "LoadBalancer";
    // The server spells this field with a capital.
    let ranges = spec.at("LoadBalancerSourceRanges").holding(&spec.value["loadBalancerSourceRanges"]);
    if ranges.is_set() && !is_balanced {
        ranges.forbidden("may only be used when `type` is 'LoadBalancer'");
    }
    ranges.items().for_each(|range| range.check_text(range.text().trim(), formats::cidr));
    for (_, field) in spec.present(&["allocateLoadBalancerNodePorts", "loadBalancerClass"]).filter(|_| !is_balanced) {
        field.forbidden("may only be used when `type` is 'LoadBalancer'");
    }
    if is_balanced {
        spec.optional("loadBalancerClass", formats::qualified_name);
    }
}

fn traffic(spec: Field) {
    let kind = spec.at("type").text();
    let is_external = matches!(kind, "NodePort" | "LoadBalancer") || kind == "ClusterIP" && spec.has("externalIPs");
    match spec.get("externalTrafficPolicy") {
        Some(policy) if is_external => policy.one_of(&["Cluster", "Local"]),
        Some(policy) => policy.invalid("may only be set for externally-accessible services"),
        None => {}
    }
    match spec.get("healthCheckNodePort") {
        Some(port) if kind == "LoadBalancer" && spec.value["externalTrafficPolicy"] == "Local" => {
            port.between(1, 65535)
        }
        Some(port) => {
            port.invalid("may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")
        }
        None => {}
    }
    spec.optional_choice("internalTrafficPolicy", &["Cluster", "Local"]);
    spec.optional_choice("trafficDistribution", &["PreferClose", "PreferSameZone", "PreferSameNode"]);
}

pub fn service_update(object: Field, old: &Value) {
    let (spec, before) = (object.at("spec"), &old["spec"]);
    let both_are = |kind: &str| spec.value["type"] == kind && before["type"] == kind;
    let has_address = spec.value["type"] != "ExternalName" && before["type"] != "ExternalName";
    if has_address && spec.at("clusterIP").text() != text(&before["clusterIP"]) {
        spec.at("clusterIPs").index(0).invalid_as(&spec.value["clusterIPs"], "may not change once set");
    }
    if both_are("LoadBalancer") && spec.value["loadBalancerClass"] != before["loadBalancerClass"] {
        spec.at("loadBalancerClass").invalid("may not change once set");
    }
    let port = spec.at("healthCheckNodePort");
    if port.is_set() && before.get("healthCheckNodePort").is_some_and(|old| old != port.value) {
        port.forbidden("field is immutable");
    }
}

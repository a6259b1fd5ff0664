//! Ingresses and NetworkPolicies.

use super::{core, field::Field, formats, meta};

pub fn ingress(object: Field) {
    let spec = object.at("spec");
    if !spec.has("rules") && !spec.has("defaultBackend") {
        spec.invalid_as((), "either `defaultBackend` or `rules` must be specified");
    }
    if let Some(fallback) = spec.get("defaultBackend") {
        backend(fallback);
    }
    for rule in spec.each("rules") {
        if let Some(host) = rule.get("host").filter(|host| !host.text().starts_with("*.")) {
            host.must_be(formats::subdomain);
        }
        let paths = rule.get("http").and_then(|http| http.at("paths").required());
        paths.into_iter().flat_map(Field::items).for_each(path);
    }
    spec.optional("ingressClassName", formats::subdomain);
}

fn path(rule: Field) {
    let (kind, path) = (rule.at("pathType"), rule.at("path"));
    match kind.text() {
        _ if !kind.is_set() => return kind.missing_because("pathType must be specified"),
        "ImplementationSpecific" if !path.is_set() => {}
        "Exact" | "Prefix" | "ImplementationSpecific" if !path.text().starts_with('/') => {
            path.invalid_as(path.text(), "must be an absolute path");
        }
        _ => kind.one_of(&["Exact", "ImplementationSpecific", "Prefix"]),
    }
    backend(rule.at("backend"));
}

fn backend(backend: Field) {
    match (backend.get("service"), backend.has("resource")) {
        (Some(_), true) => backend.invalid_as("", "cannot set both resource and service backends"),
        (None, false) => backend.invalid_as("", "resource or service backend is required"),
        (None, true) => {}
        (Some(service), false) => {
            service.needs("name", formats::service_name);
            match (service.at("port").get("name"), service.at("port").get("number")) {
                (Some(_), Some(_)) => backend.invalid_as("", "cannot set both port name & port number"),
                (Some(port), None) | (None, Some(port)) => core::port_or_name(port),
                (None, None) => backend.missing_because("port name or number is required"),
            }
        }
    }
}

pub fn network_policy(object: Field) {
    let spec = object.at("spec");
    meta::selector(spec.at("podSelector"));
    for (direction, peers) in [("ingress", "from"), ("egress", "to")] {
        for rule in spec.each(direction) {
            for port in rule.each("ports") {
                port.optional_choice("protocol", &["TCP", "UDP", "SCTP"]);
                if let Some(port) = port.get("port") {
                    core::port_or_name(port);
                }
                if let Some(end) = port.get("endPort").filter(|end| end.int() < port.at("port").int()) {
                    end.invalid_as(&port.value["port"], "must be greater than or equal to `port`");
                }
                port.present(&["endPort"]).for_each(|(_, end)| end.between(1, 65535));
            }
            rule.each(peers).for_each(peer);
        }
    }
    for kind in spec.each("policyTypes") {
        kind.one_of(&["Ingress", "Egress"]);
    }
}

fn peer(peer: Field) {
    let mut has_selector = false;
    for (_, selector) in peer.present(&["podSelector", "namespaceSelector"]) {
        meta::selector(selector);
        has_selector = true;
    }
    if let Some(block) = peer.get("ipBlock") {
        block.needs("cidr", formats::cidr);
        block.each("except").for_each(|range| range.must_be(formats::cidr));
    }
    match (peer.has("ipBlock"), has_selector) {
        (true, true) => peer.forbidden("may not specify both ipBlock and another peer"),
        (false, false) => peer.missing_because("must specify a peer"),
        _ => {}
    }
}

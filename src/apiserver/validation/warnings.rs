//! What the server stores, and warns about.

use serde_json::Value;

use super::{
    field::{Field, Report, Seen, text},
    formats,
};
use crate::api::FieldError;

/// Node labels that are no longer set, with what the server says of each.
const OLD_LABELS: [(&str, &str); 6] = [
    ("beta.kubernetes.io/arch", r#"deprecated since v1.14; use "kubernetes.io/arch" instead"#),
    ("beta.kubernetes.io/os", r#"deprecated since v1.14; use "kubernetes.io/os" instead"#),
    (
        "failure-domain.beta.kubernetes.io/region",
        r#"deprecated since v1.17; use "topology.kubernetes.io/region" instead"#,
    ),
    ("failure-domain.beta.kubernetes.io/zone", r#"deprecated since v1.17; use "topology.kubernetes.io/zone" instead"#),
    ("beta.kubernetes.io/instance-type", r#"deprecated since v1.17; use "node.kubernetes.io/instance-type" instead"#),
    ("node-role.kubernetes.io/master", r#"use "node-role.kubernetes.io/control-plane" instead"#),
];

/// Kinds of volume that no longer work, with the minor versions that deprecated and removed each.
const OLD_VOLUMES: [(&str, u32, u32); 8] = [
    ("photonPersistentDisk", 11, 16),
    ("scaleIO", 16, 22),
    ("flocker", 22, 25),
    ("storageos", 22, 25),
    ("quobyte", 22, 25),
    ("glusterfs", 25, 26),
    ("cephfs", 28, 31),
    ("rbd", 28, 31),
];

const NO_SELECTOR: &str = "a null labelSelector results in matching no pod";

/// The warnings for an object that is about to be created, or to take the place of `old`.
pub fn warnings(json: &Value, old: Option<&Value>) -> Vec<FieldError> {
    let report = Report::default();
    let object = report.root(json);
    let (spec, kind) = (object.at("spec"), text(&json["kind"]));
    if old.is_some_and(|old| old["spec"] == json["spec"] || kind == "Pod") {
        return Vec::new();
    }
    match (text(&json["apiVersion"]), kind) {
        ("v1", "Pod") => pod(object),
        ("v1", "ReplicationController") | ("apps/v1", _) | ("batch/v1", "Job") => pod(spec.at("template")),
        ("batch/v1", "CronJob") => pod(spec.at("jobTemplate").at("spec").at("template")),
        ("v1", "PersistentVolumeClaim") => claim(spec),
        ("v1", "Service") => service(spec),
        _ => return Vec::new(),
    }
    for template in spec.each("volumeClaimTemplates").filter(|_| old.is_none()) {
        claim(template.holding(&template.value["spec"]));
    }
    if kind == "StatefulSet" && spec.at("revisionHistoryLimit").int() < 0 {
        spec.at("revisionHistoryLimit")
            .report("a negative value retains all historical revisions; a value >= 0 is recommended");
    }
    let (name, faults) = (object.at("metadata").at("name"), formats::dns_label(text(&json["metadata"]["name"])));
    if old.is_none() && !faults.is_empty() && !name.text().is_empty() {
        let place = match kind {
            "Pod" => "the Pod's hostname",
            "Deployment" | "ReplicaSet" | "ReplicationController" | "Job" | "CronJob" => "Pod names and hostnames",
            _ => return report.faults(),
        };
        name.report(format_args!(
            "this is used in {place}, which can result in surprising behavior; a DNS label is recommended: [{}]",
            faults.join(" ")
        ));
    }
    report.faults()
}

fn whole_bytes(amount: Field) {
    if amount.milli() % 1000 != 0 && amount.milli() != i64::MAX {
        amount.report(format_args!("fractional byte value {} is invalid, must be an integer", amount.value));
    }
}

fn claim(spec: Field) {
    for (_, amounts) in spec.at("resources").present(&["requests", "limits"]) {
        whole_bytes(amounts.key("storage"));
    }
}

fn service(spec: Field) {
    let (kind, is_headless) = (spec.at("type").text(), spec.value["clusterIP"] == "None");
    // These have no path before them.
    let say = |message: &str| spec.root().report(message);
    if is_headless && spec.has("loadBalancerIP") {
        say("spec.loadBalancerIP is ignored for headless services");
    }
    if is_headless && spec.has("externalIPs") {
        say("spec.externalIPs is ignored for headless services");
    }
    if is_headless && spec.value["sessionAffinity"] != "None" {
        say("spec.SessionAffinity is ignored for headless services");
    }
    if kind == "ExternalName" && spec.has("externalIPs") {
        say(r#"spec.externalIPs is ignored when spec.type is "ExternalName""#);
    }
    if kind != "ExternalName" && spec.has("externalName") {
        say(r#"spec.externalName is ignored when spec.type is not "ExternalName""#);
    }
}

/// For a pod or a template.
fn pod(pod: Field) {
    let spec = pod.at("spec");
    placement(spec);
    for volume in spec.each("volumes") {
        if let Some(source) = volume.get("gitRepo") {
            source.report("deprecated in v1.11, and disabled by default in v1.33+");
        }
        claim(volume.at("ephemeral").at("volumeClaimTemplate").at("spec"));
        for (kind, deprecated, removed) in OLD_VOLUMES.into_iter().filter(|(kind, ..)| volume.has(kind)) {
            volume.at(kind).report(format_args!("deprecated in v1.{deprecated}, non-functional in v1.{removed}+"));
        }
    }
    repeated(spec.at("hostAliases"), "ip");
    repeated(spec.at("imagePullSecrets"), "name");
    for secret in spec.each("imagePullSecrets").filter(|secret| !secret.has("name")) {
        secret.at("name").report(r#"invalid empty name """#);
    }
    for (key, annotation) in pod.at("metadata").at("annotations").entries() {
        if key == "scheduler.alpha.kubernetes.io/critical-pod" {
            annotation.report(r#"non-functional in v1.16+; use the "priorityClassName" field instead"#);
        } else if key == "seccomp.security.alpha.kubernetes.io/pod" && !spec.at("securityContext").has("seccompProfile")
        {
            annotation.report(r#"non-functional in v1.27+; use the "seccompProfile" field instead"#);
        } else if key.starts_with("container.apparmor.security.beta.kubernetes.io/") {
            annotation.report(r#"deprecated since v1.30; use the "appArmorProfile" field instead"#);
        }
    }
    for container in spec.each("initContainers").chain(spec.each("containers")) {
        for name in ["memory", "ephemeral-storage"] {
            for (_, amounts) in container.at("resources").present(&["limits", "requests"]) {
                whole_bytes(amounts.key(name));
            }
        }
        let mut names = Seen::new();
        for variable in container.each("env") {
            let name = variable.at("name").text();
            if !names.insert(name) && !variable.at("value").text().contains(&format!("$({name})")) {
                variable.report(format_args!(
                    "hides previous definition of {name:?}, which may be dropped when using apply"
                ));
            }
        }
    }
    ports(spec);
    if spec.at("terminationGracePeriodSeconds").int() < 0 {
        spec.at("terminationGracePeriodSeconds")
            .report("must be >= 0; negative values are invalid and will be treated as 1");
    }
}

fn repeated(list: Field, key: &'static str) {
    let mut seen = Seen::new();
    for value in list.items().map(|item| item.at(key)).filter(|value| !seen.insert(value.text())) {
        value.report(format_args!("duplicate {key} {:?}", value.text()));
    }
}

fn ports(spec: Field) {
    let mut earlier: Vec<Field> = Vec::new();
    for port in spec.each("initContainers").chain(spec.each("containers")).flat_map(|it| it.each("ports")) {
        let shares = |other: &&Field, keys: &[&str]| keys.iter().all(|key| other.value[key] == port.value[key]);
        for other in
            earlier.iter().filter(|it| shares(it, &["containerPort", "protocol", "hostIP", "hostPort"])).take(10)
        {
            port.report(format_args!("duplicate port definition with {}", other.path()));
        }
        if let Some(other) = earlier.iter().find(|it| port.has("name") && shares(it, &["name"])) {
            port.report(format_args!(
                "duplicate port name {} with {}, services and probes that select ports by name will use {1}",
                port.value["name"],
                other.path()
            ));
        }
        earlier.push(port);
    }
}

fn placement(spec: Field) {
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
    let advice = |label: &str| OLD_LABELS.iter().find(|(old, _)| *old == label).map(|(_, advice)| advice);
    let check_key = |key: Field| {
        if let Some(advice) = advice(key.text()) {
            key.report(format_args!("{} is {advice}", key.text()));
        }
    };
    for (label, entry) in spec.at("nodeSelector").entries() {
        if let Some(advice) = advice(label) {
            entry.report(advice);
        }
    }
    let nodes = spec.at("affinity").at("nodeAffinity");
    let terms = nodes.at(REQUIRED).each("nodeSelectorTerms").chain(nodes.each(PREFERRED).map(|it| it.at("preference")));
    terms.flat_map(|term| term.each("matchExpressions")).for_each(|rule| check_key(rule.at("key")));
    spec.each("topologySpreadConstraints").for_each(|constraint| check_key(constraint.at("topologyKey")));
    let pods = spec.at("affinity").present(&["podAffinity", "podAntiAffinity"]);
    let terms = pods.flat_map(|(_, it)| it.each(REQUIRED).chain(it.each(PREFERRED).map(|it| it.at("podAffinityTerm"))));
    for term in spec.each("topologySpreadConstraints").chain(terms).filter(|term| !term.has("labelSelector")) {
        term.at("labelSelector").report(NO_SELECTOR);
    }
}

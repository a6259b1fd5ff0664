//! Pod specs, in a pod or in a template.

use serde_json::Value;

use super::{Fields, Fill};

/// The defaults of each kind of volume. The rest have none.
const VOLUMES: [(&str, &[(&str, &str)]); 5] = [
    ("hostPath", &[("type", "")]),
    ("iscsi", &[("iscsiInterface", "default")]),
    ("rbd", &[("pool", "rbd"), ("user", "admin"), ("keyring", "/etc/ceph/keyring")]),
    ("scaleIO", &[("storageMode", "ThinProvisioned"), ("fsType", "xfs")]),
    ("azureDisk", &[("cachingMode", "ReadWrite"), ("fsType", "ext4"), ("kind", "Shared")]),
];

/// The `template` of a workload's spec.
pub fn template(spec: &mut Fields) -> Option<()> {
    pod_spec(spec.part("template")?.part("spec")?)
}

pub fn pod_spec(spec: &mut Fields) -> Option<()> {
    spec.fill("restartPolicy", "Always");
    spec.fill_absent("terminationGracePeriodSeconds", 30);
    spec.fill("dnsPolicy", "ClusterFirst");
    spec.fill("schedulerName", "default-scheduler");
    spec.part("securityContext");
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec.insert("serviceAccount".into(), account.clone());
        spec.insert("serviceAccountName".into(), account);
    }
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        spec.items(list).for_each(container);
    }
    spec.items("volumes").for_each(volume);
    Some(())
}

/// What a pod's spec gets and a template's does not.
pub fn pod_only(spec: &mut Fields) {
    spec.fill_absent("enableServiceLinks", true);
    if spec.get("terminationGracePeriodSeconds").and_then(Value::as_i64).is_some_and(i64::is_negative) {
        spec.insert("terminationGracePeriodSeconds".into(), 1.into());
    }
    let on_host = spec.get("hostNetwork").is_some_and(|it| it == true);
    for list in ["containers", "initContainers"] {
        for container in spec.items(list) {
            container.existing("resources").and_then(request_limits);
            for port in
                container.items("ports").filter(|port| on_host && port.get("containerPort").is_some_and(|it| it != 0))
            {
                port.fill("hostPort", port.get("containerPort").cloned());
            }
        }
    }
}

/// A resource with only a limit requests that much.
fn request_limits(resources: &mut Fields) -> Option<()> {
    for (name, limit) in resources.existing("limits")?.clone() {
        resources.part("requests")?.fill(&name, limit);
    }
    Some(())
}

fn container(container: &mut Fields) {
    container.fill("imagePullPolicy", pull_policy(container.text("image")));
    container.fill("terminationMessagePath", "/dev/termination-log");
    container.fill("terminationMessagePolicy", "File");
    for port in container.items("ports") {
        port.fill("protocol", "TCP");
    }
    for source in container.items("env").filter_map(|variable| variable.existing("valueFrom")) {
        field_reference(source);
    }
    for key in ["readinessProbe", "livenessProbe", "startupProbe"] {
        if let Some(probe) = container.existing(key) {
            probe.fill("timeoutSeconds", 1);
            probe.fill("periodSeconds", 10);
            probe.fill("successThreshold", 1);
            probe.fill("failureThreshold", 3);
            handler(probe);
        }
    }
    for key in ["postStart", "preStop"] {
        if let Some(hook) = container.existing("lifecycle").and_then(|hooks| hooks.existing(key)) {
            handler(hook);
        }
    }
}

/// `Always` for the tag `latest`, written or implied. A name that is not an image's has no tag.
fn pull_policy(image: &str) -> &'static str {
    let (named, digest) = image.split_once('@').unwrap_or((image, ""));
    let (name, tag) = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((named, ""));
    let is_latest = tag == "latest" || !named[name.len()..].contains(':') && digest.is_empty();
    let path = name.split_once('/').filter(|(host, _)| host.contains(['.', ':'])).map_or(name, |(_, path)| path);
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word = |word: &str| {
        word.starts_with(is_plain) && word.ends_with(is_plain) && word.chars().all(|c| is_plain(c) || "._-".contains(c))
    };
    let has_host = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[');
    if is_latest && has_host && path.split('/').all(is_word) { "Always" } else { "IfNotPresent" }
}

fn handler(handler: &mut Fields) {
    if let Some(request) = handler.existing("httpGet") {
        request.fill("path", "/");
        request.fill("scheme", "HTTP");
    }
    if let Some(call) = handler.existing("grpc") {
        call.fill("service", "");
    }
}

fn field_reference(source: &mut Fields) {
    if let Some(reference) = source.existing("fieldRef") {
        reference.fill("apiVersion", "v1");
    }
}

fn volume(volume: &mut Fields) {
    if volume.keys().all(|key| key == "name") {
        volume.part("emptyDir");
    }
    volume_source(volume);
    for kind in ["configMap", "secret", "projected", "downwardAPI"] {
        if let Some(source) = volume.existing(kind) {
            source.fill_absent("defaultMode", 0o644);
        }
    }
    downward_api(volume);
    for source in volume.existing("projected").into_iter().flat_map(|it| it.items("sources")) {
        downward_api(source);
        if let Some(token) = source.existing("serviceAccountToken") {
            token.fill_absent("expirationSeconds", 3600);
        }
    }
    if let Some(claim) = volume.existing("ephemeral").and_then(|it| it.existing("volumeClaimTemplate")) {
        super::core::claim_template(claim);
    }
}

fn downward_api(source: &mut Fields) {
    if let Some(files) = source.existing("downwardAPI") {
        files.items("items").for_each(field_reference);
    }
}

/// What a pod's volume and a PersistentVolume have in common.
pub fn volume_source(volume: &mut Fields) {
    for (kind, defaults) in VOLUMES {
        let Some(source) = volume.existing(kind) else { continue };
        for &(key, default) in defaults {
            source.fill_absent(key, default);
        }
    }
    if let Some(disk) = volume.existing("azureDisk") {
        disk.fill_absent("readOnly", false);
    }
}

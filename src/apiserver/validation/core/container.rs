//! Containers: their names, ports, mounts, probes and hooks.

use std::collections::BTreeSet;

use super::{
    environment,
    field::{Field, Seen, text},
    formats, resources, security,
};

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];

/// Checks the containers of a pod spec, which may use these volumes and resource claims.
pub fn all<'a>(spec: Field<'a>, volumes: &Seen, claims: &Seen) {
    let (mut names, grace) = (Seen::new(), spec.at("terminationGracePeriodSeconds").int());
    let Some(containers) = spec.at("containers").required() else { return };
    for container in containers.items() {
        common(container, spec, volumes, claims);
        container.at("name").unique_among(&mut names);
        probes_and_hooks(container, grace);
        if let Some(policy) = container.get("restartPolicy") {
            policy.forbidden("may not be set for non-init containers");
        }
    }
    distinct_host_ports(containers.items());
    for container in spec.each("initContainers") {
        common(container, spec, volumes, claims);
        if container.value["name"] != "" {
            container.at("name").unique_among(&mut names);
        }
        distinct_host_ports([container].into_iter());
        if container.value["restartPolicy"] == "Always" {
            probes_and_hooks(container, grace);
            continue;
        }
        for (_, field) in container.present(&["lifecycle"]).chain(container.present(&PROBES)) {
            field.forbidden("may not be set for init containers without restartPolicy=Always");
        }
    }
}

fn common(container: Field, spec: Field, volumes: &Seen, claims: &Seen) {
    container.needs("name", formats::dns_label);
    container.at("image").required();
    container.needs_choice("terminationMessagePolicy", &["File", "FallbackToLogsOnError"]);
    ports(container);
    environment::variables(container);
    mounts(container, volumes);
    devices(container, spec, volumes);
    container.needs_choice("imagePullPolicy", &["Always", "IfNotPresent", "Never"]);
    resources::requirements(container.at("resources"), claims);
    resize_policy(container, spec);
    if let Some(context) = container.get("securityContext") {
        security::container(context);
    }
}

fn ports(container: Field) {
    let mut names = Seen::new();
    for port in container.each("ports") {
        if let Some(name) = port.get("name").filter(|name| name.passes(|name| name.must_be(formats::port_name))) {
            name.unique_among(&mut names);
        }
        for number in [port.at("containerPort").required(), port.get("hostPort")].into_iter().flatten() {
            number.between(1, 65535);
        }
        port.needs_choice("protocol", &["SCTP", "TCP", "UDP"]);
    }
}

pub fn port_or_name(port: Field) {
    if port.value.is_string() { port.must_be(formats::port_name) } else { port.between(1, 65535) }
}

fn distinct_host_ports<'a>(containers: impl Iterator<Item = Field<'a>>) {
    let mut taken = BTreeSet::new();
    for port in containers.flat_map(|container| container.each("ports")) {
        let Some(number) = port.get("hostPort") else { continue };
        let address = format!("{}/{}/{}", text(&port.value["protocol"]), text(&port.value["hostIP"]), number.int());
        if !taken.insert(address.clone()) {
            number.report(format_args!("Duplicate value: {address:?}"));
        }
    }
}

fn mounts(container: Field, volumes: &Seen) {
    let mut paths = Seen::new();
    let all = container.at("volumeMounts");
    for mount in all.items() {
        let (name, path) = (mount.at("name"), mount.at("mountPath"));
        name.required();
        if !volumes.contains(name.text()) {
            name.report(format_args!("Not found: {:?}", name.text()));
        }
        path.required();
        if !paths.insert(path.text()) {
            path.invalid("must be unique");
        }
        if container.each("volumeDevices").any(|device| device.value["name"] == *name.value) {
            name.invalid("must not already exist in volumeDevices");
        }
        if container.each("volumeDevices").any(|device| device.value["devicePath"] == *path.value) {
            path.invalid("must not already exist as a path in volumeDevices");
        }
        // The server reports these at the list, without the index.
        let unindexed = all.holding(mount.value);
        unindexed.optional("subPath", formats::descending_path);
        if mount.has("subPath") && mount.has("subPathExpr") {
            mount.at("subPathExpr").invalid("subPathExpr and subPath are mutually exclusive");
        }
        unindexed.optional("subPathExpr", formats::descending_path);
        mount_options(unindexed, container.value["securityContext"]["privileged"] == true);
    }
}

fn mount_options(mount: Field, is_privileged: bool) {
    let (propagation, recursive) = (mount.at("mountPropagation"), mount.at("recursiveReadOnly"));
    mount.optional_choice("mountPropagation", &["Bidirectional", "HostToContainer", "None"]);
    if propagation.text() == "Bidirectional" && !is_privileged {
        propagation.forbidden("Bidirectional mount propagation is available only to privileged containers");
    }
    mount.optional_choice("recursiveReadOnly", &["Disabled", "Enabled", "IfPossible"]);
    if matches!(recursive.text(), "Enabled" | "IfPossible") {
        if mount.value["readOnly"] != true {
            recursive.forbidden("may only be specified when readOnly is true");
        }
        if propagation.is_set() && propagation.text() != "None" {
            recursive.forbidden("may only be specified when mountPropagation is None or not specified");
        }
    }
}

fn devices(container: Field, spec: Field, volumes: &Seen) {
    let (mut names, mut paths) = (Seen::new(), Seen::new());
    for device in container.each("volumeDevices") {
        let (name, path) = (device.at("name"), device.at("devicePath"));
        name.required();
        if !names.insert(name.text()) {
            name.invalid("must be unique");
        }
        match spec.each("volumes").find(|volume| volume.value["name"] == *name.value && volumes.contains(name.text())) {
            None => name.report(format_args!("Not found: {:?}", name.text())),
            Some(volume) if volume.has("persistentVolumeClaim") || volume.has("ephemeral") => {}
            Some(_) => {
                name.invalid("can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode")
            }
        }
        path.required();
        if !formats::no_backsteps(path.text()).is_empty() {
            path.invalid("can not contain backsteps ('..')");
        } else if !paths.insert(path.text()) {
            path.invalid("must be unique");
        }
        if container.each("volumeMounts").any(|mount| mount.value["name"] == *name.value) {
            name.invalid("must not already exist in volumeMounts");
        }
        if container.each("volumeMounts").any(|mount| mount.value["mountPath"] == *path.value) {
            path.invalid("must not already exist as a path in volumeMounts");
        }
    }
}

fn resize_policy(container: Field, spec: Field) {
    let (mut names, all) = (Seen::new(), container.at("resizePolicy"));
    for policy in all.items() {
        let [resource, restart] = ["resourceName", "restartPolicy"].map(|name| &policy.value[name]);
        policy.holding(resource).unique_among(&mut names);
        for (value, supported) in [(resource, ["cpu", "memory"]), (restart, ["NotRequired", "RestartContainer"])] {
            if let Some(field) = all.holding(value).required() {
                field.one_of(&supported);
            }
        }
        if spec.value["restartPolicy"] == "Never" && restart != "NotRequired" {
            all.invalid_as(restart, "must be 'NotRequired' when `restartPolicy` is 'Never'");
        }
    }
}

fn probes_and_hooks(container: Field, grace: i64) {
    for (_, hook) in container.at("lifecycle").present(&["postStart", "preStop"]) {
        handler(hook, grace);
    }
    for (kind, probe) in container.present(&PROBES) {
        handler(probe, grace);
        probe.not_negative(&[
            "initialDelaySeconds",
            "timeoutSeconds",
            "periodSeconds",
            "successThreshold",
            "failureThreshold",
        ]);
        if let Some(grace) = probe.get("terminationGracePeriodSeconds") {
            if grace.int() <= 0 {
                grace.invalid("must be greater than 0");
            }
            if kind == "readinessProbe" {
                grace.invalid("must not be set for readinessProbes");
            }
        }
        if kind != "readinessProbe" && probe.value["successThreshold"] != 1 {
            probe.at("successThreshold").invalid("must be 1");
        }
    }
}

fn handler(handler: Field, grace: i64) {
    let mut actions = handler.present(&["exec", "httpGet", "tcpSocket", "grpc", "sleep"]);
    let Some((kind, action)) = actions.next() else { return handler.missing_because("must specify a handler type") };
    match kind {
        "exec" => drop(action.at("command").required()),
        "sleep" if !(0..=grace).contains(&action.at("seconds").int()) => action.invalid_as(
            action.at("seconds").int(),
            format_args!("must be non-negative and less than terminationGracePeriodSeconds ({grace})"),
        ),
        "sleep" => {}
        _ => port_or_name(action.at("port")),
    }
    action.optional_choice("scheme", &["HTTP", "HTTPS"]);
    for header in action.each("httpHeaders") {
        action.at("httpHeaders").check_text(text(&header.value["name"]), formats::header_name);
    }
    for (_, another) in actions {
        another.forbidden("may not specify more than 1 handler type");
    }
}

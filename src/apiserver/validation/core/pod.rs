//! Pods, their templates, and ReplicationControllers.

use serde_json::Value;

use super::{
    apps, container,
    field::{Field, Seen, list, same, same_but_for},
    formats, meta, placement, resources, security, volume,
};

/// The init containers and the ordinary ones of a pod spec.
pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    list(&spec["initContainers"]).iter().chain(list(&spec["containers"]))
}

pub fn pod(object: Field) {
    let spec = object.at("spec");
    annotations(object.at("metadata").at("annotations"));
    pod_spec(spec);
    // A template may have a blank image, for a trigger to fill in.
    for image in spec.each("containers").chain(spec.each("initContainers")).map(|container| container.at("image")) {
        if image.text().trim() != image.text() {
            image.invalid("must not have leading or trailing whitespace");
        }
    }
    if spec.has("nodeName") && spec.has("schedulingGates") {
        spec.at("nodeName").forbidden("cannot be set until all schedulingGates have been cleared");
    }
}

pub fn template(template: Field) {
    let metadata = template.holding(&template.value["metadata"]);
    meta::labels_and_annotations(metadata);
    annotations(metadata.at("annotations"));
    pod_spec(template.at("spec"));
    if let Some(containers) = template.at("spec").get("ephemeralContainers") {
        containers.forbidden("ephemeral containers not allowed in pod template");
    }
}

fn annotations(annotations: Field) {
    let cost = annotations.key("controller.kubernetes.io/pod-deletion-cost");
    if cost.is_set() && !cost.text().parse::<i32>().is_ok_and(|number| number.to_string() == cost.text()) {
        cost.invalid("must be a 32bit integer");
    }
}

/// For the template of a kind whose pods are not meant to end.
pub fn runs_for_ever(spec: Field, owner: &str) {
    spec.at("restartPolicy").one_of(&["Always"]);
    if let Some(deadline) = spec.get("activeDeadlineSeconds") {
        deadline.forbidden(format_args!("activeDeadlineSeconds in {owner} is not Supported"));
    }
}

pub fn replication_controller(object: Field) {
    let spec = object.at("spec");
    spec.not_negative(&["minReadySeconds"]);
    spec.at("selector").required();
    spec.not_negative(&["replicas"]);
    if spec.at("template").required().is_some() {
        flat_selected_template(spec);
    }
}

/// For a spec whose selector is a plain map of labels.
pub fn flat_selected_template(spec: Field) {
    let labels = spec.at("template").at("metadata").at("labels");
    if !meta::is_within(&spec.value["selector"], labels.value) {
        labels.invalid(apps::MISMATCH);
    }
    template(spec.at("template"));
    runs_for_ever(spec.at("template").at("spec"), "ReplicationController");
}

fn pod_spec(spec: Field) {
    let volumes = volume::volumes(spec);
    let claims = resources::claims(spec);
    container::all(spec, &volumes, &claims);
    if let Some(shared) = spec.get("resources") {
        resources::pod_level(shared, spec);
    }
    host_network(spec);
    spec.needs_choice("restartPolicy", &["Always", "OnFailure", "Never"]);
    spec.needs_choice("dnsPolicy", &["ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"]);
    meta::labels(spec.at("nodeSelector"));
    security::pod(spec);
    placement::affinity(spec.at("affinity"));
    dns(spec);
    for gate in spec.each("readinessGates") {
        gate.at("conditionType").must_be(formats::qualified_name);
    }
    let mut gates = Seen::new();
    for gate in spec.each("schedulingGates").map(|gate| gate.holding(&gate.value["name"])) {
        gate.must_be(formats::qualified_name);
        gate.unique_among(&mut gates);
    }
    placement::spread(spec.at("topologySpreadConstraints"));
    security::user_namespace(spec);
    spec.optional("serviceAccountName", formats::subdomain);
    spec.optional("nodeName", formats::subdomain);
    if let Some(deadline) = spec.get("activeDeadlineSeconds") {
        deadline.between(1, i32::MAX.into());
    }
    spec.optional("hostname", formats::dns_label);
    spec.optional("subdomain", formats::dns_label);
    spec.each("tolerations").for_each(placement::toleration);
    for alias in spec.each("hostAliases") {
        alias.at("ip").must_be(formats::ip);
        for name in alias.each("hostnames") {
            name.must_be(formats::subdomain);
        }
    }
    spec.optional("priorityClassName", formats::subdomain);
    spec.optional("runtimeClassName", formats::subdomain);
    if spec.has("preemptionPolicy") {
        spec.needs_choice("preemptionPolicy", &["PreemptLowerPriority", "Never"]);
    }
    if let Some(os) = spec.get("os") {
        security::operating_system(os, spec);
    }
}

/// On the host's network a container's port is the host's.
fn host_network(spec: Field) {
    if spec.value["hostNetwork"] != true {
        return;
    }
    for port in spec.each("containers").flat_map(|container| container.each("ports")) {
        if let Some(host) = port.get("hostPort").filter(|host| *host.value != port.value["containerPort"]) {
            host.invalid("must match `containerPort` when `hostNetwork` is true");
        }
    }
}

fn dns(spec: Field) {
    let (config, is_needed) = (spec.at("dnsConfig"), spec.value["dnsPolicy"] == "None");
    let (servers, searches) = (config.at("nameservers"), config.at("searches"));
    if is_needed && !config.is_set() {
        return config.missing_because("must provide `dnsConfig` when `dnsPolicy` is None");
    } else if is_needed && !servers.is_set() {
        return servers.missing_because("must provide at least one DNS nameserver when `dnsPolicy` is None");
    }
    if servers.list().len() > 3 {
        servers.invalid("must not have more than 3 nameservers");
    }
    for server in servers.items() {
        server.must_be(formats::ip);
    }
    if searches.list().len() > 32 {
        searches.invalid("must not have more than 32 search paths");
    }
    for search in searches.items().filter(|search| search.text() != ".") {
        search.check_text(search.text().strip_suffix('.').unwrap_or(search.text()), formats::search_domain);
    }
    for option in config.each("options").filter(|option| !option.has("name")) {
        option.missing_because("must not be empty");
    }
}

pub fn pod_update(object: Field, old: &Value) {
    let (spec, before) = (object.at("spec"), &old["spec"]);
    for name in ["containers", "initContainers"] {
        if spec.at(name).list().len() != list(&before[name]).len() {
            return spec.at(name).forbidden("pod updates may not add or remove containers");
        }
    }
    let deadline = spec.at("activeDeadlineSeconds");
    match before["activeDeadlineSeconds"].as_i64() {
        Some(_) if !deadline.is_set() => deadline.invalid("must not update from a positive integer to nil value"),
        Some(old) if deadline.int() > old => return deadline.invalid("must be less than or equal to previous value"),
        _ => {}
    }
    let tolerations = spec.at("tolerations");
    let is_kept = |old: &Value| tolerations.list().iter().any(|new| same_but_for(new, old, &["tolerationSeconds"]));
    if !list(&before["tolerations"]).iter().all(is_kept) {
        tolerations.forbidden("existing toleration can not be modified except its tolerationSeconds");
    }
    for gate in spec.each("schedulingGates").filter(|gate| !list(&before["schedulingGates"]).contains(gate.value)) {
        let name = gate.at("name");
        name.forbidden(format_args!("only deletion is allowed, but found new scheduling gate '{}'", name.text()));
    }
    if changes_what_is_fixed(spec.value, before) {
        spec.forbidden(
            "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,\
             `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
             `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)",
        );
    }
}

fn changes_what_is_fixed(new: &Value, old: &Value) -> bool {
    let mut free = vec!["containers", "initContainers", "activeDeadlineSeconds", "tolerations", "schedulingGates"];
    // A pod that is still gated may be held to fewer nodes.
    if old.get("schedulingGates").is_some() && meta::is_within(&old["nodeSelector"], &new["nodeSelector"]) {
        free.push("nodeSelector");
        if ["podAffinity", "podAntiAffinity"].iter().all(|it| same(&new["affinity"][it], &old["affinity"][it])) {
            free.push("affinity");
        }
    }
    !same_but_for(new, old, &free) || containers(new).zip(containers(old)).any(|(a, b)| !same_but_for(a, b, &["image"]))
}

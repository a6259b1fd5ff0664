//! Deployments, ReplicaSets, StatefulSets and DaemonSets.

use serde_json::{Value, json};

use super::{
    core,
    field::{Field, Seen, list, same_but_for, text},
    formats, meta,
};

pub const MISMATCH: &str = "`selector` does not match template `labels`";

pub fn selector_update(object: Field, old: &Value) {
    object.at("spec").immutable(&["selector"], &old["spec"]);
}

pub fn replica_set(object: Field) {
    let spec = object.at("spec");
    spec.not_negative(&["replicas", "minReadySeconds"]);
    replicated_template(spec);
}

pub fn deployment(object: Field) {
    let spec = object.at("spec");
    spec.not_negative(&["replicas"]);
    replicated_template(spec);
    deployment_strategy(spec.at("strategy"));
    spec.not_negative(&["minReadySeconds", "revisionHistoryLimit", "progressDeadlineSeconds"]);
    let deadline = spec.at("progressDeadlineSeconds");
    if deadline.int() <= spec.at("minReadySeconds").int() {
        deadline.invalid("must be greater than minReadySeconds");
    }
}

fn replicated_template(spec: Field) {
    if required_selector(spec, "deployment") {
        selects_template(spec);
        core::template(spec.at("template"));
        core::runs_for_ever(spec.at("template").at("spec"), "ReplicaSet");
    } else {
        spec.at("selector").invalid("invalid label selector");
    }
}

/// Says whether the selector can be matched against labels.
fn required_selector(spec: Field, owner: &str) -> bool {
    let Some(selector) = spec.at("selector").required() else { return true };
    let is_valid = meta::selector(selector);
    not_empty(selector, owner);
    is_valid
}

fn not_empty(selector: Field, owner: &str) {
    if selector.is_set() && !selector.has("matchLabels") && !selector.has("matchExpressions") {
        selector.invalid(format_args!("empty selector is invalid for {owner}"));
    }
}

pub fn selects_template(spec: Field) {
    let labels = spec.at("template").at("metadata").at("labels");
    if !meta::selects(&spec.value["selector"], labels.value) {
        labels.invalid(MISMATCH);
    }
}

fn deployment_strategy(strategy: Field) {
    let limits = strategy.at("rollingUpdate");
    match strategy.at("type").text() {
        "Recreate" if limits.is_set() => limits.forbidden("may not be specified when strategy `type` is 'Recreate'"),
        "Recreate" => {}
        "RollingUpdate" => {
            let field = limits.at("maxUnavailable");
            let (unavailable, surge) = (meta::amount(field), meta::amount(limits.at("maxSurge")));
            if unavailable == 0 && surge == 0 {
                field.invalid("may not be 0 when `maxSurge` is 0");
            }
            meta::at_most_all(field, unavailable);
        }
        _ => strategy.unsupported(&["Recreate", "RollingUpdate"]),
    }
}

pub fn daemon_set(object: Field) {
    let spec = object.at("spec");
    if meta::selector(spec.at("selector")) {
        selects_template(spec);
    }
    not_empty(spec.at("selector"), "daemonset");
    core::template(spec.at("template"));
    core::runs_for_ever(spec.at("template").at("spec"), "DaemonSet");
    spec.not_negative(&["minReadySeconds"]);
    let strategy = spec.at("updateStrategy");
    match strategy.at("type").text() {
        "OnDelete" => {}
        "RollingUpdate" => daemon_set_limits(strategy.at("rollingUpdate")),
        _ => strategy.unsupported(&["RollingUpdate", "OnDelete"]),
    }
    spec.not_negative(&["revisionHistoryLimit"]);
}

fn daemon_set_limits(limits: Field) {
    let (unavailable, surge) = (limits.at("maxUnavailable"), limits.at("maxSurge"));
    let numbers = (meta::amount(unavailable), meta::amount(surge));
    meta::at_most_all(unavailable, numbers.0);
    meta::at_most_all(surge, numbers.1);
    match numbers {
        (0, 0) => unavailable.missing_because("cannot be 0 when maxSurge is 0"),
        (0, _) | (_, 0) => {}
        _ => surge.invalid("may not be set when maxUnavailable is non-zero"),
    }
}

pub fn stateful_set(object: Field) {
    let spec = object.at("spec");
    let policy = spec.at("podManagementPolicy");
    if !matches!(policy.text(), "OrderedReady" | "Parallel") {
        policy.invalid("must be 'OrderedReady' or 'Parallel'");
    }
    stateful_set_strategy(spec.at("updateStrategy"));
    for (_, when) in spec.at("persistentVolumeClaimRetentionPolicy").present(&["whenDeleted", "whenScaled"]) {
        when.one_of(&["Retain", "Delete"]);
    }
    for claim in spec.each("volumeClaimTemplates") {
        core::claim_spec(claim.at("spec"));
    }
    spec.not_negative(&["replicas", "minReadySeconds"]);
    spec.at("ordinals").not_negative(&["start"]);
    if spec.at("serviceName").text() != "" {
        spec.at("serviceName").must_be(formats::dns_label);
    }
    if required_selector(spec, "statefulset") {
        selects_template(spec);
        let template = as_in_its_pods(spec.value);
        spec.at("template").check_instead(&template, core::template);
    } else {
        spec.at("selector").report(format_args!("Invalid value: {}", spec.value["selector"]));
    }
    core::runs_for_ever(spec.at("template").at("spec"), "StatefulSet");
}

/// The template with a volume for each claim, and without the host name that the controller will set.
fn as_in_its_pods(spec: &Value) -> Value {
    let mut template = spec["template"].clone();
    let Some(pod) = template.get_mut("spec").and_then(Value::as_object_mut) else { return template };
    pod.remove("hostname");
    pod.remove("subdomain");
    let claims: Seen = list(&spec["volumeClaimTemplates"]).iter().map(|it| text(&it["metadata"]["name"])).collect();
    let claimed = claims.iter().map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    let own = list(&spec["template"]["spec"]["volumes"]).iter().filter(|it| !claims.contains(text(&it["name"])));
    pod.insert("volumes".into(), claimed.chain(own.cloned()).collect());
    template
}

fn stateful_set_strategy(strategy: Field) {
    let update = strategy.at("rollingUpdate");
    match strategy.at("type").text() {
        "OnDelete" if update.is_set() => update.invalid("only allowed for updateStrategy 'RollingUpdate'"),
        "OnDelete" => {}
        "RollingUpdate" => update.not_negative(&["partition"]),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
}

pub fn stateful_set_update(object: Field, old: &Value) {
    const FREE: [&str; 7] = [
        "replicas",
        "ordinals",
        "template",
        "updateStrategy",
        "revisionHistoryLimit",
        "persistentVolumeClaimRetentionPolicy",
        "minReadySeconds",
    ];
    if !same_but_for(&object.value["spec"], &old["spec"], &FREE) {
        let (others, last) = (FREE[..6].join("', '"), FREE[6]);
        object.at("spec").forbidden(format_args!(
            "updates to statefulset spec for fields other than '{others}' and '{last}' are forbidden"
        ));
    }
}

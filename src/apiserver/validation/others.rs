//! The groups with one kind that matters here: policy, RBAC, storage and scheduling.

use serde_json::Value;

use super::{
    field::{Field, same},
    formats, meta,
};
use crate::apiserver::admission::priority::system_priority;

pub fn budget(object: Field) {
    let spec = object.at("spec");
    if spec.has("minAvailable") && spec.has("maxUnavailable") {
        spec.invalid("minAvailable and maxUnavailable cannot be both set");
    }
    for (_, limit) in spec.present(&["minAvailable", "maxUnavailable"]) {
        meta::at_most_all(limit, meta::amount(limit));
    }
    meta::selector(spec.at("selector"));
    spec.optional_choice("unhealthyPodEvictionPolicy", &["AlwaysAllow", "IfHealthyBudget"]);
}

pub fn role_binding(object: Field) {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let (role, is_global) = (object.at("roleRef"), object.value["kind"] == "ClusterRoleBinding");
    role.at("apiGroup").one_of(&[RBAC]);
    role.at("kind").one_of(if is_global { &["ClusterRole"] } else { &["Role", "ClusterRole"] });
    role.needs("name", formats::path_segment);
    for subject in object.each("subjects") {
        let kind = subject.at("kind");
        subject.needs("name", if kind.text() == "ServiceAccount" { formats::subdomain } else { formats::any });
        match kind.text() {
            "ServiceAccount" => {
                subject.optional_choice("apiGroup", &[""]);
                if is_global {
                    subject.at("namespace").required();
                }
            }
            "User" | "Group" => subject.at("apiGroup").one_of(&[RBAC]),
            _ => kind.unsupported(&["ServiceAccount", "User", "Group"]),
        }
    }
}

pub fn role_binding_update(object: Field, old: &Value) {
    if object.value["roleRef"] != old["roleRef"] {
        object.at("roleRef").invalid("cannot change roleRef");
    }
}

pub fn storage_class(object: Field) {
    object.at("provisioner").required();
    object.optional_choice("reclaimPolicy", &["Delete", "Retain"]);
    object.optional_choice("volumeBindingMode", &["Immediate", "WaitForFirstConsumer"]);
}

pub fn storage_class_update(object: Field, old: &Value) {
    for name in ["parameters", "provisioner", "reclaimPolicy"] {
        if !same(&object.value[name], &old[name]) {
            object.at(name).forbidden(format_args!("updates to {name} are forbidden."));
        }
    }
    object.immutable(&["volumeBindingMode"], old);
}

pub fn priority_class(object: Field) {
    const HIGHEST: i64 = 1_000_000_000;
    let (metadata, value) = (object.at("metadata"), object.at("value"));
    let name = metadata.at("name");
    let fault = match system_priority(name.text()).map(i64::from) {
        Some(fixed) if fixed != value.int() => Some(format!("value of {} PriorityClass must be {fixed}", name.text())),
        None if name.text().starts_with("system-") => {
            Some(format!("{} is not a known system priority class", name.text()))
        }
        _ => None,
    };
    if let Some(fault) = fault {
        name.forbidden(format_args!(
            "priority class names with 'system-' prefix are reserved for system use only. error: {fault}"
        ));
    } else if value.int() > HIGHEST && !name.text().starts_with("system-") {
        value.forbidden(format_args!("maximum allowed value of a user defined priority is {HIGHEST}"));
    }
    object.optional_choice("preemptionPolicy", &["PreemptLowerPriority", "Never"]);
}

pub fn priority_class_update(object: Field, old: &Value) {
    if object.value["value"] != old["value"] {
        object.at("value").forbidden("may not be changed in an update.");
    }
    object.immutable(&["preemptionPolicy"], old);
}

//! Older API versions, converted to the one that is stored. Each keeps the defaults that it had.

use serde_json::{Value, json};

use crate::{
    api::{UNLIMITED, annotation::ROLLBACK_TO},
    apiserver::{
        defaults::{Fields, Fill, cpu_metric},
        fields::{self, Type},
    },
};

pub fn version_and_kind(json: &Value) -> (&str, &str) {
    (json["apiVersion"].as_str().unwrap_or_default(), json["kind"].as_str().unwrap_or_default())
}

/// The API version in which a kind is stored, if it is given in an older one.
fn successor(api_version: &str, kind: &str) -> Option<&'static str> {
    match (api_version, kind) {
        (
            "extensions/v1beta1" | "apps/v1beta1" | "apps/v1beta2",
            "Deployment" | "ReplicaSet" | "DaemonSet" | "StatefulSet" | "ControllerRevision",
        ) => Some("apps/v1"),
        (
            "extensions/v1beta1" | "autoscaling/v1" | "autoscaling/v2beta1" | "autoscaling/v2beta2",
            "HorizontalPodAutoscaler",
        ) => Some("autoscaling/v2"),
        ("policy/v1beta1", "PodDisruptionBudget") => Some("policy/v1"),
        ("batch/v1beta1", "CronJob") => Some("batch/v1"),
        ("v1", "DeploymentConfig") => Some("apps.openshift.io/v1"),
        ("v1", "ImageStream") => Some("image.openshift.io/v1"),
        _ => None,
    }
}

/// The type of what [`convert`] makes of a built-in kind.
pub fn stored_type(api_version: &str, kind: &str) -> Option<&'static Type> {
    fields::of(successor(api_version, kind).unwrap_or(api_version), kind)
}

pub fn convert(json: &mut Value) {
    let (api_version, kind) = version_and_kind(json);
    let Some(successor) = successor(api_version, kind) else { return };
    let (api_version, kind) = (api_version.to_string(), kind.to_string());
    json["apiVersion"] = successor.into();
    let Some(root) = json.as_object_mut() else { return };
    if successor == "apps/v1" && api_version.ends_with("v1beta1") {
        first_workload_apis(root, &api_version, &kind);
    }
    let Some(spec) = root.existing("spec") else { return };
    match kind.as_str() {
        "HorizontalPodAutoscaler" => autoscaler(spec),
        // OpenShift 3 kept every rollout.
        "DeploymentConfig" => spec.fill("revisionHistoryLimit", UNLIMITED),
        _ => {}
    }
}

fn first_workload_apis(root: &mut Fields, api_version: &str, kind: &str) {
    let Some(spec) = root.existing("spec") else { return };
    let labels = spec.get("template").and_then(|template| template.pointer("/metadata/labels")).cloned();
    let rollback = spec.remove("rollbackTo");
    spec.remove("templateGeneration");
    if let Some(labels) = &labels {
        spec.fill("selector", json!({"matchLabels": labels}));
    }
    match (api_version, kind) {
        ("extensions/v1beta1", "Deployment") => {
            spec.fill("revisionHistoryLimit", UNLIMITED);
            spec.fill("progressDeadlineSeconds", UNLIMITED);
            let rolling = spec.part("strategy").filter(|it| it.get("type").is_none_or(|kind| kind == "RollingUpdate"));
            if let Some(limits) = rolling.and_then(|strategy| strategy.part("rollingUpdate")) {
                limits.fill("maxSurge", 1);
                limits.fill("maxUnavailable", 1);
            }
        }
        ("apps/v1beta1", "Deployment") => spec.fill("revisionHistoryLimit", 2),
        ("extensions/v1beta1", "DaemonSet") | ("apps/v1beta1", "StatefulSet") => {
            if let Some(strategy) = spec.part("updateStrategy") {
                strategy.fill("type", "OnDelete");
            }
        }
        _ => {}
    }
    let Some(meta) = root.part("metadata") else { return };
    if let Some(labels) = labels {
        meta.fill("labels", labels);
    }
    if let Some(rollback) = rollback
        && let Some(annotations) = meta.part("annotations")
    {
        annotations.insert(ROLLBACK_TO.into(), rollback["revision"].as_i64().unwrap_or(0).to_string().into());
    }
}

fn autoscaler(spec: &mut Fields) {
    let oldest = spec.remove("cpuUtilization").and_then(|old| old.get("targetPercentage").cloned());
    if let Some(percent) = spec.remove("targetCPUUtilizationPercentage").or(oldest) {
        spec.insert("metrics".into(), json!([cpu_metric(percent)]));
    }
    if let Some(mut target) = spec.remove("scaleRef") {
        if let Some(target) = target.as_object_mut() {
            target.remove("subresource");
        }
        spec.fill("scaleTargetRef", target);
    }
    for source in spec.items("metrics").flat_map(|metric| metric.values_mut()).filter_map(Value::as_object_mut) {
        flat_metric(source);
    }
}

/// `autoscaling/v2beta1` has a metric's name and target among the fields of its source.
fn flat_metric(source: &mut Fields) {
    if let Some(name) = source.remove("metricName") {
        let selector = source.remove("metricSelector").or_else(|| source.remove("selector"));
        source.insert("metric".into(), json!({"name": name, "selector": selector}));
        if let Some(object) = source.remove("target") {
            source.insert("describedObject".into(), object);
        }
    }
    for (old, kind, new) in [
        ("targetAverageUtilization", "Utilization", "averageUtilization"),
        ("targetAverageValue", "AverageValue", "averageValue"),
        ("averageValue", "AverageValue", "averageValue"),
        ("targetValue", "Value", "value"),
    ] {
        if let Some(amount) = source.remove(old) {
            source.fill("target", json!({"type": kind, new: amount}));
        }
    }
}

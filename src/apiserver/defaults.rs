//! What the server fills in when a field is left out. It does so on every write, and differently for each API version.

use serde_json::{Map, Value, json};

use crate::api::{Kind, Quantity, UNLIMITED, annotation::ROLLBACK_TO};

type Fields = Map<String, Value>;

/// Fills in the defaults of an object of one API version. A part of the wrong type is left for decoding to refuse.
pub fn apply(kind: Kind, api_version: &str, json: &mut Value) {
    let Some(root) = json.as_object_mut().filter(|_| !matches!(kind, Kind::Other | Kind::ControllerRevision)) else {
        if let Some(template) = json.pointer_mut("/data/spec/template").filter(|_| kind == Kind::ControllerRevision) {
            template.as_object_mut().map(|fields| fields.remove("$patch"));
            template.get_mut("spec").into_iter().for_each(pod_spec);
        }
        return;
    };
    let Some(spec) = part(root, "spec") else { return };
    let labels = spec.get("template").and_then(|template| template.pointer("/metadata/labels")).cloned();
    let takes_labels = kind == Kind::ReplicationController || kind.is_workload() && api_version.ends_with("v1beta1");
    if let Some(labels) = labels.clone().filter(|_| takes_labels || kind == Kind::DeploymentConfig) {
        let flat = matches!(kind, Kind::ReplicationController | Kind::DeploymentConfig);
        spec.retain(|key, value| !(flat && key == "selector" && *value == json!({})));
        fill(spec, "selector", if flat { labels } else { json!({"matchLabels": labels}) });
    }
    let rollback = spec.remove("rollbackTo");
    match kind {
        Kind::ReplicaSet | Kind::ReplicationController => fill(spec, "replicas", 1),
        Kind::Deployment => deployment(spec, api_version),
        Kind::DeploymentConfig => deployment_config(spec, api_version),
        Kind::StatefulSet => stateful_set(spec, api_version),
        Kind::DaemonSet => daemon_set(spec, api_version),
        Kind::Job => job(spec),
        Kind::HorizontalPodAutoscaler => autoscaler(spec),
        _ => {}
    }
    let pod = if kind == Kind::Pod {
        root.get_mut("spec")
    } else {
        spec.get_mut("template").and_then(|it| it.get_mut("spec"))
    };
    pod.into_iter().for_each(pod_spec);
    let Some(meta) = part(root, "metadata") else { return };
    if let Some(labels) = labels.filter(|_| takes_labels || kind == Kind::Job) {
        fill(meta, "labels", labels);
    }
    if let Some((rollback, notes)) = rollback.and_then(|rollback| Some((rollback, part(meta, "annotations")?))) {
        notes.insert(ROLLBACK_TO.into(), rollback["revision"].as_i64().unwrap_or(0).to_string().into());
    }
}

fn deployment(spec: &mut Fields, api_version: &str) {
    let (limit, history, deadline) = match api_version {
        "extensions/v1beta1" => (json!(1), UNLIMITED, UNLIMITED),
        "apps/v1beta1" => (json!("25%"), 2, 600),
        _ => (json!("25%"), 10, 600),
    };
    fill(spec, "replicas", 1);
    fill(spec, "revisionHistoryLimit", history);
    fill(spec, "progressDeadlineSeconds", deadline);
    if let Some(limits) = part(spec, "strategy").and_then(|strategy| rolling_update(strategy, "RollingUpdate")) {
        fill(limits, "maxSurge", limit.clone());
        fill(limits, "maxUnavailable", limit);
    }
}

fn daemon_set(spec: &mut Fields, api_version: &str) {
    let kind = if api_version == "extensions/v1beta1" { "OnDelete" } else { "RollingUpdate" };
    fill(spec, "revisionHistoryLimit", 10);
    if let Some(limits) = part(spec, "updateStrategy").and_then(|strategy| rolling_update(strategy, kind)) {
        fill(limits, "maxSurge", 0);
        fill(limits, "maxUnavailable", 1);
    }
}

fn stateful_set(spec: &mut Fields, api_version: &str) {
    let kind = if api_version == "apps/v1beta1" { "OnDelete" } else { "RollingUpdate" };
    fill(spec, "replicas", 1);
    fill(spec, "revisionHistoryLimit", 10);
    let Some(strategy) = part(spec, "updateStrategy") else { return };
    // With the type spelled out and no block, the block stays absent.
    if (!strategy.contains_key("type") || strategy.contains_key("rollingUpdate"))
        && let Some(update) = rolling_update(strategy, kind)
    {
        fill(update, "partition", 0);
        // Its feature gate is off, so the server drops it.
        update.remove("maxUnavailable");
    }
}

/// Defaults a strategy's type, and gives its `rollingUpdate` block if it is a rolling one.
fn rolling_update<'a>(strategy: &'a mut Fields, default: &str) -> Option<&'a mut Fields> {
    fill(strategy, "type", default);
    if strategy["type"] == "RollingUpdate" { part(strategy, "rollingUpdate") } else { None }
}

fn deployment_config(spec: &mut Fields, api_version: &str) {
    fill(spec, "triggers", json!([{"type": "ConfigChange"}]));
    if api_version != "v1" {
        fill(spec, "revisionHistoryLimit", 10);
    }
    let containers = spec.get("template").and_then(|it| it.pointer("/spec/containers")?.as_array());
    let only_container = containers.filter(|all| all.len() == 1).map(|all| all[0]["name"].clone());
    for trigger in items(spec, "triggers") {
        let source = trigger.get_mut("imageChangeParams").and_then(|it| it.get_mut("from")?.as_object_mut());
        source.into_iter().for_each(|source| fill(source, "kind", "ImageStreamTag"));
    }
    let Some(strategy) = part(spec, "strategy") else { return };
    fill(strategy, "type", "Rolling");
    fill(strategy, "activeDeadlineSeconds", 21600);
    fill(strategy, "resources", json!({}));
    let rolling = strategy["type"] == "Rolling";
    let key = if rolling { "rollingParams" } else { "recreateParams" };
    let Some(params) = (strategy["type"] != "Custom").then(|| part(strategy, key)).flatten() else { return };
    fill(params, "timeoutSeconds", 600);
    for hook in ["pre", "mid", "post"] {
        let pod = params.get_mut(hook).and_then(|hook| hook.get_mut("execNewPod")?.as_object_mut());
        pod.zip(only_container.clone()).into_iter().for_each(|(pod, name)| fill(pod, "containerName", name));
    }
    if rolling {
        fill(params, "updatePeriodSeconds", 1);
        fill(params, "intervalSeconds", 1);
        // Unlike a Deployment: with only one limit given, and not zero, the other is 0.
        let given = params.get("maxSurge").or(params.get("maxUnavailable"));
        let other = if given.is_none_or(|limit| *limit == 0 || *limit == "0%") { json!("25%") } else { json!(0) };
        fill(params, "maxSurge", other.clone());
        fill(params, "maxUnavailable", other);
    }
}

fn job(spec: &mut Fields) {
    if !spec.contains_key("parallelism") {
        fill(spec, "completions", 1);
    }
    fill(spec, "parallelism", 1);
    fill(spec, "backoffLimit", 6);
    fill(spec, "completionMode", "NonIndexed");
    if spec.contains_key("podFailurePolicy") {
        fill(spec, "podReplacementPolicy", "Failed");
    }
}

/// Also converts the older ways to ask for a CPU utilisation.
fn autoscaler(spec: &mut Fields) {
    let cpu = |percent: Value| json!([{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}}]);
    fill(spec, "minReplicas", 1);
    let oldest = spec.remove("cpuUtilization").and_then(|old| old.get("targetPercentage").cloned());
    if let Some(percent) = spec.remove("targetCPUUtilizationPercentage").or(oldest) {
        spec.insert("metrics".into(), cpu(percent));
    }
    if let Some(target) = spec.remove("scaleRef") {
        fill(spec, "scaleTargetRef", target);
    }
    fill(spec, "metrics", cpu(80.into()));
    for resource in items(spec, "metrics").filter_map(|metric| metric.get_mut("resource")?.as_object_mut()) {
        if let Some(percent) = resource.remove("targetAverageUtilization") {
            fill(resource, "target", json!({"type": "Utilization", "averageUtilization": percent}));
        }
    }
    let Some(behavior) = spec.get_mut("behavior").and_then(Value::as_object_mut) else { return };
    let policy = |unit: &str, value: i64| json!({"type": unit, "value": value, "periodSeconds": 15});
    let up = ("scaleUp", 0, json!([policy("Pods", 4), policy("Percent", 100)]));
    for (direction, window, policies) in [up, ("scaleDown", 300, json!([policy("Percent", 100)]))] {
        if let Some(rules) = part(behavior, direction) {
            fill(rules, "stabilizationWindowSeconds", window);
            fill(rules, "policies", policies);
        }
    }
}

pub fn pod_spec(spec: &mut Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    spec.retain(|_, value| !is_empty(value));
    fill(spec, "restartPolicy", "Always");
    fill(spec, "terminationGracePeriodSeconds", 30);
    fill(spec, "dnsPolicy", "ClusterFirst");
    fill(spec, "schedulerName", "default-scheduler");
    fill(spec, "securityContext", json!({}));
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        spec.insert("serviceAccount".into(), account.clone());
        spec.insert("serviceAccountName".into(), account);
    }
    for list in ["containers", "initContainers"] {
        items(spec, list).for_each(container);
    }
    for volume in items(spec, "volumes") {
        if volume.len() == 1 {
            fill(volume, "emptyDir", json!({}));
        }
        for (kind, source) in volume.iter_mut().filter_map(|(kind, source)| Some((kind, source.as_object_mut()?))) {
            match kind.as_str() {
                "configMap" | "secret" | "projected" | "downwardAPI" => fill(source, "defaultMode", 0o644),
                "hostPath" => fill(source, "type", ""),
                _ => {}
            }
        }
    }
}

fn container(container: &mut Fields) {
    container.retain(|_, value| !is_empty(value));
    let image = container.get("image").and_then(Value::as_str).unwrap_or_default();
    let last = image.rsplit('/').next().unwrap_or_default();
    let policy = if last.contains(':') && !last.ends_with(":latest") { "IfNotPresent" } else { "Always" };
    fill(container, "imagePullPolicy", policy);
    fill(container, "terminationMessagePath", "/dev/termination-log");
    fill(container, "terminationMessagePolicy", "File");
    items(container, "ports").for_each(|port| fill(port, "protocol", "TCP"));
    for variable in items(container, "env") {
        variable.retain(|_, value| *value != "");
        let field = variable.get_mut("valueFrom").and_then(|from| from.get_mut("fieldRef")?.as_object_mut());
        field.into_iter().for_each(|field| fill(field, "apiVersion", "v1"));
    }
    items(container, "volumeMounts").for_each(|mount| mount.retain(|_, value| *value != false));
    let amounts = part(container, "resources").into_iter().flatten().filter_map(|(_, list)| list.as_object_mut());
    for (_, amount) in amounts.flatten() {
        if let Ok(quantity) = serde_json::from_value::<Quantity>(amount.clone()) {
            *amount = quantity.to_string().into();
        }
    }
    for key in ["readinessProbe", "livenessProbe", "startupProbe"] {
        let Some(probe) = container.get_mut(key).and_then(Value::as_object_mut) else { continue };
        probe.retain(|_, value| *value != 0);
        for (key, value) in
            [("timeoutSeconds", 1), ("periodSeconds", 10), ("successThreshold", 1), ("failureThreshold", 3)]
        {
            fill(probe, key, value);
        }
        if let Some(request) = probe.get_mut("httpGet").and_then(Value::as_object_mut) {
            fill(request, "path", "/");
            fill(request, "scheme", "HTTP");
        }
    }
}

/// What the server leaves out when it stores a pod spec, so that writing it changes nothing.
fn is_empty(value: &Value) -> bool {
    *value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn fill(fields: &mut Fields, key: &str, default: impl Into<Value>) {
    if !fields.contains_key(key) {
        fields.insert(key.into(), default.into());
    }
}

/// A nested object, made if it is absent.
fn part<'a>(fields: &'a mut Fields, key: &str) -> Option<&'a mut Fields> {
    fill(fields, key, Fields::new());
    fields.get_mut(key)?.as_object_mut()
}

fn items<'a>(fields: &'a mut Fields, key: &str) -> impl Iterator<Item = &'a mut Fields> {
    fields.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

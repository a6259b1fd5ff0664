//! Deployer pods and lifecycle hook pods.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    api::{annotation::*, *},
    apiserver::{Store, edit_pod_spec},
};

/// The RC for whose rollout a deployer or hook pod works.
pub fn rc_of<'a>(pod: &Object, store: &'a Store) -> Option<&'a Arc<Object>> {
    store.find(Kind::ReplicationController, &pod.meta.namespace, pod.meta.labels.get(DEPLOYER_FOR)?)
}

/// An RC's pod with a suffix such as `deploy` or `hook-pre`.
pub fn find<'a>(store: &'a Store, rc: &Object, suffix: &str) -> Option<&'a Arc<Object>> {
    let pod = store.find(Kind::Pod, &rc.meta.namespace, &format!("{}-{suffix}", rc.name()))?;
    pod.meta.owner_references.iter().all(|owner| owner.uid == rc.meta.uid).then_some(pod)
}

pub fn deployer(rc: &Object, config: &ConfigSpec) -> Result<Object, ApiError> {
    let container =
        json!({"name": "deployment", "image": "openshift/origin-deployer", "resources": config.strategy.resources});
    let tolerations = &config.template.spec.json()["tolerations"];
    rollout_pod(
        rc,
        config,
        "deploy",
        json!({"containers": [container], "restartPolicy": "Never", "tolerations": tolerations}),
    )
}

/// The pod of an `execNewPod` hook: the named container's image and resources, with the hook's command and the
/// volumes that it names. It gets none of the template's tolerations (upstream: `createHookPodManifest`).
pub fn hook(rc: &Object, config: &ConfigSpec, suffix: &str, hook: &Hook) -> Result<Object, ApiError> {
    let exec = hook.exec_new_pod.clone().unwrap_or_default();
    let containers = config.template.spec.json()["containers"].as_array();
    let base = containers.into_iter().flatten().find(|container| container["name"] == exec.container_name.as_str());
    let base = base.ok_or_else(|| {
        ApiError::new(
            StatusReason::Invalid,
            format!("no container named '{}' found in rc template", exec.container_name),
        )
    })?;
    let named = |list: &Value| -> Vec<Value> {
        let is_named = |item: &&Value| exec.volumes.iter().any(|name| item["name"] == name.as_str());
        list.as_array().into_iter().flatten().filter(is_named).cloned().collect()
    };
    let container = json!({
        "name": "lifecycle", "image": base["image"], "command": exec.command, "env": base["env"],
        "resources": base["resources"], "volumeMounts": named(&base["volumeMounts"]),
    });
    let policy = if hook.failure_policy == Some(FailurePolicy::Retry) { "OnFailure" } else { "Never" };
    let volumes = named(&config.template.spec.json()["volumes"]);
    let spec = json!({"containers": [container], "restartPolicy": policy, "volumes": volumes});
    let mut pod = rollout_pod(rc, config, suffix, spec)?;
    pod.meta.labels.set(DEPLOYER_TYPE, suffix);
    Ok(pod)
}

/// A deployer or hook pod. The RC owns it but does not control it. Like any pod, it needs a node and quota.
fn rollout_pod(rc: &Object, config: &ConfigSpec, suffix: &str, mut spec: Value) -> Result<Object, ApiError> {
    spec["terminationGracePeriodSeconds"] = 10.into();
    spec["activeDeadlineSeconds"] = config.strategy.active_deadline_seconds.into();
    spec["nodeSelector"] = config.template.spec.json()["nodeSelector"].clone();
    let spec = edit_pod_spec(&PodSpec::default(), |json| *json = spec)
        .map_err(|problem| ApiError::new(StatusReason::Invalid, problem))?;
    let meta = Meta {
        labels: config.strategy.labels.with(DEPLOYER_FOR, rc.name()),
        annotations: config.strategy.annotations.with(ROLLOUT_NAME, rc.name()),
        owner_references: vec![OwnerRef { controller: false, block_owner_deletion: false, ..rc.as_controller() }]
            .into(),
        ..Meta::named(&rc.meta.namespace, text!("{}-{suffix}", rc.name()))
    };
    Ok(Object::new(meta, Body::Pod(Pod::new(spec))))
}

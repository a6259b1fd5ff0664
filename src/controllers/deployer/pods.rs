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
    rollout_pod(rc, config, "deploy", container, "Never")
}

/// The pod of an `execNewPod` hook: the named container's image and resources, with the hook's command.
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
    let container = json!({"name": "lifecycle", "image": base["image"], "command": exec.command, "env": base["env"], "resources": base["resources"]});
    let policy = if hook.failure_policy == Some(FailurePolicy::Retry) { "OnFailure" } else { "Never" };
    let mut pod = rollout_pod(rc, config, suffix, container, policy)?;
    pod.meta.labels.set(DEPLOYER_TYPE, suffix);
    Ok(pod)
}

/// A deployer or hook pod. The RC owns it but does not control it. Like any pod, it needs a node and quota.
fn rollout_pod(
    rc: &Object,
    config: &ConfigSpec,
    suffix: &str,
    container: Value,
    restart_policy: &str,
) -> Result<Object, ApiError> {
    let template = config.template.spec.json();
    let spec = json!({
        "containers": [container],
        "restartPolicy": restart_policy,
        "terminationGracePeriodSeconds": 10,
        "activeDeadlineSeconds": config.strategy.active_deadline_seconds,
        "nodeSelector": template["nodeSelector"],
        "tolerations": template["tolerations"],
    });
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

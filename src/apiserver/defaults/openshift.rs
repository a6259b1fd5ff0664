//! DeploymentConfigs.

use serde_json::json;

use super::{Fields, Fill, pod, template_labels};

pub fn deployment_config(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    if let Some(labels) = template_labels(spec) {
        spec.fill("selector", labels);
    }
    spec.fill("triggers", json!([{"type": "ConfigChange"}]));
    spec.fill_absent("revisionHistoryLimit", 10);
    for source in spec.items("triggers").filter_map(|it| it.existing("imageChangeParams")?.existing("from")) {
        source.fill("kind", "ImageStreamTag");
    }
    if spec.contains_key("template") {
        pod::template(spec);
    }
    let containers = spec.get("template").and_then(|it| it.pointer("/spec/containers")?.as_array());
    let only_container = containers.filter(|all| all.len() == 1).map(|all| all[0]["name"].clone());
    let strategy = spec.part("strategy")?;
    strategy.fill("type", "Rolling");
    strategy.fill_absent("activeDeadlineSeconds", 21600);
    let params = match strategy.text("type") {
        "Custom" => return None,
        "Rolling" => strategy.part("rollingParams").map(rolling_params)?,
        _ => strategy.part("recreateParams")?,
    };
    params.fill_absent("timeoutSeconds", 600);
    for hook in ["pre", "mid", "post"] {
        if let Some(pod) = params.existing(hook).and_then(|hook| hook.existing("execNewPod")) {
            pod.fill("containerName", only_container.clone()?);
        }
    }
    Some(())
}

fn rolling_params(params: &mut Fields) -> &mut Fields {
    params.fill_absent("updatePeriodSeconds", 1);
    params.fill_absent("intervalSeconds", 1);
    // Unlike a Deployment: with only one limit given, and not zero, the other is 0.
    let given = params.get("maxSurge").or(params.get("maxUnavailable"));
    let other = if given.is_none_or(|limit| *limit == 0 || *limit == "0%") { json!("25%") } else { json!(0) };
    params.fill_absent("maxSurge", other.clone());
    params.fill_absent("maxUnavailable", other);
    params
}

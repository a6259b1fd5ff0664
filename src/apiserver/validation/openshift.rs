//! DeploymentConfigs.

use serde_json::Value;

use super::{
    core,
    field::{Field, list},
    meta,
};

pub fn deployment_config(object: Field) {
    let spec = object.at("spec");
    spec.not_negative(&["replicas", "minReadySeconds", "revisionHistoryLimit"]);
    if !spec.has("selector") {
        spec.at("selector").invalid("selector cannot be empty");
    }
    if spec.at("template").required().is_some() {
        spec.check_instead(&with_triggered_images(spec.value), core::flat_selected_template);
    }
    for trigger in spec.each("triggers") {
        trigger.needs_choice("type", &["ConfigChange", "ImageChange"]);
    }
    let strategy = spec.at("strategy");
    strategy.at("type").one_of(&["Rolling", "Recreate", "Custom"]);
    let params = match strategy.at("type").text() {
        "Rolling" => strategy.at("rollingParams"),
        "Recreate" => strategy.at("recreateParams"),
        _ => return,
    };
    for (_, wait) in params.present(&["updatePeriodSeconds", "intervalSeconds", "timeoutSeconds"]) {
        if wait.int() < 1 {
            wait.invalid("must be >0");
        }
    }
    if let Some(field) = params.get("maxUnavailable") {
        let (unavailable, surge) = (meta::amount(field), meta::amount(params.at("maxSurge")));
        meta::at_most_all(field, unavailable);
        if unavailable == 0 && surge == 0 {
            field.invalid("cannot be 0 when maxSurge is 0 as well");
        }
    }
    let timeout = params.at("timeoutSeconds").int();
    if spec.at("minReadySeconds").int() >= timeout {
        let least = spec.at("minReadySeconds");
        least.invalid_as(least.int(), format_args!("must be less than the deployment timeout ({timeout}s)"));
    }
    if strategy.at("activeDeadlineSeconds").int() <= timeout {
        strategy.at("activeDeadlineSeconds").invalid("activeDeadlineSeconds must be greater than timeoutSeconds");
    }
    for (_, hook) in params.present(&["pre", "mid", "post"]) {
        hook.needs_choice("failurePolicy", &["Abort", "Retry", "Ignore"]);
        if hook.has("execNewPod") == hook.has("tagImages") {
            hook.invalid_as("<hook>", "exactly one of 'execNewPod' or 'tagImages' must be specified");
        }
    }
}

/// A container that a trigger will give its image may have none.
fn with_triggered_images(spec: &Value) -> Value {
    let names = list(&spec["triggers"]).iter().flat_map(|it| list(&it["imageChangeParams"]["containerNames"]));
    let mut copy = spec.clone();
    for name in names {
        for pointer in ["/template/spec/containers", "/template/spec/initContainers"] {
            let containers = copy.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten();
            for container in containers.filter_map(Value::as_object_mut).filter(|it| it.get("name") == Some(name)) {
                container.entry("image").or_insert(" ".into());
            }
        }
    }
    copy
}

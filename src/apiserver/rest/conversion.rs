//! The two kinds that are served in a second form: Events, and autoscalers of `autoscaling/v1`.

use serde_json::{Value, json};

pub const NEW_EVENTS: &str = "events.k8s.io/v1";
pub const OLD_AUTOSCALERS: &str = "autoscaling/v1";

/// Each field's name in `v1`, and in `events.k8s.io/v1`.
pub const EVENT_FIELDS: [(&str, &str); 7] = [
    ("involvedObject", "regarding"),
    ("message", "note"),
    ("reportingComponent", "reportingController"),
    ("source", "deprecatedSource"),
    ("firstTimestamp", "deprecatedFirstTimestamp"),
    ("lastTimestamp", "deprecatedLastTimestamp"),
    ("count", "deprecatedCount"),
];

/// Turns a body or a patch that was sent for this API version into one that the server can store.
pub fn to_stored(json: &mut Value, api_version: &str) {
    const PERCENTAGE: &str = "targetCPUUtilizationPercentage";
    if api_version == NEW_EVENTS {
        to_core_event(json);
    } else if api_version == OLD_AUTOSCALERS
        // A whole object names its version, and is converted as it is decoded.
        && json["apiVersion"].is_null()
        && let Some(percent) = json.get_mut("spec").and_then(|spec| spec.as_object_mut()?.remove(PERCENTAGE))
    {
        let target = json!({"type": "Utilization", "averageUtilization": percent});
        let metrics = json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]);
        json["spec"]["metrics"] = if percent.is_null() { percent } else { metrics };
    }
}

fn to_core_event(json: &mut Value) {
    if let Value::Array(operations) = json {
        for path in operations.iter_mut().filter_map(|operation| operation.get_mut("path")) {
            for (core, new) in EVENT_FIELDS {
                if let Some(rest) = path.as_str().and_then(|it| it.strip_prefix('/')?.strip_prefix(new)) {
                    *path = format!("/{core}{rest}").into();
                }
            }
        }
    }
    for (core, new) in EVENT_FIELDS {
        rename(json, new, core);
    }
    if json["apiVersion"] == NEW_EVENTS {
        json["apiVersion"] = "v1".into();
    }
}

/// Gives a stored object the form of the API version that was asked for.
pub fn to_version(json: &mut Value, api_version: &str) {
    if let Value::Object(fields) = json
        && fields["kind"] == "Event"
        && fields["apiVersion"] == "v1"
    {
        // The real server writes these times even if they are not set.
        for time in ["eventTime", "firstTimestamp", "lastTimestamp"] {
            fields.entry(time).or_insert(Value::Null);
        }
    }
    match (json["kind"].as_str(), json["apiVersion"].as_str(), api_version) {
        (Some("Event"), Some("v1"), NEW_EVENTS) => {
            for (core, new) in EVENT_FIELDS {
                rename(json, core, new);
            }
            if let Value::Object(fields) = json {
                fields.retain(|_, value| value != "");
            }
        }
        (Some("Event"), Some(NEW_EVENTS), "v1") => to_core_event(json),
        (Some("HorizontalPodAutoscaler"), Some("autoscaling/v2"), OLD_AUTOSCALERS) => to_old_autoscaler(json),
        _ => return,
    }
    json["apiVersion"] = api_version.into();
}

fn rename(json: &mut Value, from: &str, to: &str) {
    if let Some(value) = json.as_object_mut().and_then(|fields| fields.remove(from)) {
        json[to] = value;
    }
}

/// The old form has only a target for CPU.
fn to_old_autoscaler(json: &mut Value) {
    let parts = [
        ("spec", "metrics", "target", "targetCPUUtilizationPercentage"),
        ("status", "currentMetrics", "current", "currentCPUUtilizationPercentage"),
    ];
    for (part, list, amount, percentage) in parts {
        let Some(Value::Object(part)) = json.get_mut(part) else { continue };
        let metrics = part.remove(list).unwrap_or(json!([]));
        let cpu = metrics.as_array().into_iter().flatten().find(|metric| metric["resource"]["name"] == "cpu");
        if let Some(percent) = cpu.and_then(|cpu| cpu["resource"][amount].get("averageUtilization")) {
            part.insert(percentage.into(), percent.clone());
        }
        part.retain(|key, _| key != "behavior" && key != "conditions");
    }
}

//! HorizontalPodAutoscalers.

use serde_json::{Value, json};

use super::{Fields, Fill};

pub fn autoscaler(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill_absent("minReplicas", 1);
    spec.fill("metrics", json!([cpu_metric(80.into())]));
    let behavior = spec.existing("behavior")?;
    let policy = |unit: &str, value: i64| json!({"type": unit, "value": value, "periodSeconds": 15});
    let up = behavior.part("scaleUp")?;
    up.fill_absent("stabilizationWindowSeconds", 0);
    up.fill_absent("selectPolicy", "Max");
    up.fill("policies", json!([policy("Pods", 4), policy("Percent", 100)]));
    // The window for scaling down is left to the controller manager's flag.
    let down = behavior.part("scaleDown")?;
    down.fill_absent("selectPolicy", "Max");
    down.fill("policies", json!([policy("Percent", 100)]));
    Some(())
}

pub fn cpu_metric(percent: Value) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": percent});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

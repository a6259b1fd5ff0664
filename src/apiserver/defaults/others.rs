//! The kinds of the networking, RBAC, storage and scheduling groups that often come with a workload.

use serde_json::json;

use super::{Fields, Fill};

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn network_policy(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill(
        "policyTypes",
        if spec.contains_key("egress") { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) },
    );
    for direction in ["ingress", "egress"] {
        for port in spec.items(direction).flat_map(|rule| rule.items("ports")) {
            port.fill_absent("protocol", "TCP");
        }
    }
    Some(())
}

pub fn role_binding(root: &mut Fields) -> Option<()> {
    for subject in root.items("subjects").filter(|it| matches!(it.text("kind"), "User" | "Group")) {
        subject.fill("apiGroup", RBAC);
    }
    root.part("roleRef")?.fill("apiGroup", RBAC);
    Some(())
}

pub fn storage_class(root: &mut Fields) -> Option<()> {
    root.fill_absent("reclaimPolicy", "Delete");
    root.fill_absent("volumeBindingMode", "Immediate");
    Some(())
}

pub fn priority_class(root: &mut Fields) -> Option<()> {
    root.fill_absent("preemptionPolicy", "PreemptLowerPriority");
    Some(())
}

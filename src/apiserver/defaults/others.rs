//! Kinds of the other groups that often come with a workload.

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

pub fn webhooks(root: &mut Fields) -> Option<()> {
    let mutates = root.text("kind") == "MutatingWebhookConfiguration";
    for webhook in root.items("webhooks") {
        webhook.fill_absent("failurePolicy", "Fail");
        webhook.fill_absent("matchPolicy", "Equivalent");
        webhook.fill_absent("timeoutSeconds", 10);
        webhook.part("namespaceSelector");
        webhook.part("objectSelector");
        if mutates {
            webhook.fill_absent("reinvocationPolicy", "Never");
        }
        for rule in webhook.items("rules") {
            rule.fill_absent("scope", "*");
        }
        if let Some(service) = webhook.existing("clientConfig").and_then(|it| it.existing("service")) {
            service.fill_absent("port", 443);
        }
    }
    Some(())
}

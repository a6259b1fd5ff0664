//! ResourceQuotas.

use serde_json::Value;

use super::{
    field::{Field, list, text},
    resources,
};

const SCOPES: [&str; 7] = [
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "CrossNamespacePodAffinity",
    "PriorityClass",
    "VolumeAttributesClass",
];

pub fn quota(object: Field) {
    let spec = object.at("spec");
    for (name, amount) in spec.at("hard").entries() {
        resources::resource_name(amount, name);
        if !name.contains('/') && !resources::is_standard_for_quota(name) {
            amount.invalid_as(name, "must be a standard resource for quota");
        }
        resources::quantity(amount, name);
    }
    let named = spec.at("scopes");
    if named.items().any(|scope| !SCOPES.contains(&scope.text())) {
        named.invalid("unsupported scope");
    }
    scopes(named, named.list().iter().map(text).collect(), spec);
    let rules = spec.at("scopeSelector").at("matchExpressions");
    let selected = rules.list().iter().map(|rule| text(&rule["scopeName"])).collect();
    scopes(rules, selected, spec);
    for rule in rules.list().iter().map(|rule| rules.holding(rule)) {
        let operator = rule.at("operator");
        if !SCOPES.contains(&rule.at("scopeName").text()) {
            rule.at("scopeName").invalid("unsupported scope");
        }
        if SCOPES[..5].contains(&rule.at("scopeName").text()) && operator.text() != "Exists" {
            operator.invalid(
                "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, \
                 ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or \
                 ResourceQuotaScopeCrossNamespacePodAffinity",
            );
        }
        match operator.text() {
            "In" | "NotIn" if !rule.has("values") => {
                rule.at("values").missing_because(
                    "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector",
                );
            }
            "Exists" | "DoesNotExist" if rule.has("values") => {
                rule.at("values")
                    .invalid("must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector");
            }
            "In" | "NotIn" | "Exists" | "DoesNotExist" => {}
            _ => operator.invalid("not a valid selector operator"),
        }
    }
}

/// Checks that the scopes that `field` names fit each other and the quota's resources.
fn scopes(field: Field, names: Vec<&str>, spec: Field) {
    let mut limited = spec.at("hard").entries().map(|(name, _)| name).filter(|it| resources::is_standard_for_quota(it));
    if limited.any(|resource| names.iter().any(|scope| !applies(scope, resource))) {
        field.invalid("unsupported scope applied to resource");
    }
    if SCOPES[..4].chunks(2).any(|opposites| opposites.iter().all(|scope| names.contains(scope))) {
        field.invalid("conflicting scopes");
    }
}

fn applies(scope: &str, resource: &str) -> bool {
    match scope {
        "BestEffort" => resource == "pods",
        "VolumeAttributesClass" => matches!(resource, "persistentvolumeclaims" | "requests.storage"),
        _ if SCOPES.contains(&scope) => resource == "pods" || resource.ends_with("cpu") || resource.ends_with("memory"),
        _ => true,
    }
}

pub fn quota_update(object: Field, old: &Value) {
    let (scopes, before) = (object.at("spec").at("scopes"), list(&old["spec"]["scopes"]));
    if !(scopes.list().iter().all(|it| before.contains(it)) && before.iter().all(|it| scopes.list().contains(it))) {
        scopes.invalid("field is immutable");
    }
}

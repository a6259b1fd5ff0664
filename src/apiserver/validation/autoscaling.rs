//! HorizontalPodAutoscalers.

use super::{field::Field, formats};

/// Each type of metric, and the field that describes it.
const SOURCES: [(&str, &str); 5] = [
    ("Object", "object"),
    ("External", "external"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];

pub fn autoscaler(object: Field) {
    let spec = object.at("spec");
    let (least, most) = (spec.at("minReplicas"), spec.at("maxReplicas"));
    if least.int() < 1 {
        least.invalid("must be greater than or equal to 1");
    }
    if most.int() < 1 {
        most.invalid("must be greater than 0");
    }
    if most.int() < least.int() {
        most.invalid("must be greater than or equal to `minReplicas`");
    }
    let target = spec.at("scaleTargetRef");
    reference(target, target.value["kind"] != "ReplicationController");
    spec.each("metrics").for_each(metric);
    if least.int() == 0 && !spec.each("metrics").any(|it| matches!(it.at("type").text(), "Object" | "External")) {
        spec.at("metrics")
            .forbidden("must specify at least one Object or External metric to support scaling to zero replicas");
    }
    for (_, direction) in spec.at("behavior").present(&["scaleUp", "scaleDown"]) {
        scaling_rules(direction);
    }
}

fn reference(reference: Field, needs_group: bool) {
    reference.needs("kind", formats::path_segment);
    reference.needs("name", formats::path_segment);
    let version = reference.at("apiVersion");
    if version.text().matches('/').count() > 1 {
        version.invalid(format_args!("unexpected GroupVersion string: {}", version.text()));
    } else if needs_group && version.text().split_once('/').is_none_or(|(group, _)| group.is_empty()) {
        version.invalid_as(version.text(), "apiVersion must specify API group");
    }
}

fn metric(metric: Field) {
    let kind = metric.at("type");
    if kind.text().is_empty() {
        kind.missing_because("must specify a metric source type");
    }
    kind.one_of(&["ContainerResource", "External", "Object", "Pods", "Resource"]);
    let given: Vec<&str> = SOURCES.iter().map(|(_, field)| *field).filter(|field| metric.has(field)).collect();
    if let Some(&first) = given.first() {
        source(first, metric.at(first));
    }
    let wanted = SOURCES.iter().find(|(name, _)| *name == kind.text()).map(|(_, field)| *field);
    match wanted {
        Some(field) if !metric.has(field) => {
            metric.at(field).missing_because("must populate information for the given metric source");
        }
        Some(_) => {}
        None => kind.unsupported(&["ContainerResource", "External", "Object", "Pods", "Resource"]),
    }
    for &field in given.iter().filter(|field| given.len() > 1 && Some(**field) != wanted) {
        metric.at(field).forbidden("must populate the given metric source only");
    }
}

fn source(kind: &str, source: Field) {
    let target = source.at("target");
    if kind == "object" {
        reference(source.at("describedObject"), false);
    }
    if matches!(kind, "resource" | "containerResource") {
        resource_source(kind, source);
    } else if source.at("metric").at("name").text().is_empty() {
        source.at("metric").at("name").missing_because("must specify a metric name");
    } else {
        source.at("metric").at("name").must_be(formats::path_segment);
    }
    metric_target(target);
    let average = target.at("averageValue");
    match (kind, average.is_set(), target.has("value"), target.has("averageUtilization")) {
        ("object", false, false, _) => average.missing_because("must set either a target value or averageValue"),
        ("external", false, false, _) => {
            average.missing_because("must set either a target value for metric or a per-pod target");
        }
        ("external", true, true, _) => {
            target.at("value").forbidden("may not set both a target value for metric and a per-pod target");
        }
        ("pods", false, ..) => average.missing_because("must specify a positive target averageValue"),
        ("resource" | "containerResource", false, _, false) => {
            target
                .at("averageUtilization")
                .missing_because("must set either a target raw value or a target utilization");
        }
        ("resource" | "containerResource", true, _, true) => {
            average.forbidden("may not set both a target raw value and a target utilization");
        }
        _ => {}
    }
}

fn resource_source(kind: &str, source: Field) {
    let (name, container) = (source.at("name"), source.at("container"));
    if name.text().is_empty() {
        name.missing_because("must specify a resource name");
    } else if kind == "containerResource" {
        super::core::container_resource_name(name, name.text());
    }
    match container.text() {
        _ if kind == "resource" => {}
        "" => container.missing_because("must specify a container"),
        _ => container.must_be(formats::dns_label),
    }
}

fn metric_target(target: Field) {
    let kind = target.at("type");
    if kind.text().is_empty() {
        kind.missing_because("must specify a metric target type");
    }
    if !matches!(kind.text(), "Utilization" | "Value" | "AverageValue") {
        kind.invalid("must be either Utilization, Value, or AverageValue");
    }
    for (_, amount) in target.present(&["value", "averageValue"]).filter(|(_, amount)| amount.milli() <= 0) {
        amount.invalid("must be positive");
    }
    if let Some(percent) = target.get("averageUtilization").filter(|percent| percent.int() < 1) {
        percent.invalid("must be greater than 0");
    }
}

fn scaling_rules(rules: Field) {
    let window = rules.at("stabilizationWindowSeconds");
    match window.int() {
        ..0 => window.invalid("must be greater than or equal to zero"),
        3601.. => window.invalid("must be less than or equal to 3600"),
        _ => {}
    }
    rules.optional_choice("selectPolicy", &["Disabled", "Max", "Min"]);
    if rules.at("policies").list().is_empty() {
        rules.at("policies").missing_because("must specify at least one Policy");
    }
    for policy in rules.each("policies") {
        policy.at("type").one_of(&["Percent", "Pods"]);
        for (_, number) in policy.present(&["value", "periodSeconds"]).filter(|(_, number)| number.int() <= 0) {
            number.invalid("must be greater than zero");
        }
        if policy.at("periodSeconds").int() > 1800 {
            policy.at("periodSeconds").invalid("must be less than or equal to 1800");
        }
    }
}

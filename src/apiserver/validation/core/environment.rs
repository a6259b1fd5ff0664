//! A container's environment, and the references to its pod's own fields.

use super::{field::Field, formats, meta};

/// The fields that a reference may name at all, and those that a variable and a file may each have.
const KNOWN: [&str; 13] = [
    "metadata.annotations",
    "metadata.labels",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "spec.nodeName",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
    "spec.restartPolicy",
    "spec.schedulerName",
];
const IN_VARIABLES: &[&str] = KNOWN.split_at(11).0.split_at(2).1;
pub const IN_FILES: &[&str] = KNOWN.split_at(5).0;

pub fn variables(container: Field) {
    for variable in container.each("env") {
        variable.needs("name", formats::variable_name);
        if let Some(source) = variable.get("valueFrom") {
            value_source(source, variable.has("value"));
        }
    }
    for source in container.each("envFrom") {
        source.optional("prefix", formats::variable_name);
        let mut count = 0;
        for (_, reference) in source.present(&["configMapRef", "secretRef"]) {
            count += 1;
            if let Some(name) = reference.at("name").required() {
                formats::subdomain(&meta::with_suffix(name.text())).iter().for_each(|fault| name.invalid(fault));
            }
        }
        match count {
            0 => container.at("envFrom").invalid_as("", "must specify one of: `configMapRef` or `secretRef`"),
            1 => {}
            _ => container.at("envFrom").invalid_as("", "may not have more than one field specified at a time"),
        }
    }
}

fn value_source(source: Field, has_value: bool) {
    if let Some(reference) = source.get("fieldRef") {
        field_reference(reference, IN_VARIABLES);
    }
    if let Some(reference) = source.get("resourceFieldRef") {
        resource_reference(reference);
    }
    for (_, reference) in source.present(&["configMapKeyRef", "secretKeyRef"]) {
        reference.at("name").must_be(formats::subdomain);
        reference.needs("key", formats::config_key);
    }
    let why = match source.entries().count() {
        0 => "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
        _ if has_value => "may not be specified when `value` is not empty",
        1 => return,
        _ => "may not have more than one field specified at a time",
    };
    source.invalid_as("", why);
}

pub fn field_reference(reference: Field, supported: &[&str]) {
    let Some(path) = reference.at("fieldPath").required() else { return };
    let fault = |why: String| path.invalid(format_args!("error converting fieldPath: {why}"));
    let version = reference.at("apiVersion").text();
    match path.text().strip_suffix("']").and_then(|rest| rest.split_once("['")) {
        _ if version != "v1" => fault(format!("unsupported pod version: {version}")),
        Some(("metadata.labels", key)) => reference.check_text(key, formats::qualified_name),
        Some(("metadata.annotations", key)) => reference.check_text(&key.to_lowercase(), formats::qualified_name),
        Some(_) => fault(format!("field label does not support subscript: {}", path.text())),
        // The old name of `spec.nodeName`.
        None if path.text() == "spec.host" && supported.contains(&"spec.nodeName") => {}
        None if KNOWN.contains(&path.text()) || path.text() == "status.phase" => path.one_of(supported),
        None => fault(format!("field label not supported: {}", path.text())),
    }
}

pub fn resource_reference(reference: Field) {
    const RESOURCES: [&str; 6] = [
        "limits.cpu",
        "limits.ephemeral-storage",
        "limits.memory",
        "requests.cpu",
        "requests.ephemeral-storage",
        "requests.memory",
    ];
    const SIZES: [&str; 13] = ["1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"];
    let Some(resource) = reference.at("resource").required() else { return };
    let name =
        resource.text().strip_prefix("limits.").or(resource.text().strip_prefix("requests.")).unwrap_or_default();
    let (what, divisors) = match name {
        "cpu" => ("the cpu", &["1m", "1"][..]),
        "memory" => ("the memory", &SIZES[..]),
        "ephemeral-storage" => ("the local ephemeral storage", &SIZES[..]),
        _ if name.starts_with("hugepages-") => ("the hugepages", &SIZES[..]),
        _ => return resource.unsupported(&RESOURCES),
    };
    let divisor = reference.at("divisor");
    if divisor.milli() != 0 && !divisors.contains(&divisor.text()) {
        let allowed = divisors.join(if name == "cpu" { " and " } else { ", " });
        divisor.invalid_as(
            resource.text(),
            format_args!("only divisor's values {allowed} are supported with {what} resource"),
        );
    }
}

//! What the server refuses in a CustomResourceDefinition.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{CustomVersion, Definition, PrinterColumn, ScalePaths};
use crate::{
    api::{FieldError, Object},
    apiserver::validation::service_name,
};

const APPROVAL: &str = "api-approved.kubernetes.io";

/// What is wrong with a definition that is about to be created, or to take the place of `old`.
pub fn validate_definition(object: &Object, old: Option<&Object>) -> Vec<FieldError> {
    if old.is_some_and(|old| old.untyped("spec") == object.untyped("spec")) {
        return Vec::new();
    }
    let definition = match Definition::read(object) {
        Ok(definition) => definition,
        Err(error) => return vec![error],
    };
    let mut errors = Vec::new();
    if object.name() != format!("{}.{}", definition.names.plural, definition.group) {
        errors.push(FieldError::invalid("metadata.name", object.name(), r#"must be spec.names.plural+"."+spec.group"#));
    }
    check_group_and_scope(object, &definition, &mut errors);
    check_versions(object, &definition, &mut errors);
    check_names(&definition, &mut errors);
    for (index, version) in definition.versions.iter().enumerate() {
        check_version(&object.untyped("spec")["versions"], index, version, &mut errors);
    }
    if let Some(old) = old {
        for field in ["scope", "names.kind", "group", "names.plural"] {
            let [new, old] =
                [object, old].map(|it| it.untyped("spec").pointer(&format!("/{}", field.replace('.', "/"))));
            if new != old {
                errors.push(FieldError::invalid(&format!("spec.{field}"), new.cloned(), "field is immutable"));
            }
        }
    }
    // What all versions share is reported once.
    let mut seen = BTreeSet::new();
    errors.retain(|error| seen.insert(error.to_string()));
    errors
}

fn check_group_and_scope(object: &Object, definition: &Definition, errors: &mut Vec<FieldError>) {
    let Definition { group, scope, .. } = definition;
    if group.is_empty() {
        errors.push(FieldError::required("spec.group", ""));
    } else if !group.contains('.') {
        errors.push(FieldError::invalid("spec.group", group.as_str(), "should be a domain with at least one dot"));
    }
    let is_protected = ["k8s.io", "kubernetes.io"].iter().any(|it| group == it || group.ends_with(&format!(".{it}")));
    if is_protected && !object.meta.annotations.has(APPROVAL) {
        let see = "see https://github.com/kubernetes/enhancements/pull/1111";
        let detail = format!("protected groups must have approval annotation {APPROVAL:?}, {see}");
        errors.push(FieldError::required(&format!("metadata.annotations[{APPROVAL}]"), detail));
    }
    match scope.as_str() {
        "Cluster" | "Namespaced" => {}
        "" => errors.push(FieldError::required("spec.scope", "")),
        other => errors.push(FieldError::unsupported("spec.scope", other, &["Cluster", "Namespaced"])),
    }
    if definition.preserve_unknown_fields {
        let detail =
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead";
        errors.push(FieldError::invalid("spec.preserveUnknownFields", true, detail));
    }
}

fn check_versions(object: &Object, definition: &Definition, errors: &mut Vec<FieldError>) {
    let names: Vec<&str> = definition.versions.iter().map(|it| it.name.as_str()).collect();
    for (index, name) in names.iter().enumerate() {
        errors.extend(dns_1035_label(&format!("spec.versions[{index}].name"), name));
    }
    errors.extend(names.first().and_then(|first| dns_1035_label("spec.version", first)));
    if names.iter().collect::<BTreeSet<_>>().len() < names.len() {
        errors.push(FieldError::invalid("spec.versions", names.clone(), "must contain unique version names"));
    }
    if definition.versions.iter().filter(|it| it.storage).count() != 1 {
        let detail = "must have exactly one version marked as storage version";
        errors.push(FieldError::invalid("spec.versions", names.clone(), detail));
    }
    if definition.storage_version().is_none() {
        errors.push(FieldError::invalid("status.storedVersions", Value::Null, "must have at least one stored version"));
    }
    let stored = object.untyped("status")["storedVersions"].as_array().into_iter().flatten().filter_map(Value::as_str);
    for (index, name) in stored.enumerate().filter(|(_, name)| !names.contains(name)) {
        let detail = format!(
            "missing from spec.versions; {name} was previously a storage version, and must remain in spec.versions until \
             a storage migration ensures no data remains persisted in {name} and removes {name} from status.storedVersions"
        );
        errors.push(FieldError::invalid(&format!("status.storedVersions[{index}]"), name, detail));
    }
}

fn check_names(definition: &Definition, errors: &mut Vec<FieldError>) {
    let names = &definition.names;
    let (kind, list_kind) = (names.kind.to_lowercase(), names.list_kind.to_lowercase());
    for (field, name) in
        [("plural", &*names.plural), ("singular", &names.singular), ("kind", &kind), ("listKind", &list_kind)]
    {
        let field = format!("spec.names.{field}");
        errors.extend(if name.is_empty() {
            Some(FieldError::required(&field, ""))
        } else {
            dns_1035_label(&field, name)
        });
    }
    for (field, list) in [("shortNames", &names.short_names), ("categories", &names.categories)] {
        for (index, name) in list.iter().enumerate() {
            errors.extend(dns_1035_label(&format!("spec.names.{field}[{index}]"), name));
        }
    }
    if !names.kind.is_empty() && names.kind == names.list_kind {
        errors.push(FieldError::invalid(
            "spec.names.listKind",
            names.kind.as_str(),
            "kind and listKind may not be the same",
        ));
    }
}

fn check_version(all: &Value, index: usize, version: &CustomVersion, errors: &mut Vec<FieldError>) {
    // The server moves a part that is the same in every version to the top of the spec, and reports it there.
    let path = |part: &str, shared_name: &str| {
        let is_shared = all.as_array().into_iter().flatten().all(|other| other[part] == all[index][part]);
        if is_shared { format!("spec.{shared_name}") } else { format!("spec.versions[{index}].{part}") }
    };
    match version.schema() {
        Some(schema) => {
            errors.extend(schema.check_as_root(&format!("{}.openAPIV3Schema", path("schema", "validation"))))
        }
        None => errors.push(FieldError::required(&format!("spec.versions[{index}].schema.openAPIV3Schema"), "")),
    }
    if let Some(scale) = &version.subresources.scale {
        check_scale(scale, &format!("{}.scale", path("subresources", "subresources")), errors);
    }
    let columns = path("additionalPrinterColumns", "additionalPrinterColumns");
    for (index, column) in version.additional_printer_columns.iter().enumerate() {
        check_column(column, &format!("{columns}[{index}]"), errors);
    }
}

fn check_scale(scale: &ScalePaths, path: &str, errors: &mut Vec<FieldError>) {
    for (field, given, part) in [
        ("specReplicasPath", &scale.spec_replicas_path, ".spec"),
        ("statusReplicasPath", &scale.status_replicas_path, ".status"),
    ] {
        let field = format!("{path}.{field}");
        let is_elsewhere = !given.starts_with(&format!("{part}."));
        let elsewhere = || FieldError::invalid(&field, given.as_str(), format!("should be a json path under {part}"));
        errors.extend(check_json_path(&field, given).or_else(|| is_elsewhere.then(elsewhere)));
    }
}

fn check_column(column: &PrinterColumn, path: &str, errors: &mut Vec<FieldError>) {
    const TYPES: &str = "boolean,date,integer,number,string";
    if column.name.is_empty() {
        errors.push(FieldError::required(&format!("{path}.name"), ""));
    }
    let (field, detail) = (format!("{path}.type"), format!("must be one of {TYPES}"));
    match column.type_name.as_str() {
        "" => errors.push(FieldError::required(&field, detail)),
        given if !TYPES.split(',').any(|it| it == given) => errors.push(FieldError::invalid(&field, given, detail)),
        _ => {}
    }
    errors.extend(check_json_path(&format!("{path}.JSONPath"), &column.json_path));
}

fn check_json_path(field: &str, given: &str) -> Option<FieldError> {
    match given.chars().next() {
        Some('.') => None,
        Some(_) => Some(FieldError::invalid(field, given, "must be a simple json path starting with .")),
        None => Some(FieldError::required(field, "")),
    }
}

fn dns_1035_label(field: &str, name: &str) -> Option<FieldError> {
    let problems = service_name(name);
    (!problems.is_empty()).then(|| FieldError::invalid(field, name, problems.join(",")))
}

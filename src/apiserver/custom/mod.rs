//! Custom resources: their definitions, and what a definition's schema does to each object of its kind.

mod definition;
mod definition_checks;
mod formats;
mod lifecycle;
mod schema;
mod structural;
mod validation;

#[cfg(feature = "serve")]
pub use definition::rank;
pub use definition::{CustomVersion, Definition, Names, PrinterColumn, ScalePaths};
pub use definition_checks::validate_definition;
pub(super) use lifecycle::begin_deletion;
pub use schema::{JsonType, Schema};
use serde_json::Value;

use super::{ApiServer, scale};
use crate::api::{ApiError, Body, GroupKind, Object};

pub const DEFINITION: GroupKind = GroupKind { group: "apiextensions.k8s.io", kind: "CustomResourceDefinition" };

impl Object {
    /// Whether this is a CustomResourceDefinition in the one API version that is understood.
    pub(crate) fn is_definition(&self) -> bool {
        matches!(&self.body, Body::Other(it) if it.kind == DEFINITION.kind && it.api_version == "apiextensions.k8s.io/v1")
    }
}

/// What a real server would run because of this object, and this one does not.
pub fn not_run(object: &Object) -> Vec<String> {
    let clauses = match object.group_kind() {
        _ if object.is_definition() => Definition::read(object).map(|it| it.not_run()).unwrap_or_default(),
        GroupKind { group: "admissionregistration.k8s.io", kind } if kind.ends_with("WebhookConfiguration") => {
            vec!["its webhooks are not called, so a real server may refuse or change more".into()]
        }
        GroupKind { group: "admissionregistration.k8s.io", kind } if kind.ends_with("Policy") => {
            vec!["its CEL rules are not run, so a real server may refuse or change more".into()]
        }
        _ => Vec::new(),
    };
    clauses.into_iter().map(|clause| format!("{}: {clause}", object.path())).collect()
}

impl ApiServer {
    /// An object as JSON, in this API version if it is a custom resource that has several.
    ///
    /// As on the real server, defaults that its schema has gained since it was written show when it is read.
    pub fn in_version(&self, object: &Object, api_version: &str) -> Value {
        let mut json = object.encode();
        if let Some(version) = self.registry.custom_version(object, api_version) {
            json["apiVersion"] = api_version.into();
            if let Some(schema) = version.schema() {
                schema.prune_resource(&mut json);
                schema.fill_defaults(&mut json);
            }
        }
        json
    }

    /// Checks a custom resource that is written in this API version. Any other object passes.
    pub(super) fn validate_custom(&self, new: &Object, old: Option<&Object>, version: &str) -> Result<(), ApiError> {
        let Some(version) = self.registry.custom_version(new, version) else { return Ok(()) };
        let (json, old) = (new.encode(), old.map(Object::encode));
        let mut errors = version.schema().map(|schema| schema.validate(&json, old.as_ref(), "")).unwrap_or_default();
        if let Some(paths) = &version.subresources.scale {
            errors.extend(scale::validate(paths, &json));
        }
        if errors.is_empty() { Ok(()) } else { Err(ApiError::invalid(new.kind(), new.name(), errors)) }
    }
}

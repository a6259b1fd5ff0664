//! The spec of a CustomResourceDefinition, and its defaults.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Schema;
use crate::api::{FieldError, Object, Text, text};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definition {
    pub group: Text,
    pub names: Names,
    pub scope: Text,
    pub versions: Vec<Arc<CustomVersion>>,
    pub conversion: Conversion,
    pub preserve_unknown_fields: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Names {
    pub plural: Text,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub singular: Text,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub short_names: Vec<Text>,
    pub kind: Text,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub list_kind: Text,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<Text>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Conversion {
    pub strategy: Text,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomVersion {
    pub name: Text,
    pub served: bool,
    pub storage: bool,
    pub deprecated: bool,
    pub deprecation_warning: Option<String>,
    schema: Validation,
    pub subresources: Subresources,
    pub additional_printer_columns: Vec<PrinterColumn>,
    pub selectable_fields: Vec<SelectableField>,
}

#[derive(Debug, Default, Deserialize)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    root: Option<Schema>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Subresources {
    pub status: Option<serde::de::IgnoredAny>,
    pub scale: Option<ScalePaths>,
}

/// Where the scale subresource finds its three values, each as in `.spec.replicas`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScalePaths {
    pub spec_replicas_path: String,
    pub status_replicas_path: String,
    pub label_selector_path: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PrinterColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub format: String,
    pub description: String,
    /// Above 0, only `-o wide` shows it.
    pub priority: i64,
    pub json_path: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SelectableField {
    pub json_path: String,
}

impl CustomVersion {
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.root.as_ref()
    }
}

impl Definition {
    pub fn read(object: &Object) -> Result<Self, FieldError> {
        let mut spec = object.untyped("spec").clone();
        fill_defaults(&mut spec);
        serde_path_to_error::deserialize(if spec.is_null() { json!({}) } else { spec }).map_err(|error| FieldError {
            field: format!("spec.{}", error.path()),
            problem: format!("Invalid value: {}", error.inner()),
        })
    }

    pub fn api_version(&self, version: &CustomVersion) -> Text {
        text!("{}/{}", self.group, version.name)
    }

    /// The versions that are served, the preferred one first: v2, v1, v2beta1, v1alpha1, and then any other name.
    pub fn served(&self) -> Vec<&Arc<CustomVersion>> {
        let mut served: Vec<_> = self.versions.iter().filter(|it| it.served).collect();
        served.sort_by_key(|it| (std::cmp::Reverse(rank(&it.name)), it.name.clone()));
        served
    }

    /// The warning that a request in this API version gets.
    pub fn deprecation(&self, api_version: &str) -> Option<String> {
        let served = self.served();
        let at = served.iter().position(|it| it.deprecated && self.api_version(it) == api_version)?;
        let kind = &self.names.kind;
        let newer =
            served[..at].iter().find(|it| !it.deprecated).map(|it| format!("; use {} {kind}", self.api_version(it)));
        let usual = format!("{api_version} {kind} is deprecated{}", newer.unwrap_or_default());
        Some(served[at].deprecation_warning.clone().unwrap_or(usual))
    }

    pub fn is_namespaced(&self) -> bool {
        self.scope == "Namespaced"
    }

    pub fn storage_version(&self) -> Option<&CustomVersion> {
        self.versions.iter().map(Arc::as_ref).find(|version| version.storage)
    }

    /// What a real server would run for this kind, and this one does not.
    pub fn not_run(&self) -> Vec<String> {
        let count = |test: fn(&Schema) -> usize| -> usize {
            self.versions.iter().filter_map(|it| it.schema()).map(|schema| schema.count(&test)).sum()
        };
        let mut notes = Vec::new();
        if count(|it| it.rules.len()) > 0 {
            notes.push("its CEL rules (x-kubernetes-validations) are not run, so a real server may refuse more".into());
        }
        if count(|it| it.pattern.as_ref().is_some_and(|pattern| pattern.regex.is_err()).into()) > 0 {
            notes.push("a pattern in its schema uses syntax that rollsim cannot read, and is not checked".into());
        }
        if self.conversion.strategy == "Webhook" {
            notes.push("its conversion webhook is not called, so its versions differ only in apiVersion".into());
        }
        notes
    }
}

/// How stable a version is, and then its numbers. A name that is not like `v2beta1` has no rank.
pub fn rank(name: &str) -> Option<(u8, u32, u32)> {
    let numbers = name.strip_prefix('v')?;
    let (stability, (major, minor)) = match (numbers.split_once("alpha"), numbers.split_once("beta")) {
        (Some(alpha), _) => (0, alpha),
        (_, Some(beta)) => (1, beta),
        _ => (2, (numbers, "0")),
    };
    Some((stability, major.parse().ok()?, minor.parse().ok()?))
}

/// Fills in the defaults of a definition's `spec`.
pub fn fill_defaults(spec: &mut Value) {
    let Some(spec) = spec.as_object_mut() else { return };
    spec.entry("conversion").or_insert_with(|| json!({"strategy": "None"}));
    if let Some(Value::Object(service)) = spec["conversion"].pointer_mut("/webhook/clientConfig/service") {
        service.entry("port").or_insert(443.into());
    }
    let Some(Value::Object(names)) = spec.get_mut("names") else { return };
    if let Some(kind) = names.get("kind").and_then(Value::as_str).filter(|it| !it.is_empty()).map(str::to_string) {
        names.entry("singular").or_insert(kind.to_lowercase().into());
        names.entry("listKind").or_insert(format!("{kind}List").into());
    }
}

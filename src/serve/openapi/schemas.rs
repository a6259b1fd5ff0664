//! The schemas of built-in kinds, from the table of fields, and of custom ones, from their definitions.

use serde_json::{Map, Value, json};

use crate::apiserver::fields::{self, Field, ListType, Shape, Type};

const MACHINERY: &str = "io.k8s.apimachinery.pkg";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    V2,
    V3,
}

/// Named schemas. Whatever one of them refers to is here too.
pub struct Schemas {
    dialect: Dialect,
    pub all: Map<String, Value>,
}

impl Schemas {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, all: Map::new() }
    }

    pub fn reference(&self, name: &str) -> Value {
        match self.dialect {
            Dialect::V2 => json!({"$ref": format!("#/definitions/{name}")}),
            Dialect::V3 => json!({"$ref": format!("#/components/schemas/{name}")}),
        }
    }

    /// Adds a built-in type, and returns its name.
    pub fn add_built_in(&mut self, of: &Type) -> String {
        let name = name_of(of);
        if !self.all.contains_key(&name) {
            // A type may hold itself.
            self.all.insert(name.clone(), Value::Null);
            let mut schema = json!({"type": "object"});
            for field in of.fields() {
                schema["properties"][field.name] = self.property(field);
            }
            let required: Vec<_> = of.fields().iter().filter(|it| it.required).map(|it| it.name).collect();
            if !required.is_empty() {
                schema["required"] = required.into();
            }
            if of.atomic {
                schema["x-kubernetes-map-type"] = "atomic".into();
            }
            self.all.insert(name.clone(), schema);
        }
        name
    }

    /// Adds a kind that the table lacks, and returns its name. Without a schema of its own, it may have any field.
    pub fn add_custom(&mut self, group: &str, version: &str, kind: &str, own: Option<&Value>) -> String {
        let name = group.rsplit('.').chain([version, kind]).collect::<Vec<_>>().join(".");
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let mut schema = own.filter(|it| it.is_object()).cloned().unwrap_or(anything);
        if !schema["properties"].is_object() {
            schema["properties"] = json!({});
        }
        for key in ["apiVersion", "kind"] {
            schema["properties"][key] = json!({"type": "string"});
        }
        if let Some(metadata) = fields::named("meta.k8s.io/v1.ObjectMeta") {
            schema["properties"]["metadata"] = self.shape(&Shape::Object(metadata));
        }
        if self.dialect == Dialect::V2 {
            simplify_for_v2(&mut schema);
        }
        self.all.insert(name.clone(), schema);
        name
    }

    fn property(&mut self, field: &Field) -> Value {
        let mut schema = self.shape(&field.shape);
        if let Some(default) = field.default.and_then(|it| it.parse().ok()).filter(|_| self.dialect == Dialect::V3) {
            schema["default"] = default;
        }
        match (&field.shape, &field.list_type) {
            (Shape::List(_), ListType::Atomic) => schema["x-kubernetes-list-type"] = "atomic".into(),
            (Shape::List(_), ListType::Set) => schema["x-kubernetes-list-type"] = "set".into(),
            (Shape::List(_), ListType::Map(keys)) => {
                schema["x-kubernetes-list-type"] = "map".into();
                schema["x-kubernetes-list-map-keys"] = json!(keys);
            }
            (Shape::Map(_), _) if field.atomic => schema["x-kubernetes-map-type"] = "atomic".into(),
            _ => {}
        }
        match (field.patch_merges, field.retain_keys) {
            (true, true) => schema["x-kubernetes-patch-strategy"] = "merge,retainKeys".into(),
            (true, false) => schema["x-kubernetes-patch-strategy"] = "merge".into(),
            (false, true) => schema["x-kubernetes-patch-strategy"] = "retainKeys".into(),
            (false, false) => {}
        }
        if let Some(key) = field.merge_key {
            schema["x-kubernetes-patch-merge-key"] = key.into();
        }
        schema
    }

    fn shape(&mut self, shape: &Shape) -> Value {
        let text_or = |other: &str| match self.dialect {
            Dialect::V2 => json!({"type": "string"}),
            Dialect::V3 => json!({"oneOf": [{"type": other}, {"type": "string"}]}),
        };
        let time = || json!({"type": "string", "format": "date-time"});
        let name = match shape {
            Shape::Bool => return json!({"type": "boolean"}),
            Shape::Int32 => return json!({"type": "integer", "format": "int32"}),
            Shape::Int64 => return json!({"type": "integer", "format": "int64"}),
            Shape::Float => return json!({"type": "number", "format": "double"}),
            Shape::String(_) => return json!({"type": "string"}),
            Shape::Bytes => return json!({"type": "string", "format": "byte"}),
            Shape::List(items) => return json!({"type": "array", "items": self.shape(items)}),
            Shape::Map(items) => return json!({"type": "object", "additionalProperties": self.shape(items)}),
            Shape::Any => return json!({}),
            Shape::Object(of) => self.add_built_in(of),
            Shape::Quantity => self.add_basic("api.resource.Quantity", text_or("number")),
            Shape::IntOrString => {
                let mut schema = text_or("integer");
                schema["format"] = "int-or-string".into();
                self.add_basic("util.intstr.IntOrString", schema)
            }
            Shape::Time => self.add_basic("apis.meta.v1.Time", time()),
            Shape::MicroTime => self.add_basic("apis.meta.v1.MicroTime", time()),
            Shape::Raw => self.add_basic("runtime.RawExtension", json!({})),
        };
        match self.dialect {
            Dialect::V2 => self.reference(&name),
            // In OpenAPI 3 a reference can have no keys beside it.
            Dialect::V3 => json!({"allOf": [self.reference(&name)]}),
        }
    }

    fn add_basic(&mut self, name: &str, schema: Value) -> String {
        let name = format!("{MACHINERY}.{name}");
        self.all.insert(name.clone(), schema);
        name
    }
}

/// The real server names a schema after its Go package.
fn name_of(of: &Type) -> String {
    let (api_version, name) = of.version_and_name();
    let (group, version) = api_version.split_once('/').unwrap_or(("core", api_version));
    let first = group.split('.').next().unwrap_or_default();
    let package = match first {
        "meta" => "io.k8s.apimachinery.pkg.apis",
        "apiextensions" => "io.k8s.apiextensions-apiserver.pkg.apis",
        "apiregistration" => "io.k8s.kube-aggregator.pkg.apis",
        _ if group.ends_with(".openshift.io") => "com.github.openshift.api",
        _ => "io.k8s.api",
    };
    format!("{package}.{first}.{version}.{name}")
}

/// Loosens what OpenAPI 2 cannot say, so that a client refuses nothing that is valid (upstream: `ToStructuralOpenAPIV2`).
fn simplify_for_v2(schema: &mut Value) {
    let Value::Object(keys) = schema else { return };
    let mut dropped = vec!["allOf", "anyOf", "oneOf", "not", "nullable", "default"];
    let is_true = |key: &str| keys.get(key).is_some_and(|it| it == true);
    if is_true("nullable") || is_true("x-kubernetes-preserve-unknown-fields") {
        dropped.extend(["type", "items", "properties", "required"]);
    }
    keys.retain(|key, _| !dropped.contains(&key.as_str()));
    for (key, value) in keys {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(simplify_for_v2),
            ("items" | "additionalProperties", value) => simplify_for_v2(value),
            _ => {}
        }
    }
}

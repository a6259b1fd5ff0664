//! A custom resource's OpenAPI schema, and what it does to an object: pruning and defaults.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

use crate::apiserver::fields;

/// One node of an `openAPIV3Schema`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    #[serde(rename = "type")]
    pub type_name: String,
    pub format: String,
    pub nullable: bool,
    pub default: Option<Value>,
    #[serde(rename = "enum")]
    pub choices: Vec<Value>,
    #[serde(rename = "$ref")]
    pub reference: Option<String>,

    pub minimum: Option<Number>,
    pub maximum: Option<Number>,
    pub exclusive_minimum: bool,
    pub exclusive_maximum: bool,
    pub multiple_of: Option<Number>,

    pub min_length: Option<i64>,
    pub max_length: Option<i64>,
    pub pattern: Option<Pattern>,

    pub items: Option<Box<Schema>>,
    pub min_items: Option<i64>,
    pub max_items: Option<i64>,
    pub unique_items: bool,

    pub properties: BTreeMap<String, Schema>,
    pub additional_properties: Option<Additional>,
    pub required: Vec<String>,
    pub min_properties: Option<i64>,
    pub max_properties: Option<i64>,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,

    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub preserve_unknown_fields: Option<bool>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    pub int_or_string: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    pub embedded_resource: bool,
    #[serde(rename = "x-kubernetes-list-type")]
    pub list_type: Option<String>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    pub list_map_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-map-type")]
    pub map_type: Option<String>,
    /// CEL rules, which are counted and not run.
    #[serde(rename = "x-kubernetes-validations")]
    pub rules: Vec<serde::de::IgnoredAny>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Additional {
    Allowed(bool),
    Schema(Box<Schema>),
}

#[derive(Debug)]
pub struct Pattern {
    pub text: String,
    /// Go's syntax has a few things, such as `\p{L}`, that this library lacks.
    pub regex: Result<regex_lite::Regex, regex_lite::Error>,
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self { regex: regex_lite::Regex::new(&text), text })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonType {
    Array,
    Boolean,
    Integer,
    Number,
    Object,
    String,
}

impl JsonType {
    const ALL: [Self; 6] = [Self::Array, Self::Boolean, Self::Integer, Self::Number, Self::Object, Self::String];
    pub const NAMES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Null has none.
    pub fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Bool(_) => Self::Boolean,
            Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        })
    }
}

impl Schema {
    pub fn json_type(&self) -> Option<JsonType> {
        JsonType::ALL.into_iter().find(|it| it.name() == self.type_name)
    }

    /// The schema of a map's values.
    pub fn values(&self) -> Option<&Self> {
        match &self.additional_properties {
            Some(Additional::Schema(schema)) => Some(schema),
            _ => None,
        }
    }

    pub fn key(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or_else(|| self.values())
    }

    pub fn keeps_unknown_fields(&self) -> bool {
        self.preserve_unknown_fields == Some(true)
            || matches!(self.additional_properties, Some(Additional::Allowed(true)))
    }

    /// How many nodes, from this one down, `test` accepts.
    pub fn count(&self, test: &impl Fn(&Self) -> usize) -> usize {
        let below = self.properties.values().chain(self.values()).chain(self.items.as_deref());
        test(self) + below.map(|it| it.count(test)).sum::<usize>()
    }

    /// Removes the fields that the schema does not have, and gives their paths. `value` is a whole resource.
    pub fn prune_resource(&self, value: &mut Value) -> Vec<String> {
        let mut removed = Vec::new();
        self.prune(value, "", true, &mut removed);
        removed.sort();
        removed
    }

    pub fn prune(&self, value: &mut Value, path: &str, is_resource: bool, removed: &mut Vec<String>) {
        match value {
            Value::Object(fields) => fields.retain(|name, value| {
                let path = join(path, name);
                match (name.as_str(), self.key(name)) {
                    ("apiVersion" | "kind", _) if is_resource => {}
                    ("metadata", _) if is_resource => prune_metadata(value, &path, removed),
                    (_, Some(schema)) => schema.prune(value, &path, schema.embedded_resource, removed),
                    (_, None) if self.keeps_unknown_fields() => {}
                    (_, None) => {
                        removed.push(path);
                        return false;
                    }
                }
                true
            }),
            Value::Array(items) => {
                let Some(schema) = &self.items else { return };
                for (index, item) in items.iter_mut().enumerate() {
                    schema.prune(item, &format!("{path}[{index}]"), schema.embedded_resource, removed);
                }
            }
            _ => {}
        }
    }

    /// Drops the nulls that are not allowed, and that have no default to take their place.
    pub fn drop_nulls(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.retain(|name, value| {
                let Some(schema) = self.key(name) else { return true };
                schema.drop_nulls(value);
                !value.is_null() || schema.nullable || schema.default.is_some()
            }),
            Value::Array(items) => {
                let Some(schema) = &self.items else { return };
                items.iter_mut().for_each(|item| schema.drop_nulls(item));
            }
            _ => {}
        }
    }

    /// Fills in defaults from the top down. An absent object gets none of its fields' unless it has one itself.
    pub fn fill_defaults(&self, value: &mut Value) {
        if let Some(default) = self.default.as_ref().filter(|_| value.is_null() && !self.nullable) {
            *value = default.clone();
        }
        match value {
            Value::Object(fields) => {
                for (name, schema) in &self.properties {
                    if let Some(default) = &schema.default {
                        fields.entry(name).or_insert_with(|| default.clone());
                    }
                }
                for (name, value) in fields {
                    if let Some(schema) = self.key(name) {
                        schema.fill_defaults(value);
                    }
                }
            }
            Value::Array(items) => {
                let Some(schema) = &self.items else { return };
                items.iter_mut().for_each(|item| schema.fill_defaults(item));
            }
            // The server keeps 2.0 as 2.
            Value::Number(number) if number.is_f64() => {
                if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15) {
                    *number = (whole as i64).into();
                }
            }
            _ => {}
        }
    }
}

fn prune_metadata(metadata: &mut Value, path: &str, removed: &mut Vec<String>) {
    let (Value::Object(given), Some(known)) = (metadata, fields::named("meta.k8s.io/v1.ObjectMeta")) else { return };
    given.retain(|name, _| {
        let is_known = known.field(name).is_some();
        if !is_known {
            removed.push(join(path, name));
        }
        is_known
    });
}

pub fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

//! How a value is divided among owners: which maps and lists are taken apart, and what names a list's items.

use serde_json::{Map, Value};

use crate::{
    api::Step,
    apiserver::{
        custom::{self, Schema},
        fields::{self, Empty, Field, ListType, Shape, Type},
    },
};

/// One place in a kind's structure, from the table of built-in fields or from a custom resource's schema.
#[derive(Clone, Copy)]
pub enum Layout<'a> {
    Kind(&'static Type),
    Field(&'static Field),
    /// An item of a built-in list or map.
    Item(&'static Shape),
    /// A custom resource, or an object embedded in one: its schema, plus `apiVersion`, `kind` and `metadata`.
    CustomKind(&'a Schema),
    Custom(&'a Schema),
    /// A kind that nothing describes. Only its metadata is known.
    UnknownKind,
    /// Anything. Maps are taken apart, and lists are not.
    Free,
}

/// The sort of JSON that a place takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Expected {
    Map,
    List,
    String,
    Number,
    Boolean,
    Anything,
}

impl<'a> Layout<'a> {
    fn of_schema(schema: &'a Schema) -> Self {
        if schema.embedded_resource { Self::CustomKind(schema) } else { Self::Custom(schema) }
    }

    fn shape(self) -> Option<&'static Shape> {
        match self {
            Self::Field(field) => Some(&field.shape),
            Self::Item(shape) => Some(shape),
            _ => None,
        }
    }

    fn built_in_type(self) -> Option<&'static Type> {
        match (self, self.shape()) {
            (Self::Kind(it), _) | (_, Some(&Shape::Object(it))) => Some(it),
            _ => None,
        }
    }

    /// A field that the type or the schema names.
    pub fn declared(self, name: &str) -> Option<Self> {
        match (self, name) {
            (Self::CustomKind(_) | Self::UnknownKind, "apiVersion" | "kind" | "metadata") => {
                Self::Kind(fields::of("v1", "ConfigMap")?).declared(name)
            }
            (Self::CustomKind(schema) | Self::Custom(schema), _) => schema.properties.get(name).map(Self::of_schema),
            _ => self.built_in_type()?.field(name).map(Self::Field),
        }
    }

    /// The value at a key of a map or an object, if it may have that key.
    pub fn key(self, name: &str) -> Option<Self> {
        self.declared(name).or_else(|| match (self, self.shape()) {
            (_, Some(Shape::Map(values))) => Some(Self::Item(values)),
            (Self::CustomKind(schema) | Self::Custom(schema), _) => match schema.values() {
                Some(values) => Some(Self::of_schema(values)),
                None => (schema.keeps_unknown_fields() || schema.properties.is_empty()).then_some(Self::Free),
            },
            (Self::UnknownKind | Self::Free, _) | (_, Some(Shape::Raw | Shape::Any)) => Some(Self::Free),
            _ => None,
        })
    }

    pub fn item(self) -> Self {
        match (self, self.shape()) {
            (_, Some(Shape::List(items))) => Self::Item(items),
            (Self::Custom(Schema { items: Some(items), .. }), _) => Self::of_schema(items),
            _ => Self::Free,
        }
    }

    /// Whether the keys of a map here are owned one by one.
    pub fn splits_map(self) -> bool {
        match self {
            Self::Field(field) => !field.atomic && self.expected() == Expected::Map,
            Self::Item(Shape::Object(it)) => !it.atomic,
            Self::Item(_) => self.expected() == Expected::Map,
            Self::Custom(schema) | Self::CustomKind(schema) => schema.map_type.as_deref() != Some("atomic"),
            Self::Kind(_) | Self::UnknownKind | Self::Free => true,
        }
    }

    /// Whether the items of a list here are owned one by one.
    pub fn splits_list(self) -> bool {
        match self {
            Self::Field(field) => field.list_type != ListType::Atomic,
            Self::Custom(schema) => matches!(schema.list_type.as_deref(), Some("set" | "map")),
            _ => false,
        }
    }

    /// What tells an item of this list from the others. A key that it leaves out has its default.
    pub fn step_to(self, item: &Value) -> Step {
        let names: Vec<&str> = match self {
            Self::Field(Field { list_type: ListType::Map(keys), .. }) => keys.clone(),
            Self::Custom(schema) if !schema.list_map_keys.is_empty() => {
                schema.list_map_keys.iter().map(String::as_str).collect()
            }
            _ => return Step::value(item),
        };
        let key = |name: &str| {
            let value = item.get(name).cloned().or_else(|| self.item().declared(name)?.default());
            Some((name.to_string(), value?))
        };
        Step::keys(names.into_iter().filter_map(key).collect())
    }

    fn default(self) -> Option<Value> {
        match self {
            Self::Field(field) => serde_json::from_str(field.default?).ok(),
            Self::Custom(schema) => schema.default.clone(),
            _ => None,
        }
    }

    pub fn expected(self) -> Expected {
        match (self, self.shape()) {
            (Self::Kind(_) | Self::CustomKind(_) | Self::UnknownKind, _) => Expected::Map,
            (_, Some(Shape::Object(_) | Shape::Map(_))) => Expected::Map,
            (_, Some(Shape::List(_))) => Expected::List,
            (_, Some(Shape::String(_))) => Expected::String,
            (_, Some(Shape::Int32 | Shape::Int64 | Shape::Float)) => Expected::Number,
            (_, Some(Shape::Bool)) => Expected::Boolean,
            (Self::Custom(schema), _) => match schema.json_type() {
                Some(custom::JsonType::Object) => Expected::Map,
                Some(custom::JsonType::Array) => Expected::List,
                Some(custom::JsonType::String) if schema.format.is_empty() => Expected::String,
                Some(custom::JsonType::Integer | custom::JsonType::Number) => Expected::Number,
                Some(custom::JsonType::Boolean) => Expected::Boolean,
                _ => Expected::Anything,
            },
            _ => Expected::Anything,
        }
    }

    /// What a new object is compared with: the parts that the server writes even when they are empty.
    pub fn blank(self) -> Value {
        let Some(it) = self.built_in_type() else { return Value::Null };
        let mut blank = Map::new();
        for field in it.fields() {
            match field.empty {
                Empty::Always => blank.insert(field.name.into(), Self::Field(field).blank()),
                Empty::Null => blank.insert(field.name.into(), Value::Null),
                Empty::Dropped | Empty::Kept => None,
            };
        }
        Value::Object(blank)
    }
}

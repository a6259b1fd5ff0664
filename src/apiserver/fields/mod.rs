//! The fields of every built-in kind: their names and types, and how they are merged.
//!
//! `kubernetes.txt` is printed by `tests/conformance/fields.py`, and `openshift.txt` is written by hand. Each line is
//! one type, in order of name: `NAME[:MARK]… FIELD:SHAPE:NUMBER[:MARK]…`. A line is parsed when it is first needed.

mod unknown;

use std::sync::{LazyLock, OnceLock};

pub use unknown::{Unknown, refuse, strict, unknown};

static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| {
    let lines = include_str!("kubernetes.txt").lines().chain(include_str!("openshift.txt").lines());
    let mut types: Vec<Type> = lines.map(Type::read).collect();
    types.sort_by_key(|it| it.name);
    types
});

/// Every type, in order of name.
#[cfg(test)]
pub fn types() -> &'static [Type] {
    &TYPES
}

/// The type of a built-in kind, or of a part of one, such as `of("v1", "PodSpec")`.
pub fn of(api_version: &str, kind: &str) -> Option<&'static Type> {
    named(&format!("{api_version}.{kind}"))
}

/// A type by its full name, such as `meta.k8s.io/v1.ObjectMeta`.
pub fn named(name: &str) -> Option<&'static Type> {
    TYPES.binary_search_by_key(&name, |it| it.name).ok().map(|at| &TYPES[at])
}

/// An object with named fields.
pub struct Type {
    /// As in `apps/v1.DeploymentSpec`.
    pub name: &'static str,
    /// Server-side apply replaces it whole.
    pub atomic: bool,
    /// It has an `apiVersion` and a `kind`, and can be the body of a request.
    pub is_kind: bool,
    text: &'static str,
    fields: OnceLock<Vec<Field>>,
}

impl Type {
    fn read(line: &'static str) -> Self {
        let (head, text) = line.split_once(' ').unwrap_or((line, ""));
        let (name, marks) = head.split_once(':').unwrap_or((head, ""));
        Self { name, atomic: marks == "atomic", is_kind: marks == "kind", text, fields: OnceLock::new() }
    }

    /// The API version and the name within it.
    pub fn version_and_name(&self) -> (&'static str, &'static str) {
        self.name.rsplit_once('.').unwrap_or_default()
    }

    /// In the order in which the real server writes them.
    pub fn fields(&self) -> &[Field] {
        let read = |word| Field::read(word, self.version_and_name().0);
        self.fields.get_or_init(|| self.text.split_ascii_whitespace().map(read).collect())
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name == name)
    }
}

impl std::fmt::Debug for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

#[derive(Debug, Default)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    /// Its protobuf number. `2.1` is field 1 of a message that is field 2, and that JSON writes inline. `-` is none.
    pub number: &'static str,
    pub empty: Empty,
    pub required: bool,
    /// The default that OpenAPI states, as JSON. Server-side apply uses it for a list key that is left out.
    pub default: Option<&'static str>,
    /// How server-side apply merges this list.
    pub list_type: ListType,
    /// Server-side apply replaces this map or object whole.
    pub atomic: bool,
    /// A strategic merge patch merges this list, by `merge_key` if its items are objects.
    pub patch_merges: bool,
    pub merge_key: Option<&'static str>,
    /// `kubectl apply` clears the keys that the file does not have in this object, or in this list's items.
    pub retain_keys: bool,
}

impl Field {
    fn read(word: &'static str, api_version: &str) -> Self {
        let mut parts = word.split(':');
        let mut next = || parts.next().unwrap_or_default();
        let (name, shape, number) = (next(), Shape::read(next(), api_version), next());
        let mut field = Self { name, number, ..Self::default() };
        field.atomic = matches!(shape, Shape::Object(it) if it.atomic);
        field.shape = shape;
        for mark in parts {
            match mark.split_once('=').unwrap_or((mark, "")) {
                ("always", _) => field.empty = Empty::Always,
                ("kept", _) => field.empty = Empty::Kept,
                ("null", _) => field.empty = Empty::Null,
                ("required", _) => field.required = true,
                ("default", json) => field.default = Some(json),
                ("list", "set") => field.list_type = ListType::Set,
                ("keys", keys) => field.list_type = ListType::Map(keys.split(',').collect()),
                ("map", merging) => field.atomic = merging == "atomic",
                ("by", key) => field.merge_key = Some(key),
                ("patch", strategies) => {
                    field.patch_merges = strategies.contains("merge");
                    field.retain_keys = strategies.contains("retainKeys");
                }
                _ => {}
            }
        }
        field
    }
}

/// What becomes of an empty value: `""`, `0`, `false`, `[]` or `{}`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Empty {
    /// It means the same as no value, and is not written (Go: `omitempty`).
    #[default]
    Dropped,
    /// It means the same as no value, and is written in place of none. A list, a map or a time is then `null`.
    Always,
    /// It differs from no value, which is not written (Go: a pointer).
    Kept,
    /// It differs from no value, which is written as `null`.
    Null,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    /// Items are told apart by these fields.
    Map(Vec<&'static str>),
}

#[derive(Debug, Default)]
pub enum Shape {
    Bool,
    Int32,
    Int64,
    Float,
    /// With the name that the server's errors give it: `string`, or one such as `v1.Protocol`.
    String(&'static str),
    /// In base64.
    Bytes,
    Quantity,
    IntOrString,
    Time,
    MicroTime,
    /// Any JSON. In protobuf it is a message whose field 1 has the JSON's text.
    Raw,
    /// Any JSON, with a protobuf form of its own. Only a CustomResourceDefinition's schema has these.
    #[default]
    Any,
    Object(&'static Type),
    List(Box<Shape>),
    Map(Box<Shape>),
}

impl Shape {
    fn read(word: &'static str, api_version: &str) -> Self {
        match word {
            "bool" => Self::Bool,
            "int32" => Self::Int32,
            "int64" => Self::Int64,
            "float" => Self::Float,
            "bytes" => Self::Bytes,
            "quantity" => Self::Quantity,
            "intorstring" => Self::IntOrString,
            "time" => Self::Time,
            "microtime" => Self::MicroTime,
            "raw" => Self::Raw,
            _ if word.starts_with("string") => Self::String(word.trim_start_matches("string=")),
            _ if word.starts_with("[]") => Self::List(Box::new(Self::read(&word[2..], api_version))),
            _ if word.starts_with("{}") => Self::Map(Box::new(Self::read(&word[2..], api_version))),
            _ if word.contains('.') => named(word).map_or(Self::Any, Self::Object),
            _ => of(api_version, word).map_or(Self::Any, Self::Object),
        }
    }

    /// The type of an object, or of a list's or a map's items.
    pub fn object(&self) -> Option<&'static Type> {
        match self {
            Self::Object(it) => Some(it),
            Self::List(items) | Self::Map(items) => items.object(),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_in_the_table_is_known() {
        for it in types().iter().filter(|it| !it.name.ends_with("JSONSchemaProps")) {
            for field in it.fields() {
                assert!(!format!("{:?}", field.shape).contains("Any"), "{}.{}", it.name, field.name);
            }
        }
    }

    #[test]
    fn a_containers_ports_have_one_key_for_patches_and_two_for_apply() {
        let ports = of("v1", "Container").unwrap().field("ports").unwrap();
        assert_eq!((ports.merge_key, ports.number), (Some("containerPort"), "6"));
        assert_eq!(ports.list_type, ListType::Map(vec!["containerPort", "protocol"]));
        assert_eq!(ports.shape.object().unwrap().field("protocol").unwrap().default, Some("\"TCP\""));
    }
}

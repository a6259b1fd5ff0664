//! A set of paths into an object, and its JSON form `FieldsV1`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value};

use super::Text;

/// One step of a path, spelt as in `FieldsV1`: `f:replicas`, `k:{"name":"web"}` or `v:"a"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step(Text);

impl Step {
    /// A field of an object, or a key of a map.
    pub fn field(name: &str) -> Self {
        Self(smol_str::format_smolstr!("f:{name}"))
    }

    /// The item of a list that has these values in its key fields.
    pub fn keys(keys: Map<String, Value>) -> Self {
        Self(smol_str::format_smolstr!("k:{}", Value::Object(keys)))
    }

    /// The item of a list that has this value.
    pub fn value(value: &Value) -> Self {
        Self(smol_str::format_smolstr!("v:{value}"))
    }

    fn parse(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("f", name) => Some(Self::field(name)),
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::keys),
            ("v", value) => serde_json::from_str(value).ok().as_ref().map(Self::value),
            ("i", _) => Some(Self(text.into())),
            _ => None,
        }
    }
}

/// As the server's messages have it: `.replicas`, `[name="web"]` or `[="a"]`.
impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0.split_at(2) {
            ("f:", name) => write!(f, ".{name}"),
            ("k:", keys) => {
                let keys: Map<String, Value> = serde_json::from_str(keys).unwrap_or_default();
                let pairs: Vec<String> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
                write!(f, "[{}]", pairs.join(","))
            }
            ("v:", value) => write!(f, "[={value}]"),
            (_, index) => write!(f, "[{index}]"),
        }
    }
}

/// A tree of paths. No child is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSet {
    /// The path to here is itself in the set, whether or not longer ones are.
    pub is_member: bool,
    children: BTreeMap<Step, FieldSet>,
}

static EMPTY: FieldSet = FieldSet { is_member: false, children: BTreeMap::new() };

impl FieldSet {
    /// The set of the empty path.
    pub fn member() -> Self {
        Self { is_member: true, ..Self::default() }
    }

    /// The set of one path of field names.
    pub fn of(path: &[&str]) -> Self {
        let Some((first, rest)) = path.split_first() else { return Self::member() };
        let mut set = Self::default();
        set.put(Step::field(first), Self::of(rest));
        set
    }

    pub fn is_empty(&self) -> bool {
        !self.is_member && self.children.is_empty()
    }

    /// The paths that begin with `step`, without it.
    pub fn child(&self, step: &Step) -> &Self {
        self.children.get(step).unwrap_or(&EMPTY)
    }

    /// Replaces the paths that begin with `step`.
    pub fn put(&mut self, step: Step, child: Self) {
        if child.is_empty() {
            self.children.remove(&step);
        } else {
            self.children.insert(step, child);
        }
    }

    pub fn contains(&self, path: &[&str]) -> bool {
        path.iter().fold(self, |set, name| set.child(&Step::field(name))).is_member
    }

    pub fn add(&mut self, other: &Self) {
        self.is_member |= other.is_member;
        for (step, child) in &other.children {
            self.children.entry(step.clone()).or_default().add(child);
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        self.is_member &= !other.is_member;
        self.children.retain(|step, child| {
            if let Some(theirs) = other.children.get(step) {
                child.subtract(theirs);
            }
            !child.is_empty()
        });
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut shared = Self { is_member: self.is_member && other.is_member, ..Self::default() };
        for (step, child) in &self.children {
            if let Some(theirs) = other.children.get(step) {
                shared.put(step.clone(), child.intersection(theirs));
            }
        }
        shared
    }

    /// Every path, as in `.spec.containers[name="web"].image`. At each level, those that end there come first.
    pub fn paths(&self) -> Vec<String> {
        let members = self.children.iter().filter(|(_, child)| child.is_member);
        let mut paths: Vec<String> = members.map(|(step, _)| step.to_string()).collect();
        for (step, child) in &self.children {
            paths.extend(child.paths().into_iter().map(|rest| format!("{step}{rest}")));
        }
        paths
    }

    fn from_json(json: &Value) -> Option<Self> {
        let fields = json.as_object()?;
        let mut set = Self { is_member: fields.is_empty(), ..Self::default() };
        for (key, child) in fields {
            match key.as_str() {
                "." => set.is_member = true,
                step => set.put(Step::parse(step)?, Self::from_json(child)?),
            }
        }
        Some(set)
    }
}

/// A member that has children is marked with the key `.`, and one that has none is `{}`.
impl Serialize for FieldSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let dot = (self.is_member && !self.children.is_empty()).then_some((".", &EMPTY));
        let children = self.children.iter().map(|(step, child)| (step.0.as_str(), child));
        serializer.collect_map(dot.into_iter().chain(children))
    }
}

impl<'de> Deserialize<'de> for FieldSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let set = Self::from_json(&Value::deserialize(deserializer)?).ok_or(D::Error::custom("not FieldsV1"))?;
        Ok(Self { is_member: false, ..set })
    }
}

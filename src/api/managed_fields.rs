//! `metadata.managedFields`: who owns which of an object's fields.
//!
//! Finding what a write changed means comparing two versions as JSON, and few runs ever ask who owns a field. So a
//! write only leaves a note, and the API server works the owners out from the notes when they are needed.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{FieldSet, Object, Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operation {
    Apply,
    #[default]
    Update,
}

/// Who wrote, how and when.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manager {
    #[serde(default, rename = "manager", skip_serializing_if = "str::is_empty")]
    pub name: Text,
    pub operation: Operation,
    pub api_version: Text,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub subresource: Text,
    /// When it last changed the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

impl Manager {
    /// Whether the two share one entry. An applier keeps its entry from one API version to the next.
    pub fn is(&self, other: &Self) -> bool {
        (&self.name, self.operation, &self.subresource) == (&other.name, other.operation, &other.subresource)
            && (self.operation == Operation::Apply || self.api_version == other.api_version)
    }
}

/// As a conflict names it: `"kubectl" with subresource "scale" using apps/v1`.
impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.name)?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {:?}", self.subresource)?;
        }
        if self.operation == Operation::Update {
            write!(f, " using {}", self.api_version)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum FieldsType {
    #[default]
    FieldsV1,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ManagedFieldsEntry {
    #[serde(flatten)]
    pub manager: Manager,
    fields_type: FieldsType,
    #[serde(default, rename = "fieldsV1")]
    pub fields: FieldSet,
    /// When it came to own them. The real server does not keep this, so an entry from a dump has none.
    #[serde(skip)]
    gained: Vec<(Option<Time>, FieldSet)>,
}

impl ManagedFieldsEntry {
    pub fn new(manager: Manager) -> Self {
        Self { manager, ..Self::default() }
    }

    pub fn gain(&mut self, fields: &FieldSet, time: Option<Time>) {
        let mut new = fields.clone();
        new.subtract(&self.fields);
        if !new.is_empty() {
            self.fields.add(&new);
            self.gained.retain_mut(|(_, earlier)| {
                *earlier = earlier.intersection(&self.fields);
                earlier.subtract(&new);
                !earlier.is_empty()
            });
            self.gained.push((time, new));
        }
    }

    /// The conflicts that changing these fields would have with this manager.
    pub fn conflicts(&self, changed: &FieldSet) -> Vec<FieldConflict> {
        let gained: Vec<_> = self.gained.iter().map(|(time, it)| (*time, it.intersection(changed).paths())).collect();
        let conflict = |path| {
            let since = gained.iter().find(|(_, paths)| paths.contains(&path)).map_or(self.manager.time, |it| it.0);
            FieldConflict { path, owner: self.manager.clone(), since }
        };
        self.fields.intersection(changed).paths().into_iter().map(conflict).collect()
    }
}

/// Entries are equal if they give the same fields to the same manager, whenever that wrote.
impl PartialEq for ManagedFieldsEntry {
    fn eq(&self, other: &Self) -> bool {
        self.manager.is(&other.manager) && self.fields == other.fields
    }
}

/// A field that an apply would change, and that somebody else owns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldConflict {
    /// As in `.spec.replicas`.
    pub path: String,
    pub owner: Manager,
    pub since: Option<Time>,
}

/// The owners of one version's fields, or the notes that they follow from. The default is that nobody keeps track.
#[derive(Clone, Debug, Default)]
pub struct ManagedFields(Option<Arc<Ownership>>);

#[derive(Debug)]
pub struct Ownership {
    /// The write that made this version, unless `entries` was known from the start.
    pub note: Option<WriteNote>,
    pub entries: OnceLock<Arc<[ManagedFieldsEntry]>>,
}

#[derive(Clone, Debug)]
pub struct WriteNote {
    pub manager: Manager,
    /// The version that it replaced, with the notes of earlier writes.
    pub before: Option<Arc<Object>>,
    /// What the client sent, before the server added to it. A built-in controller's write is stored as it is.
    pub sent: Option<Arc<Object>>,
    /// How many versions are kept alive through `before`.
    pub depth: u8,
}

impl ManagedFields {
    pub fn known(entries: Arc<[ManagedFieldsEntry]>) -> Self {
        Self(Some(Arc::new(Ownership { note: None, entries: entries.into() })))
    }

    pub fn noted(note: WriteNote) -> Self {
        Self(Some(Arc::new(Ownership { note: Some(note), entries: OnceLock::new() })))
    }

    pub fn get(&self) -> Option<&Ownership> {
        self.0.as_deref()
    }
}

/// Two versions of an object are compared without their owners, so that comparing never has to work those out.
impl PartialEq for ManagedFields {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for ManagedFields {}

/// As on the real server, `[]` and `[{}]` clear the entries, and entries that cannot be read count as not given.
impl<'de> Deserialize<'de> for ManagedFields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        if json == serde_json::json!([{}]) {
            return Ok(Self::known(Arc::default()));
        }
        Ok(Vec::deserialize(json).map(|entries| Self::known(entries.into())).unwrap_or_default())
    }
}

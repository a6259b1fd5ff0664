//! What every object has: identity, versions, labels and owners.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{GroupKind, Labels, List, ManagedFields, Text, Time};

/// Names one object for the length of a run. A namesake created later has another id, as it has another uid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) u32);

impl Id {
    /// For an object that is not stored.
    pub(crate) const NONE: Self = Self(u32::MAX);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A UUID. Zero stands for none yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(pub u64, pub u64);

impl Uid {
    pub fn is_set(self) -> bool {
        self != Self::default()
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self(high, low) = self;
        let (a, b, c) = (high >> 32, high >> 16 & 0xffff, high & 0xffff);
        write!(f, "{a:08x}-{b:04x}-{c:04x}-{:04x}-{:012x}", low >> 48, low & 0xffff_ffff_ffff)
    }
}

impl Serialize for Uid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A uid that is no UUID, as in a redacted dump, is mapped to one: only equality matters.
impl<'de> Deserialize<'de> for Uid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Text::deserialize(deserializer)?;
        Ok(match u128::from_str_radix(&text.replace('-', ""), 16) {
            _ if text.is_empty() => Self::default(),
            Ok(bits) if text.len() == 36 => Self((bits >> 64) as u64, bits as u64),
            _ => Self(super::fnv(text.as_bytes()), 1),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Uid,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub controller: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub block_owner_deletion: bool,
    /// The owner in this run's store, if it was ever there.
    #[serde(skip)]
    pub id: Option<Id>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Text,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub generate_name: Text,
    /// Empty for kinds that have none, such as Node.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: Text,
    pub uid: Uid,
    /// The number of its last write. In a request it is a precondition, and zero stands for none.
    #[serde(skip_serializing, deserialize_with = "read_version")]
    pub resource_version: u64,
    pub generation: i64,
    #[serde(rename = "creationTimestamp")]
    pub created: Time,
    /// For a pod, the time of the request plus the grace period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_grace_period_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub owner_references: List<OwnerRef>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub finalizers: List<Text>,
    /// Only the API server can write them out: see `ApiServer::render`.
    #[serde(skip_serializing)]
    pub managed_fields: ManagedFields,
}

impl Meta {
    pub fn named(namespace: &Text, name: impl Into<Text>) -> Self {
        Self { name: name.into(), namespace: namespace.clone(), ..Self::default() }
    }

    pub fn controller(&self) -> Option<&OwnerRef> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn controller_id(&self) -> Option<Id> {
        self.controller()?.id
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// When the deletion was asked for.
    pub fn deletion_requested(&self) -> Option<Time> {
        Some(self.deletion_timestamp? - super::seconds(self.deletion_grace_period_seconds.unwrap_or(0).into()))
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|own| own == name)
    }

    pub fn set_finalizer(&mut self, name: &str, present: bool) {
        if self.has_finalizer(name) != present {
            let others = self.finalizers.iter().filter(|own| *own != name).cloned();
            self.finalizers = others.chain(present.then(|| name.into())).collect();
        }
    }

    pub fn retain_owners(&mut self, keep: impl Fn(&OwnerRef) -> bool) {
        self.owner_references = self.owner_references.iter().filter(|owner| keep(owner)).cloned().collect();
    }
}

impl OwnerRef {
    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind::of(&self.api_version, &self.kind)
    }
}

/// What is no number, as in a redacted dump, counts as none.
fn read_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let given = serde_json::Value::deserialize(deserializer)?;
    Ok(given.as_str().and_then(|it| it.parse().ok()).unwrap_or(0))
}

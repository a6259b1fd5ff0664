//! Status conditions.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{List, Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl fmt::Display for Truth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: Text,
    pub status: Truth,
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub reason: Text,
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub message: Text,
    #[serde(rename = "lastUpdateTime")]
    pub updated: Time,
    #[serde(rename = "lastTransitionTime")]
    pub since: Time,
}

impl Condition {
    pub fn new(name: &'static str, status: impl Into<Truth>, reason: &'static str, message: Text, now: Time) -> Self {
        let (name, reason) = (Text::new_static(name), Text::new_static(reason));
        Self { name, status: status.into(), reason, message, updated: now.stored(), since: now.stored() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions(List<Condition>);

impl Conditions {
    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.name == name)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|condition| condition.status == Truth::True)
    }

    /// The reason of a condition, or the empty string.
    pub fn reason(&self, name: &str) -> &str {
        self.get(name).map_or("", |condition| &condition.reason)
    }

    /// Sets a condition, unless its status and reason stay as they are (upstream: `SetDeploymentCondition`).
    pub fn set(&mut self, new: Condition) {
        if self.get(&new.name).is_none_or(|old| old.status != new.status || old.reason != new.reason) {
            self.refresh(new);
        }
    }

    /// Sets a condition in any case, and moves it to the end. Its transition time moves only with its status.
    pub fn refresh(&mut self, mut new: Condition) {
        if let Some(old) = self.get(&new.name).filter(|old| old.status == new.status) {
            new.since = old.since;
        }
        let name = new.name.clone();
        self.0 = self.0.iter().filter(|old| old.name != name).cloned().chain([new]).collect();
    }

    pub fn remove(&mut self, name: &str) {
        if self.get(name).is_some() {
            self.0 = self.0.iter().filter(|old| old.name != name).cloned().collect();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter()
    }
}

//! A StatefulSet's pods by ordinal, kept between syncs so that none has to walk them all.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{Object, Text, Time},
    controllers::history::label_of,
};

/// The most missing ordinals that one sync handles. Creating their pods triggers the next sync.
const MOST_MISSING: usize = 5000;

#[derive(Clone, Default)]
pub struct PodIndex {
    pub pods: BTreeMap<i64, Arc<Object>>,
    /// The ordinals whose pod is terminating or not available (upstream: `isUnavailable`).
    pub unavailable: BTreeSet<i64>,
    /// The ordinals whose pod was created or changed since the last successful sync.
    pub changed: BTreeSet<i64>,
    /// The wanted ordinals that have no pod.
    pub missing: BTreeSet<i64>,
    /// The wanted ordinals, and how far they have been searched for missing pods.
    wanted: Range<i64>,
    searched_to: i64,
    /// The pods that are not terminating, by the name of their revision.
    revisions: BTreeMap<Text, BTreeSet<i64>>,
}

impl PodIndex {
    pub fn new(wanted: Range<i64>) -> Self {
        Self { searched_to: wanted.start, wanted, ..Self::default() }
    }

    /// Sets or removes the pod of an ordinal. The pod counts as unavailable until the next refresh.
    pub fn set(&mut self, ordinal: i64, pod: Option<&Arc<Object>>) {
        if let Some(ordinals) = self.pods.remove(&ordinal).and_then(|old| self.revisions.get_mut(label_of(&old))) {
            ordinals.remove(&ordinal);
        }
        let Some(pod) = pod else {
            self.unavailable.remove(&ordinal);
            if self.wanted.contains(&ordinal) {
                self.missing.insert(ordinal);
            }
            return;
        };
        self.pods.insert(ordinal, pod.clone());
        self.missing.remove(&ordinal);
        self.unavailable.insert(ordinal);
        self.changed.insert(ordinal);
        if !pod.meta.is_deleting() {
            self.revisions.entry(label_of(pod).into()).or_default().insert(ordinal);
        }
    }

    /// Brings `unavailable` and `missing` up to date.
    pub fn refresh(&mut self, min_ready: Duration, now: Time) {
        let is_available =
            |it: &Object| it.is_active_pod() && it.pod().is_some_and(|pod| pod.is_available(min_ready, now));
        self.unavailable.retain(|ordinal| !self.pods.get(ordinal).is_some_and(|pod| is_available(pod)));
        while self.searched_to < self.wanted.end && self.missing.len() < MOST_MISSING {
            if !self.pods.contains_key(&self.searched_to) {
                self.missing.insert(self.searched_to);
            }
            self.searched_to += 1;
        }
    }

    /// How many pods are on a revision and not terminating.
    pub fn count_on(&self, revision: &str) -> i64 {
        self.revisions.get(revision).map_or(0, |ordinals| ordinals.len() as i64)
    }

    /// For each revision but this one, the ordinals of its pods.
    pub fn not_on(&self, revision: &str) -> impl Iterator<Item = &BTreeSet<i64>> {
        self.revisions.iter().filter(move |(name, _)| *name != revision).map(|(_, ordinals)| ordinals)
    }
}

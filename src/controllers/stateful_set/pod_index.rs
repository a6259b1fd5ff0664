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

/// No more vacancies than this are looked at in one sync. The arrival of their pods wakes the next.
const MOST_VACANT: usize = 5000;

#[derive(Clone, Default)]
pub struct PodIndex {
    pub pods: BTreeMap<i64, Arc<Object>>,
    /// The ordinals whose pod is terminating or not available (upstream: `isUnavailable`).
    pub down: BTreeSet<i64>,
    /// The ordinals whose pod has come or changed since the last sync that went through.
    pub changed: BTreeSet<i64>,
    /// The wanted ordinals that have no pod.
    pub vacant: BTreeSet<i64>,
    /// The wanted ordinals, and how far they have been searched for vacancies.
    wanted: Range<i64>,
    searched_to: i64,
    /// The pods that are not terminating, by the name of their revision.
    revisions: BTreeMap<Text, BTreeSet<i64>>,
}

impl PodIndex {
    pub fn new(wanted: Range<i64>) -> Self {
        Self { searched_to: wanted.start, wanted, ..Self::default() }
    }

    /// Gives an ordinal its pod, or with `None` takes that away. The pod is down until the next review.
    pub fn set(&mut self, ordinal: i64, pod: Option<&Arc<Object>>) {
        if let Some(ordinals) = self.pods.remove(&ordinal).and_then(|old| self.revisions.get_mut(label_of(&old))) {
            ordinals.remove(&ordinal);
        }
        let Some(pod) = pod else {
            self.down.remove(&ordinal);
            return self.vacant.extend(Some(ordinal).filter(|it| self.wanted.contains(it)));
        };
        self.pods.insert(ordinal, pod.clone());
        self.vacant.remove(&ordinal);
        self.down.insert(ordinal);
        self.changed.insert(ordinal);
        if !pod.meta.is_deleting() {
            self.revisions.entry(label_of(pod).into()).or_default().insert(ordinal);
        }
    }

    /// Brings `down` and `vacant` up to date.
    pub fn review(&mut self, min_ready: Duration, now: Time) {
        let serves = |it: &Object| it.is_active_pod() && it.pod().is_some_and(|pod| pod.is_available(min_ready, now));
        self.down.retain(|ordinal| !self.pods.get(ordinal).is_some_and(|pod| serves(pod)));
        while self.searched_to < self.wanted.end && self.vacant.len() < MOST_VACANT {
            self.vacant.extend(Some(self.searched_to).filter(|it| !self.pods.contains_key(it)));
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

//! A DaemonSet's pods by node, kept between syncs so that each looks only at the nodes where something is going on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use super::placing::{Fit, Slot, fit, is_bound};
use crate::{
    api::{Id, Kind, Object, Text, Time, Uid, seconds},
    apiserver::Store,
    controllers::history::label_of,
};

/// A node is *at rest* if it is eligible and has one pod, which is available. It stays so until a change is seen.
#[derive(Clone, Default)]
pub struct PodIndex {
    /// That of the newest template.
    pub hash: Text,
    /// Bound before unbound, then the oldest first. Those that are both deleted and finished are left out.
    pods: FxHashMap<Text, Vec<Arc<Object>>>,
    /// The nodes at rest, each with the uid of its pod.
    resting: FxHashMap<Text, Uid>,
    /// Those of them whose pod is old. Uids come from the seed, so their order is a random one.
    outdated: BTreeSet<(Uid, Text)>,
    /// The nodes that are not at rest, and have a pod or may need one.
    busy: BTreeMap<Text, Fit>,
}

impl PodIndex {
    pub fn new(store: &Store, hash: &str, pods: Vec<Arc<Object>>) -> Self {
        let mut pod_index = Self { hash: hash.into(), ..Self::default() };
        store.all(Kind::Node).for_each(|node| pod_index.disturb(&node.meta.name));
        pods.iter().for_each(|pod| pod_index.follow(pod, Some(pod)));
        pod_index
    }

    /// Has the next sync look at a node.
    pub fn disturb(&mut self, node: &Text) {
        if let Some(pod) = self.resting.remove(node) {
            self.outdated.remove(&(pod, node.clone()));
        }
        self.busy.insert(node.clone(), Fit::Missing);
    }

    /// Puts a pod's present version, if it has one, in the place of an earlier one.
    pub fn follow(&mut self, earlier: &Object, present: Option<&Arc<Object>>) {
        if let Some(node) = node_of(earlier) {
            self.disturb(node);
            self.pods.entry(node.clone()).or_default().retain(|it| it.id != earlier.id);
        }
        let present = present.filter(|it| !(it.meta.is_deleting() && it.pod().is_some_and(|pod| pod.is_finished())));
        if let Some((pod, node)) = present.and_then(|pod| Some((pod, node_of(pod)?))) {
            self.disturb(node);
            let pods = self.pods.entry(node.clone()).or_default();
            pods.push(pod.clone());
            pods.sort_by(|a, b| (!is_bound(a), a.seniority()).cmp(&(!is_bound(b), b.seniority())));
        }
    }

    /// Judges each busy node afresh, and sets aside those where there is nothing to do.
    pub fn review(&mut self, store: &Store, set: &Object, now: Time) {
        let serves = |it: &Object| {
            it.is_active_pod() && it.pod().is_some_and(|it| it.is_available(seconds(set.min_ready_seconds()), now))
        };
        self.busy.retain(|node, verdict| {
            *verdict = store.find(Kind::Node, "", node).map_or(Fit::Missing, |node| fit(set, node));
            match (*verdict, self.pods.get(node).map_or(&[][..], Vec::as_slice)) {
                (Fit::Eligible, [pod]) if serves(pod) => {
                    self.resting.insert(node.clone(), pod.meta.uid);
                    self.outdated.extend((label_of(pod) != self.hash).then(|| (pod.meta.uid, node.clone())));
                    false
                }
                (verdict, pods) => verdict == Fit::Eligible || !pods.is_empty(),
            }
        });
    }

    pub fn has_pod_on(&self, node: &str) -> bool {
        self.pods.get(node).is_some_and(|pods| pods.iter().any(|pod| is_bound(pod)))
    }

    pub fn busy(&self) -> impl Iterator<Item = Slot<'_>> {
        self.busy.iter().map(|(node, &fit)| Slot { node, fit, pods: self.pods.get(node).map_or(&[], Vec::as_slice) })
    }

    /// How many nodes are at rest.
    pub fn resting(&self) -> i64 {
        self.resting.len() as i64
    }

    /// How many of those have an old pod.
    pub fn outdated(&self) -> i64 {
        self.outdated.len() as i64
    }

    /// Those nodes and their pods, in the order in which they are updated.
    pub fn next_to_update(&self) -> impl Iterator<Item = (&str, Id)> {
        self.outdated.iter().filter_map(|(_, node)| Some((node.as_str(), self.pods.get(node)?.first()?.id)))
    }
}

/// The node that a pod is on or is meant for.
fn node_of(object: &Object) -> Option<&Text> {
    object.pod().and_then(|pod| if pod.is_scheduled() { Some(&pod.node) } else { pod.spec.only_node() })
}

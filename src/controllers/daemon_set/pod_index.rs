//! A DaemonSet's pods by node, kept between syncs so that each looks only at the nodes where something is going on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use super::placement::{Fit, Slot, fit, is_bound};
use crate::{
    api::{Id, Kind, Object, Text, Time, Uid, seconds},
    apiserver::Store,
    controllers::history::label_of,
};

/// A node is *steady* if it is eligible and has exactly one pod, which is available. Any other node is *dirty*.
#[derive(Clone, Default)]
pub struct PodIndex {
    /// The hash of the newest template.
    pub hash: Text,
    /// Bound before unbound, then the oldest first. Those that are both deleted and finished are left out.
    pods: FxHashMap<Text, Vec<Arc<Object>>>,
    /// The steady nodes, each with the uid of its pod.
    steady: FxHashMap<Text, Uid>,
    /// The steady nodes whose pod is old. Uids come from the seed, so the order is random.
    outdated: BTreeSet<(Uid, Text)>,
    /// The dirty nodes that have a pod or may need one.
    dirty: BTreeMap<Text, Fit>,
}

impl PodIndex {
    pub fn new(store: &Store, hash: &str, pods: Vec<Arc<Object>>) -> Self {
        let mut pod_index = Self { hash: hash.into(), ..Self::default() };
        for node in store.all(Kind::Node) {
            pod_index.mark_dirty(&node.meta.name);
        }
        for pod in pods.iter() {
            pod_index.update_pod(pod, Some(pod));
        }
        pod_index
    }

    /// Makes the next sync look at this node.
    pub fn mark_dirty(&mut self, node: &Text) {
        if let Some(pod) = self.steady.remove(node) {
            self.outdated.remove(&(pod, node.clone()));
        }
        self.dirty.insert(node.clone(), Fit::Missing);
    }

    /// Replaces a pod's earlier state with its present one. `None` means that the pod is gone.
    pub fn update_pod(&mut self, earlier: &Object, present: Option<&Arc<Object>>) {
        if let Some(node) = node_of(earlier) {
            self.mark_dirty(node);
            self.pods.entry(node.clone()).or_default().retain(|it| it.id != earlier.id);
        }
        let present = present.filter(|it| !(it.meta.is_deleting() && it.pod().is_some_and(|pod| pod.is_finished())));
        if let Some((pod, node)) = present.and_then(|pod| Some((pod, node_of(pod)?))) {
            self.mark_dirty(node);
            let pods = self.pods.entry(node.clone()).or_default();
            pods.push(pod.clone());
            pods.sort_by(|a, b| (!is_bound(a), a.seniority()).cmp(&(!is_bound(b), b.seniority())));
        }
    }

    /// Checks each dirty node again, and marks it as steady if there is nothing to do on it.
    pub fn refresh(&mut self, store: &Store, set: &Object, now: Time) {
        let is_available = |it: &Object| {
            it.is_active_pod() && it.pod().is_some_and(|it| it.is_available(seconds(set.min_ready_seconds()), now))
        };
        self.dirty.retain(|node, verdict| {
            *verdict = store.find(Kind::Node, "", node).map_or(Fit::Missing, |node| fit(set, node));
            match (*verdict, self.pods.get(node).map_or(&[][..], Vec::as_slice)) {
                (Fit::Eligible, [pod]) if is_available(pod) => {
                    self.steady.insert(node.clone(), pod.meta.uid);
                    if label_of(pod) != self.hash {
                        self.outdated.insert((pod.meta.uid, node.clone()));
                    }
                    false
                }
                (verdict, pods) => verdict == Fit::Eligible || !pods.is_empty(),
            }
        });
    }

    pub fn has_pod_on(&self, node: &str) -> bool {
        self.pods.get(node).is_some_and(|pods| pods.iter().any(|pod| is_bound(pod)))
    }

    pub fn dirty(&self) -> impl Iterator<Item = Slot<'_>> {
        self.dirty.iter().map(|(node, &fit)| Slot { node, fit, pods: self.pods.get(node).map_or(&[], Vec::as_slice) })
    }

    /// How many nodes are steady.
    pub fn steady(&self) -> i64 {
        self.steady.len() as i64
    }

    /// How many steady nodes have an old pod.
    pub fn outdated(&self) -> i64 {
        self.outdated.len() as i64
    }

    /// The steady nodes with old pods, in the order in which they are updated.
    pub fn next_to_update(&self) -> impl Iterator<Item = (&str, Id)> {
        self.outdated.iter().filter_map(|(_, node)| Some((node.as_str(), self.pods.get(node)?.first()?.id)))
    }
}

/// The node that a pod is on or is meant for.
fn node_of(object: &Object) -> Option<&Text> {
    object.pod().and_then(|pod| if pod.is_scheduled() { Some(&pod.node) } else { pod.spec.only_node() })
}

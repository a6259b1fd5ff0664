//! The pods that have preempted others, and wait for them to stop (upstream: the `nominator`).
//!
//! Such a pod is counted on its node, so that no pod of the same or a lower priority takes the room.

use std::{collections::BTreeMap, sync::Arc};

use super::node_cache::NodeCache;
use crate::api::{Id, Object, Text};

/// By priority: each pod as it will be once it is bound.
#[derive(Clone, Default)]
pub struct Nominations(BTreeMap<(i32, Id), Arc<Object>>);

fn key_of(pod: &Object) -> (i32, Id) {
    (pod.pod_spec().map_or(0, |spec| spec.priority()), pod.id)
}

impl Nominations {
    pub fn add(&mut self, pod: &Object, node: &Text, node_cache: &mut NodeCache) {
        let mut placed = pod.clone();
        placed.edit_pod(|pod| pod.node = node.clone());
        let placed = Arc::new(placed);
        node_cache.add_pod(&placed);
        self.0.insert(key_of(pod), placed);
    }

    /// Gives up a pod's room, and returns the node on which it was.
    pub fn remove(&mut self, pod: &Object, node_cache: &mut NodeCache) -> Option<Text> {
        let placed = self.0.remove(&key_of(pod))?;
        node_cache.remove_pod(pod.id);
        Some(placed.pod()?.node.clone())
    }

    pub fn has(&self, pod: &Object) -> bool {
        self.0.contains_key(&key_of(pod))
    }

    /// The pods whose room a pod of this priority may take.
    pub fn below(&self, priority: i32) -> Vec<Arc<Object>> {
        self.0.range(..(priority, Id(0))).map(|(_, pod)| pod.clone()).collect()
    }

    /// Those to try again when a pod has left a node: the ones that wait for that node, and the first of all.
    pub fn after_departure_from(&self, node: &str) -> impl Iterator<Item = Id> {
        let is_there = move |it: &&Arc<Object>| it.pod().is_some_and(|pod| pod.node == node);
        self.0.values().rev().filter(is_there).chain(self.0.values().next_back()).map(|it| it.id)
    }

    pub fn all(&self) -> impl Iterator<Item = Id> {
        self.0.values().rev().map(|it| it.id)
    }
}

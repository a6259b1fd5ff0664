//! The pods that fit nowhere, until something changes (upstream: `unschedulablePods`).
//!
//! Identical pods form a group, and only the first is retried. So room for one pod costs one attempt, not thousands.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use super::topology::has_rules;
use crate::{
    api::{Id, Object, PodSpec, fnv},
    runtime::Queue,
};

#[derive(Clone, Default)]
pub struct UnschedulablePods {
    groups: BTreeMap<GroupKey, BTreeSet<Id>>,
    group_keys: BTreeMap<Id, GroupKey>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    /// It has affinity or spread rules, so scheduling another pod may make it schedulable.
    depends_on_other_pods: bool,
    priority: i32,
    spec: u64,
    labels: u64,
}

impl UnschedulablePods {
    /// Adds a pod, and returns the next one in its group.
    pub fn add(&mut self, pod: &Object, spec: &PodSpec) -> Option<Id> {
        let key = self.group_keys.entry(pod.id).or_insert_with(|| GroupKey {
            depends_on_other_pods: has_rules(spec),
            priority: spec.priority(),
            spec: spec.digest(),
            labels: fnv(format!("{}/{}", pod.meta.namespace, pod.meta.labels).as_bytes()),
        });
        let group = self.groups.entry(*key).or_default();
        group.insert(pod.id);
        group.range((Bound::Excluded(pod.id), Bound::Unbounded)).next().copied()
    }

    /// Removes a pod, and returns the first one that is left in its group.
    pub fn remove(&mut self, pod: Id) -> Option<Id> {
        let key = self.group_keys.remove(&pod)?;
        let group = self.groups.get_mut(&key)?;
        group.remove(&pod);
        let head = group.first().copied();
        if head.is_none() {
            self.groups.remove(&key);
        }
        head
    }

    /// The pods to retry when anything may have made room.
    pub fn all_to_retry(&self) -> Vec<Id> {
        self.to_retry_from(GroupKey::default())
    }

    /// Retries the pods that have rules about other pods.
    pub fn wake_dependent_on_other_pods(&self, queue: &mut Queue) {
        for pod in self.to_retry_from(GroupKey { depends_on_other_pods: true, ..GroupKey::default() }) {
            queue.wake(pod);
        }
    }

    /// The highest priority comes first. A group that outranks another sends several pods, so that the other does not
    /// take room between them.
    fn to_retry_from(&self, first: GroupKey) -> Vec<Id> {
        const SEVERAL: usize = 16;
        let lowest = self.groups.range(first..).map(|(key, _)| key.priority).min();
        let mut pods = Vec::new();
        for (key, group) in self.groups.range(first..) {
            let count = if Some(key.priority) == lowest { 1 } else { SEVERAL };
            pods.extend(group.iter().take(count).map(|&pod| (Reverse(key.priority), pod)));
        }
        pods.sort_unstable();
        pods.into_iter().map(|(_, pod)| pod).collect()
    }
}

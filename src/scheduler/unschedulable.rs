//! The pods that fit nowhere, until something changes (upstream: `unschedulablePods`).
//!
//! Identical pods form a group, and only the first is retried. So room for one pod costs one attempt, not thousands.

use std::{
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
    spec: u64,
    labels: u64,
}

impl UnschedulablePods {
    /// Adds a pod, and returns the next one in its group.
    pub fn add(&mut self, pod: &Object, spec: &PodSpec) -> Option<Id> {
        let key = self.group_keys.entry(pod.id).or_insert_with(|| GroupKey {
            depends_on_other_pods: has_rules(spec),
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

    pub fn wake_all(&self, queue: &mut Queue) {
        self.wake_from(GroupKey::default(), queue);
    }

    /// Retries the pods that have rules about other pods.
    pub fn wake_dependent_on_other_pods(&self, queue: &mut Queue) {
        self.wake_from(GroupKey { depends_on_other_pods: true, ..GroupKey::default() }, queue);
    }

    fn wake_from(&self, first: GroupKey, queue: &mut Queue) {
        let mut heads: Vec<Id> = self.groups.range(first..).filter_map(|(_, group)| group.first().copied()).collect();
        heads.sort_unstable();
        for head in heads {
            queue.wake(head);
        }
    }
}

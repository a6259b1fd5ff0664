//! The pods that fit nowhere, until something changes (upstream: `unschedulablePods`).
//!
//! Identical pods stand in one line and only its head is woken, so one freed place costs one attempt, not thousands.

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
pub struct Parking {
    lines: BTreeMap<Shape, BTreeSet<Id>>,
    shapes: BTreeMap<Id, Shape>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    /// The arrival of another pod may let it in.
    sociable: bool,
    spec: u64,
    labels: u64,
}

impl Parking {
    /// Parks a pod, and returns the one behind it.
    pub fn enter(&mut self, pod: &Object, spec: &PodSpec) -> Option<Id> {
        let shape = self.shapes.entry(pod.id).or_insert_with(|| Shape {
            sociable: has_rules(spec),
            spec: spec.digest(),
            labels: fnv(format!("{}/{}", pod.meta.namespace, pod.meta.labels).as_bytes()),
        });
        let line = self.lines.entry(*shape).or_default();
        line.insert(pod.id);
        line.range((Bound::Excluded(pod.id), Bound::Unbounded)).next().copied()
    }

    /// Takes a pod out of its line, and returns the head of what is left.
    pub fn leave(&mut self, pod: Id) -> Option<Id> {
        let shape = self.shapes.remove(&pod)?;
        let line = self.lines.get_mut(&shape)?;
        line.remove(&pod);
        let head = line.first().copied();
        if head.is_none() {
            self.lines.remove(&shape);
        }
        head
    }

    pub fn wake_all(&self, queue: &mut Queue) {
        self.wake_from(Shape::default(), queue);
    }

    /// Wakes those that have rules about other pods.
    pub fn wake_sociable(&self, queue: &mut Queue) {
        self.wake_from(Shape { sociable: true, ..Shape::default() }, queue);
    }

    fn wake_from(&self, first: Shape, queue: &mut Queue) {
        let mut heads: Vec<Id> = self.lines.range(first..).filter_map(|(_, line)| line.first().copied()).collect();
        heads.sort_unstable();
        heads.into_iter().for_each(|head| queue.wake(head));
    }
}

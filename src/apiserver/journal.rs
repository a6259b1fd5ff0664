//! Every write, with its cause. The timeline, `why`, findings, plots and invariants all read this.

use std::{num::NonZeroU32, sync::Arc};

use super::Why;
use crate::api::{Id, Object, Phase, Time};

/// The number of a write, from 1. It is also the resource version that the write gave its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(NonZeroU32);

impl EntryId {
    pub fn number(self) -> usize {
        self.0.get() as usize
    }
}

/// Who wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// It was there at the start.
    Start,
    /// A command, counted from 1.
    Step(u32),
    /// A controller, by its place in the cluster: see [`Cluster::actor_name`](super::Cluster::actor_name).
    Controller(u8),
    Fault,
}

/// What a write did. If it did several of these, the first listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    Created,
    /// Its deletion was asked for. It is `gone` at once unless a grace period or a finalizer holds it.
    Deleted {
        gone: bool,
    },
    /// It went, some time after its deletion was asked for.
    Removed,
    Retemplated,
    Scaled,
    Respecified,
    Adopted,
    Released,
    Bound,
    Unschedulable,
    Finished,
    Ready,
    Unready,
    Started,
    /// Labels, annotations, finalizers or owners that are not the controller.
    Relabelled,
    Status,
}

impl WriteKind {
    pub fn of_update(old: &Object, new: &Object, spec_differs: bool) -> Self {
        let controller = |object: &Object| object.meta.controller().map(|owner| owner.uid);
        // Their data is their spec.
        let has_other_data = matches!(new.kind(), "ConfigMap" | "Secret") && old.body != new.body;
        if spec_differs || has_other_data {
            return match () {
                () if old.template() != new.template() => Self::Retemplated,
                () if old.replicas() != new.replicas() => Self::Scaled,
                () => Self::Respecified,
            };
        }
        if controller(old) != controller(new) {
            return if controller(new).is_some() { Self::Adopted } else { Self::Released };
        }
        match old.pod().zip(new.pod()) {
            Some((old, new)) if old.node != new.node => Self::Bound,
            Some((old, new)) if old.is_finished() != new.is_finished() => Self::Finished,
            Some((old, new)) if old.status.ready != new.status.ready => {
                if new.status.ready {
                    Self::Ready
                } else {
                    Self::Unready
                }
            }
            Some((old, new)) if old.status.phase != new.status.phase && new.status.phase == Phase::Running => {
                Self::Started
            }
            Some((old, new)) if old != new && new.status.unschedulable.is_some() => Self::Unschedulable,
            _ if old.meta != new.meta => Self::Relabelled,
            _ => Self::Status,
        }
    }

    pub fn is_deletion(self) -> bool {
        matches!(self, Self::Deleted { .. })
    }

    /// The object no longer exists after it.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Deleted { gone: true } | Self::Removed)
    }
}

/// The write that set what is being worked toward, and the command that it goes back to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Goal {
    pub entry: Option<EntryId>,
    pub step: Option<NonZeroU32>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: EntryId,
    pub time: Time,
    pub object: Id,
    pub kind: WriteKind,
    /// `spec.replicas` before and after; zeros for a kind that has none.
    pub replicas: (i32, i32),
    pub actor: Actor,
    /// The object that the controller was reconciling.
    pub author: Option<Id>,
    pub why: Why,
    pub goal: Goal,
    /// The write that woke the actor, or that made it set the timer that did.
    pub trigger: Option<EntryId>,
    /// The write to this object before this one.
    pub previous: Option<EntryId>,
}

impl Entry {
    /// The command responsible, counted from 1.
    pub fn step(&self) -> Option<u32> {
        self.goal.step.map(NonZeroU32::get)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    entries: Vec<Entry>,
    /// The object before and after each update by a command, and each change of a pod template.
    versions: Vec<(EntryId, [Arc<Object>; 2])>,
    forgotten: usize,
}

impl Journal {
    pub fn with_capacity(writes: usize) -> Self {
        Self { entries: Vec::with_capacity(writes), ..Self::default() }
    }

    /// How many writes there have been.
    pub fn len(&self) -> usize {
        self.forgotten + self.entries.len()
    }

    pub fn get(&self, id: EntryId) -> Option<&Entry> {
        self.entries.get(id.number().checked_sub(self.forgotten + 1)?)
    }

    /// The entries after the first `count`.
    pub fn since(&self, count: usize) -> &[Entry] {
        &self.entries[count.saturating_sub(self.forgotten)..]
    }

    pub fn all(&self) -> &[Entry] {
        &self.entries
    }

    /// An entry and those that led to it, each being the `link` of the one before.
    pub fn chain(&self, from: Option<EntryId>, link: fn(&Entry) -> Option<EntryId>) -> impl Iterator<Item = &Entry> {
        std::iter::successors(from.and_then(|id| self.get(id)), move |entry| self.get(link(entry)?))
    }

    pub fn next_id(&self) -> EntryId {
        EntryId(NonZeroU32::MIN.saturating_add(self.len() as u32))
    }

    pub fn push(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// Keeps the object as it was before the next entry, and as that leaves it.
    pub fn keep_versions(&mut self, versions: [Arc<Object>; 2]) {
        self.versions.push((self.next_id(), versions));
    }

    /// The object before and after a command's update, or a change of its pod template.
    pub fn versions(&self, entry: &Entry) -> Option<&[Arc<Object>; 2]> {
        Some(&self.versions[self.versions.binary_search_by_key(&entry.id, |it| it.0).ok()?].1)
    }

    pub fn forget(&mut self) {
        self.forget_all_but(0);
    }

    pub fn forget_all_but(&mut self, latest: usize) {
        self.forgotten += self.entries.drain(..self.entries.len().saturating_sub(latest)).len();
        self.versions.drain(..self.versions.partition_point(|it| it.0.number() <= self.forgotten));
    }
}

//! A set of objects with its indexes: the API server's store, or a controller's cache of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use rustc_hash::FxHashMap;

use crate::api::{Id, Kind, Object, Text, Time, catalog};

#[derive(Clone, Debug, Default)]
pub struct View {
    objects: Vec<Option<Arc<Object>>>,
    by_name: FxHashMap<Name, Id>,
    by_kind: [BTreeSet<Id>; Kind::COUNT],
    /// Those that no controller owns, and one might adopt.
    orphans: [BTreeSet<Id>; Kind::COUNT],
    families: FxHashMap<Id, Family>,
}

/// Kind, namespace and name.
type Name = (Text, Text, Text);

#[derive(Clone, Debug, Default)]
struct Family {
    dependents: BTreeSet<Id>,
    pods: Tally,
}

/// The counts of the pods that one object controls, kept as the pods change so that nobody has to scan them.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Neither being deleted nor finished.
    pub active: i64,
    /// Active and ready.
    pub ready: i64,
    /// Being deleted, and not yet finished.
    pub terminating: i64,
    ready_since: BTreeMap<Time, i64>,
}

static NO_PODS: Tally = Tally { active: 0, ready: 0, terminating: 0, ready_since: BTreeMap::new() };

impl Tally {
    fn too_fresh(&self, min_ready: Duration, now: Time) -> impl Iterator<Item = (&Time, &i64)> {
        let fresh = (!min_ready.is_zero())
            .then(|| self.ready_since.range((Bound::Excluded(now - min_ready), Bound::Unbounded)));
        fresh.into_iter().flatten()
    }

    /// How many have been ready for `min_ready`.
    pub fn available(&self, min_ready: Duration, now: Time) -> i64 {
        self.ready - self.too_fresh(min_ready, now).map(|(_, count)| count).sum::<i64>()
    }

    /// When the next ready pod will have been so for `min_ready`.
    pub fn next_available(&self, min_ready: Duration, now: Time) -> Option<Time> {
        self.too_fresh(min_ready, now).next().map(|(&since, _)| since + min_ready)
    }
}

/// What a pod adds to its controller's tally.
#[derive(Clone, Copy, PartialEq)]
struct Mark {
    controller: Id,
    terminating: bool,
    ready_since: Option<Time>,
}

impl Mark {
    fn of(object: &Object) -> Option<Self> {
        let pod = object.pod().filter(|pod| !pod.is_finished())?;
        let terminating = object.meta.is_deleting();
        let ready_since = (pod.status.ready && !terminating).then_some(pod.status.ready_since);
        Some(Self { controller: object.meta.controller_id()?, terminating, ready_since })
    }
}

fn name_of(object: &Object) -> Name {
    (object.kind().into(), object.meta.namespace.clone(), object.meta.name.clone())
}

impl View {
    pub fn get(&self, id: Id) -> Option<&Arc<Object>> {
        self.objects.get(id.index())?.as_ref()
    }

    /// Finds an object by name. For a kind that has no namespace, that argument is not looked at.
    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        let namespace = if catalog::by_kind(kind).is_none_or(|entry| entry.namespaced) { namespace } else { "" };
        self.get(*self.by_name.get(&(kind.into(), namespace.into(), name.into()))?)
    }

    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.by_kind[kind as usize].len()
    }

    /// Every object, in the order of creation.
    pub fn everything(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.iter().flatten()
    }

    /// The objects of one kind, in the order of creation.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.resolve(&self.by_kind[kind as usize])
    }

    pub fn orphans(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.resolve(&self.orphans[kind as usize])
    }

    /// What names `owner` in its owner references, whether or not that still exists.
    pub fn dependents(&self, owner: Id) -> impl Iterator<Item = &Arc<Object>> {
        self.families.get(&owner).into_iter().flat_map(|family| self.resolve(&family.dependents))
    }

    /// The objects of one kind whose controller is `owner`, in the order of creation.
    pub fn controlled(&self, owner: Id, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.dependents(owner).filter(move |it| it.class() == kind && it.meta.controller_id() == Some(owner))
    }

    pub fn controller_of(&self, object: &Object) -> Option<&Arc<Object>> {
        self.get(object.meta.controller_id()?)
    }

    pub fn tally(&self, controller: Id) -> &Tally {
        self.families.get(&controller).map_or(&NO_PODS, |family| &family.pods)
    }

    fn resolve<'a>(&'a self, ids: &'a BTreeSet<Id>) -> impl Iterator<Item = &'a Arc<Object>> {
        ids.iter().filter_map(|&id| self.get(id))
    }

    /// Stores a version of an object, or with `None` removes it. Returns the version before.
    pub(crate) fn put(&mut self, id: Id, object: Option<&Arc<Object>>) -> Option<Arc<Object>> {
        if self.objects.len() <= id.index() {
            self.objects.resize(id.index() + 1, None);
        }
        let before = std::mem::replace(&mut self.objects[id.index()], object.cloned());
        let (old, new) = (before.as_deref(), object.map(Arc::as_ref));
        match (old, new) {
            (None, Some(new)) => {
                self.by_name.insert(name_of(new), id);
                self.by_kind[new.class() as usize].insert(id);
            }
            (Some(old), None) => {
                // A cache that is being refilled may have met the successor first.
                if let std::collections::hash_map::Entry::Occupied(entry) = self.by_name.entry(name_of(old))
                    && *entry.get() == id
                {
                    entry.remove();
                }
                self.by_kind[old.class() as usize].remove(&id);
            }
            _ => {}
        }
        let (old_mark, new_mark) = (old.and_then(Mark::of), new.and_then(Mark::of));
        if old_mark != new_mark {
            old_mark.into_iter().for_each(|mark| self.count_pod(mark, -1));
            new_mark.into_iter().for_each(|mark| self.count_pod(mark, 1));
        }
        if old.zip(new).is_none_or(|(old, new)| !Arc::ptr_eq(&old.meta.owners, &new.meta.owners)) {
            old.into_iter().for_each(|old| self.unlink(old));
            new.into_iter().for_each(|new| self.link(new));
        }
        before
    }

    fn count_pod(&mut self, mark: Mark, sign: i64) {
        let tally = &mut self.families.entry(mark.controller).or_default().pods;
        *if mark.terminating { &mut tally.terminating } else { &mut tally.active } += sign;
        if let Some(since) = mark.ready_since {
            tally.ready += sign;
            let count = tally.ready_since.entry(since).or_default();
            *count += sign;
            if *count == 0 {
                tally.ready_since.remove(&since);
            }
        }
    }

    fn link(&mut self, object: &Object) {
        if object.meta.controller().is_none() {
            self.orphans[object.class() as usize].insert(object.id);
        }
        for owner in object.meta.owners.iter().filter_map(|owner| owner.id) {
            self.families.entry(owner).or_default().dependents.insert(object.id);
        }
    }

    fn unlink(&mut self, object: &Object) {
        self.orphans[object.class() as usize].remove(&object.id);
        for owner in object.meta.owners.iter().filter_map(|owner| owner.id) {
            self.families.entry(owner).or_default().dependents.remove(&object.id);
        }
    }
}

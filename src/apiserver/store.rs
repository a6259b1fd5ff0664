//! A set of objects with its indexes: the API server's store, or a controller's cache of it.

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    ops::Bound,
    sync::{Arc, OnceLock},
    time::Duration,
};

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{IdMap, IdSet};
use crate::api::{GroupKind, Id, Kind, Object, Pod, Text, Time, catalog};

#[derive(Clone, Debug, Default)]
pub struct Store {
    objects: IdMap<Arc<Object>>,
    /// Each with the hash of its name. The name itself is in the object.
    by_name: HashTable<(u64, Id)>,
    by_kind: [IdSet; Kind::COUNT],
    /// Those that no controller owns, and one might adopt.
    orphans: [IdSet; Kind::COUNT],
    families: FxHashMap<Id, Family>,
    /// The pods of each node, by its name. Few runs ask, so it is kept only from the first question on.
    by_node: OnceLock<FxHashMap<Text, IdSet>>,
}

#[derive(Clone, Debug, Default)]
struct Family {
    dependents: IdSet,
    /// Those of them that are not pods, and are few.
    others: IdSet,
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

/// The group is left out, so that namesakes in different groups are found together.
fn name_hash(kind: &str, namespace: &str, name: &str) -> u64 {
    FxBuildHasher.hash_one((kind, namespace, name))
}

fn node_of(object: &Object) -> Option<&Text> {
    object.pod().filter(|pod| pod.is_scheduled()).map(|pod| &pod.node)
}

impl Store {
    pub fn get(&self, id: Id) -> Option<&Arc<Object>> {
        self.objects.get(id)
    }

    /// Finds an object by name. For a kind that has no namespace, that argument is not looked at.
    pub fn find<'a>(&self, kind: impl Into<GroupKind<'a>>, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        let kind = kind.into();
        // A cache that is being refilled may have met a successor before it hears that the namesake has gone.
        self.namesakes(kind.kind, namespace, name).filter(|it| it.group_kind() == kind).max_by_key(|it| it.id)
    }

    /// The same for a kind whose group is not given. A built-in kind goes before a custom one of its name.
    pub fn find_in_any_group(&self, kind: &str, namespace: &str, name: &str) -> Option<&Arc<Object>> {
        let is_built_in = |it: &Object| !catalog::is_foreign(kind, it.api_version());
        self.namesakes(kind, namespace, name).max_by_key(|it| (is_built_in(it), it.id))
    }

    /// The objects of this kind and name, in any group, that are in this namespace or in none.
    fn namesakes(&self, kind: &str, namespace: &str, name: &str) -> impl Iterator<Item = &Arc<Object>> {
        let hashes = [namespace, ""].map(|namespace| name_hash(kind, namespace, name));
        let candidates =
            hashes.into_iter().flat_map(|hash| self.by_name.iter_hash(hash).filter(move |it| it.0 == hash));
        candidates
            .filter_map(|entry| self.get(entry.1))
            .filter(move |it| it.kind() == kind && it.name() == name && [namespace, ""].contains(&it.namespace()))
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.by_kind[kind as usize].len()
    }

    /// Every object, in the order of creation.
    pub fn everything(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.values()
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
        let family = self.families.get(&owner).map(|it| if kind == Kind::Pod { &it.dependents } else { &it.others });
        let dependents = family.into_iter().flat_map(|ids| self.resolve(ids));
        dependents.filter(move |it| it.built_in_kind() == kind && it.meta.controller_id() == Some(owner))
    }

    /// The pods that are bound to a node, in the order of creation.
    pub fn pods_on(&self, node: &str) -> impl Iterator<Item = (&Arc<Object>, &Pod)> + use<'_> {
        let index = || {
            let mut index: FxHashMap<Text, IdSet> = FxHashMap::default();
            let bound = self.all(Kind::Pod).filter_map(|it| Some((node_of(it)?, it.id)));
            bound.for_each(|(node, id)| index.entry(node.clone()).or_default().insert(id));
            index
        };
        let pods = self.by_node.get_or_init(index).get(node).into_iter().flat_map(|ids| self.resolve(ids));
        pods.filter_map(|it| Some((it, it.pod()?)))
    }

    pub fn controller_of(&self, object: &Object) -> Option<&Arc<Object>> {
        self.get(object.meta.controller_id()?)
    }

    pub fn tally(&self, controller: Id) -> &Tally {
        self.families.get(&controller).map_or(&NO_PODS, |family| &family.pods)
    }

    fn resolve<'a>(&'a self, ids: &'a IdSet) -> impl Iterator<Item = &'a Arc<Object>> {
        ids.iter().filter_map(|id| self.get(id))
    }

    /// Stores a version of an object, or with `None` removes it. Returns the version before.
    pub(crate) fn put(&mut self, id: Id, object: Option<&Arc<Object>>) -> Option<Arc<Object>> {
        let before = match object {
            Some(object) => self.objects.insert(id, object.clone()),
            None => self.objects.remove(id),
        };
        let (old, new) = (before.as_deref(), object.map(Arc::as_ref));
        match (old, new) {
            (None, Some(new)) => {
                let hash = name_hash(new.kind(), new.namespace(), new.name());
                self.by_name.insert_unique(hash, (hash, id), |entry| entry.0);
                self.by_kind[new.built_in_kind() as usize].insert(id);
            }
            (Some(old), None) => {
                if let Ok(entry) =
                    self.by_name.find_entry(name_hash(old.kind(), old.namespace(), old.name()), |entry| entry.1 == id)
                {
                    entry.remove();
                }
                self.by_kind[old.built_in_kind() as usize].remove(id);
            }
            _ => {}
        }
        if let Some(index) = self.by_node.get_mut()
            && let (left, came) = (old.and_then(node_of), new.and_then(node_of))
            && left != came
        {
            if let Some(pods) = left.and_then(|node| index.get_mut(node)) {
                pods.remove(id);
            }
            if let Some(node) = came {
                index.entry(node.clone()).or_default().insert(id);
            }
        }
        let (old_mark, new_mark) = (old.and_then(Mark::of), new.and_then(Mark::of));
        let moved = old.zip(new).is_none_or(|(old, new)| old.meta.owner_references != new.meta.owner_references);
        if moved || old_mark != new_mark {
            if let Some(mark) = old_mark {
                self.count_pod(mark, -1);
            }
            if moved && let Some(old) = old {
                self.unlink(old);
            }
            if moved && let Some(new) = new {
                self.link(new);
            }
            if let Some(mark) = new_mark {
                self.count_pod(mark, 1);
            }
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
            self.orphans[object.built_in_kind() as usize].insert(object.id);
        }
        for owner in object.meta.owner_references.iter().filter_map(|owner| owner.id) {
            let family = self.families.entry(owner).or_default();
            family.dependents.insert(object.id);
            if object.built_in_kind() != Kind::Pod {
                family.others.insert(object.id);
            }
        }
    }

    fn unlink(&mut self, object: &Object) {
        self.orphans[object.built_in_kind() as usize].remove(object.id);
        for owner in object.meta.owner_references.iter().filter_map(|owner| owner.id) {
            let family = self.families.entry(owner).or_default();
            family.dependents.remove(object.id);
            family.others.remove(object.id);
            if family.dependents.is_empty() {
                self.families.remove(&owner);
            }
        }
    }
}

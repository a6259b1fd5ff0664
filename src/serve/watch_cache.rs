//! The objects of each resource in the order in which they are listed, and their recent changes.
//!
//! Lists and watches read only this. A watch is a place in the history, so it costs a writer nothing.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    collections::{BTreeMap, VecDeque},
    rc::{Rc, Weak},
    sync::Arc,
};

use hyper::body::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;

use crate::{
    api::{GroupKind, Object, Text, Time},
    apiserver::rest::{EVENT, Resource},
};

/// A change counts as this many bytes, plus the size of its object if a client wrote it.
const LEAST_WEIGHT: usize = 4 << 10;
/// How much history each resource keeps: about 4,000 changes.
const KEPT: usize = 16 << 20;
/// How much it keeps for a watch that has fallen behind. Past that, the watch ends with 410.
const MOST: usize = 16 * KEPT;

/// One version of an object. Its JSON is made once, however many lists and watches send it.
pub struct Version {
    pub object: Arc<Object>,
    /// With the API version that was asked for first.
    pub json: OnceCell<(Text, Bytes)>,
}

impl Version {
    pub fn new(object: Arc<Object>) -> Rc<Self> {
        Rc::new(Self { object, json: OnceCell::new() })
    }

    pub fn number(&self) -> u64 {
        self.object.meta.resource_version
    }
}

pub struct Change {
    /// No watch sends it before this time. Only an operator under test has to wait.
    pub arrives: Time,
    pub before: Option<Rc<Version>>,
    pub after: Rc<Version>,
    pub removed: bool,
    weight: usize,
    parting: OnceCell<Rc<Version>>,
}

impl Change {
    /// What a `DELETED` event shows: the object as it last was, under this change's version.
    pub fn parting(&self) -> &Rc<Version> {
        match &self.before {
            // A pod's deletion is written down before it goes, even with no grace period.
            Some(before) if !self.removed || before.object.pod().is_none() => self.parting.get_or_init(|| {
                let mut object = Object::clone(&before.object);
                object.meta.resource_version = self.after.number();
                Version::new(Arc::new(object))
            }),
            _ => &self.after,
        }
    }
}

/// By `NAMESPACE/NAME`, which is etcd's order.
pub type Objects = BTreeMap<Text, Rc<Version>>;

pub fn key(namespace: &str, name: &str) -> Text {
    smol_str::format_smolstr!("{namespace}/{name}")
}

pub fn key_of(object: &Object) -> Text {
    key(&object.meta.namespace, object.name())
}

/// The version up to which a watch has been told everything.
pub type Cursor = Rc<Cell<u64>>;

#[derive(Default)]
pub struct History {
    pub objects: Objects,
    /// A client has listed or watched it.
    pub is_followed: bool,
    /// Wakes the watches.
    pub changed: Rc<Notify>,
    changes: VecDeque<Change>,
    /// The version of the last change that has been dropped.
    floor: u64,
    weight: usize,
    cursors: Vec<Weak<Cell<u64>>>,
}

impl History {
    /// Versions must rise from each call to the next.
    pub fn push(&mut self, object: Arc<Object>, removed: bool) {
        let (key, after) = (key_of(&object), Version::new(object));
        let before = if removed { self.objects.remove(&key) } else { self.objects.insert(key, after.clone()) };
        self.changes.push_back(Change {
            arrives: Time::default(),
            before,
            after,
            removed,
            weight: 0,
            parting: OnceCell::new(),
        });
        self.add_weight(LEAST_WEIGHT);
        self.changed.notify_waiters();
    }

    pub fn delay_last(&mut self, arrival: impl FnOnce(&Version) -> Time) {
        if let Some(last) = self.changes.back_mut() {
            last.arrives = arrival(&last.after);
        }
    }

    /// Counts some bytes against the last change, and drops what the history then has no room for.
    pub fn add_weight(&mut self, bytes: usize) {
        let Some(last) = self.changes.back_mut() else { return };
        last.weight += bytes;
        self.weight += bytes;
        if self.weight <= KEPT {
            return;
        }
        let slowest = self.cursors.iter().filter_map(Weak::upgrade).map(|it| it.get()).filter(|&it| it >= self.floor);
        let slowest = slowest.min().unwrap_or(u64::MAX);
        while let Some(oldest) = self.changes.front()
            && self.weight > if oldest.after.number() > slowest { MOST } else { KEPT }
        {
            (self.floor, self.weight) = (oldest.after.number(), self.weight - oldest.weight);
            self.changes.pop_front();
        }
    }

    /// Starts a watch after a version. The changes that it has yet to read are kept for as long as the cursor is.
    pub fn cursor(&mut self, version: u64) -> Cursor {
        let cursor = Rc::new(Cell::new(version));
        self.cursors.retain(|it| it.strong_count() > 0);
        self.cursors.push(Rc::downgrade(&cursor));
        cursor
    }

    /// The changes after a version, or the oldest version that still has them.
    pub fn since(&self, version: u64) -> Result<impl DoubleEndedIterator<Item = &Change>, u64> {
        if version < self.floor {
            return Err(self.floor);
        }
        Ok(self.changes.range(self.changes.partition_point(|change| change.after.number() <= version)..))
    }

    /// The objects as they were at a version, or the oldest version that is still known.
    pub fn at(&self, version: u64) -> Result<Cow<'_, Objects>, u64> {
        let mut objects = Cow::Borrowed(&self.objects);
        for change in self.since(version)?.rev() {
            let key = key_of(&change.after.object);
            match &change.before {
                Some(before) => objects.to_mut().insert(key, before.clone()),
                None => objects.to_mut().remove(&key),
            };
        }
        Ok(objects)
    }
}

/// The history of each API group and kind.
#[derive(Default)]
pub struct WatchCache(FxHashMap<(Text, Text), History>);

impl WatchCache {
    pub fn of(&mut self, resource: &Resource) -> &mut History {
        self.of_kind(resource.stored_kind())
    }

    pub fn holding(&mut self, object: &Object) -> &mut History {
        self.of_kind(object.group_kind())
    }

    pub fn events(&mut self) -> &mut History {
        self.of_kind(EVENT)
    }

    fn of_kind(&mut self, kind: GroupKind) -> &mut History {
        self.0.entry((kind.group.into(), kind.kind.into())).or_default()
    }

    /// Drops the JSON of a group's objects, since a changed definition may give them other defaults.
    pub fn forget_json(&mut self, group: &str) {
        let histories = self.0.iter_mut().filter(|((own, _), _)| own == group);
        for version in histories.flat_map(|(_, history)| history.objects.values_mut()) {
            *version = Version::new(version.object.clone());
        }
    }

    /// Has every watch look again, although nothing in its history has changed.
    pub fn wake_all(&self) {
        for history in self.0.values() {
            history.changed.notify_waiters();
        }
    }
}

//! The one way to be a controller.

use std::time::Duration;

use super::{Context, Objects};
use crate::{
    api::{ApiError, Id, Object, Time},
    apiserver::Store,
};

/// A level-triggered reconciler: it reads its cache, compares what is wanted with what is there, and writes.
///
/// A restart puts back the clone that was taken when it was added, so what it keeps in `self` is lost.
pub trait Controller: Clone + Send + 'static {
    /// Its name in the timeline, in events and in faults, such as `deployment-controller`.
    fn name(&self) -> &'static str;

    /// The kinds that it watches. The first is the one that it reconciles, and `*` stands for all.
    fn watches(&self) -> &'static [&'static str];

    /// Sees a change reach its cache, and says which keys that wakes.
    ///
    /// By default, an object of its own kind wakes itself, and any other wakes its controller if that is of its kind.
    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        queue.wake_self_or_controller(change, self.watches().first().copied().unwrap_or_default());
    }

    /// Brings one object closer to what it asks for. After an error it is tried again, with back-off.
    ///
    /// The object may have gone by now. A loop in here cannot be interrupted, and hangs the run.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError>;
}

/// A change to one object, as a watch reports it.
pub struct Change<'a> {
    pub(crate) before: Option<&'a Object>,
    /// As it is now, or as it last was if it is `removed`.
    pub(crate) object: &'a Object,
    pub(crate) removed: bool,
}

impl<'c> Change<'c> {
    /// The object as it is now, or as it last was if it has been removed.
    pub fn object(&self) -> &'c Object {
        self.object
    }

    /// The version that the cache had before, unless the object is new to it.
    pub fn before(&self) -> Option<&'c Object> {
        self.before
    }

    /// Whether the object no longer exists.
    pub fn is_removal(&self) -> bool {
        self.removed
    }

    /// Whether some property of the object has changed. Every one has, in an object that comes or goes.
    pub(crate) fn alters<'a, T: PartialEq>(&'a self, property: impl Fn(&'a Object) -> T) -> bool {
        self.removed || self.before.is_none_or(|before| property(before) != property(self.object))
    }
}

/// A controller's work queue. It holds each key once.
pub struct Queue<'a> {
    /// The cache, with the change already in it.
    pub(crate) store: &'a Store,
    pub(crate) now: Time,
    pub(super) wakes: &'a mut Vec<(Id, Duration)>,
}

impl<'a> Queue<'a> {
    /// The controller's cache, with the change already in it.
    pub fn cache(&self) -> Objects<'a> {
        Objects(self.store)
    }

    /// Asks for a key to be reconciled.
    pub fn wake(&mut self, key: Id) {
        self.wake_after(key, Duration::ZERO);
    }

    /// Asks for a key to be reconciled later. A key has one timer, the earliest asked for.
    pub fn wake_after(&mut self, key: Id, delay: Duration) {
        self.wakes.push((key, delay));
    }

    /// Wakes the changed object if it is of this kind, or else its controller if that is.
    pub fn wake_self_or_controller(&mut self, change: &Change, kind: &str) {
        if change.object.kind() == kind {
            return self.wake(change.object.id);
        }
        let versions = change.before.into_iter().chain([change.object]);
        for owner in versions.filter_map(|it| it.meta.controller()).filter(|owner| owner.kind == kind) {
            owner.id.into_iter().for_each(|id| self.wake(id));
        }
    }
}

/// [`Controller`] as a trait object.
pub(super) trait Boxed: Send {
    fn observe(&mut self, change: &Change, queue: &mut Queue);
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError>;
    fn copy(&self) -> Box<dyn Boxed>;
}

impl<C: Controller> Boxed for C {
    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        Controller::observe(self, change, queue);
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        Controller::reconcile(self, key, cx)
    }

    fn copy(&self) -> Box<dyn Boxed> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Boxed> {
    fn clone(&self) -> Self {
        (**self).copy()
    }
}

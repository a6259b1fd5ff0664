//! Deleting an object, which may only mark it: a grace period or a finalizer can hold it.

use super::{ApiServer, Cause, WriteResult};
use crate::{
    api::{
        Body, Id, Object,
        annotation::{FOREGROUND, ORPHAN},
        seconds,
    },
    apiserver::{WriteKind, custom, namespace},
};

/// What becomes of the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Deletion {
    /// `None` leaves a deletion that has begun as it is, and otherwise means the background.
    pub propagation: Option<Propagation>,
    /// Seconds, in place of the pod's own grace period.
    pub grace: Option<u32>,
}

impl ApiServer {
    pub fn delete(&mut self, id: Id, deletion: Deletion, cause: Cause) -> WriteResult {
        let old = self.current(id)?;
        let mut object = Object::clone(old);
        if let Some(propagation) = deletion.propagation {
            object.meta.set_finalizer(FOREGROUND, propagation == Propagation::Foreground);
            object.meta.set_finalizer(ORPHAN, propagation == Propagation::Orphan);
        }
        if !old.meta.is_deleting() && old.is_namespace() {
            namespace::begin_deletion(&mut object)?;
        } else if !old.meta.is_deleting() && old.is_definition() {
            custom::begin_deletion(&mut object, self.now);
        }
        let grace = match &object.body {
            Body::Pod(pod) if pod.is_scheduled() && !pod.is_finished() => deletion
                .grace
                .or(old.meta.deletion_grace_period_seconds)
                .unwrap_or(pod.spec.grace.clamp(0, i32::MAX.into()) as u32),
            _ => 0,
        };
        // Deleting again can only shorten the wait.
        let grace = grace.min(old.meta.deletion_grace_period_seconds.unwrap_or(grace));
        object.meta.deletion_timestamp =
            Some(old.meta.deletion_requested().unwrap_or(self.now.stored()) + seconds(grace.into()));
        object.meta.deletion_grace_period_seconds = Some(grace).filter(|_| !old.is_namespace() && !old.is_definition());
        let gone = object.is_free_to_go();
        let kind = match old.meta.is_deleting() {
            false => WriteKind::Deleted { gone },
            true if gone => WriteKind::Removed,
            true if **old == object => return Ok(old.clone()),
            true => WriteKind::Relabelled,
        };
        object.meta.generation += i64::from(kind.is_deletion());
        Ok(self.commit(object, kind, cause))
    }
}

impl Object {
    /// It is being deleted, and neither a finalizer nor a grace period holds it.
    pub(in crate::apiserver) fn is_free_to_go(&self) -> bool {
        self.meta.is_deleting()
            && self.meta.finalizers.is_empty()
            && self.meta.deletion_grace_period_seconds.unwrap_or(0) == 0
            && self.namespace_finalizers().is_empty()
    }
}

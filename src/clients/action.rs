//! What a verb implements: an [`Action`], and if it waits for the cluster, a [`Waiter`].

use super::call::{Call, Failure, Outcome};
use crate::{
    api::{Id, ReferenceKind, Time},
    manifest::{Error, Files, Manifest},
};

/// One verb with its flags.
pub(super) trait Action: Send + Sync {
    /// Reads its files, and checks whatever needs no cluster.
    fn prepare(&mut self, _files: &dyn Files) -> Result<(), Error> {
        Ok(())
    }

    fn manifests(&self) -> &[Manifest] {
        &[]
    }

    /// Whether its own words, or its `--patch-file`, hold the values of a Secret.
    fn writes_secret(&self) -> bool {
        false
    }

    /// The kind and name of a ConfigMap, Secret or ServiceAccount that it makes out of its flags.
    fn creates(&self) -> Option<(ReferenceKind, &str)> {
        None
    }

    /// Whether it prints changes as they come, until it is interrupted.
    fn is_watch(&self) -> bool {
        false
    }

    /// False if what it prints depends only on the objects that exist, and not on Events or earlier writes.
    fn reads_history(&self) -> bool {
        true
    }

    fn run(&self, call: &mut Call) -> Outcome;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Waiting,
    Done,
}

/// The part of a command that waits for the cluster.
pub(super) trait Waiter: Duplicate + Send + Sync {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure>;

    fn alarm(&self) -> Option<Time>;

    fn waits_for(&self) -> Option<String>;

    fn watches(&self, _id: Id) -> bool {
        false
    }

    /// The object, if nothing but a write to it or the alarm can let the command go on.
    fn only_concern(&self) -> Option<Id> {
        None
    }

    fn is_periodic(&self) -> bool {
        false
    }

    fn blocked_by_budget(&self) -> Option<(Id, Id)> {
        None
    }
}

/// `Clone` for a boxed [`Waiter`], so that a whole run can be forked.
pub(super) trait Duplicate {
    fn duplicate(&self) -> Box<dyn Waiter>;
}

impl<W: Waiter + Clone + 'static> Duplicate for W {
    fn duplicate(&self) -> Box<dyn Waiter> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Waiter> {
    fn clone(&self) -> Self {
        self.as_ref().duplicate()
    }
}

impl super::Task {
    /// The object, if nothing but a write to it or the alarm can let the command go on.
    pub fn only_concern(&self) -> Option<Id> {
        self.waiter.as_ref()?.only_concern()
    }
}

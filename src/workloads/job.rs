//! Jobs.

use super::{Counts, Outcome, kind::WorkloadKind};
use crate::{
    api::{Job, Object},
    apiserver::Store,
};

impl WorkloadKind for Job {
    /// Its pods are meant to end, so none is missed when it has none.
    fn wanted(&self) -> i64 {
        0
    }

    fn outcome(&self, _: &Store, _: &Object, _: Counts) -> Option<Outcome> {
        if self.spec.suspend {
            return Some(Outcome::Paused);
        }
        Some(if self.status.ending()?.name == "Failed" { Outcome::Failed } else { Outcome::Complete })
    }
}

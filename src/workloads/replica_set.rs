//! ReplicaSets and ReplicationControllers.

use super::{Counts, Outcome, kind::WorkloadKind};
use crate::{
    api::{Object, ReplicaSet},
    apiserver::Store,
};

impl WorkloadKind for ReplicaSet {
    fn wanted(&self) -> i64 {
        self.spec.replicas
    }

    fn outcome(&self, _: &Store, _: &Object, counts: Counts) -> Option<Outcome> {
        counts.is_full().then_some(Outcome::Complete)
    }
}

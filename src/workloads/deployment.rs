//! Deployments.

use super::{
    Counts, Outcome,
    kind::{StrategyFields, UpdateStrategy, WorkloadKind},
    revision::set_of,
};
use crate::{
    api::{Deployment, Kind, Object},
    apiserver::Store,
};

pub const FIELDS: StrategyFields = StrategyFields {
    strategy: "spec.strategy",
    rolling_type: "RollingUpdate",
    rolling_params: "rollingUpdate",
    has_limits: true,
    can_recreate: true,
};

impl WorkloadKind for Deployment {
    fn wanted(&self) -> i64 {
        self.spec.replicas
    }

    fn strategy(&self) -> Option<UpdateStrategy> {
        if self.spec.is_recreate() {
            return Some(UpdateStrategy::Recreate);
        }
        Some(UpdateStrategy::Rolling { bounds: self.spec.bounds(), limits: Some(self.spec.strategy.limits()) })
    }

    fn revision_kind(&self) -> Kind {
        Kind::ReplicaSet
    }

    fn is_current(&self, store: &Store, _: &Object, member: &Object) -> bool {
        set_of(store, member).template().is_some_and(|own| own.same_as(&self.spec.template))
    }

    fn outcome(&self, _: &Store, object: &Object, counts: Counts) -> Option<Outcome> {
        if self.spec.paused {
            return Some(Outcome::Paused);
        }
        (counts.is_full() && self.status.is_complete(self.spec.replicas, object.meta.generation))
            .then_some(Outcome::Complete)
    }
}

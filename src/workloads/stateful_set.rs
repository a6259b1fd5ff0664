//! StatefulSets.

use super::{
    Counts, Outcome,
    kind::{StrategyFields, UpdateStrategy, WorkloadKind},
    revision::has_latest_hash,
};
use crate::{
    api::{Object, StatefulSet, StrategyType},
    apiserver::Store,
    math::Bounds,
};

pub const FIELDS: StrategyFields = StrategyFields {
    strategy: "spec.updateStrategy",
    rolling_type: "RollingUpdate",
    rolling_params: "rollingUpdate",
    has_limits: false,
    can_recreate: false,
};

impl WorkloadKind for StatefulSet {
    fn wanted(&self) -> i64 {
        self.spec.replicas
    }

    fn strategy(&self) -> Option<UpdateStrategy> {
        let bounds = Bounds { replicas: self.spec.replicas, surge: 0, unavailable: 1, both_zero: false };
        Some(UpdateStrategy::Rolling { bounds, limits: None })
    }

    fn is_current(&self, store: &Store, object: &Object, member: &Object) -> bool {
        has_latest_hash(store, object, member)
    }

    fn outcome(&self, _: &Store, _: &Object, counts: Counts) -> Option<Outcome> {
        let strategy = &self.spec.update_strategy;
        let is_updated = strategy.kind == StrategyType::OnDelete
            || self.status.updated_replicas >= self.spec.replicas - strategy.partition();
        (counts.is_full() && is_updated).then_some(Outcome::Complete)
    }
}

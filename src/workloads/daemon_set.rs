//! DaemonSets.

use super::{
    Counts, Outcome,
    kind::{StrategyFields, UpdateStrategy, WorkloadKind},
    revision::has_latest_hash,
};
use crate::{
    api::{DaemonSet, Object, StrategyType},
    apiserver::Store,
    math::Bounds,
};

pub const FIELDS: StrategyFields = StrategyFields {
    strategy: "spec.updateStrategy",
    rolling_type: "RollingUpdate",
    rolling_params: "rollingUpdate",
    has_limits: true,
    can_recreate: false,
};

impl WorkloadKind for DaemonSet {
    fn wanted(&self) -> i64 {
        self.status.desired_number_scheduled
    }

    fn strategy(&self) -> Option<UpdateStrategy> {
        let strategy = &self.spec.update_strategy;
        let (surge, unavailable) = strategy.limits();
        let limits = strategy.rolling_update.map(|_| (surge, unavailable));
        Some(UpdateStrategy::Rolling { bounds: Bounds::daemon_set(self.wanted(), surge, unavailable), limits })
    }

    fn is_current(&self, store: &Store, object: &Object, member: &Object) -> bool {
        has_latest_hash(store, object, member)
    }

    fn outcome(&self, _: &Store, _: &Object, counts: Counts) -> Option<Outcome> {
        let is_updated = self.spec.update_strategy.kind == StrategyType::OnDelete
            || self.status.updated_number_scheduled >= counts.wanted;
        (is_updated && counts.available >= counts.wanted).then_some(Outcome::Complete)
    }
}

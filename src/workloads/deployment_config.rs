//! OpenShift's DeploymentConfigs.

use super::{
    Counts, Outcome,
    kind::{StrategyFields, UpdateStrategy, WorkloadKind},
    revision::set_of,
};
use crate::{
    api::{ConfigStrategyType, DeploymentConfig, Kind, Object, RolloutPhase},
    apiserver::Store,
};

pub const FIELDS: StrategyFields = StrategyFields {
    strategy: "spec.strategy",
    rolling_type: "Rolling",
    rolling_params: "rollingParams",
    has_limits: true,
    can_recreate: true,
};

impl WorkloadKind for DeploymentConfig {
    fn wanted(&self) -> i64 {
        self.spec.replicas
    }

    fn strategy(&self) -> Option<UpdateStrategy> {
        if self.spec.strategy.kind == ConfigStrategyType::Recreate {
            return Some(UpdateStrategy::Recreate);
        }
        let limits = self.spec.params().and_then(|params| params.max_surge.zip(params.max_unavailable));
        Some(UpdateStrategy::Rolling { bounds: self.spec.bounds(self.spec.replicas), limits })
    }

    fn revision_kind(&self) -> Kind {
        Kind::ReplicationController
    }

    fn is_current(&self, store: &Store, _: &Object, member: &Object) -> bool {
        set_of(store, member).rollout_version() == self.status.latest_version
    }

    fn outcome(&self, store: &Store, object: &Object, counts: Counts) -> Option<Outcome> {
        if self.spec.paused {
            return Some(Outcome::Paused);
        }
        let mut rcs = store.controlled(object.id, Kind::ReplicationController);
        match rcs.find(|rc| rc.rollout_version() == self.status.latest_version)?.rollout_phase() {
            RolloutPhase::Failed => Some(Outcome::Failed),
            RolloutPhase::Complete if counts.is_full() || self.spec.test => Some(Outcome::Complete),
            _ => None,
        }
    }
}

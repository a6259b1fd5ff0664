//! The kinds of workload, and what can be asked of an object of any of them.

use std::sync::Arc;

use super::{
    daemon_set, deployment, deployment_config,
    kind::{StrategyFields, UpdateStrategy, WorkloadKind},
    revision_of, stateful_set,
};
use crate::{
    api::{Body, Kind, Object},
    apiserver::Store,
    math::{Amount, Bounds},
};

/// Where a kind keeps its strategy, if it rolls out new templates.
pub fn strategy_fields(kind: Kind) -> Option<StrategyFields> {
    match kind {
        Kind::Deployment => Some(deployment::FIELDS),
        Kind::DeploymentConfig => Some(deployment_config::FIELDS),
        Kind::StatefulSet => Some(stateful_set::FIELDS),
        Kind::DaemonSet => Some(daemon_set::FIELDS),
        _ => None,
    }
}

impl Object {
    pub(crate) fn workload(&self) -> Option<&dyn WorkloadKind> {
        match &self.body {
            Body::Deployment(it) => Some(it),
            Body::DeploymentConfig(it) => Some(it),
            Body::StatefulSet(it) => Some(it),
            Body::DaemonSet(it) => Some(it),
            Body::Job(it) => Some(it),
            Body::ReplicaSet(it) | Body::ReplicationController(it) => Some(it),
            _ => None,
        }
    }

    pub(crate) fn wanted_pods(&self) -> i64 {
        self.workload().map_or(0, |it| it.wanted())
    }

    pub(crate) fn strategy_fields(&self) -> Option<StrategyFields> {
        strategy_fields(self.built_in_kind())
    }

    /// Whether a new template replaces its pods.
    pub(crate) fn rolls_out(&self) -> bool {
        self.strategy_fields().is_some()
    }

    /// The floor and the ceiling of its rolling updates, if it makes any.
    pub(crate) fn bounds(&self) -> Option<Bounds> {
        let UpdateStrategy::Rolling { bounds, .. } = self.workload()?.strategy()? else { return None };
        Some(bounds)
    }

    /// Its maxSurge and maxUnavailable as written, if it has them.
    pub(crate) fn limits(&self) -> Option<(Amount, Amount)> {
        let UpdateStrategy::Rolling { limits, .. } = self.workload()?.strategy()? else { return None };
        limits
    }

    /// Whether its strategy is to stop every pod before it starts new ones.
    pub(crate) fn is_recreated(&self) -> bool {
        matches!(self.workload().and_then(|it| it.strategy()), Some(UpdateStrategy::Recreate))
    }
}

/// The objects that hold a workload's revisions, the earliest first.
pub fn revisions(store: &Store, workload: &Object) -> Vec<Arc<Object>> {
    let Some(kind) = workload.workload() else { return Vec::new() };
    let mut all: Vec<_> = store.controlled(workload.id, kind.revision_kind()).cloned().collect();
    all.sort_by_key(|it| revision_of(it));
    all
}

/// Whether a pod or a set belongs to the revision that its workload asks for now.
pub fn is_current(store: &Store, workload: &Object, member: &Object) -> bool {
    workload.workload().is_none_or(|it| it.is_current(store, workload, member))
}

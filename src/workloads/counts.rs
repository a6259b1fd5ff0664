//! A workload's pods, counted as they really are and not as its status last said.

use crate::{
    api::{Id, Kind, Object, Time, seconds},
    apiserver::Store,
    math::Bounds,
};

/// How many pods a workload has at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Its replicas, or for a DaemonSet its nodes.
    pub wanted: i64,
    /// Neither terminating nor finished.
    pub pods: i64,
    /// Of those, the ready ones.
    pub ready: i64,
    /// Of those, the ones that have been ready for `minReadySeconds`.
    pub available: i64,
    /// Deleted and still running.
    pub terminating: i64,
}

impl Counts {
    /// Counts the pods that `holders` control.
    pub(crate) fn of(workload: &Object, holders: impl IntoIterator<Item = Id>, store: &Store, now: Time) -> Self {
        let mut counts = Self { wanted: wanted(workload), ..Self::default() };
        for holder in holders {
            let (pods, min_ready) = (store.tally(holder), store.get(holder).map_or(0, |set| set.min_ready_seconds()));
            counts.pods += pods.active;
            counts.ready += pods.ready;
            counts.available += pods.available(seconds(min_ready), now);
            counts.terminating += pods.terminating;
        }
        counts
    }
}

fn wanted(workload: &Object) -> i64 {
    workload.replicas().or(workload.daemon_set().map(|set| set.status.desired_number_scheduled)).unwrap_or(0)
}

impl Object {
    /// The floor and the ceiling of its rolling updates, if it makes any.
    pub(crate) fn bounds(&self) -> Option<Bounds> {
        let wanted = wanted(self);
        match self.built_in_kind() {
            _ if self.is_recreated() => None,
            Kind::Deployment => Some(self.deployment()?.spec.bounds()),
            Kind::DeploymentConfig => Some(self.deployment_config()?.spec.bounds(wanted)),
            Kind::StatefulSet => Some(Bounds { replicas: wanted, surge: 0, unavailable: 1, both_zero: false }),
            Kind::DaemonSet => {
                let (surge, unavailable) = self.daemon_set()?.spec.update_strategy.limits();
                Some(Bounds::daemon_set(wanted, surge, unavailable))
            }
            _ => None,
        }
    }

    /// Its maxSurge and maxUnavailable as written, if it has them.
    pub(crate) fn limits(&self) -> Option<(crate::math::Amount, crate::math::Amount)> {
        let of_config =
            || self.deployment_config()?.spec.params().and_then(|params| params.max_surge.zip(params.max_unavailable));
        let strategy =
            self.deployment().map(|it| &it.spec.strategy).or(self.daemon_set().map(|it| &it.spec.update_strategy));
        strategy.filter(|it| it.rolling_update.is_some()).map(|it| it.limits()).or_else(of_config)
    }

    /// Whether its strategy is to stop every pod before it starts new ones.
    pub(crate) fn is_recreated(&self) -> bool {
        self.deployment().is_some_and(|it| it.spec.is_recreate())
            || self
                .deployment_config()
                .is_some_and(|it| it.spec.strategy.kind == crate::api::ConfigStrategyType::Recreate)
    }
}

//! The controllers around a rollout: those that hold it up or interfere with it, and those of the other workloads.

use std::{sync::Arc, time::Duration};

use super::{
    autoscaler::Autoscalers,
    daemon_set::DaemonSets,
    disruption::Disruptions,
    environment::Environment,
    job::{Jobs, TimeToLive},
    node_lifecycle::NodeLifecycle,
    resource_quota::ResourceQuotas,
    scheduler::Scheduler,
    stateful_set::StatefulSets,
    volumes::Volumes,
};
use crate::engine::{Cluster, Timers, Tuning};

pub(super) fn install(cluster: &mut Cluster, environment: &Arc<Environment>) {
    let usual = Tuning::default();
    let dozes = Tuning { dozes: true, ..usual };
    // A timer that was set in answer to a kubelet's report runs out just after the reports of its own second.
    let late = Tuning { timers: Timers::Last, ..usual };
    cluster.add(Scheduler::new(environment), usual);
    cluster.add(Volumes::new(environment), usual);
    cluster.add(StatefulSets::default(), dozes);
    cluster.add(DaemonSets::default(), dozes);
    cluster.add(
        Jobs::default(),
        Tuning { first_retry: Duration::from_secs(1), longest_retry: Duration::from_secs(60), ..late },
    );
    cluster.add(TimeToLive, usual);
    cluster.add(Disruptions::default(), dozes);
    cluster.add(Autoscalers::new(environment), late);
    cluster.add(ResourceQuotas, dozes);
    cluster.add(NodeLifecycle::default(), usual);
}

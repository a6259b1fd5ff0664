//! The control plane's controllers.

mod autoscaler;
mod claiming;
pub mod daemon_set;
mod deployer;
mod deployment;
pub mod deployment_config;
mod disruption;
pub mod environment;
mod expectations;
mod garbage_collector;
mod headings;
mod history;
mod job;
mod kubelet;
mod node_lifecycle;
pub mod pods;
mod replicas;
mod resource_quota;
mod scheduler;
mod stateful_set;
#[cfg(test)]
mod upstream_tables;
mod volumes;

use std::{sync::Arc, time::Duration};

use environment::Environment;

use crate::{
    api::Kind,
    engine::{Cluster, Timers, Tuning},
};

/// Adds every built-in controller. When one write wakes several, they are queued in this order.
pub fn install(cluster: &mut Cluster, environment: &Arc<Environment>) {
    let usual = Tuning::default();
    let dozes = Tuning { dozes: true, ..usual };
    let gives_up = Tuning { retries: Some(15), ..dozes };
    // A timer that was set in answer to a kubelet's report runs out just after the reports of its own second.
    let late = Tuning { timers: Timers::Last, ..usual };
    let patient = Tuning { first_retry: Duration::from_secs(1), longest_retry: Duration::from_secs(60), ..late };
    cluster.add(replicas::ReplicasController::new(Kind::ReplicaSet), dozes);
    cluster.add(replicas::ReplicasController::new(Kind::ReplicationController), dozes);
    cluster.add(deployment::DeploymentController, gives_up);
    cluster.add(deployment_config::ConfigController, gives_up);
    cluster.add(deployment_config::ImageTriggerController, usual);
    cluster.add(deployer::DeployerController::default(), gives_up);
    cluster.add(deployer::Deployers::default(), late);
    cluster.add(garbage_collector::GarbageCollector, usual);
    cluster.add(scheduler::Scheduler::new(environment), usual);
    cluster.add(volumes::Volumes::new(environment), usual);
    cluster.add(stateful_set::StatefulSets::default(), dozes);
    cluster.add(daemon_set::DaemonSets::default(), dozes);
    cluster.add(job::Jobs::default(), patient);
    cluster.add(job::TimeToLive, usual);
    cluster.add(disruption::Disruptions::default(), dozes);
    cluster.add(autoscaler::Autoscalers::new(environment), late);
    cluster.add(resource_quota::ResourceQuotas, dozes);
    cluster.add(node_lifecycle::NodeLifecycle::default(), usual);
    cluster.add(kubelet::Kubelet::new(environment), Tuning { timers: Timers::First, ..usual });
}

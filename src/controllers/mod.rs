//! The control plane's controllers, one module for each real one.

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
mod history;
mod job;
mod kubelet;
mod neighbours;
mod node_lifecycle;
pub mod pods;
mod replicas;
mod resource_quota;
mod scheduler;
mod stateful_set;
#[cfg(test)]
mod upstream_tables;
mod volumes;

use std::sync::Arc;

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
    cluster.add(replicas::ReplicasController::new(Kind::ReplicaSet), dozes);
    cluster.add(replicas::ReplicasController::new(Kind::ReplicationController), dozes);
    cluster.add(deployment::DeploymentController, gives_up);
    cluster.add(deployment_config::ConfigController, gives_up);
    cluster.add(deployment_config::ImageTriggerController, usual);
    cluster.add(deployer::DeployerController::default(), gives_up);
    cluster.add(deployer::Deployers::default(), Tuning { timers: Timers::Last, ..usual });
    cluster.add(garbage_collector::GarbageCollector, usual);
    neighbours::install(cluster, environment);
    cluster.add(kubelet::Kubelet::new(environment), Tuning { timers: Timers::First, ..usual });
}

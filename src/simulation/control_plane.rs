//! The built-in controllers, and how each one's queue behaves.

use std::{sync::Arc, time::Duration};

use crate::{
    api::Kind,
    controllers::{
        autoscaler, cron_job, daemon_set, deployer, deployment, deployment_config, disruption, endpoint_slice,
        garbage_collector, image_trigger, job, load_balancer, namespace, node_lifecycle, replicas, resource_quota,
        stateful_set, volumes,
    },
    environment::Environment,
    kubelet,
    runtime::{Cluster, QueueOptions, Timers},
    scheduler,
};

/// Adds every built-in controller. When one write wakes several, they are queued in this order.
pub fn install(cluster: &mut Cluster, environment: &Arc<Environment>) {
    let usual = QueueOptions::default();
    let skip_while_idle = QueueOptions { skip_while_idle: true, ..usual };
    let gives_up = QueueOptions { retries: Some(15), ..skip_while_idle };
    // A timer that was set in answer to a kubelet's report runs out just after the reports of its own second.
    let late = QueueOptions { timers: Timers::Last, ..usual };
    let patient = QueueOptions { first_retry: Duration::from_secs(1), longest_retry: Duration::from_secs(60), ..late };
    cluster.add(replicas::ReplicasController::new(Kind::ReplicaSet), skip_while_idle);
    cluster.add(replicas::ReplicasController::new(Kind::ReplicationController), skip_while_idle);
    cluster.add(deployment::DeploymentController::default(), gives_up);
    cluster.add(deployment_config::ConfigController, gives_up);
    cluster.add(image_trigger::ImageTriggerController, usual);
    cluster.add(deployer::DeployerController::default(), gives_up);
    cluster.add(deployer::Deployers::default(), late);
    cluster.add(garbage_collector::GarbageCollector, usual);
    cluster.add(scheduler::Scheduler::new(environment), usual);
    cluster.add(volumes::Volumes::new(environment), usual);
    cluster.add(stateful_set::StatefulSets::default(), skip_while_idle);
    cluster.add(daemon_set::DaemonSets::default(), skip_while_idle);
    cluster.add(job::Jobs::default(), patient);
    cluster.add(job::TimeToLive, usual);
    cluster.add(disruption::Disruptions::default(), skip_while_idle);
    cluster.add(autoscaler::Autoscalers::new(environment), late);
    cluster.add(resource_quota::ResourceQuotas, skip_while_idle);
    cluster.add(node_lifecycle::NodeLifecycle::default(), usual);
    cluster.add(kubelet::Kubelet::new(environment), QueueOptions { timers: Timers::First, ..usual });
    cluster.add(namespace::Namespaces::default(), usual);
    cluster.add(endpoint_slice::EndpointSlices::default(), skip_while_idle);
    cluster.add(load_balancer::LoadBalancer(environment.clone()), usual);
    cluster.add(cron_job::CronJobs, skip_while_idle);
}

//! The control plane's controllers.

pub mod autoscaler;
mod claiming;
pub mod cron_job;
pub mod daemon_set;
pub mod deployer;
pub mod deployment;
pub mod deployment_config;
pub mod disruption;
pub mod endpoint_slice;
mod expectations;
pub mod garbage_collector;
mod history;
pub mod image_trigger;
pub mod job;
pub mod load_balancer;
pub mod namespace;
pub mod node_lifecycle;
pub mod pods;
pub mod replicas;
pub mod resource_quota;
pub mod stateful_set;
pub mod volumes;

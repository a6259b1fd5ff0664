//! The control plane's controllers, one module for each real one.

mod autoscaler;
mod claiming;
mod daemon_set;
mod disruption;
pub mod environment;
mod expectations;
mod history;
mod job;
mod neighbours;
mod node_lifecycle;
mod pods;
mod resource_quota;
mod scheduler;
mod stateful_set;
mod volumes;

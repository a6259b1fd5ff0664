//! The controllers around a rollout: those that hold it up or interfere with it, and those of the other workloads.

use std::sync::Arc;

use super::{environment::Environment, scheduler::Scheduler, volumes::Volumes};
use crate::engine::{Cluster, Tuning};

pub(super) fn install(cluster: &mut Cluster, environment: &Arc<Environment>) {
    cluster.add(Scheduler::new(environment), Tuning::default());
    cluster.add(Volumes::new(environment), Tuning::default());
}

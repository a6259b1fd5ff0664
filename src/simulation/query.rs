//! What a test or a property can ask of a run.

use std::{sync::Arc, time::Duration};

use super::Simulation;
use crate::{
    api::Object,
    runtime::Objects,
    scenario::Reference,
    workloads::{Counts, Outcome},
};

/// A workload is named as on a command line, such as `deployment/web` or `rs/web@old`. One that is not in the
/// namespace `default` has its namespace in front: `shop/deployment/web`.
impl Simulation {
    /// Runs up to a time, and through all that happens at that instant. Returns false if the run has ended.
    pub fn run_until(&mut self, time: Duration) -> bool {
        let time = self.start() + time;
        if time >= self.cluster.now() && self.end.is_none() {
            self.pause_at(time);
        }
        self.end.is_none()
    }

    /// What the API server holds now.
    pub fn objects(&self) -> Objects<'_> {
        Objects(self.cluster.store())
    }

    /// How many pods a workload has now, if it exists. They are counted, not read from its status.
    pub fn counts(&self, workload: &str) -> Option<Counts> {
        Some(self.counts_of(&*self.named_workload(workload)?))
    }

    /// How a workload stands, if it exists. To tell `Progressing` from `Stuck`, a copy of the run goes on to its end.
    pub fn outcome(&self, workload: &str) -> Option<Outcome> {
        Some(self.outcome_of(self.named_workload(workload)?.id))
    }

    /// For how long a workload has wanted pods and had none ready, since it was first fully available.
    pub fn downtime(&self, workload: &str) -> Option<Duration> {
        Some(self.metrics.get(self.named_workload(workload)?.id)?.downtime(self.end_time()))
    }

    fn named_workload(&self, name: &str) -> Option<Arc<Object>> {
        let (namespace, path) =
            name.split_once('/').filter(|(_, rest)| rest.contains('/')).unwrap_or(("default", name));
        Reference::parse(path, Some(namespace))
            .ok()?
            .find(self.cluster.store())
            .filter(|it| it.built_in_kind().is_workload())
    }
}

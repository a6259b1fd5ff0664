//! How a workload stands at the end of a run.

use super::{Scenario, Simulation};
use crate::{
    api::{Id, Kind},
    manifest::Error,
    scenario::Setting,
    workloads::Outcome,
};

impl Simulation {
    /// How a workload stands now, unless it is still on its way: whether that leads anywhere takes a look ahead.
    pub(crate) fn standing(&self, id: Id) -> Option<Outcome> {
        let store = self.cluster.store();
        let Some(object) = store.get(id).filter(|object| !object.meta.is_deleting()) else {
            return Some(Outcome::Deleted);
        };
        object.workload().map_or(Some(Outcome::Complete), |it| it.outcome(store, object, self.counts_of(object)))
    }

    /// The cluster as it will be if it is left alone: no more steps, and faults only run their course.
    pub(crate) fn future(&self) -> Self {
        let mut future = self.clone();
        future.leave_alone();
        future.run_to_end();
        future
    }

    /// The same run again from its start, with some settings changed.
    pub(crate) fn replay(&self, settings: &[Setting]) -> Result<Self, Error> {
        let mut again =
            Scenario { compiled: self.compiled.clone(), extensions: self.extensions.clone(), seed: self.seed }
                .with_settings(settings)?
                .start()?;
        again.monitor = None;
        for step in &self.steps[self.compiled.steps.len()..] {
            again.add_step(step.at, step.command.clone());
        }
        again.run_to_end();
        Ok(again)
    }

    pub(crate) fn outcome_of(&self, id: Id) -> Outcome {
        self.standing(id).unwrap_or_else(|| self.outcome_in(&self.future(), id))
    }

    /// The outcome of a workload, given the [future](Self::future).
    pub(crate) fn outcome_in(&self, future: &Self, id: Id) -> Outcome {
        self.standing(id).unwrap_or_else(|| match future.standing(id) {
            None if !future.is_running_job(id) && future.within_limits().is_ok() => Outcome::Stuck,
            Some(Outcome::Failed)
                if self.cluster.store().get(id).is_some_and(|it| it.deployment_config().is_some()) =>
            {
                Outcome::Stuck
            }
            _ => Outcome::Progressing,
        })
    }

    /// A Job whose pods all run is at work, however long that takes.
    fn is_running_job(&self, id: Id) -> bool {
        let pods = self.cluster.store().tally(id);
        self.cluster.store().get(id).is_some_and(|it| it.built_in_kind() == Kind::Job)
            && pods.active > 0
            && pods.ready == pods.active
    }
}

//! Who owned an object at an earlier write, and whether it was then the old version or the new one.

use crate::{
    api::{Kind, Object},
    apiserver::ApiServer,
    simulation::{Simulation, Succession},
};

/// Owner references can form a ring.
const DEEPEST: usize = 16;

pub struct Ownership<'a> {
    simulation: &'a Simulation,
    succession: &'a Succession,
}

impl<'a> Ownership<'a> {
    pub fn of(simulation: &'a Simulation) -> Self {
        Self { simulation, succession: &simulation.metrics.succession }
    }

    fn server(&self) -> &'a ApiServer {
        self.simulation.cluster.server()
    }

    /// The controller that an object had just after this write.
    pub fn controller(&self, object: &Object, write: usize) -> Option<&'a Object> {
        let changes = self.succession.former_controllers.get(&object.id);
        let id = match changes.and_then(|all| all.iter().find(|(changed, _)| *changed > write)) {
            Some((_, former)) => *former,
            None => object.meta.controller_id(),
        };
        Some(self.server().known(id?)?)
    }

    /// The highest workload above an object just after this write, or the object itself if it is one.
    pub fn workload(&self, object: &'a Object, write: usize) -> Option<&'a Object> {
        let lineage = std::iter::successors(Some(object), |it| self.controller(it, write));
        lineage.take(DEEPEST).filter(|it| it.built_in_kind().is_workload()).last()
    }

    /// "old" or "new", for a ReplicaSet, a ReplicationController or one of their pods. Outside a rollout it is neither.
    pub fn version(&self, object: &Object, write: usize) -> Option<&'static str> {
        let set = if object.pod().is_some() { self.controller(object, write)? } else { object };
        let owner = self.controller(set, write)?;
        let rollouts = self.succession.rollouts.get(&owner.id);
        let is_new = match rollouts.and_then(|all| all[..all.partition_point(|(began, _)| *began <= write)].last()) {
            Some((_, new)) => *new == Some(set.id),
            None => self.is_new_at_start(owner, set)?,
        };
        Some(if is_new { "new" } else { "old" })
    }

    /// Only a dump can start in the middle of a rollout.
    fn is_new_at_start(&self, owner: &Object, set: &Object) -> Option<bool> {
        let start = &self.simulation.compiled.start;
        let template = &start.find(owner)?.deployment()?.spec.template;
        let is_current = |set: &Object| set.template().is_some_and(|it| it.same_as(template));
        let mut siblings = self.server().store().controlled(owner.id, Kind::ReplicaSet);
        let had_old_set = siblings.any(|it| !is_current(it) && start.find(it).is_some());
        (had_old_set || !is_current(set)).then(|| is_current(set))
    }
}

//! Who owned an object at an earlier write, and whether it was then the old version or the new one.
//!
//! The store has only each object's last state, so this is worked out from the journal.

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Kind, Object},
    apiserver::{ApiServer, Entry, WriteKind},
    simulation::Simulation,
};

/// Owner references can form a ring.
const DEEPEST: usize = 16;

/// Changes in the order of the journal: each is the number of a write, and an object if there is one.
type Changes = FxHashMap<Id, Vec<(usize, Option<Id>)>>;

pub struct Ownership<'a> {
    simulation: &'a Simulation,
    /// For each object that was adopted or released, the controller that it had before.
    former_controllers: Changes,
    /// For each Deployment and DeploymentConfig, the ReplicaSet or ReplicationController of each rollout.
    rollouts: Changes,
}

impl<'a> Ownership<'a> {
    pub fn of(simulation: &'a Simulation) -> Self {
        let mut ownership = Self { simulation, former_controllers: Changes::default(), rollouts: Changes::default() };
        for entry in simulation.cluster.server().journal().all() {
            ownership.read(entry);
        }
        ownership
    }

    fn server(&self) -> &'a ApiServer {
        self.simulation.cluster.server()
    }

    fn read(&mut self, entry: &Entry) {
        let Some(object) = self.server().known(entry.object) else { return };
        let write = entry.id.number();
        match (entry.kind, object.built_in_kind(), entry.author) {
            (WriteKind::Adopted, ..) => self.former_controllers.entry(object.id).or_default().push((write, None)),
            // Both a controller and the garbage collector release an object while they reconcile its owner.
            (WriteKind::Released, _, owner) => {
                self.former_controllers.entry(object.id).or_default().push((write, owner))
            }
            (WriteKind::Retemplated, Kind::Deployment, _) => {
                self.rollouts.entry(object.id).or_default().push((write, None))
            }
            (WriteKind::Created, Kind::ReplicationController, Some(config)) => {
                self.rollouts.entry(config).or_default().push((write, Some(object.id)));
            }
            (WriteKind::Created, Kind::ReplicaSet, Some(deployment)) => {
                if let Some(rollouts) = self.rollouts.get_mut(&deployment) {
                    rollouts.push((write, Some(object.id)));
                }
            }
            // After a rollback, the controller's first write gives an existing ReplicaSet the next revision.
            (WriteKind::Relabelled | WriteKind::Respecified, Kind::ReplicaSet, Some(deployment)) => {
                if let Some((_, new @ None)) = self.rollouts.get_mut(&deployment).and_then(|all| all.last_mut()) {
                    *new = Some(object.id);
                }
            }
            _ => {}
        }
    }

    /// The controller that an object had just after this write.
    pub fn controller(&self, object: &Object, write: usize) -> Option<&'a Object> {
        let changes = self.former_controllers.get(&object.id);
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
        let rollouts = self.rollouts.get(&owner.id);
        let is_new = match rollouts.and_then(|all| all.iter().rfind(|(began, _)| *began <= write)) {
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

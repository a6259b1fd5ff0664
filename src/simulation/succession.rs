//! Changes of owner and of current version, noted as the journal grows. The store has only each object's last state.

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Kind, Object},
    apiserver::{Entry, WriteKind},
};

/// Changes in the order of the journal: each is the number of a write, and an object if there is one.
type Changes = FxHashMap<Id, Vec<(usize, Option<Id>)>>;

#[derive(Clone, Debug, Default)]
pub struct Succession {
    /// For each object that was adopted or released, the controller that it had before.
    pub former_controllers: Changes,
    /// For each Deployment and DeploymentConfig, the ReplicaSet or ReplicationController of each rollout.
    pub rollouts: Changes,
}

impl Succession {
    pub(super) fn read(&mut self, entry: &Entry, object: &Object) {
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
}

//! Which earlier write each object works toward, so that every later write can be traced to a command.

use super::{ApiServer, Cause};
use crate::{
    api::{Id, Kind, Object},
    apiserver::{Goal, WriteKind},
};

impl ApiServer {
    pub fn goal(&self, id: Id) -> Goal {
        self.records.get(id).map_or_else(Goal::default, |record| record.goal)
    }

    pub fn template_goal(&self, id: Id) -> Goal {
        self.records.get(id).map_or_else(Goal::default, |record| record.template_goal)
    }

    pub fn set_goal(&mut self, id: Id, goal: Goal) {
        self.record(id).goal = goal;
        if !self.disturbances.is_empty() {
            self.disturbances.remove(&id);
        }
    }

    pub fn disturbance(&self, id: Id) -> Option<Goal> {
        self.disturbances.get(&id)?.front().copied()
    }

    /// Remembers this write as what later ones will be put down to.
    ///
    /// `set image` becomes a Deployment's goal and template goal. The scaling of its set is put down to that, and
    /// becomes the set's goal, to which its pods are put down. A pod deleted by hand is a disturbance of the set: it
    /// takes the blame for one write, the replacement, and then the set's goal holds again.
    pub(super) fn attribute(
        &mut self,
        old: Option<&Object>,
        object: &Object,
        kind: WriteKind,
        cause: &Cause,
        this: Goal,
    ) {
        let by_hand = cause.author.is_none();
        let sets_goal = match kind {
            WriteKind::Created | WriteKind::Deleted { .. } | WriteKind::Retemplated | WriteKind::Scaled => true,
            // Pausing a Deployment, or changing its limits, changes how it gets there and not where it goes.
            WriteKind::Respecified => object.built_in_kind() != Kind::Deployment,
            WriteKind::Relabelled => by_hand && object.built_in_kind() == Kind::Pod,
            _ => false,
        };
        if sets_goal {
            self.set_goal(object.id, this);
            self.last_activity = self.now;
        }
        if matches!(kind, WriteKind::Created | WriteKind::Retemplated) {
            self.record(object.id).template_goal = this;
        }
        let Some(owner) = object.meta.controller_id().or_else(|| old?.meta.controller_id()) else { return };
        let own_work = cause.author == Some(owner);
        let disturbs = match kind {
            WriteKind::Deleted { .. } => {
                !own_work && old.is_some_and(|old| old.is_active_pod() || old.replicas() > Some(0))
            }
            WriteKind::Scaled => by_hand,
            WriteKind::Adopted | WriteKind::Released => own_work && self.goal(object.id).entry > self.goal(owner).entry,
            _ => false,
        };
        if disturbs && self.store.get(owner).is_some() {
            self.disturbances.entry(owner).or_default().push_back(this);
        } else if own_work && sets_goal && self.disturbance(owner) == Some(cause.goal) {
            self.disturbances.entry(owner).or_default().pop_front();
        }
    }
}

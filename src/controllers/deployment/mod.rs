//! The Deployment controller: it sizes ReplicaSets, and never looks at a pod's health except through their status.

mod dormant;
mod recreate;
mod revision;
mod rolling;
mod scale;
mod status;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::dormant::{FEW, SetIndex};
use super::claiming::{claim, possible_adopters};
use crate::{
    api::{ApiError, DeploymentSpec, Id, Kind, Object, annotation::*},
    apiserver::{Named, Store, Why, why},
    math::{Bounds, rolling::Size},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone, Default)]
pub struct DeploymentController {
    /// Only for Deployments with many ReplicaSets.
    set_indexes: FxHashMap<Id, SetIndex>,
}

impl Controller for DeploymentController {
    fn name(&self) -> &'static str {
        "deployment-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Deployment", "ReplicaSet", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if !self.set_indexes.is_empty() {
            self.update_indexes(change, queue.store);
        }
        match change.object.built_in_kind() {
            Kind::Pod if change.removed => recreate::wake_when_empty(change.object, queue),
            Kind::Pod => {}
            kind => {
                queue.wake_self_or_controller(change, "Deployment");
                if kind == Kind::ReplicaSet {
                    for deployment in possible_adopters(change, queue, Kind::Deployment) {
                        self.set_indexes.remove(&deployment.id);
                        queue.wake(deployment.id);
                    }
                }
            }
        }
    }

    /// Upstream: `syncDeployment`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else { return Ok(()) };
        let Some(deployment) = object.deployment() else { return Ok(()) };
        let sets = self.sets_of(cx, object, &deployment.spec)?;
        let mut sync = Sync::begin(cx, object, &deployment.spec, sets);
        if object.meta.is_deleting() {
            return sync.write_counts();
        }
        sync.note_pause()?;
        sync.number_revision()?;
        match () {
            () if deployment.spec.paused => sync.while_paused(),
            () if object.meta.annotations.has(ROLLBACK_TO) => sync.roll_back(),
            () if sync.is_scaling_event() => sync.scale().and_then(|()| sync.write_counts()),
            () if deployment.spec.is_recreate() => sync.recreate().and_then(|()| sync.write_progress()),
            () => sync.roll().and_then(|()| sync.write_progress()),
        }
    }
}

impl DeploymentController {
    /// A Deployment's ReplicaSets, oldest first. In a rollout, dormant ones may be left out.
    fn sets_of(
        &mut self,
        cx: &mut Context,
        object: &Object,
        spec: &DeploymentSpec,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        // Pruning and rolling back look at every set.
        let is_complete =
            object.deployment().is_some_and(|it| it.status.is_complete(spec.replicas, object.meta.generation));
        let index = self.set_indexes.remove(&object.id);
        let may_prune = (is_complete || spec.paused)
            && index.as_ref().is_none_or(|it| it.len() > spec.revision_history_limit as usize);
        let needs_all = may_prune || object.meta.annotations.has(ROLLBACK_TO);
        let index = index.filter(|_| !needs_all);
        let (mut sets, index) = match index.as_ref().and_then(|index| index.awake(cx.store(), &spec.template)) {
            Some(sets) if sets.iter().all(|set| object.selects(set)) => (sets, index),
            _ => (claim(cx, object, Kind::ReplicaSet)?, None),
        };
        sets.sort_by(|a, b| a.seniority().cmp(&b.seniority()));
        if !needs_all && (index.is_some() || sets.len() > FEW) {
            let mut index = index.unwrap_or_default();
            index.settle(cx.store(), &sets, &spec.template);
            self.set_indexes.insert(object.id, index);
        }
        Ok(sets)
    }

    fn update_indexes(&mut self, change: &Change, store: &Store) {
        let object = change.object;
        let mut keep_if = |deployment: Option<Id>, holds: &dyn Fn(&mut SetIndex) -> bool| {
            if let Some(id) = deployment
                && self.set_indexes.get_mut(&id).is_some_and(|index| !holds(index))
            {
                self.set_indexes.remove(&id);
            }
        };
        match object.built_in_kind() {
            Kind::Deployment => keep_if(Some(object.id), &|_| !change.alters(|it| it.selector())),
            Kind::ReplicaSet => {
                for version in change.before.into_iter().chain([object]) {
                    keep_if(version.meta.controller_id(), &|index| index.follow(change));
                }
            }
            _ => {
                if let Some(set) = store.controller_of(object) {
                    keep_if(set.meta.controller_id(), &|index| !index.has_dormant(set.id));
                }
            }
        }
    }
}

/// One sync of one Deployment.
struct Sync<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    /// As last written, but with the resource version that was read: see [`Sync::put_status`].
    object: Arc<Object>,
    spec: &'a DeploymentSpec,
    bounds: Bounds,
    /// Its ReplicaSets, oldest first, as last read or written.
    sets: Vec<Arc<Object>>,
    /// The index of the ReplicaSet that has the Deployment's template.
    new: Option<usize>,
}

fn size(set: &Object) -> Size {
    set.replica_set()
        .map_or_else(Size::default, |it| Size { wanted: it.spec.replicas, available: it.status.available_replicas })
}

impl<'a, 'cx> Sync<'a, 'cx> {
    fn begin(cx: &'a mut Context<'cx>, object: &Arc<Object>, spec: &'a DeploymentSpec, sets: Vec<Arc<Object>>) -> Self {
        let new = sets.iter().position(|set| set.template().is_some_and(|template| template.same_as(&spec.template)));
        Self { cx, object: object.clone(), spec, bounds: spec.bounds(), sets, new }
    }

    /// The indexes of the old ReplicaSets, oldest first.
    fn old(&self) -> impl Iterator<Item = usize> + use<> {
        let new = self.new;
        (0..self.sets.len()).filter(move |&index| Some(index) != new)
    }

    fn wanted(&self, index: usize) -> i64 {
        size(&self.sets[index]).wanted
    }

    /// The sum of the sets' `spec.replicas`.
    fn requested(&self) -> i64 {
        self.sets.iter().map(|set| size(set).wanted).sum()
    }

    fn while_paused(&mut self) -> Result<(), ApiError> {
        self.cx.waits(why!("it is paused, so its rollout waits for `kubectl rollout resume`"));
        self.scale()?;
        self.prune_history()?;
        self.write_counts()
    }

    /// Upstream throws the server's reply away, so a second status write in one sync is always a conflict.
    ///
    /// This matters, because the retry replaces the timer for the progress deadline.
    fn put_status(&mut self, why: Why, edit: impl FnOnce(&mut Object)) -> Result<(), ApiError> {
        let mut written = Arc::unwrap_or_clone(self.cx.put_status(&self.object, why, edit)?);
        written.meta.resource_version = self.object.meta.resource_version;
        self.object = Arc::new(written);
        Ok(())
    }

    /// Resizes a set if that changes it. Returns whether it did (upstream: `scaleReplicaSetAndRecordEvent`).
    fn resize(&mut self, index: usize, to: i64, why: Why) -> Result<bool, ApiError> {
        let changes = self.wanted(index) != to;
        if changes {
            self.write_size(index, to, why)?;
        }
        Ok(changes)
    }

    /// Writes a set's size, with the numbers that a later proportional scaling needs (upstream: `scaleReplicaSet`).
    fn write_size(&mut self, index: usize, to: i64, why: Why) -> Result<(), ApiError> {
        let (from, bounds) = (self.wanted(index), self.bounds);
        self.sets[index] = self.cx.put(&self.sets[index], why, |set| {
            set.set_replicas(to);
            annotate_bounds(set, bounds);
        })?;
        self.record_scaling_event(self.sets[index].id, from, to);
        Ok(())
    }

    fn record_scaling_event(&mut self, set: Id, from: i64, to: i64) {
        let rule = if to > from {
            "Scaled up replica set {} from {} to {}"
        } else {
            "Scaled down replica set {} from {} to {}"
        };
        if from != to {
            self.cx.event(self.object.id, "ScalingReplicaSet", why!(rule, Named(set), from, to));
        }
    }
}

fn annotate_bounds(set: &mut Object, bounds: Bounds) {
    for (key, number) in [(DESIRED_REPLICAS, bounds.replicas), (MAX_REPLICAS, bounds.max_pods())] {
        if set.meta.annotations.number(key) != Some(number) {
            set.meta.annotations.set(key, number.to_string());
        }
    }
}

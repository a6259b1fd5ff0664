//! The new ReplicaSet, revision numbers, and the history of old ones.

use std::sync::Arc;

use super::{Sync, annotate_bounds};
use crate::{
    api::{annotation::*, *},
    apiserver::{Deletion, Why, why},
};

pub(super) fn revision(set: &Object) -> i64 {
    set.meta.annotations.number(REVISION).unwrap_or(0)
}

fn copyable(annotations: &Labels) -> impl Iterator<Item = (&str, &str)> {
    annotations.iter().filter(|(key, _)| !NOT_COPIED.contains(key))
}

impl Sync<'_, '_> {
    fn next_revision(&self) -> i64 {
        self.old().map(|index| revision(&self.sets[index])).max().unwrap_or(0) + 1
    }

    /// If the new ReplicaSet exists, gives it the highest revision and copies that to the Deployment (upstream: `getNewReplicaSet`).
    pub(super) fn number_revision(&mut self) -> Result<(), ApiError> {
        let Some(new) = self.new else { return Ok(()) };
        let (set, next, min_ready) = (self.sets[new].clone(), self.next_revision(), self.spec.min_ready_seconds);
        let mut annotations = set.meta.annotations.clone();
        for (key, value) in copyable(&self.object.meta.annotations) {
            annotations.set(key, value);
        }
        let current = revision(&set);
        if current < next {
            annotations.set(REVISION, next.to_string());
            if current > 0 {
                annotations.set(REVISION_HISTORY, extend_history(set.meta.annotations.get(REVISION_HISTORY), current));
            }
        }
        if annotations != set.meta.annotations || set.min_ready_seconds() != min_ready {
            let why =
                why!("it has the current template of {}, so it becomes revision {}", self.object.id, current.max(next));
            self.sets[new] = self.cx.put(&set, why, |set| {
                set.meta.annotations = annotations;
                set.edit_replica_set(|set| set.spec_mut().min_ready_seconds = min_ready);
            })?;
            // Upstream looks for the new set twice unless it is paused, and the second time repeats this write.
            return if self.spec.paused {
                Ok(())
            } else {
                Err(ApiError::new(StatusReason::Conflict, "its new ReplicaSet has changed"))
            };
        }
        let found = (self.has_deadline() && self.status().conditions.get("Progressing").is_none())
            .then(|| self.progressing(true, "FoundNewReplicaSet", text!("Found new replica set \"{}\"", set.name())));
        self.adopt_revision(current, found)
    }

    fn adopt_revision(&mut self, number: i64, condition: Option<Condition>) -> Result<(), ApiError> {
        if condition.is_some() || revision(&self.object) != number {
            self.put_status(why!("its template is revision {}", number), |object| {
                object.meta.annotations.set(REVISION, number.to_string());
                if let Some(condition) = condition {
                    object.edit_deployment(|it| it.status.conditions.set(condition));
                }
            })?;
        }
        Ok(())
    }

    /// Creates the set for the present template, already at its first size, and returns its index.
    pub(super) fn create_set(&mut self, replicas: i64, why: Why) -> Result<usize, ApiError> {
        let (set, number) = (self.new_set(replicas), self.next_revision());
        let name = set.meta.name.clone();
        self.cx.blame_template();
        let set = self.cx.post(set, why).map_err(|error| self.explain_refusal(&name, error))?;
        self.record_scaling_event(set.id, 0, replicas);
        self.sets.push(set);
        self.new = Some(self.sets.len() - 1);
        let created = self
            .has_deadline()
            .then(|| self.progressing(true, "NewReplicaSetCreated", text!("Created new replica set \"{name}\"")));
        self.adopt_revision(number, created)?;
        Ok(self.sets.len() - 1)
    }

    fn new_set(&self, replicas: i64) -> Object {
        let (owner, hash) = (&self.object, self.spec.template.hash(self.status().collision_count));
        let (mut template, mut selector) = (self.spec.template.clone(), self.spec.selector.clone().unwrap_or_default());
        template.metadata.labels.set(TEMPLATE_HASH, &hash);
        selector.match_labels.set(TEMPLATE_HASH, &hash);
        let revision = self.next_revision().to_string();
        let meta = Meta {
            labels: template.metadata.labels.clone(),
            annotations: copyable(&owner.meta.annotations).chain([(REVISION, revision.as_str())]).collect(),
            owner_references: vec![owner.as_controller()].into(),
            ..Meta::named(&owner.meta.namespace, text!("{}-{hash}", owner.name()))
        };
        let min_ready_seconds = self.spec.min_ready_seconds;
        let spec = ReplicaSetSpec { replicas, min_ready_seconds, selector: Some(selector), template, config: None };
        let mut set = Object::new(meta, Body::ReplicaSet(Resource { spec: spec.into(), status: Default::default() }));
        annotate_bounds(&mut set, self.bounds);
        set
    }

    /// A name that is taken by somebody else's set is a hash collision, and the retry gets another hash.
    fn explain_refusal(&mut self, name: &str, error: ApiError) -> ApiError {
        let id = self.object.id;
        let written = if error.is_already_exists() {
            let existing = self.cx.store().find(Kind::ReplicaSet, &self.object.meta.namespace, name);
            let ours = |set: &&Arc<Object>| {
                set.meta.controller_id() == Some(id) && set.template().is_some_and(|it| it.same_as(&self.spec.template))
            };
            let Some(existing) = existing.filter(|set| !ours(set)) else { return error };
            let why = why!("the name for its next ReplicaSet is taken by {}", existing.id);
            self.cx.put_status(&self.object, why, |object| object.edit_deployment(|it| it.status.collision_count += 1))
        } else {
            let message = text!("Failed to create new replica set \"{name}\": {error}");
            self.cx.warn(id, "ReplicaSetCreateError", why!("{}", &message));
            self.cx.waits(why!("{}", &message));
            let condition = self.has_deadline().then(|| self.progressing(false, "ReplicaSetCreateError", message));
            self.cx.put_status(&self.object, why!("its new ReplicaSet was refused"), |object| {
                if let Some(condition) = condition {
                    object.edit_deployment(|it| it.status.conditions.set(condition));
                }
            })
        };
        written.err().unwrap_or(error)
    }

    /// Deletes the empty old sets beyond `revisionHistoryLimit` (upstream: `cleanupDeployment`).
    pub(super) fn prune_history(&mut self) -> Result<(), ApiError> {
        let limit = self.spec.revision_history_limit;
        let mut old: Vec<&Arc<Object>> =
            self.old().map(|index| &self.sets[index]).filter(|set| !set.meta.is_deleting()).collect();
        let count = old.len();
        old.sort_by_key(|set| revision(set));
        old.truncate(count.saturating_sub(limit as usize));
        for object in old {
            let empty = |set: &ReplicaSet| set.spec.replicas == 0 && set.status.replicas == 0;
            if object
                .replica_set()
                .is_some_and(|set| empty(set) && set.status.observed_generation >= object.meta.generation)
            {
                let why = why!(
                    "revisionHistoryLimit is {}, and its Deployment has {} old {revision|revisions}; the oldest empty ones are deleted",
                    limit,
                    count
                );
                unless_gone(self.cx.remove(object.id, Deletion::default(), why))?;
            }
        }
        Ok(())
    }

    /// Carries out the retired `spec.rollbackTo`, which today's kubectl does not use (upstream: `rollback`).
    pub(super) fn roll_back(&mut self) -> Result<(), ApiError> {
        let (id, name) = (self.object.id, self.object.meta.name.clone());
        let mut revisions: Vec<i64> = self.sets.iter().map(|set| revision(set)).collect();
        revisions.sort_unstable();
        let asked = self.object.meta.annotations.number(ROLLBACK_TO).filter(|&number| number != 0);
        let wanted = asked.or(revisions.iter().rev().nth(1).copied());
        let target = self.sets.iter().find(|set| Some(revision(set)) == wanted).cloned();
        let template = target.as_ref().and_then(|set| set.template()).filter(|it| !it.same_as(&self.spec.template));
        match (&target, template) {
            (None, _) if asked.is_none() => {
                self.cx.warn(id, "DeploymentRollbackRevisionNotFound", why!("Unable to find last revision."))
            }
            (None, _) => self.cx.warn(
                id,
                "DeploymentRollbackRevisionNotFound",
                why!("Unable to find the revision to rollback to."),
            ),
            (Some(_), None) => {
                let message =
                    why!("The rollback revision contains the same template as current deployment \"{}\"", &name);
                self.cx.warn(id, "DeploymentRollbackTemplateUnchanged", message);
            }
            (Some(set), Some(_)) => self.cx.event(
                id,
                "DeploymentRollback",
                why!("Rolled back deployment \"{}\" to revision {}", &name, revision(set)),
            ),
        }
        let written =
            self.cx.put(&self.object, why!("rollbackTo asks for revision {}", wanted.unwrap_or(0)), |object| {
                object.meta.annotations.remove(ROLLBACK_TO);
                if let (Some(set), Some(template), Some(own)) = (&target, template, object.template_mut()) {
                    *own = template.clone();
                    own.metadata.labels.remove(TEMPLATE_HASH);
                    let kept = object.meta.annotations.iter().filter(|(key, _)| NOT_COPIED.contains(key));
                    object.meta.annotations = kept.chain(copyable(&set.meta.annotations)).collect();
                }
            });
        written.map(drop)
    }
}

/// Adds a set's former revision to the list of those it has had, which keeps 2,000 characters.
fn extend_history(history: Option<&str>, former: i64) -> String {
    let mut history = history.map_or(former.to_string(), |history| format!("{history},{former}"));
    while let Some((_, rest)) = history.split_once(',').filter(|_| history.len() > 2000) {
        history = rest.into();
    }
    history
}

//! The API as a command or a fault uses it: reads are fresh, and writes are validated.

use std::sync::Arc;

use super::{
    Actor, Deletion, Server, View, Why,
    journal::Goal,
    server::{Cause, Written},
    why,
};
use crate::api::{
    ApiError, Body, Id, Kind, Labels, Object, Time,
    annotation::{CLAIM_PROTECTION, JOB_TRACKING},
    catalog,
    validation::validate,
};

pub struct Client<'a> {
    pub(super) server: &'a mut Server,
    pub(super) actor: Actor,
    /// What the journal gives as the reason for its writes. A command needs none but itself.
    pub why: Why,
}

impl Client<'_> {
    pub fn now(&self) -> Time {
        self.server.now
    }

    pub fn store(&self) -> &View {
        &self.server.store
    }

    pub fn server(&self) -> &Server {
        self.server
    }

    fn cause(&self) -> Cause {
        Cause::outside(self.actor, self.why.clone())
    }

    /// Creates an object. Its status, uid and timestamps are the server's to give.
    pub fn create(&mut self, object: Object) -> Written {
        let object = self.server.prepare(object)?;
        self.server.create(object, self.cause())
    }

    /// Puts `object` in the place of the one with this id, keeping what only the server may write.
    pub fn replace(&mut self, id: Id, object: Object) -> Written {
        self.edit(id, |live| live.replace_with(object))
    }

    /// Changes the current version of an object, in any part.
    pub fn edit(&mut self, id: Id, edit: impl FnOnce(&mut Object)) -> Written {
        let old = self.server.current(id)?;
        let mut object = Object::clone(old);
        edit(&mut object);
        validate(&object, Some(old))?;
        self.server.update(object, false, self.cause())
    }

    pub fn delete(&mut self, id: Id, deletion: Deletion) -> Written {
        self.server.delete(id, deletion, self.cause())
    }

    /// Deletes a pod if its budget allows. A refusal that is worth retrying has the reason `TooManyRequests`.
    pub fn evict(&mut self, id: Id, grace: Option<u32>) -> Result<(), ApiError> {
        self.server.evict(id, grace, self.actor)
    }

    /// Makes this client's last write answerable for what happens to an object next, although it changed no spec.
    pub fn take_blame(&mut self, id: Id) {
        let entry = self.server.journal.all().last().map(|entry| entry.id);
        self.server.set_goal(id, Goal { entry, ..self.cause().goal });
    }

    /// Adds an object exactly as it is, with its status and age, for a starting state. Owners must come first.
    pub fn restore(&mut self, mut object: Object) -> Arc<Object> {
        if !object.meta.uid.is_set() {
            object.meta.uid = self.server.draw_uid();
        }
        if object.meta.name.is_empty() {
            object.meta.name = self.server.generate_name(&object);
        }
        let object = self.server.insert(object, Cause::outside(self.actor, why!("there at the start")));
        self.server.unseen.extend(object.meta.owners.iter().filter(|owner| owner.id.is_none()).map(|owner| owner.uid));
        let failure = object.replica_set().and_then(|set| set.status.conditions.get("ReplicaFailure"));
        let refusal = failure.filter(|it| it.reason == "FailedCreate" && !it.message.contains("exceeded quota"));
        self.server.refusals.extend(refusal.map(|it| (object.id, it.message.clone())));
        object
    }
}

impl Server {
    /// What the server does to a new object from outside before it stores it.
    pub(super) fn prepare(&mut self, mut object: Object) -> Result<Object, ApiError> {
        object.copy_status(None);
        object.meta.uid = self.draw_uid();
        if object.meta.name.is_empty() && !object.meta.generate_name.is_empty() {
            object.meta.name = self.generate_name(&object);
        }
        if catalog::by_kind(object.kind()).is_some_and(|entry| !entry.namespaced) {
            object.meta.namespace = Default::default();
        }
        if object.class() == Kind::Pod {
            object.meta.set_finalizer(JOB_TRACKING, false);
        }
        let (name, uid) = (object.meta.name.clone(), object.meta.uid.to_string());
        match &mut object.body {
            // A Job selects on its own uid, so that it never adopts the pods of an earlier namesake.
            Body::Job(job) if !job.spec.manual_selector => {
                let spec = job.spec_mut();
                let labels = &mut spec.template.metadata.labels;
                // Labels that were defaulted from the template are the same map there, and gain these too.
                let shared = object.meta.labels.is_empty() || object.meta.labels == *labels;
                for prefix in ["", "batch.kubernetes.io/"] {
                    labels.set(&format!("{prefix}job-name"), &name);
                    labels.set(&format!("{prefix}controller-uid"), &uid);
                }
                spec.selector
                    .get_or_insert_with(|| Labels::from_iter([("batch.kubernetes.io/controller-uid", uid)]).into());
                if shared {
                    object.meta.labels = labels.clone();
                }
            }
            Body::Claim(_) => object.meta.set_finalizer(CLAIM_PROTECTION, true),
            Body::DeploymentConfig(config) => {
                let triggers = config.spec_mut().triggers.iter_mut().filter_map(|it| it.image_change_params.as_mut());
                triggers.for_each(|trigger| trigger.last_triggered_image = Default::default());
            }
            _ => {}
        }
        validate(&object, None)?;
        Ok(object)
    }
}

impl Object {
    /// Takes on what a client may write of `given`.
    pub(super) fn replace_with(&mut self, mut given: Object) {
        given.copy_status(Some(self));
        if let (Some(config), Body::ReplicationController(set)) = (self.rollout_config(), &mut given.body) {
            set.spec_mut().config = Some(config.clone());
        }
        let same = |owner: &crate::api::OwnerRef| {
            self.meta.owners.iter().find(|own| own.uid == owner.uid).and_then(|own| own.id)
        };
        let owners =
            given.meta.owners.iter().map(|owner| crate::api::OwnerRef { id: same(owner), ..owner.clone() }).collect();
        (self.meta.labels, self.meta.annotations) = (given.meta.labels, given.meta.annotations);
        (self.meta.owners, self.meta.finalizers, self.body) = (owners, given.meta.finalizers, given.body);
    }

    /// Takes the status of an earlier version, or else an empty one. Nodes and streams bring their own.
    pub(super) fn copy_status(&mut self, from: Option<&Object>) {
        macro_rules! copy {
            ($($read:ident $edit:ident),*) => {$(
                self.$edit(|it| it.status = from.and_then(Object::$read).map(|it| it.status.clone()).unwrap_or_default());
            )*};
        }
        copy!(pod edit_pod, replica_set edit_replica_set, deployment edit_deployment, config edit_config, job edit_job);
        copy!(stateful_set edit_stateful_set, daemon_set edit_daemon_set, quota edit_quota, budget edit_budget);
        copy!(autoscaler edit_autoscaler);
        if from.is_some() {
            copy!(node edit_node, image_stream edit_image_stream);
        }
    }
}

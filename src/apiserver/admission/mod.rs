//! What the server makes of an object that comes from outside, before it stores it.

pub mod quota;

use std::sync::Arc;

use serde_json::Value;

use super::{ApiServer, validation::validate};
use crate::api::{
    ApiError, Body, Kind, Labels, Object, OwnerRef,
    annotation::{CLAIM_PROTECTION, ENCODED_CONFIG, JOB_TRACKING},
};

impl ApiServer {
    pub fn prepare(&mut self, mut object: Object) -> Result<Object, ApiError> {
        object.copy_status(None);
        object.meta.uid = self.draw_uid();
        if object.meta.name.is_empty() && !object.meta.generate_name.is_empty() {
            object.meta.name = self.generate_name(&object);
        }
        if !self.registry.is_namespaced(object.group_kind()) {
            object.meta.namespace = Default::default();
        }
        if object.built_in_kind() == Kind::Pod {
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
            Body::PersistentVolumeClaim(_) => object.meta.set_finalizer(CLAIM_PROTECTION, true),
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
    pub(crate) fn replace_with(&mut self, mut given: Object) {
        given.copy_status(Some(self));
        if let (Some(config), Body::ReplicationController(set)) = (self.rollout_config(), &mut given.body) {
            set.spec_mut().config = Some(config.clone());
            // It holds its config as a typed value: the annotation is only how that is printed.
            if !self.meta.annotations.has(ENCODED_CONFIG) {
                given.meta.annotations.remove(ENCODED_CONFIG);
            }
        }
        if given.untyped("status").is_null() {
            given.set_untyped_status(self.untyped("status").clone());
        }
        let same = |owner: &OwnerRef| {
            self.meta.owner_references.iter().find(|own| own.uid == owner.uid).and_then(|own| own.id)
        };
        let owners =
            given.meta.owner_references.iter().map(|owner| OwnerRef { id: same(owner), ..owner.clone() }).collect();
        (self.meta.labels, self.meta.annotations) = (given.meta.labels, given.meta.annotations);
        (self.meta.owner_references, self.meta.finalizers, self.body) = (owners, given.meta.finalizers, given.body);
    }

    /// Takes the status of an earlier version, or else an empty one. Nodes, streams and storage bring their own.
    pub(crate) fn copy_status(&mut self, from: Option<&Object>) {
        macro_rules! copy {
            ($($read:ident $edit:ident),*) => {$(
                self.$edit(|it| it.status = from.and_then(Object::$read).map(|it| it.status.clone()).unwrap_or_default());
            )*};
        }
        copy!(pod edit_pod, replica_set edit_replica_set, deployment edit_deployment, deployment_config edit_deployment_config, job edit_job);
        copy!(stateful_set edit_stateful_set, daemon_set edit_daemon_set, quota edit_quota, budget edit_budget);
        copy!(autoscaler edit_autoscaler);
        if from.is_some() {
            copy!(node edit_node, image_stream edit_image_stream, claim edit_claim, volume edit_volume);
        }
    }

    pub(crate) fn set_untyped_status(&mut self, status: Value) {
        if let Body::Other(body) = &mut self.body {
            let fields = &mut Arc::make_mut(body).fields;
            drop(if status.is_null() { fields.remove("status") } else { fields.insert("status".into(), status) });
        }
    }
}

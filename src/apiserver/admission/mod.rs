//! What the server makes of an object that comes from outside, before it stores it.

pub mod limit_range;
pub mod presence;
pub mod priority;
pub mod quota;
pub mod service;

use std::sync::Arc;

use serde_json::Value;

use super::{Actor, ApiServer, Subresource, defaults, edit_pod_spec, fields, managed_fields::Layout, read::Given};
use crate::api::{
    ApiError, Body, Kind, Labels, Object, OwnerRef, StatusReason,
    annotation::{CLAIM_PROTECTION, ENCODED_CONFIG, JOB_TRACKING},
    strip_nulls,
};

impl ApiServer {
    /// The admission plugins, which may change a new object or refuse it. Controllers' objects pass them too.
    pub(super) fn admit(&mut self, object: &mut Object) -> Result<(), ApiError> {
        self.admit_references(object)?;
        self.priority_classes.admit(object)?;
        self.limit_ranges.admit(object)?;
        self.quotas.admit(object, &self.store)
    }

    /// A new object. What is there at the start keeps its status.
    pub(super) fn prepare(&mut self, given: Given, actor: Actor) -> Result<Object, ApiError> {
        let Given { mut object, api_version } = given;
        let resource = self.registry.get(object.group_kind());
        if resource.is_some_and(|it| it.is_terminating) {
            let (resource, name) = (self.registry.resource_name(&object), object.name());
            let message = format!(
                "{resource} {name:?} is forbidden: create not allowed while custom resource definition is terminating"
            );
            return Err(ApiError::new(StatusReason::Forbidden, message));
        }
        object.copy_status(None);
        if object.built_in_kind() == Kind::Other
            && actor != Actor::Start
            && resource.is_some_and(|it| it.has_status(&api_version))
        {
            object.set_untyped("status", blank_status(&object));
        }
        object.edit_service(|service| {
            service.status = [("loadBalancer".into(), Value::Object(Default::default()))].into_iter().collect()
        });
        if object.is_namespace() {
            object.set_namespace_phase("Active");
        } else if object.is_definition() {
            object.note_stored_version();
        }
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
        self.allocator.allocate(&mut object, None);
        let (name, uid) = (object.meta.name.clone(), object.meta.uid.to_string());
        match &mut object.body {
            // A Job selects on its own uid, so that it never adopts the pods of an earlier namesake.
            Body::Job(job) if !job.spec.manual_selector => {
                let spec = job.spec_mut();
                let labels = &mut spec.template.metadata.labels;
                // Labels that were defaulted from the template are the same map there, and gain these too.
                let shared = object.meta.labels.is_empty() || object.meta.labels == *labels;
                for prefix in ["", "batch.kubernetes.io/"] {
                    fill_label(labels, &format!("{prefix}job-name"), &name);
                    fill_label(labels, &format!("{prefix}controller-uid"), &uid);
                }
                let selected = &mut spec.selector.get_or_insert_default().match_labels;
                fill_label(selected, "batch.kubernetes.io/controller-uid", &uid);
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
        with_late_defaults(object, None)
    }

    /// `old` with the part of `given` that a write to this subresource changes.
    pub(super) fn prepare_update(
        &self,
        old: &Object,
        mut given: Object,
        api_version: &str,
        part: Option<Subresource>,
    ) -> Result<Object, ApiError> {
        let resource = self.registry.get(old.group_kind());
        let has_status = resource.is_some_and(|it| it.has_status(api_version));
        let is_defined = resource.is_some_and(|it| it.definition.is_some());
        let mut object = old.clone();
        match part {
            Some(Subresource::Status) if is_defined && !has_status => return Err(self.no_subresource(old)),
            Some(Subresource::Finalize) if !old.is_namespace() => return Err(self.no_subresource(old)),
            Some(Subresource::Finalize) => object.set_namespace_finalizers(given.namespace_finalizers().to_vec()),
            Some(Subresource::Status) => {
                object.take_status(&given);
                // The real Deployment controller writes its revision annotation in this way.
                if !self.registry.is_custom(old.group_kind()) && old.rollout_config().is_none() {
                    (object.meta.annotations, object.meta.finalizers) = (given.meta.annotations, given.meta.finalizers);
                    if old.built_in_kind() != Kind::Deployment {
                        object.meta.labels = given.meta.labels;
                    }
                }
            }
            Some(Subresource::SpecAndStatus) => {
                object.take_status(&given);
                object.replace_with(given);
            }
            None | Some(Subresource::Scale) => {
                // Without its definition there is no telling, so a status is written if there is one.
                if has_status || !is_defined && given.untyped("status").is_null() {
                    given.set_untyped("status", old.untyped("status").clone());
                }
                if old.is_namespace() {
                    given.set_untyped("spec", old.untyped("spec").clone());
                } else if old.is_definition() {
                    given.note_stored_version();
                }
                object.replace_with(with_late_defaults(given, Some(old))?);
            }
        }
        Ok(object)
    }
}

fn fill_label(labels: &mut Labels, key: &str, value: &str) {
    if !labels.has(key) {
        labels.set(key, value);
    }
}

/// Fills in the defaults that depend on the old object.
///
/// A pod that a controller made shares its template's spec, so it lacks a pod's own defaults and must go on doing so.
fn with_late_defaults(mut object: Object, old: Option<&Object>) -> Result<Object, ApiError> {
    if let Some(pod) = object.pod()
        && old.and_then(Object::pod).is_none_or(|old| old.spec.json().get("enableServiceLinks").is_some())
    {
        let spec = edit_pod_spec(&pod.spec, |spec| {
            let Value::Object(spec) = spec else { return };
            defaults::pod_only(spec);
            for field in ["priority", "preemptionPolicy"] {
                if let Some(admitted) = old.and_then(|old| old.pod_spec()?.json().get(field)) {
                    spec.entry(field).or_insert_with(|| admitted.clone());
                }
            }
        });
        object.set_pod_spec(spec.map_err(|problem| ApiError::new(StatusReason::BadRequest, problem))?);
    } else if let Some(old) = old.filter(|old| (old.api_version(), old.kind()) == ("v1", "Service")) {
        let mut json = object.encode();
        if let (Value::Object(spec), Value::Object(old)) = (&mut json["spec"], &old.encode()["spec"]) {
            defaults::keep_allocations(spec, old);
        }
        object.body = Object::from_json(json)?.body;
    }
    Ok(object)
}

/// The status that an object of a built-in kind starts with, such as a Service's `{loadBalancer: {}}`.
fn blank_status(object: &Object) -> Value {
    let status = fields::of(object.api_version(), object.kind()).and_then(|it| it.field("status"));
    let mut blank = status.map_or(Value::Null, |it| Layout::Field(it).blank());
    strip_nulls(&mut blank);
    blank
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
        copy!(service edit_service, autoscaler edit_autoscaler, cron_job edit_cron_job);
        if from.is_some() {
            copy!(node edit_node, image_stream edit_image_stream, claim edit_claim, volume edit_volume);
        }
    }

    fn take_status(&mut self, given: &Object) {
        self.copy_status(Some(given));
        self.set_untyped("status", given.untyped("status").clone());
    }

    /// Sets a top-level field of a kind that is only stored. Null removes it.
    pub(crate) fn set_untyped(&mut self, field: &str, value: Value) {
        if let Body::Other(body) = &mut self.body {
            let fields = &mut Arc::make_mut(body).fields;
            drop(if value.is_null() { fields.remove(field) } else { fields.insert(field.into(), value) });
        }
    }
}

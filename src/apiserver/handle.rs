//! The path of every request from a command or a user's controller: decode, check, admit, store.
//!
//! The built-in controllers make valid objects, so they go straight to the last two steps.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Actor, ApiServer, Cause, Options, Patch, Payload, Request, Response, Subresource, Verb, WriteResult, conflict,
    managed_fields::Claim,
    read::Given,
    scale::requested_replicas,
    validation::{validate, validate_status},
};
use crate::api::{ApiError, FieldError, Id, Manager, Object, Operation, StatusReason, Text, Uid, catalog};

const LONGEST_MANAGER: usize = 128;

/// One request on its way through the server.
struct Handling<'a> {
    server: &'a mut ApiServer,
    options: &'a Options,
    warnings: Vec<String>,
}

impl ApiServer {
    pub fn handle(&mut self, Request { verb, options }: Request, cause: Cause) -> Result<Response, ApiError> {
        self.is_dry_run = options.dry_run;
        let mut handling = Handling { server: self, options: &options, warnings: Vec::new() };
        let written = handling.carry_out(verb, cause);
        let warnings = handling.warnings;
        self.is_dry_run = false;
        written.map(|object| Response { is_gone: object.is_free_to_go(), object, warnings })
    }
}

impl Handling<'_> {
    fn carry_out(&mut self, verb: Verb, cause: Cause) -> WriteResult {
        self.check_manager(&verb)?;
        let is_scale = self.options.subresource == Some(Subresource::Scale);
        match verb {
            Verb::Create(payload) => {
                let given = self.read(payload, None)?;
                let claim = if self.options.field_manager.is_empty() { Claim::Controller } else { self.claim(&given) };
                self.create(given, claim, cause)
            }
            Verb::Update(id, Payload::Json(scale)) if is_scale => self.scale(&self.current(id)?, &scale, cause),
            Verb::Update(id, payload) => {
                let old = self.current(id)?;
                let given = self.read(payload, Some(&old))?;
                self.check_replacement(&old, &given.object)?;
                let claim = self.claim(&given);
                self.replace(&old, given, claim, cause)
            }
            Verb::Patch(id, patch) => self.patch(&self.current(id)?, &patch, cause),
            Verb::Apply { live, config, force } => {
                let live = live.map(|id| self.current(id)).transpose()?;
                self.apply(live.as_ref(), config, force, cause)
            }
            Verb::Delete(id, deletion) => self.current(id).and_then(|_| self.server.delete(id, deletion, cause)),
            Verb::Evict(id, grace) => self.current(id).and_then(|_| self.server.evict(id, grace, cause.actor)),
            Verb::Bind(id, node) => self.bind(&self.current(id)?, node, cause),
        }
    }

    fn check_manager(&self, verb: &Verb) -> Result<(), ApiError> {
        let manager = &self.options.field_manager;
        let options = match verb {
            Verb::Create(_) => "CreateOptions",
            Verb::Update(..) => "UpdateOptions",
            _ => "PatchOptions",
        };
        let error = match verb {
            Verb::Apply { .. } if manager.is_empty() => {
                FieldError::required("fieldManager", "is required for apply patch")
            }
            _ if manager.len() > LONGEST_MANAGER => FieldError::too_long("fieldManager", LONGEST_MANAGER as i64),
            _ => return Ok(()),
        };
        Err(ApiError::invalid(options, "", vec![error]).concerning(format!("{options}.meta.k8s.io"), ""))
    }

    /// The stored object, if it meets the request's preconditions.
    fn current(&self, id: Id) -> WriteResult {
        let object = self.server.current(id)?;
        if let Some(uid) = self.options.uid.filter(|&uid| uid != object.meta.uid) {
            return Err(other_uid(&catalog::with_group(object.kind(), object.api_version()), object, uid));
        }
        self.require_version(object, self.options.resource_version.unwrap_or(0))?;
        Ok(object.clone())
    }

    /// Zero stands for any version.
    fn require_version(&self, object: &Object, version: u64) -> Result<(), ApiError> {
        if version == 0 || self.server.is_at_version(object, version) { Ok(()) } else { Err(conflict(object)) }
    }

    fn read(&mut self, payload: Payload, old: Option<&Object>) -> Result<Given, ApiError> {
        self.server.read(payload, old, self.options.field_validation, &mut self.warnings)
    }

    fn manager(&self, operation: Operation, api_version: &str) -> Manager {
        let Options { field_manager, subresource, .. } = self.options;
        Manager {
            name: if field_manager.is_empty() { "unknown".into() } else { field_manager.clone() },
            operation,
            api_version: api_version.into(),
            subresource: Text::new_static(subresource.map_or("", Subresource::name)),
            time: Some(self.server.now.stored()),
        }
    }

    fn claim(&self, given: &Given) -> Claim {
        Claim::Update(self.manager(Operation::Update, &given.api_version), Some(Arc::new(given.object.clone())))
    }

    fn create(&mut self, given: Given, claim: Claim, cause: Cause) -> WriteResult {
        if self.server.registry.is_strict && given.object.meta.resource_version != 0 {
            return Err(ApiError::new(
                StatusReason::Unstated,
                "resourceVersion should not be set on objects to be created",
            ));
        }
        let api_version = given.api_version.clone();
        let mut object = self.server.prepare(given, cause.actor)?;
        // What is there at the start was checked when its scenario was read, and may be older than its schema.
        if cause.actor != Actor::Start || object.is_definition() {
            self.warnings.extend(validate(&object, None)?);
            self.server.validate_custom(&object, None, &api_version)?;
        }
        object.meta.managed_fields = claim.on_new_object();
        self.server.create(object, cause)
    }

    /// What holds only for a whole object that is sent in the place of `old`.
    fn check_replacement(&self, old: &Object, given: &Object) -> Result<(), ApiError> {
        let registry = &self.server.registry;
        if given.meta.uid.is_set() && given.meta.uid != old.meta.uid {
            return Err(other_uid(&registry.resource_name(old), old, given.meta.uid));
        }
        let needs_version = old.is_definition() || registry.is_custom(old.group_kind());
        if registry.is_strict && needs_version && given.meta.resource_version == 0 {
            let error = FieldError::invalid("metadata.resourceVersion", 0, "must be specified for an update");
            return Err(ApiError::invalid(old.kind(), old.name(), vec![error])
                .concerning(registry.resource_name(old), old.name()));
        }
        Ok(())
    }

    fn patch(&mut self, old: &Arc<Object>, patch: &Patch, cause: Cause) -> WriteResult {
        if matches!(patch, Patch::Strategic(_)) && self.server.registry.is_custom(old.group_kind()) {
            let message = "the body of the request was in an unknown format - accepted media types include: \
                           application/json-patch+json, application/merge-patch+json, application/apply-patch+yaml";
            return Err(ApiError::new(StatusReason::UnsupportedMediaType, message));
        }
        if self.options.subresource == Some(Subresource::Scale) {
            return self.scale(old, &patch.applied_to(self.server.partial_scale(old)?)?, cause);
        }
        let api_version = self.options.api_version.as_deref().unwrap_or(old.api_version());
        let json = match patch.needs_managed_fields() {
            true => self.server.render(old, api_version),
            false => self.server.in_version(old, api_version),
        };
        let given = self.read(Payload::Json(patch.applied_to(json)?), Some(old))?;
        let claim = self.claim(&given);
        self.replace(old, given, claim, cause)
    }

    fn apply(&mut self, live: Option<&Arc<Object>>, mut config: Value, force: bool, cause: Cause) -> WriteResult {
        if !config["metadata"]["managedFields"].is_null() {
            return Err(ApiError::new(StatusReason::BadRequest, "metadata.managedFields must be nil"));
        }
        if let (Some(live), Some(Subresource::Scale)) = (live, self.options.subresource) {
            self.server.partial_scale(live)?;
            config = self.server.scaled_part(live, &config)?;
        }
        let api_version = self.server.require_served(&config)?;
        let manager = self.manager(Operation::Apply, &api_version);
        let (merged, claim) = self.server.merge_applied(live.map(Arc::as_ref), &config, &manager, force)?;
        let given = self.server.read_merged(merged, &mut self.warnings)?;
        match live {
            Some(live) => self.replace(live, given, claim, cause),
            None if given.object.meta.uid.is_set() => {
                let (object, uid) = (&given.object, given.object.meta.uid);
                let problem =
                    format!("uid mismatch: the provided object specified uid {uid}, and no existing object was found");
                Err(unfulfilled(&self.server.registry.resource_name(object), object, &problem))
            }
            None => self.create(given, claim, cause),
        }
    }

    fn scale(&mut self, old: &Arc<Object>, scale: &Value, cause: Cause) -> WriteResult {
        self.server.partial_scale(old)?;
        let version = scale["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok());
        self.require_version(old, version.unwrap_or(0))?;
        let mut scaled = Object::clone(old);
        if old.replicas().is_some() {
            scaled.set_replicas(requested_replicas(old, scale)?);
        } else {
            let mut spec = json!({"spec": old.untyped("spec")});
            json_patch::merge(&mut spec, &self.server.scaled_part(old, scale)?);
            scaled.set_untyped("spec", spec["spec"].take());
        }
        let claim = Claim::Update(self.manager(Operation::Update, old.api_version()), None);
        self.replace(old, Given { object: scaled, api_version: old.api_version().into() }, claim, cause)
    }

    fn replace(&mut self, old: &Arc<Object>, given: Given, claim: Claim, cause: Cause) -> WriteResult {
        let Given { object: given, api_version } = given;
        let is_elsewhere = !old.namespace().is_empty() && given.namespace() != old.namespace();
        if given.group_kind() != old.group_kind() || given.name() != old.name() || is_elsewhere {
            let message = "the kind, name and namespace of the object do not match those on the URL";
            return Err(ApiError::new(StatusReason::BadRequest, message));
        }
        self.require_version(old, given.meta.resource_version)?;
        if given.meta.uid.is_set() && given.meta.uid != old.meta.uid {
            let error = FieldError::invalid("metadata.uid", given.meta.uid.to_string(), "field is immutable");
            return Err(ApiError::invalid(old.kind(), old.name(), vec![error]));
        }
        let part = self.options.subresource;
        let mut object = self.server.prepare_update(old, given, &api_version, part)?;
        self.server.allocator.allocate(&mut object, Some(old));
        let is_status = part == Some(Subresource::Status);
        if is_status {
            validate_status(&object)?;
        } else {
            self.warnings.extend(validate(&object, Some(old))?);
        }
        self.server.validate_custom(&object, Some(old), &api_version)?;
        self.server.update_as(object, is_status, claim, cause)
    }

    fn bind(&mut self, pod: &Arc<Object>, node: Text, cause: Cause) -> WriteResult {
        let problem = match pod.pod() {
            None => return Err(self.server.no_subresource(pod)),
            Some(_) if pod.meta.is_deleting() => "is being deleted, cannot be assigned to a host".into(),
            Some(it) if it.is_scheduled() => format!("is already assigned to node {:?}", it.node),
            Some(_) => {
                let mut bound = Object::clone(pod);
                bound.edit_pod(|pod| pod.node = node);
                return self.server.update(bound, false, cause);
            }
        };
        Err(unfulfilled("pods/binding", pod, &format!("pod {} {problem}", pod.name())))
    }
}

fn other_uid(subject: &str, object: &Object, uid: Uid) -> ApiError {
    let problem = format!(
        "the UID in the precondition ({uid}) does not match the UID in record ({}). \
         The object might have been deleted and then recreated",
        object.meta.uid
    );
    unfulfilled(subject, object, &problem)
}

fn unfulfilled(resource: &str, object: &Object, problem: &str) -> ApiError {
    let message = format!("Operation cannot be fulfilled on {resource} {:?}: {problem}", object.name());
    ApiError::new(StatusReason::Conflict, message).concerning(resource, object.name())
}

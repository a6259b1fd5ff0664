//! The reads and writes of a user's controller, which are requests like kubectl's.

use std::{
    fmt::Display,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Context, Objects, context::Requeue, trace::Attempt};
use crate::{
    api::{ApiError, GroupKind, Id, Object, StatusReason, Text, catalog},
    apiserver::{Deletion, FieldValidation, Patch, Payload, Request, Subresource, Verb, WriteResult, conflict, why},
};

fn to_json(value: impl Serialize) -> Result<Value, ApiError> {
    serde_json::to_value(value)
        .map_err(|error| ApiError::new(StatusReason::BadRequest, format!("the body is not JSON: {error}")))
}

/// Every write takes a `why`, which is the reason that the timeline gives for it. Any write may be refused, by
/// the server or by a fault, and `?` is nearly always the right answer: the key is then tried again.
impl<'a> Context<'a> {
    /// The controller's cache. It may be behind, and does not show this reconcile's own writes.
    pub fn cache(&self) -> Objects<'a> {
        Objects(self.store)
    }

    /// What the API server holds at this moment, as a read past the cache gives it.
    pub fn live(&self) -> Objects<'_> {
        Objects(self.server.store())
    }

    /// The time on the simulated clock.
    pub fn time(&self) -> SystemTime {
        self.now().into()
    }

    /// Asks for this key to be reconciled again. A key has one timer, the earliest asked for.
    pub fn requeue_after(&mut self, delay: Duration) {
        self.wake_after(self.key, delay);
    }

    /// The same for something that goes on for ever, such as a poll. Such timers alone do not keep a run going.
    pub fn requeue_periodically(&mut self, period: Duration) {
        self.outcome.timers.push(Requeue { key: self.key, delay: period, periodic: true });
    }

    /// Creates an object from its manifest, which is defaulted and validated as a real server would.
    ///
    /// Without a namespace it goes into that of the object being reconciled.
    pub fn create(&mut self, manifest: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        let json = self.placed(manifest)?;
        self.request(Verb::Create(Payload::Json(json)).into(), why)
    }

    /// Server-side apply, with the controller's name as the field manager. It creates the object if that is absent.
    ///
    /// The manifest has all the fields that the controller cares about. One that it had before and now leaves out is
    /// removed. It is refused as a [conflict](ApiError::is_conflict) if it would change a field of another manager.
    pub fn apply(&mut self, manifest: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        self.apply_as(manifest, false, why)
    }

    /// The same, but it takes fields over from other managers. This is the usual way for what a controller owns.
    pub fn force_apply(&mut self, manifest: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        self.apply_as(manifest, true, why)
    }

    fn apply_as(&mut self, manifest: impl Serialize, force: bool, why: impl Display) -> WriteResult {
        let config = self.placed(manifest)?;
        let word = |pointer| config.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let kind = GroupKind { group: catalog::group_of(word("/apiVersion")), kind: word("/kind") };
        if word("/metadata/name").is_empty() {
            return Err(ApiError::new(StatusReason::BadRequest, "a manifest needs a name to be applied"));
        }
        let live = self.server.store().find(kind, word("/metadata/namespace"), word("/metadata/name")).map(|it| it.id);
        self.request(Verb::Apply { live, config, force }.into(), why)
    }

    /// A manifest in the namespace of the object being reconciled, unless it names one.
    fn placed(&self, manifest: impl Serialize) -> Result<Value, ApiError> {
        let mut json = to_json(manifest)?;
        if json.is_object()
            && let metadata @ (Value::Object(_) | Value::Null) = &mut json["metadata"]
            && metadata["namespace"].as_str().is_none_or(str::is_empty)
        {
            let own = self.server.known(self.key).map(|it| it.namespace()).filter(|it| !it.is_empty());
            metadata["namespace"] = own.unwrap_or("default").into();
        }
        Ok(json)
    }

    /// Changes the metadata or spec of what was `read` by a JSON merge patch (RFC 7386).
    ///
    /// It is refused as a [conflict](ApiError::is_conflict) if the object has changed since it was read.
    pub fn update(&mut self, read: &Object, patch: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        let mut patch = to_json(patch)?;
        if let Value::Object(fields) = &mut patch {
            fields.remove("status");
        }
        self.request_about(read, Verb::Patch(read.id, Patch::Merge(patch)).into(), why)
    }

    /// Replaces the status of what was `read`, or is refused as a conflict.
    pub fn update_status(
        &mut self,
        read: &Object,
        status: impl Serialize,
        why: impl Display,
    ) -> Result<Arc<Object>, ApiError> {
        let mut json = read.encode();
        json["status"] = to_json(status)?;
        let update = Verb::Update(read.id, Payload::Json(json));
        self.request_about(read, update.through(Subresource::Status), why)
    }

    /// Changes whatever version the server has by a JSON merge patch (RFC 7386), so it does not conflict.
    pub fn merge_patch(&mut self, id: Id, patch: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        self.request(Verb::Patch(id, Patch::Merge(to_json(patch)?)).into(), why)
    }

    /// The same with a strategic merge patch, which merges lists such as `containers` by name. A custom kind refuses it.
    pub fn strategic_patch(
        &mut self,
        id: Id,
        patch: impl Serialize,
        why: impl Display,
    ) -> Result<Arc<Object>, ApiError> {
        self.request(Verb::Patch(id, Patch::Strategic(to_json(patch)?)).into(), why)
    }

    /// The same with a JSON patch (RFC 6902): a list of operations.
    pub fn json_patch(
        &mut self,
        id: Id,
        operations: impl Serialize,
        why: impl Display,
    ) -> Result<Arc<Object>, ApiError> {
        let operations = serde_json::from_value(to_json(operations)?).map_err(|error| {
            ApiError::new(StatusReason::BadRequest, format!("the body is not a JSON patch: {error}"))
        })?;
        self.request(Verb::Patch(id, Patch::Json(operations)).into(), why)
    }

    /// Merges these fields into the status of whatever version the server has.
    pub fn patch_status(&mut self, id: Id, status: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        let patch = Patch::Merge(json!({"status": to_json(status)?}));
        self.request(Verb::Patch(id, patch).through(Subresource::Status), why)
    }

    /// Adds a finalizer to what was `read`, or is refused as a conflict. A deleted object stays until it has none.
    pub fn add_finalizer(&mut self, read: &Object, name: &str, why: impl Display) -> Result<Arc<Object>, ApiError> {
        self.set_finalizer(read, name, true, why)
    }

    /// Removes a finalizer from what was `read`, or is refused as a conflict.
    pub fn remove_finalizer(&mut self, read: &Object, name: &str, why: impl Display) -> Result<Arc<Object>, ApiError> {
        self.set_finalizer(read, name, false, why)
    }

    fn set_finalizer(&mut self, read: &Object, name: &str, present: bool, why: impl Display) -> WriteResult {
        let mut meta = read.meta.clone();
        meta.set_finalizer(name, present);
        self.update(read, json!({"metadata": {"finalizers": meta.finalizers}}), why)
    }

    /// Records a `Normal` Event about an object, which `kubectl get events` and `describe` show.
    pub fn record_event(&mut self, about: Id, reason: &'static str, message: impl Display) {
        self.event(about, reason, why!("{}", message.to_string()));
    }

    /// Records a `Warning` Event about an object.
    pub fn record_warning(&mut self, about: Id, reason: &'static str, message: impl Display) {
        self.warn(about, reason, why!("{}", message.to_string()));
    }

    /// Sets `spec.replicas` of what was `read`, or is refused as a conflict.
    pub fn scale(&mut self, read: &Object, replicas: i64, why: impl Display) -> Result<Arc<Object>, ApiError> {
        if read.replicas().is_none() || !(0..=i32::MAX.into()).contains(&replicas) {
            return self.update(read, json!({"spec": {"replicas": replicas}}), why);
        }
        let mut scaled = read.clone();
        scaled.set_replicas(replicas);
        self.request_about(read, Verb::Update(read.id, scaled.into()).into(), why)
    }

    /// Deletes an object, and leaves its dependents to the garbage collector. A pod has its grace period.
    pub fn delete(&mut self, id: Id, why: impl Display) -> Result<(), ApiError> {
        self.request(Verb::Delete(id, Deletion::default()).into(), why).map(drop)
    }

    /// A request that holds only if the object is still as it was read.
    fn request_about(&mut self, read: &Object, mut request: Request, why: impl Display) -> WriteResult {
        if self.server.chooser.happens(self.faults.conflicts) {
            let attempt = self.attempt(&request).map(|it| Attempt { error: Some(conflict(read)), ..it });
            self.outcome.attempts.iter_mut().for_each(|all| all.extend(attempt.clone()));
            return Err(conflict(read));
        }
        request.options.resource_version = Some(read.meta.resource_version);
        self.request(request, why)
    }

    fn request(&mut self, mut request: Request, why: impl Display) -> WriteResult {
        request.options.field_validation = FieldValidation::Ignore;
        request.options.field_manager = Text::new_static(self.name);
        let (attempt, writes_before) = (self.attempt(&request), self.server.journal().len());
        let result = self.send(why!("{}", why.to_string()), |server, cause| Ok(server.handle(request, cause)?.object));
        if let Some((all, attempt)) = self.outcome.attempts.as_mut().zip(attempt) {
            all.push(attempt.answered(self.server, writes_before, result.as_ref().err()));
        }
        result
    }

    /// A request as the trace has it, if this controller is traced.
    fn attempt(&self, request: &Request) -> Option<Attempt> {
        self.outcome.attempts.as_ref()?;
        let part = if request.options.subresource == Some(Subresource::Status) { "status" } else { "" };
        let of_object = |verb, it: &Object| Attempt::new(verb, it.kind(), it.name(), &it.meta.generate_name, part);
        let of_id = |verb, id: &Id| self.server.known(*id).map(|object| of_object(verb, object));
        let of_json = |verb, json: &Value| {
            let word = |pointer| json.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            Attempt::new(verb, word("/kind"), word("/metadata/name"), word("/metadata/generateName"), part)
        };
        match &request.verb {
            Verb::Create(Payload::Json(json)) => Some(of_json("create", json)),
            Verb::Create(Payload::Typed(object)) => Some(of_object("create", object)),
            Verb::Apply { config, .. } => Some(of_json("apply", config)),
            Verb::Update(id, _) | Verb::Bind(id, _) => of_id("update", id),
            Verb::Patch(id, _) => of_id("patch", id),
            Verb::Delete(id, _) | Verb::Evict(id, _) => of_id("delete", id),
        }
    }
}

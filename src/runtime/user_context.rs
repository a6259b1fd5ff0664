//! The reads and writes of a user's controller: JSON in, and then the path that the built-in ones take.

use std::{
    fmt::Display,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Context, Objects, context::Requeue};
use crate::apiserver::decode;
use crate::{
    api::{ApiError, Body, Id, Object},
    apiserver::{Deletion, Why, validation::validate, why},
};

fn to_json(value: impl Serialize) -> Result<Value, ApiError> {
    serde_json::to_value(value).map_err(|error| ApiError::new("BadRequest", format!("the body is not JSON: {error}")))
}

fn reason(why: impl Display) -> Why {
    why!("{}", why.to_string())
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
        let mut object = decode(to_json(manifest)?)?;
        if object.kind().is_empty() || object.api_version().is_empty() {
            return Err(ApiError::new("BadRequest", "a manifest needs an apiVersion and a kind"));
        }
        if object.meta.namespace.is_empty() {
            let own = self.server.known(self.key).map(|it| it.meta.namespace.clone());
            object.meta.namespace = own.filter(|it| !it.is_empty()).unwrap_or("default".into());
        }
        let object = self.server.prepare(object)?;
        self.post(object, reason(why))
    }

    /// Changes the metadata or spec of what was `read` by a JSON merge patch (RFC 7386).
    ///
    /// It is refused as a [conflict](ApiError::is_conflict) if the object has changed since it was read.
    pub fn update(&mut self, read: &Object, patch: impl Serialize, why: impl Display) -> Result<Arc<Object>, ApiError> {
        let mut json = read.encode();
        json_patch::merge(&mut json, &to_json(patch)?);
        let (given, mut object) = (decode(json)?, read.clone());
        if (given.kind(), given.name(), given.namespace()) != (read.kind(), read.name(), read.namespace()) {
            return Err(ApiError::new("BadRequest", "an update cannot change a kind, a name or a namespace"));
        }
        object.replace_with(given);
        object.set_untyped_status(read.untyped("status").clone());
        validate(&object, Some(read))?;
        self.put(read, reason(why), |own| *own = object)
    }

    /// Replaces the status of what was `read`, or is refused as a conflict.
    pub fn update_status(
        &mut self,
        read: &Object,
        status: impl Serialize,
        why: impl Display,
    ) -> Result<Arc<Object>, ApiError> {
        let (status, mut object) = (to_json(status)?, read.clone());
        if matches!(read.body, Body::Other(_)) {
            object.set_untyped_status(status);
        } else {
            let mut json = read.encode();
            json["status"] = status;
            object.copy_status(Some(&decode(json)?));
        }
        self.put_status(read, reason(why), |own| *own = object)
    }

    /// Sets `spec.replicas` of what was `read`, or is refused as a conflict.
    pub fn scale(&mut self, read: &Object, replicas: i64, why: impl Display) -> Result<Arc<Object>, ApiError> {
        if read.replicas().is_none() || !(0..=i32::MAX.into()).contains(&replicas) {
            return self.update(read, json!({"spec": {"replicas": replicas}}), why);
        }
        self.put(read, reason(why), |object| object.set_replicas(replicas))
    }

    /// Deletes an object, and leaves its dependents to the garbage collector. A pod has its grace period.
    pub fn delete(&mut self, id: Id, why: impl Display) -> Result<(), ApiError> {
        self.remove(id, Deletion::default(), reason(why)).map(drop)
    }
}

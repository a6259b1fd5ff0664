//! What a user's controller or property can read of an object.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ApiError, Body, Id, Object, StatusReason, Time};

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        UNIX_EPOCH + Duration::from_millis(time.millis().max(0) as u64)
    }
}

/// Shows its JSON, without the values of a Secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.to_json(), f)
    }
}

impl Object {
    /// What it is known by in this run: the key that a controller reconciles.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its namespace, which is empty for a kind such as `Node`.
    pub fn namespace(&self) -> &str {
        &self.meta.namespace
    }

    /// `metadata.generation`, which rises with each change of its spec.
    pub fn generation(&self) -> i64 {
        self.meta.generation
    }

    /// The value of one of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta.labels.get(key)
    }

    /// The value of one of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.annotations.get(key)
    }

    /// The owner that is marked as its controller, if that has existed in this run.
    pub fn controller(&self) -> Option<Id> {
        self.meta.controller_id()
    }

    /// The entry of `metadata.ownerReferences` that makes this object the controller of another.
    pub fn controller_reference(&self) -> Value {
        json!(self.as_controller())
    }

    /// Whether its deletion has been asked for.
    pub fn is_deleting(&self) -> bool {
        self.meta.is_deleting()
    }

    /// Whether it has this finalizer.
    pub fn has_finalizer(&self, name: &str) -> bool {
        self.meta.has_finalizer(name)
    }

    /// One value of a Secret, decoded. Its JSON and all output hide these.
    pub fn secret_value(&self, key: &str) -> Option<Vec<u8>> {
        let given = |field| self.untyped(field)[key].as_str().filter(|_| self.kind() == "Secret");
        given("stringData").map(Vec::from).or_else(|| BASE64_STANDARD.decode(given("data")?).ok())
    }

    /// For a pod that is ready: since when, in whole seconds, on the simulated clock.
    pub fn ready_since(&self) -> Option<SystemTime> {
        self.pod().filter(|pod| pod.status.ready).map(|pod| pod.status.ready_since.into())
    }

    /// The image of the first container of a pod, or of a workload's pod template.
    pub fn image(&self) -> Option<&str> {
        Some(&self.pod_spec()?.containers.first()?.image)
    }

    /// Its `spec`, as a type of yours that has the fields you need, or as a [`serde_json::Value`].
    ///
    /// # Errors
    /// If it does not fit the type.
    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        match &self.body {
            Body::Other(_) => self.part("spec", self.untyped("spec")),
            _ => self.part("spec", &self.encode()["spec"]),
        }
    }

    /// Its `status`, in the same way. One that has never been written reads as `{}`. A count that is zero
    /// may be left out, so give your type `#[serde(default)]`.
    ///
    /// # Errors
    /// If it does not fit the type.
    pub fn status<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        match &self.body {
            Body::Other(_) => self.part("status", self.untyped("status")),
            // The two that controllers read most are spared the encoding of their templates.
            Body::ReplicaSet(set) => self.part("status", &json!(set.status)),
            Body::Deployment(deployment) => self.part("status", &json!(deployment.status)),
            _ => self.part("status", &self.encode()["status"]),
        }
    }

    fn part<T: DeserializeOwned>(&self, name: &str, json: &Value) -> Result<T, ApiError> {
        let empty = json!({});
        T::deserialize(if json.is_null() { &empty } else { json }).map_err(|error| {
            ApiError::new(StatusReason::BadRequest, format!("cannot read the {name} of {}: {error}", self.path()))
        })
    }
}

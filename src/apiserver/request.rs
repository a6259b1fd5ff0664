//! What a client can ask of the server, and what it gets back.
use std::sync::Arc;

use serde_json::Value;

use super::{Deletion, patch};
use crate::api::{ApiError, Id, Object, StatusReason};

#[derive(Clone)]
pub struct Request {
    pub verb: Verb,
    pub subresource: Option<Subresource>,
    /// The write is refused as a conflict unless the object still has this version. A body may name one too.
    pub resource_version: Option<u64>,
    pub field_validation: FieldValidation,
}

#[derive(Clone)]
pub enum Verb {
    Create(Payload),
    Update(Id, Payload),
    Patch(Id, Patch),
    Delete(Id, Deletion),
    /// Deletes a pod if its budget allows, with this grace period in place of its own.
    Evict(Id, Option<u32>),
}

/// The object in a request.
#[derive(Clone)]
pub enum Payload {
    Json(Value),
    /// One that has its defaults already, which saves writing it as JSON and reading it again.
    Typed(Box<Object>),
}

#[derive(Clone)]
pub enum Patch {
    Strategic(Value),
    Merge(Value),
    Json(json_patch::Patch),
}

/// The part of an object that an update or a patch writes. Without one, it writes all but the status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subresource {
    Status,
    /// Both at once, as OpenShift's `instantiate` and `imagestreamtags` do.
    SpecAndStatus,
}

/// What the server does about a field that the kind does not have.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum FieldValidation {
    Strict,
    /// Drops it, with a warning.
    #[default]
    Warn,
    Ignore,
}

pub struct Response {
    /// As it is stored now, or as it last was.
    pub object: Arc<Object>,
    pub warnings: Vec<String>,
}

impl From<Verb> for Request {
    fn from(verb: Verb) -> Self {
        Self { verb, subresource: None, resource_version: None, field_validation: FieldValidation::default() }
    }
}

impl From<Object> for Payload {
    fn from(object: Object) -> Self {
        Self::Typed(Box::new(object))
    }
}

impl Patch {
    pub fn applied_to(&self, object: &Object) -> Result<Value, ApiError> {
        let mut json = object.encode();
        match self {
            Self::Strategic(patch) => patch::strategic(&mut json, patch),
            Self::Merge(patch) => json_patch::merge(&mut json, patch),
            Self::Json(operations) => json_patch::patch(&mut json, operations).map_err(|_| {
                let message = "The request is invalid: the server rejected our request due to an error in our request";
                ApiError::new(StatusReason::Invalid, message)
            })?,
        }
        Ok(json)
    }
}

//! What a client can ask of the server, and what it gets back.

use std::sync::Arc;

use serde_json::Value;

use super::{Deletion, patch};
use crate::api::{ApiError, Id, Object, StatusReason, Text, Uid};

#[derive(Clone)]
pub struct Request {
    pub verb: Verb,
    pub options: Options,
}

#[derive(Clone, Default)]
pub struct Options {
    pub subresource: Option<Subresource>,
    /// The API version in which a custom resource is patched. Without one, it is the stored version.
    pub api_version: Option<Text>,
    /// The write is refused as a conflict unless the object still has this version. A body may name one too.
    pub resource_version: Option<u64>,
    /// The same for the object's uid.
    pub uid: Option<Uid>,
    pub field_validation: FieldValidation,
    /// Who comes to own the fields that it writes. Nobody keeps track of an object that is created without one.
    pub field_manager: Text,
    /// Does everything but store the result.
    pub dry_run: bool,
}

#[derive(Clone)]
pub enum Verb {
    Create(Payload),
    Update(Id, Payload),
    Patch(Id, Patch),
    /// Server-side apply, which creates the object if there is no `live` one. `force` takes fields from their owners.
    Apply {
        live: Option<Id>,
        config: Value,
        force: bool,
    },
    Delete(Id, Deletion),
    /// Deletes a pod if its budget allows, with this grace period in place of its own.
    Evict(Id, Option<u32>),
    /// Gives a pod this node.
    Bind(Id, Text),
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

/// The part of an object that an update, a patch or an apply writes. Without one, it writes all but the status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subresource {
    Status,
    /// The body is a `Scale`. The response has the object itself: see `ApiServer::scale_of`.
    Scale,
    /// The finalizers in a namespace's spec.
    Finalize,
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
    /// The object no longer exists, or would not after a dry run.
    pub is_gone: bool,
    pub warnings: Vec<String>,
}

impl From<Verb> for Request {
    fn from(verb: Verb) -> Self {
        verb.with(Options::default())
    }
}

impl Verb {
    pub fn with(self, options: Options) -> Request {
        Request { verb: self, options }
    }

    pub fn through(self, subresource: Subresource) -> Request {
        self.with(Options { subresource: Some(subresource), ..Options::default() })
    }
}

impl From<Object> for Payload {
    fn from(object: Object) -> Self {
        Self::Typed(Box::new(object))
    }
}

impl Subresource {
    /// As `managedFields` names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Scale => "scale",
            Self::Finalize => "finalize",
            Self::SpecAndStatus => "",
        }
    }
}

impl Patch {
    pub fn applied_to(&self, mut json: Value) -> Result<Value, ApiError> {
        match self {
            Self::Strategic(patch) => {
                let of = patch::type_of(&json);
                patch::strategic(&mut json, patch, of).map_err(|it| ApiError::new(StatusReason::Unstated, it))?;
            }
            Self::Merge(patch) => json_patch::merge(&mut json, patch),
            Self::Json(operations) => {
                json = patch::json_patch(json, operations).ok_or_else(|| {
                    let message =
                        "The request is invalid: the server rejected our request due to an error in our request";
                    ApiError::new(StatusReason::Invalid, message)
                })?
            }
        }
        Ok(json)
    }

    /// Whether it reaches into `managedFields`, which are otherwise not worked out for it.
    pub(super) fn needs_managed_fields(&self) -> bool {
        matches!(self, Self::Json(all) if all.iter().any(|it| it.path().as_str().starts_with("/metadata/managedFields")))
    }
}

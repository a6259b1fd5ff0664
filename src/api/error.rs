//! What the API server answers when it refuses a request, in its words.

use std::fmt;

use serde_json::Value;

use super::{Denial, FieldConflict};

/// A fault in one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    pub field: String,
    pub problem: String,
}

impl FieldError {
    fn of(field: &str, what: String, detail: impl fmt::Display) -> Self {
        let problem = format!("{what}: {detail}");
        Self { field: field.into(), problem: problem.trim_end_matches(": ").into() }
    }

    pub(crate) fn required(field: &str, detail: impl fmt::Display) -> Self {
        Self::of(field, "Required value".into(), detail)
    }

    pub(crate) fn forbidden(field: &str, detail: impl fmt::Display) -> Self {
        Self::of(field, "Forbidden".into(), detail)
    }

    pub(crate) fn invalid(field: &str, value: impl Into<Value>, detail: impl fmt::Display) -> Self {
        Self::of(field, format!("Invalid value: {}", value.into()), detail)
    }

    pub(crate) fn unsupported(field: &str, value: impl Into<Value>, supported: &[impl AsRef<str>]) -> Self {
        let supported: Vec<_> = supported.iter().map(|it| format!("{:?}", it.as_ref())).collect();
        Self::of(field, format!("Unsupported value: {}: supported values", value.into()), supported.join(", "))
    }

    pub(crate) fn duplicate(field: &str, value: Value) -> Self {
        Self::of(field, "Duplicate value".into(), value)
    }

    pub(crate) fn too_long(field: &str, most: i64) -> Self {
        Self::of(
            field,
            "Too long".into(),
            format_args!("may not be more than {most} byte{}", if most == 1 { "" } else { "s" }),
        )
    }

    pub(crate) fn too_many(field: &str, count: usize, most: i64) -> Self {
        Self::of(
            field,
            format!("Too many: {count}"),
            format_args!("must have at most {most} item{}", if most == 1 { "" } else { "s" }),
        )
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Some of the server's warnings name no field.
        if self.field.is_empty() { f.write_str(&self.problem) } else { write!(f, "{}: {}", self.field, self.problem) }
    }
}

/// The server's name for a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusReason {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    /// The API version or the kind is not served. A real client finds that in discovery, and sends no request.
    NoMatch,
    MethodNotAllowed,
    NotAcceptable,
    AlreadyExists,
    Conflict,
    Expired,
    RequestEntityTooLarge,
    Invalid,
    UnsupportedMediaType,
    TooManyRequests,
    InternalError,
    Timeout,
    /// The server answers some requests with a 500 and no reason.
    Unstated,
    /// A failure of a controller's own.
    Unknown,
}

impl StatusReason {
    fn name_and_code(self) -> (&'static str, u16) {
        match self {
            Self::BadRequest => ("BadRequest", 400),
            Self::Unauthorized => ("Unauthorized", 401),
            Self::Forbidden => ("Forbidden", 403),
            Self::NotFound => ("NotFound", 404),
            Self::NoMatch => ("NoMatch", 404),
            Self::MethodNotAllowed => ("MethodNotAllowed", 405),
            Self::NotAcceptable => ("NotAcceptable", 406),
            Self::AlreadyExists => ("AlreadyExists", 409),
            Self::Conflict => ("Conflict", 409),
            Self::Expired => ("Expired", 410),
            Self::RequestEntityTooLarge => ("RequestEntityTooLarge", 413),
            Self::Invalid => ("Invalid", 422),
            Self::UnsupportedMediaType => ("UnsupportedMediaType", 415),
            Self::Unstated => ("", 500),
            Self::TooManyRequests => ("TooManyRequests", 429),
            Self::InternalError => ("InternalError", 500),
            Self::Timeout => ("Timeout", 504),
            Self::Unknown => ("Unknown", 500),
        }
    }
}

/// A refused request. Unless it is a [timeout](ApiError::is_timeout), it changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiError(Box<Refusal>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Refusal {
    reason: StatusReason,
    message: String,
    fields: Vec<FieldError>,
    denial: Option<Denial>,
    conflicts: Vec<FieldConflict>,
    /// The resource or kind that it is about, as in `deployments.apps`, and the object's name.
    subject: Option<(String, String)>,
}

impl ApiError {
    /// A failure of a controller's own, with the reason `Unknown`. Returned from a reconcile, it is retried with back-off.
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(StatusReason::Unknown, message.to_string())
    }

    pub(crate) fn new(reason: StatusReason, message: impl Into<String>) -> Self {
        Self::about(reason, message.into(), Vec::new())
    }

    /// A refusal that these fields are to blame for.
    pub(crate) fn about(reason: StatusReason, message: String, fields: Vec<FieldError>) -> Self {
        Self(Box::new(Refusal { reason, message, fields, denial: None, conflicts: Vec::new(), subject: None }))
    }

    /// `resource` is as in `deployments.apps`.
    pub(crate) fn not_found(resource: &str, name: &str) -> Self {
        Self::new(StatusReason::NotFound, format!("{resource} {name:?} not found")).concerning(resource, name)
    }

    pub(crate) fn invalid(kind: &str, name: &str, fields: Vec<FieldError>) -> Self {
        let message = match &fields[..] {
            [only] => format!("The {kind} {name:?} is invalid: {only}"),
            many => many.iter().fold(format!("The {kind} {name:?} is invalid: "), |all, one| format!("{all}\n* {one}")),
        };
        Self::about(StatusReason::Invalid, message, fields).concerning(kind, name)
    }

    /// A body that could not be decoded, because of this field.
    pub(crate) fn bad_request(field: FieldError, message: String) -> Self {
        Self::about(StatusReason::BadRequest, message, vec![field])
    }

    /// A refusal by admission.
    pub(crate) fn forbidden(message: impl Into<String>, denial: Denial) -> Self {
        Self::new(StatusReason::Forbidden, message).with_denial(denial)
    }

    pub(crate) fn with_denial(mut self, denial: Denial) -> Self {
        self.0.denial = Some(denial);
        self
    }

    /// A server-side apply that would change fields of other managers. Those of one manager come together.
    pub(crate) fn field_conflicts(conflicts: Vec<FieldConflict>) -> Self {
        let of_one_owner = |group: &[FieldConflict]| {
            let paths: String = group.iter().map(|it| format!("\n- {}", it.path)).collect();
            format!("conflicts with {}:{paths}", group[0].owner)
        };
        let message = match &conflicts[..] {
            [only] => format!("Apply failed with 1 conflict: conflict with {}: {}", only.owner, only.path),
            many => {
                let groups: Vec<_> = many.chunk_by(|a, b| a.owner == b.owner).map(of_one_owner).collect();
                format!("Apply failed with {} conflicts: {}", many.len(), groups.join("\n"))
            }
        };
        let cause =
            |it: &FieldConflict| FieldError { field: it.path.clone(), problem: format!("conflict with {}", it.owner) };
        let mut error = Self::about(StatusReason::Conflict, message, conflicts.iter().map(cause).collect());
        error.0.conflicts = conflicts;
        error
    }

    pub(crate) fn concerning(mut self, resource: impl Into<String>, name: impl Into<String>) -> Self {
        self.0.subject = Some((resource.into(), name.into()));
        self
    }

    pub(crate) fn subject(&self) -> Option<(&str, &str)> {
        self.0.subject.as_ref().map(|(resource, name)| (resource.as_str(), name.as_str()))
    }

    pub(crate) fn conflicts(&self) -> &[FieldConflict] {
        &self.0.conflicts
    }

    /// The server's name for the refusal: `NotFound`, `AlreadyExists`, `Conflict`, `Invalid`, `Forbidden`, ….
    pub fn reason(&self) -> &str {
        self.0.reason.name_and_code().0
    }

    /// The HTTP status that a real server answers with, such as 404 or 409.
    pub fn code(&self) -> u16 {
        self.0.reason.name_and_code().1
    }

    pub(crate) fn status_reason(&self) -> StatusReason {
        self.0.reason
    }

    pub(crate) fn denial(&self) -> Option<&Denial> {
        self.0.denial.as_ref()
    }

    /// The object is not there, or no longer.
    pub fn is_not_found(&self) -> bool {
        self.0.reason == StatusReason::NotFound
    }

    /// An object of that name exists.
    pub fn is_already_exists(&self) -> bool {
        self.0.reason == StatusReason::AlreadyExists
    }

    /// The write was based on an old version of the object.
    pub fn is_conflict(&self) -> bool {
        self.0.reason == StatusReason::Conflict
    }

    /// No answer came: the write may or may not have happened.
    pub fn is_timeout(&self) -> bool {
        self.0.reason == StatusReason::Timeout
    }

    pub(crate) fn fields(&self) -> &[FieldError] {
        &self.0.fields
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for ApiError {}

/// Treats a write to an object that has gone as done.
pub fn unless_gone<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    result.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
}

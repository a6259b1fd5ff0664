//! What the API server answers when it refuses a request, in its words.

use std::fmt;

/// A fault in one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    pub field: String,
    pub problem: String,
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.problem)
    }
}

/// A refused request. Unless it is a [timeout](ApiError::is_timeout), it changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiError(Box<Refusal>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Refusal {
    reason: &'static str,
    message: String,
    fields: Vec<FieldError>,
}

impl ApiError {
    /// A failure of a controller's own, with the reason `Unknown`. Returned from a reconcile, it is retried with back-off.
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new("Unknown", message.to_string())
    }

    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Refusal { reason, message: message.into(), fields: Vec::new() }))
    }

    /// A refusal that these fields are to blame for.
    pub(crate) fn about(reason: &'static str, message: String, fields: Vec<FieldError>) -> Self {
        Self(Box::new(Refusal { reason, message, fields }))
    }

    /// `resource` is as in `deployments.apps`.
    pub(crate) fn not_found(resource: &str, name: &str) -> Self {
        Self::new("NotFound", format!("{resource} {name:?} not found"))
    }

    pub(crate) fn invalid(kind: &str, name: &str, fields: Vec<FieldError>) -> Self {
        let message = match &fields[..] {
            [only] => format!("The {kind} {name:?} is invalid: {only}"),
            many => many.iter().fold(format!("The {kind} {name:?} is invalid: "), |all, one| format!("{all}\n* {one}")),
        };
        Self(Box::new(Refusal { reason: "Invalid", message, fields }))
    }

    /// A body that could not be decoded, because of this field.
    pub(crate) fn bad_request(field: FieldError, message: String) -> Self {
        Self(Box::new(Refusal { reason: "BadRequest", message, fields: vec![field] }))
    }

    /// The server's name for the refusal: `NotFound`, `AlreadyExists`, `Conflict`, `Invalid`, `Forbidden`, ….
    pub fn reason(&self) -> &str {
        self.0.reason
    }

    /// The object is not there, or no longer.
    pub fn is_not_found(&self) -> bool {
        self.reason() == "NotFound"
    }

    /// An object of that name exists.
    pub fn is_already_exists(&self) -> bool {
        self.reason() == "AlreadyExists"
    }

    /// The write was based on an old version of the object.
    pub fn is_conflict(&self) -> bool {
        self.reason() == "Conflict"
    }

    /// No answer came: the write may or may not have happened.
    pub fn is_timeout(&self) -> bool {
        self.reason() == "Timeout"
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

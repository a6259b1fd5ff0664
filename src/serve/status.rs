//! A refusal as the Status object that clients read.

use serde_json::{Value, json};

use super::http::{Reply, json_reply};
use crate::api::{ApiError, FieldError, StatusReason};

pub fn failure(error: &ApiError) -> Reply {
    let status = of(error);
    let mut reply = json_reply(error.code(), &status);
    if let Some(seconds) = status["details"]["retryAfterSeconds"].as_u64() {
        reply.headers_mut().insert(hyper::header::RETRY_AFTER, seconds.into());
    }
    reply
}

pub fn of(error: &ApiError) -> Value {
    let mut status = json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message(error), "code": error.code(),
    });
    match error.status_reason() {
        StatusReason::Unstated => {}
        StatusReason::NoMatch => status["reason"] = "NotFound".into(),
        _ => status["reason"] = error.reason().into(),
    }
    if let Some((resource, name)) = error.subject() {
        let (kind, group) = resource.split_once('.').unwrap_or((resource, ""));
        for (key, value) in [("name", name), ("group", group), ("kind", kind)] {
            if !value.is_empty() {
                status["details"][key] = value.into();
            }
        }
    }
    let causes: Vec<Value> = error.fields().iter().filter_map(|field| cause(error, field)).collect();
    if !causes.is_empty() {
        if error.is_timeout() {
            status["details"]["retryAfterSeconds"] = 1.into();
        }
        status["details"]["causes"] = causes.into();
    }
    status
}

/// An error's own text is what kubectl makes of the causes. The server words it in one line.
fn message(error: &ApiError) -> String {
    let problems: Vec<String> = error.fields().iter().map(ToString::to_string).collect();
    match (error.status_reason(), error.subject(), problems.as_slice()) {
        (StatusReason::Invalid, Some((kind, name)), [only]) => format!("{kind} {name:?} is invalid: {only}"),
        (StatusReason::Invalid, Some((kind, name)), many) => {
            format!("{kind} {name:?} is invalid: [{}]", many.join(", "))
        }
        _ => error.to_string(),
    }
}

fn cause(error: &ApiError, field: &FieldError) -> Option<Value> {
    let reason = match error.status_reason() {
        StatusReason::Invalid => invalid_reason(&field.problem),
        StatusReason::Conflict => "FieldManagerConflict",
        StatusReason::Forbidden if field.field == "metadata.namespace" => "NamespaceTerminating",
        StatusReason::TooManyRequests => "DisruptionBudget",
        StatusReason::Timeout => "ResourceVersionTooLarge",
        _ => return None,
    };
    let mut cause = json!({"reason": reason, "message": field.problem});
    if !field.field.is_empty() {
        cause["field"] = field.field.as_str().into();
    }
    Some(cause)
}

fn invalid_reason(problem: &str) -> &'static str {
    match problem.split(':').next().unwrap_or_default() {
        "Required value" => "FieldValueRequired",
        "Unsupported value" => "FieldValueNotSupported",
        "Duplicate value" => "FieldValueDuplicate",
        "Not found" => "FieldValueNotFound",
        "Forbidden" => "FieldValueForbidden",
        "Too long" => "FieldValueTooLong",
        "Too many" => "FieldValueTooMany",
        _ if problem.contains(" in body must be of type ") => "FieldValueTypeInvalid",
        _ => "FieldValueInvalid",
    }
}

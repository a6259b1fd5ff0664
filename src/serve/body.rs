//! The body of a request as JSON, whichever way it was sent.

use hyper::{Method, header};
use serde_json::Value;

use super::{
    http::{JSON, Request},
    protobuf,
};
use crate::{
    api::{ApiError, StatusReason},
    apiserver::rest::{APPLY_PATCH, PATCH_TYPES},
    manifest::yaml,
};

const YAML: &str = "application/yaml";

/// Its `Content-Type`, without a charset.
pub fn media_type(request: &Request) -> &str {
    request.header(header::CONTENT_TYPE).split(';').next().unwrap_or_default().trim()
}

/// Null if there is none.
pub fn read(request: &Request) -> Result<Value, ApiError> {
    let (media_type, body) = (media_type(request), request.body.as_slice());
    let is_patch = request.head.method == Method::PATCH;
    if body.is_empty() && !is_patch {
        return Ok(Value::Null);
    }
    let accepted: &[&str] = if is_patch { &PATCH_TYPES } else { &[JSON, YAML, protobuf::MEDIA_TYPE] };
    if !accepted.contains(&media_type) && (is_patch || !media_type.is_empty()) {
        let accepted = accepted.join(", ");
        let message =
            format!("the body of the request was in an unknown format - accepted media types include: {accepted}");
        return Err(ApiError::new(StatusReason::UnsupportedMediaType, message));
    }
    let read = match media_type {
        protobuf::MEDIA_TYPE => protobuf::to_json(body),
        YAML | APPLY_PATCH => serde_json::from_slice(body).or_else(|_| read_yaml(body)),
        _ => serde_json::from_slice(body).map_err(|error| error.to_string()),
    };
    read.map_err(|error| ApiError::new(StatusReason::BadRequest, format!("the body cannot be read: {error}")))
}

fn read_yaml(body: &[u8]) -> Result<Value, String> {
    let text = str::from_utf8(body).map_err(|error| error.to_string())?;
    let documents = yaml::documents(text).map_err(|broken| format!("line {}: {}", broken.line, broken.message))?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

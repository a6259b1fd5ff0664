//! Lists, a page at a time if the client wants.

use std::{ops::Bound, rc::Rc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    backend::Backend,
    selection::Selection,
    watch_cache::{Version, key},
};
use crate::{
    api::{ApiError, FieldError, StatusReason, Text},
    apiserver::rest::{self, Query, Target},
};

/// Where the next page starts. All pages show the objects as they were at the first one's version.
#[derive(Serialize, Deserialize)]
struct Continue {
    version: u64,
    after: Text,
}

pub struct Page {
    pub items: Vec<Rc<Version>>,
    pub metadata: Value,
}

fn bad_request(message: impl Into<String>) -> ApiError {
    ApiError::new(StatusReason::BadRequest, message)
}

/// The `resourceVersion` parameter, if it is given.
pub fn asked_version(query: &Query) -> Result<Option<u64>, ApiError> {
    match query.text("resourceVersion") {
        "" => Ok(None),
        text => text.parse().map(Some).map_err(|_| bad_request(format!("invalid resource version: {text:?}"))),
    }
}

/// Refuses a version that has not been reached. Go's informers look for these words, and then list afresh.
pub fn check_reached(asked: Option<u64>, current: u64) -> Result<(), ApiError> {
    match asked {
        Some(asked) if asked > current => {
            let cause = FieldError { field: String::new(), problem: "Too large resource version".into() };
            let message = format!("Timeout: {}: {asked}, current: {current}", cause.problem);
            Err(ApiError::about(StatusReason::Timeout, message, vec![cause]))
        }
        _ => Ok(()),
    }
}

pub fn too_old(asked: u64, oldest: u64) -> ApiError {
    ApiError::new(StatusReason::Expired, format!("too old resource version: {asked} ({oldest})"))
}

/// Refuses options that do not go together (upstream: `ValidateListOptions`).
pub fn check_options(query: &Query, is_watch: bool) -> Result<(), ApiError> {
    let (version, matching) = (query.text("resourceVersion"), query.text("resourceVersionMatch"));
    let initial_events = query.switch("sendInitialEvents").is_some();
    let forbidden = |text: &str| format!("Forbidden: {text}");
    let (field, problem) = match matching {
        _ if initial_events && !is_watch => ("sendInitialEvents", forbidden("sendInitialEvents is forbidden for list")),
        "NotOlderThan" if initial_events => return Ok(()),
        _ if initial_events => (
            "resourceVersionMatch",
            forbidden("sendInitialEvents requires setting resourceVersionMatch to NotOlderThan"),
        ),
        "" => return Ok(()),
        _ if is_watch => (
            "resourceVersionMatch",
            forbidden("resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided"),
        ),
        _ if version.is_empty() => {
            ("resourceVersionMatch", forbidden("resourceVersionMatch is forbidden unless resourceVersion is provided"))
        }
        _ if !query.text("continue").is_empty() => {
            ("resourceVersionMatch", forbidden("resourceVersionMatch is forbidden when continue is provided"))
        }
        "Exact" if version == "0" => {
            ("resourceVersionMatch", forbidden("resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\""))
        }
        "Exact" | "NotOlderThan" => return Ok(()),
        other => (
            "resourceVersionMatch",
            format!("Unsupported value: {other:?}: supported values: \"Exact\", \"NotOlderThan\", \"\""),
        ),
    };
    Err(rest::invalid_options("ListOptions", FieldError { field: field.into(), problem }))
}

pub fn page(backend: &mut Backend, target: &Target, query: &Query) -> Result<Page, ApiError> {
    check_options(query, false)?;
    let selection = Selection::read(target, query)?;
    let (asked, current) = (asked_version(query)?, backend.version(&target.resource));
    check_reached(asked, current)?;
    // Version 0 means the real server's cache, which does not page.
    let limit = query.number("limit")?.filter(|&limit| limit > 0 && asked != Some(0));
    let matching = query.text("resourceVersionMatch");
    let is_exact = matching == "Exact" || matching.is_empty() && limit.is_some();
    let prefix = if selection.namespace.is_empty() { Text::default() } else { key(&selection.namespace, "") };
    let token = query.text("continue");
    let Continue { version, after } = match asked {
        _ if token.is_empty() => {
            Continue { version: asked.filter(|_| is_exact).unwrap_or(current), after: prefix.clone() }
        }
        None | Some(0) => Continue::read(token)?,
        Some(_) => return Err(bad_request("specifying resource version is not allowed when using continue")),
    };
    let history = backend.cache.of(&target.resource);
    history.is_followed = true;
    let objects = history.at(version).map_err(|oldest| match token {
        "" => too_old(version, oldest),
        _ => ApiError::new(StatusReason::Expired, "the continue token is too old: start a new list without it"),
    })?;

    let rest =
        objects.range((Bound::Excluded(after), Bound::Unbounded)).take_while(|(key, _)| key.starts_with(&*prefix));
    let mut rest = rest.peekable();
    let (mut items, mut metadata) = (Vec::new(), json!({"resourceVersion": version.to_string()}));
    while let Some((key, item)) = rest.next() {
        if selection.matches(item) {
            items.push(item.clone());
        }
        if Some(items.len() as i64) == limit && rest.peek().is_some() {
            metadata["continue"] = Continue { version, after: key.clone() }.write().into();
            if !selection.has_selector() {
                metadata["remainingItemCount"] = rest.count().into();
            }
            break;
        }
    }
    Ok(Page { items, metadata })
}

impl Continue {
    fn read(token: &str) -> Result<Self, ApiError> {
        let read = BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice(&json).ok());
        read.ok_or_else(|| bad_request("invalid continue token: continue key is not valid"))
    }

    fn write(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(json!(self).to_string())
    }
}

//! Which part of the server answers a request.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use hyper::{Method, header};
use serde_json::{Value, json};

use super::{
    backend::{self, Backend, Shared},
    body,
    discovery::{self, Discovery},
    http::{self, Reply, Request, TEXT, json_reply, reply},
    objects,
    openapi::{self, gnostic},
    reviews,
};
use crate::{
    api::{
        ApiError, StatusReason, Text, Version,
        catalog::{CATALOG, group_of},
        human_duration, parse_duration,
    },
    apiserver::rest::{self, Query, method_not_allowed, no_such_resource},
};

const HEALTH: [&str; 3] = ["healthz", "livez", "readyz"];

/// Whether a path needs no token.
pub fn is_public(path: &str) -> bool {
    matches!(&rest::segments(path)[..], [only] if only == "version" || HEALTH.contains(&only.as_str()))
}

pub async fn answer(backend: &Shared, request: Request) -> Result<Reply, ApiError> {
    if let Some(link) = &mut backend.borrow_mut().link {
        link.hear(request.head.method.as_str(), request.head.uri.path());
    }
    if request.head.uri.path() == "/rollsim/clock" && backend.borrow().link.is_none() {
        return clock(backend, &request).await;
    }
    let mut reply = guarded(|| {
        backend.borrow_mut().catch_up();
        route(backend, &request)
    })?;
    if let Some(limit) = backend.borrow().simulation.limit() {
        http::warn(&mut reply, &backend::stopped(limit));
    }
    Ok(reply)
}

/// A defect that one request meets must not end the server for all the others.
fn guarded<T>(work: impl FnOnce() -> Result<T, ApiError>) -> Result<T, ApiError> {
    let message = "Internal error occurred: this request has met a defect in rollsim; its standard error says where";
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(ApiError::new(StatusReason::InternalError, message)))
}

fn route(backend: &Shared, request: &Request) -> Result<Reply, ApiError> {
    let (method, path) = (&request.head.method, request.head.uri.path());
    let query = Query::parse(request.head.uri.query().unwrap_or_default());
    let segments = rest::segments(path);
    let segments: Vec<&str> = segments.iter().map(Text::as_str).collect();
    match (segments.as_slice(), reviews::at(path)) {
        (_, Some((api_version, kind))) if method == Method::POST => {
            Ok(json_reply(201, &reviews::answer(api_version, kind, &body::read(request)?)))
        }
        (_, Some(_)) => Err(method_not_allowed()),
        // The real server has a Status for a missing path only within its built-in groups.
        (["apis", group, ..], _) if !is_built_in(group) && !is_custom_path(&backend.borrow(), &segments) => {
            Ok(reply(404, TEXT, "404 page not found\n"))
        }
        (["api", _, _, ..] | ["apis", _, _, _, ..], _) => objects::answer(backend, request, query),
        _ if method != Method::GET && method != Method::HEAD => Err(method_not_allowed()),
        (["rollsim", "why", kind, name], _) => why(&backend.borrow(), kind, name, query.text("namespace")),
        ([health, ..], _) if HEALTH.contains(health) => Ok(reply(200, TEXT, "ok")),
        (segments, _) => describe(&backend.borrow(), request, segments),
    }
}

fn is_built_in(group: &str) -> bool {
    let api_versions = CATALOG.iter().map(|it| it.api_version).chain(reviews::REVIEWS.map(|it| it.0));
    api_versions.chain([rest::NEW_EVENTS]).any(|it| group_of(it) == group)
}

/// Whether a path under `/apis` starts with the group, and if it goes on the version, of a custom resource.
fn is_custom_path(backend: &Backend, segments: &[&str]) -> bool {
    let server = backend.server();
    let mut in_group = server.registry.all().filter(|it| it.group_kind().group == segments[1]);
    let is_served = |plural, version| rest::Resource::find(server, segments[1], version, plural).is_some();
    in_group.any(|it| segments.get(2).is_none_or(|version| is_served(&it.plural, version)))
}

/// Discovery and OpenAPI.
fn describe(backend: &Backend, request: &Request, segments: &[&str]) -> Result<Reply, ApiError> {
    let (server, accept) = (backend.server(), request.header(header::ACCEPT));
    let Version(minor) = server.registry.version.unwrap_or(Version::SIMULATED);
    let is_aggregated = accept.contains("v=v2;as=APIGroupDiscoveryList");
    let document = match segments {
        [] => Some(json!({"paths": ["/api", "/apis", "/healthz", "/livez", "/openapi/v2", "/openapi/v3", "/readyz",
            "/rollsim/clock", "/rollsim/why", "/version"]})),
        ["version"] => Some(discovery::version(minor)),
        [root @ ("api" | "apis")] if is_aggregated => {
            let document = Discovery::of(server).aggregated(*root == "api");
            return Ok(reply(200, discovery::AGGREGATED, document.to_string()));
        }
        ["api"] => {
            let address = json!({"clientCIDR": "0.0.0.0/0", "serverAddress": request.header(header::HOST)});
            Some(json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": [address]}))
        }
        ["api", version] => Discovery::of(server).resource_list(version),
        ["apis"] => Some(Discovery::of(server).group_list()),
        ["apis", group] => Discovery::of(server).group(group),
        ["apis", group, version] => Discovery::of(server).resource_list(&format!("{group}/{version}")),
        ["openapi", "v2"] if accept.contains("protobuf") => {
            return Ok(reply(200, gnostic::MEDIA_TYPE, gnostic::encode(&openapi::v2(server, minor))));
        }
        ["openapi", "v2"] => Some(openapi::v2(server, minor)),
        ["openapi", "v3"] => Some(openapi::v3_index(server)),
        ["openapi", "v3", prefix @ ..] => openapi::v3(server, &format!("/{}", prefix.join("/")), minor),
        _ => None,
    };
    document.map(|json| json_reply(200, &json)).ok_or_else(no_such_resource)
}

fn why(backend: &Backend, kind: &str, name: &str, namespace: &str) -> Result<Reply, ApiError> {
    let resource = backend.server().registry.by_spelling(kind);
    let kind = resource.map_or(kind, |it| &it.kind);
    let is_anywhere = namespace.is_empty() || resource.is_some_and(|it| !it.namespaced);
    let object = if is_anywhere { format!("{kind}/{name}") } else { format!("{namespace}/{kind}/{name}") };
    let text = backend.why(&object).map_err(|error| ApiError::new(StatusReason::NotFound, error.to_string()))?;
    Ok(reply(200, TEXT, text))
}

/// `GET` tells the time. `POST` moves it first, and lets other requests in on the way.
async fn clock(backend: &Shared, request: &Request) -> Result<Reply, ApiError> {
    let advance = match request.head.method {
        Method::GET => Duration::ZERO,
        Method::POST => asked_advance(&request.body).map_err(|it| ApiError::new(StatusReason::BadRequest, it))?,
        _ => return Err(method_not_allowed()),
    };
    let time = backend.borrow().clock.now() + advance;
    while !guarded(|| Ok(backend.borrow_mut().skip_toward(time)))? {
        tokio::task::yield_now().await;
    }
    let simulation = &backend.borrow().simulation;
    if let Some(limit) = simulation.limit() {
        return Err(ApiError::new(StatusReason::InternalError, backend::stopped(limit)));
    }
    Ok(json_reply(200, &json!({"now": simulation.cluster.now(), "elapsed": human_duration(simulation.elapsed())})))
}

fn asked_advance(body: &[u8]) -> Result<Duration, String> {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    parse_duration(json["advance"].as_str().ok_or(r#"the body must be as in {"advance": "5s"}"#)?)
}

//! Requests for objects: get, list, watch and the writes.

use std::{rc::Rc, sync::Arc};

use clap::ValueEnum;
use hyper::header;
use serde_json::json;

use super::{
    backend::{Backend, Shared},
    body,
    format::Format,
    http::{self, Reply, Request},
    list, watch,
    watch_cache::{Version, key},
};
use crate::{
    api::{ApiError, StatusReason, unless_gone},
    apiserver::rest::{self, Method, Query, Target, Write, Written, method_not_allowed},
    runtime::trace::Activity,
};

pub fn answer(shared: &Shared, request: &Request, query: Query) -> Result<Reply, ApiError> {
    let target = Target::parse(shared.borrow().server(), request.head.uri.path())?;
    let is_get = request.head.method == hyper::Method::GET;
    if is_get && (target.is_watch || target.name.is_empty() && query.switch("watch") == Some(true)) {
        return watch::start(shared, request, &target, &query);
    }
    let backend = &mut *shared.borrow_mut();
    if let Some(refusal) = without_containers(&target) {
        return find(backend, &target).and(Err(refusal));
    }
    let format = Format::negotiate(request, &query, &target.resource)?;
    let deprecation = target.resource.deprecation();
    let mut reply = match is_get {
        true if target.name.is_empty() => {
            let page = list::page(backend, &target, &query)?;
            let (version, now) = (backend.version(&target.resource), backend.now());
            if let Some(link) = &mut backend.link {
                link.note_list(&target, page.items.len(), version, now);
            }
            list_reply(backend, &format.for_list()?, &page)
        }
        true => get(backend, &target, &query, &format.for_one()?)?,
        false => {
            let write = Write {
                method: Method::from_str(request.head.method.as_str(), false).map_err(|_| method_not_allowed())?,
                agent: agent(request.header(header::USER_AGENT)).into(),
                content_type: body::media_type(request).into(),
                body: body::read(request)?,
                target,
                query,
            };
            if write.method == Method::Delete && write.target.name.is_empty() {
                delete_collection(backend, &write, &format.for_list()?)?
            } else {
                write_one(backend, write, &format.for_one()?)?
            }
        }
    };
    if let Some(deprecation) = deprecation.filter(|_| is_get) {
        http::warn(&mut reply, &deprecation);
    }
    Ok(reply)
}

/// `kubectl/v1.34.3`, from a header that goes on with the platform and the commit.
fn agent(header: &str) -> &str {
    let name = header.split(" (").next().unwrap_or_default().trim();
    if name.is_empty() { "unknown" } else { &name[..name.floor_char_boundary(128)] }
}

/// The refusal of a request that needs a real container.
fn without_containers(target: &Target) -> Option<ApiError> {
    let consequence = match target.subresource.as_str() {
        "log" => "has no logs",
        "exec" | "attach" => "cannot be entered",
        "portforward" | "proxy" => "cannot be connected to",
        _ => return None,
    };
    let message = format!("rollsim simulates pods and runs no containers, so {:?} {consequence}", target.name);
    Some(ApiError::new(StatusReason::BadRequest, message))
}

fn find(backend: &mut Backend, target: &Target) -> Result<Rc<Version>, ApiError> {
    let found = backend.cache.of(&target.resource).objects.get(&key(&target.namespace, &target.name));
    found.cloned().ok_or_else(|| target.not_found())
}

fn get(backend: &mut Backend, target: &Target, query: &Query, format: &Format) -> Result<Reply, ApiError> {
    if matches!(target.subresource.as_str(), "eviction" | "binding" | "finalize") {
        return Err(method_not_allowed());
    }
    list::check_reached(list::asked_version(query)?, backend.version(&target.resource))?;
    let (version, now) = (find(backend, target), backend.now());
    if let Some(link) = backend.link.as_mut().filter(|_| !target.resource.is_among(&["Lease"])) {
        let object = format!("{}/{}", target.resource.singular(), target.name);
        link.note(now, Activity::Fetched { object, found: version.is_ok() });
    }
    let version = version?;
    let json = match target.subresource.as_str() {
        "scale" => backend.server().scale_of(&version.object)?.to_string().into(),
        _ => format.one(backend.server(), &version),
    };
    Ok(format.reply(200, json))
}

fn list_reply(backend: &Backend, format: &Format, page: &list::Page) -> Reply {
    let items: Vec<&Version> = page.items.iter().map(Rc::as_ref).collect();
    format.reply(200, format.list(backend.server(), &items, page.metadata.clone()))
}

fn write_one(backend: &mut Backend, write: Write, format: &Format) -> Result<Reply, ApiError> {
    let (resource, version_before) = (write.target.resource.clone(), backend.version(&write.target.resource));
    let Written { code, object, other_reply, warnings } = send(backend, write)?;
    let changes = backend.cache.of(&resource).since(version_before).into_iter().flatten();
    let cached = changes.map(|change| &change.after).find(|it| it.object.meta.uid == object.meta.uid).cloned();
    let json = match (other_reply, cached) {
        (Some(json), _) => json.to_string().into(),
        // The watches will find its JSON made.
        (None, Some(cached)) if resource.is_event() || Arc::ptr_eq(&cached.object, &object) => {
            let json = format.one(backend.server(), &cached);
            backend.cache.of(&resource).add_weight(json.len());
            json
        }
        (None, _) => format.one(backend.server(), &Version::new(object)),
    };
    let mut reply = format.reply(code, json);
    for warning in warnings {
        http::warn(&mut reply, &warning);
    }
    Ok(reply)
}

/// An Event has one version in the watch cache and another in the store, or is not in the store at all.
fn send(backend: &mut Backend, mut write: Write) -> Result<Written, ApiError> {
    let target = &write.target;
    let Some(event) = target.resource.is_event().then(|| find(backend, target).ok()).flatten() else {
        return backend.write(write);
    };
    match target.find(backend.server()) {
        Ok(stored) => {
            if let Some(version) = write.body.pointer_mut("/metadata/resourceVersion")
                && version.as_str().and_then(|it| it.parse().ok()) == Some(event.number())
            {
                *version = json!(stored.meta.resource_version.to_string());
            }
            backend.write(write)
        }
        Err(_) if write.method == Method::Delete => {
            if write.query.text("dryRun").is_empty() && write.body["dryRun"].is_null() {
                backend.events.push(backend.cache.events(), &event.object, true);
            }
            let other_reply = Some(rest::deleted(target, &event.object));
            Ok(Written { code: 200, object: event.object.clone(), other_reply, warnings: Vec::new() })
        }
        Err(_) => Err(ApiError::new(StatusReason::Forbidden, "an Event of a simulated controller cannot be changed")),
    }
}

fn delete_collection(backend: &mut Backend, write: &Write, format: &Format) -> Result<Reply, ApiError> {
    let Target { resource, namespace, .. } = &write.target;
    if !resource.deletes_collections() || resource.namespaced && namespace.is_empty() {
        return Err(method_not_allowed());
    }
    let page = list::page(backend, &write.target, &write.query)?;
    for item in &page.items {
        let mut one = write.clone();
        one.target.name = item.object.meta.name.clone();
        unless_gone(send(backend, one))?;
    }
    Ok(list_reply(backend, format, &page))
}

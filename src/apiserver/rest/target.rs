//! What a path names: a collection, an object, or a part of one.

use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::Resource;
use crate::{
    api::{ApiError, Object, StatusReason, Text},
    apiserver::ApiServer,
};

#[derive(Clone, Debug)]
pub struct Target {
    pub resource: Resource,
    /// Empty for all namespaces, and for a kind that has none.
    pub namespace: Text,
    /// Empty for the collection.
    pub name: Text,
    pub subresource: Text,
    /// The path has `/watch/` in it, which is the old way to ask for one.
    pub is_watch: bool,
}

/// The parts of a path between its slashes.
pub fn segments(path: &str) -> Vec<Text> {
    let parts = path.split('/').filter(|part| !part.is_empty());
    parts.map(|part| percent_decode_str(part).decode_utf8_lossy().into()).collect()
}

pub fn no_such_resource() -> ApiError {
    ApiError::new(StatusReason::NotFound, "the server could not find the requested resource")
}

pub fn method_not_allowed() -> ApiError {
    ApiError::new(StatusReason::MethodNotAllowed, "the server does not allow this method on the requested resource")
}

impl Target {
    /// Reads a path such as `/apis/apps/v1/namespaces/default/deployments/web/scale`.
    pub fn parse(server: &ApiServer, path: &str) -> Result<Self, ApiError> {
        let segments = segments(path);
        let segments: Vec<&str> = segments.iter().map(Text::as_str).collect();
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return Err(no_such_resource()),
        };
        let (is_watch, rest) = rest.strip_prefix(&["watch"]).map_or((false, rest), |rest| (true, rest));
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let (plural, name, subresource) = match *rest {
            [plural] => (plural, "", ""),
            [plural, name] => (plural, name, ""),
            [plural, name, subresource] | [plural, name, subresource @ "proxy", ..] => (plural, name, subresource),
            _ => return Err(no_such_resource()),
        };
        let resource = Resource::find(server, group, version, plural).ok_or_else(no_such_resource)?;
        let is_in_scope =
            if resource.namespaced { !namespace.is_empty() || name.is_empty() } else { namespace.is_empty() };
        if !is_in_scope || !(subresource.is_empty() || resource.subresources().contains(&subresource)) {
            return Err(no_such_resource());
        }
        Ok(Self { resource, namespace: namespace.into(), name: name.into(), subresource: subresource.into(), is_watch })
    }

    /// The stored object that it names.
    pub fn find<'a>(&self, server: &'a ApiServer) -> Result<&'a Arc<Object>, ApiError> {
        server.store.find(self.resource.stored_kind(), &self.namespace, &self.name).ok_or_else(|| self.not_found())
    }

    pub fn not_found(&self) -> ApiError {
        ApiError::not_found(&self.resource.qualified(), &self.name)
    }

    /// The path that names it.
    pub fn path(&self) -> String {
        let mut path = self.resource.prefix();
        let namespaces = if self.namespace.is_empty() { "" } else { "namespaces" };
        for part in [namespaces, &self.namespace, &self.resource.plural, &self.name, &self.subresource] {
            if !part.is_empty() {
                path.push('/');
                path.extend(utf8_percent_encode(part, RESERVED));
            }
        }
        path
    }
}

const RESERVED: &AsciiSet = &CONTROLS.add(b' ').add(b'/').add(b'?').add(b'#').add(b'%');

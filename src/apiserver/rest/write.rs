//! A write to a URL, and what is answered to it.

use std::{fmt, sync::Arc};

use serde_json::{Value, json};

use super::{Query, Target, conversion, method_not_allowed, options};
use crate::{
    api::{ApiError, FieldError, Kind, Object, StatusReason, catalog},
    apiserver::{Client, Options, Patch, Payload, Propagation, Response, Verb},
};

const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
pub const APPLY_PATCH: &str = "application/apply-patch+yaml";
pub const PATCH_TYPES: [&str; 4] = [JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, APPLY_PATCH];

/// A PUT creates one of these if there is none (upstream: `AllowCreateOnUpdate`).
const CREATED_BY_PUT: [&str; 9] = [
    "Lease",
    "Event",
    "Endpoints",
    "Service",
    "LimitRange",
    "Role",
    "RoleBinding",
    "ClusterRole",
    "ClusterRoleBinding",
];
/// The deletion of one of these is answered with the object, and not with a Status (upstream: `ReturnDeletedObject`).
const RETURNED_WHEN_DELETED: [&str; 9] = [
    "Pod",
    "PodTemplate",
    "Service",
    "ServiceAccount",
    "ResourceQuota",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "StorageClass",
    "Namespace",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Method {
    Post,
    Put,
    Patch,
    Delete,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        })
    }
}

/// How a write is named where it is a cause.
pub fn title(agent: &str, method: Method, path: &str) -> String {
    format!("{agent}: {method} {path}")
}

#[derive(Clone)]
pub struct Write {
    pub method: Method,
    pub target: Target,
    pub query: Query,
    /// Tells the kinds of patch apart.
    pub content_type: String,
    /// Null if there is none.
    pub body: Value,
    /// As in `kubectl/v1.34.3`.
    pub agent: String,
}

pub struct Written {
    pub code: u16,
    pub object: Arc<Object>,
    /// A Status or a Scale, if the reply is not the object.
    pub other_reply: Option<Value>,
    pub warnings: Vec<String>,
}

fn bad_request(message: impl Into<String>) -> ApiError {
    ApiError::new(StatusReason::BadRequest, message)
}

/// The reply to the deletion of an object that is gone at once.
pub fn deleted(target: &Target, object: &Object) -> Value {
    let mut details = json!({"name": object.name(), "kind": target.resource.plural, "uid": object.meta.uid});
    if !target.resource.group().is_empty() {
        details["group"] = target.resource.group().into();
    }
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details})
}

impl Write {
    pub fn is_apply(&self) -> bool {
        self.method == Method::Patch && self.content_type == APPLY_PATCH
    }

    /// Unlike a scenario's other commands, it takes no namespace to exist that has not been created.
    pub fn send(mut self, client: &mut Client) -> Result<Written, ApiError> {
        let named = self.body["metadata"]["name"].as_str().filter(|_| self.target.name.is_empty());
        let name = named.unwrap_or(&self.target.name).to_string();
        let was_strict = std::mem::replace(&mut client.server.registry.is_strict, true);
        let written = self.carry_out(client);
        client.server.registry.is_strict = was_strict;
        written.map_err(|error| {
            let resource = &self.target.resource;
            match (error.status_reason(), error.subject()) {
                (StatusReason::Invalid, Some((kind, name))) if kind == resource.kind => {
                    let name = name.to_string();
                    error.concerning(catalog::with_group(&resource.kind, &resource.api_version), name)
                }
                (StatusReason::AlreadyExists | StatusReason::Conflict | StatusReason::Forbidden, None)
                    if error.conflicts().is_empty() =>
                {
                    error.concerning(resource.qualified(), name)
                }
                _ => error,
            }
        })
    }

    fn carry_out(&mut self, client: &mut Client) -> Result<Written, ApiError> {
        let Target { resource, namespace, name, subresource, is_watch } = &self.target;
        let is_allowed = match (self.method, subresource.as_str()) {
            (Method::Post, "") => name.is_empty() && resource.namespaced != namespace.is_empty(),
            (Method::Post, "eviction" | "binding") | (Method::Put, "finalize") => true,
            (Method::Put | Method::Patch, "" | "status" | "scale") | (Method::Delete, "") => !name.is_empty(),
            _ => false,
        };
        if !is_allowed || *is_watch {
            return Err(method_not_allowed());
        }
        let mut options = options::of(self)?;
        let (verb, mut warnings) = self.verb(client, &mut options)?;
        let is_new = matches!(verb, Verb::Create(_) | Verb::Apply { live: None, .. });
        let Response { mut object, is_gone, warnings: more } = client.send(verb.with(options))?;
        warnings.extend(more);

        let target = &self.target;
        let (code, other_reply) = match target.subresource.as_str() {
            "scale" => (200, Some(client.server().scale_of(&object)?)),
            "eviction" | "binding" => (
                201,
                Some(json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201})),
            ),
            _ if is_new => (201, None),
            _ if self.method != Method::Delete || !is_gone || object.pod().is_some() => (200, None),
            _ if target.resource.is_among(&RETURNED_WHEN_DELETED) => {
                let meta = &mut Arc::make_mut(&mut object).meta;
                (meta.deletion_timestamp, meta.deletion_grace_period_seconds) = (None, None);
                (200, None)
            }
            _ => (200, Some(deleted(target, &object))),
        };
        Ok(Written { code, object, other_reply, warnings })
    }

    fn verb(&mut self, client: &Client, options: &mut Options) -> Result<(Verb, Vec<String>), ApiError> {
        let is_whole = matches!(self.method, Method::Post | Method::Put) || self.is_apply();
        let mut body = if is_whole { self.whole_body()? } else { self.body.take() };
        conversion::to_stored(&mut body, &self.target.resource.api_version);
        let (live, target) = (self.target.find(client.server()), &self.target);
        let may_create = target.subresource.is_empty() && live.is_err();
        let verb = match (self.method, target.subresource.as_str()) {
            (Method::Post, "eviction") => {
                Verb::Evict(live?.id, options::deletion(&body["deleteOptions"], &Query::default(), options)?.grace)
            }
            (Method::Post, "binding") => match body["target"]["name"].as_str().unwrap_or_default() {
                "" => {
                    return Err(ApiError::invalid(
                        "Binding",
                        &target.name,
                        vec![FieldError::required("target.name", "")],
                    ));
                }
                node => Verb::Bind(live?.id, node.into()),
            },
            (Method::Post, _) => Verb::Create(Payload::Json(body)),
            (Method::Put, _) if may_create && target.resource.is_among(&CREATED_BY_PUT) => {
                Verb::Create(Payload::Json(body))
            }
            (Method::Put, _) => Verb::Update(live?.id, Payload::Json(body)),
            (Method::Patch, _) if self.is_apply() => Verb::Apply {
                live: if may_create { None } else { Some(live?.id) },
                config: body,
                force: self.query.switch("force") == Some(true),
            },
            (Method::Patch, _) => Verb::Patch(live?.id, patch(&self.content_type, body)?),
            (Method::Delete, _) => {
                let (mut deletion, live) = (options::deletion(&body, &self.query, options)?, live?);
                let mut warnings = Vec::new();
                // These two kinds are older than the garbage collector, and keep their old default.
                let orphans = matches!(live.built_in_kind(), Kind::Job | Kind::ReplicationController);
                if orphans && deletion.propagation.is_none() && !live.meta.is_deleting() {
                    deletion.propagation = Some(Propagation::Orphan);
                    warnings.extend(live.job().map(|_| ORPHANED_PODS.into()));
                }
                return Ok((Verb::Delete(live.id, deletion), warnings));
            }
        };
        Ok((verb, Vec::new()))
    }

    /// The body, with what it leaves out taken from the URL. What it says must agree with the URL.
    fn whole_body(&mut self) -> Result<Value, ApiError> {
        let Target { resource, namespace, name, subresource, .. } = &self.target;
        let (api_version, kind) = match subresource.as_str() {
            "scale" => ("autoscaling/v1", "Scale"),
            "eviction" => ("policy/v1", "Eviction"),
            "binding" => ("v1", "Binding"),
            _ => (resource.api_version.as_str(), resource.kind.as_str()),
        };
        let mut body = self.body.take();
        if !body.is_object() || !(body["metadata"].is_object() || body["metadata"].is_null()) {
            return Err(bad_request(format!("the object provided is unrecognized (must be of type {kind})")));
        }
        let must_say = self.is_apply() || resource.custom.is_some() && subresource != "scale";
        for (key, expected) in [("kind", kind), ("apiVersion", api_version)] {
            let given = &body[key];
            let is_absent = given.is_null() || given == "";
            if given != expected && (must_say || !is_absent) && !(kind == "Eviction" && given == "policy/v1beta1") {
                return Err(bad_request(format!(
                    "the {key} in the body ({given}) does not match the expected {expected:?}"
                )));
            }
            body[key] = expected.into();
        }
        let metadata = &mut body["metadata"];
        if self.is_apply() && metadata["name"].is_null() {
            metadata["name"] = name.as_str().into();
        }
        let given = metadata.get("name").and_then(Value::as_str).unwrap_or_default();
        if !name.is_empty() && given != name {
            return Err(bad_request(format!(
                "the name of the object ({given}) does not match the name on the URL ({name})"
            )));
        }
        let given = metadata.as_object_mut().and_then(|it| it.remove("namespace")).unwrap_or_default();
        if resource.namespaced {
            if !(given.is_null() || given == "" || given == namespace.as_str()) {
                return Err(bad_request(
                    "the namespace of the provided object does not match the namespace sent on the request",
                ));
            }
            metadata["namespace"] = namespace.as_str().into();
        }
        Ok(body)
    }
}

const ORPHANED_PODS: &str = "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background \
    to remove them or set propagationPolicy=Orphan to suppress this warning";

fn patch(content_type: &str, body: Value) -> Result<Patch, ApiError> {
    match content_type {
        JSON_PATCH => serde_json::from_value(body)
            .map(Patch::Json)
            .map_err(|it| bad_request(format!("error decoding patch: {it}"))),
        MERGE_PATCH | STRATEGIC_PATCH if !body.is_object() => {
            Err(bad_request("error decoding patch: it is not an object"))
        }
        MERGE_PATCH => Ok(Patch::Merge(body)),
        STRATEGIC_PATCH => Ok(Patch::Strategic(body)),
        _ => {
            let message = format!("the Content-Type of a patch is one of {}", PATCH_TYPES.join(", "));
            Err(ApiError::new(StatusReason::UnsupportedMediaType, message))
        }
    }
}

//! Objects to and from Kubernetes' JSON.

use std::{borrow::Cow, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{annotation::*, object::Untyped, *};

/// Status counts that the server writes even when they are zero.
fn always_written(kind: Kind, field: &str) -> bool {
    match kind {
        Kind::ReplicaSet | Kind::ReplicationController => field == "replicas",
        Kind::StatefulSet => matches!(field, "replicas" | "availableReplicas"),
        Kind::DaemonSet => !matches!(field, "numberAvailable" | "numberUnavailable" | "updatedNumberScheduled"),
        Kind::Job => matches!(field, "ready" | "terminating"),
        Kind::DeploymentConfig => field != "readyReplicas",
        Kind::Deployment => false,
        _ => true,
    }
}

/// These two kinds write their selector as a plain map.
fn has_flat_selector(kind: Kind) -> bool {
    matches!(kind, Kind::ReplicationController | Kind::DeploymentConfig)
}

impl Object {
    /// Reads JSON whose nulls are dropped and whose defaults are filled in.
    pub(crate) fn from_json(mut json: Value) -> Result<Self, ApiError> {
        let word = |value: &Value| Text::from(value.as_str().unwrap_or_default());
        let (kind, api_version, name) =
            (word(&json["kind"]), word(&json["apiVersion"]), word(&json["metadata"]["name"]));
        let class = Kind::of(&api_version, &kind);
        if has_flat_selector(class)
            && let Some(selector) = json.pointer_mut("/spec/selector")
        {
            *selector = json!({"matchLabels": selector.take()});
        }
        let Value::Object(mut fields) = json else {
            return Err(ApiError::new(StatusReason::BadRequest, "the body is not an object"));
        };
        fields.retain(|key, _| key != "kind" && key != "apiVersion");
        let metadata = fields.remove("metadata").unwrap_or_else(|| json!({}));
        let object = read(metadata, "metadata.").and_then(|meta: Meta| {
            let body = match class {
                Kind::Other => {
                    Body::Other(Arc::new(Untyped { api_version: api_version.clone(), kind: kind.clone(), fields }))
                }
                _ => read_body(class, &meta, fields)?,
            };
            Ok(Self::new(meta, body))
        });
        object.map_err(|error| {
            if error.problem.starts_with("Invalid value") || error.problem.starts_with("Unsupported value") {
                return ApiError::invalid(&kind, &name, vec![error]);
            }
            let version = api_version.rsplit('/').next().unwrap_or_default();
            ApiError::bad_request(
                error.clone(),
                format!("{kind} in version {version:?} cannot be handled as a {kind}: {error}"),
            )
        })
    }

    /// The object as the API server would return it. The values of a Secret are hidden.
    pub fn to_json(&self) -> Value {
        let mut json = self.encode();
        if self.built_in_kind() == Kind::Other {
            hide_secret(&mut json);
        }
        json
    }

    /// The whole object, for patching. Never print this: use [`Object::to_json`].
    pub(crate) fn encode(&self) -> Value {
        let mut json = match &self.body {
            Body::Pod(pod) => {
                let mut spec = pod.spec.json().clone();
                if let Some(spec) = spec.as_object_mut().filter(|_| pod.is_scheduled()) {
                    spec.insert("nodeName".into(), pod.node.as_str().into());
                }
                json!({"spec": spec, "status": pod.status_json(self.meta.created)})
            }
            Body::ReplicaSet(body) | Body::ReplicationController(body) => write(body),
            Body::Deployment(body) => write(body),
            Body::DeploymentConfig(body) => write(body),
            Body::StatefulSet(body) => write(body),
            Body::DaemonSet(body) => write(body),
            Body::Job(body) => write(body),
            Body::CronJob(body) => write(body),
            Body::ControllerRevision(body) => write(body),
            Body::Node(body) => write(body),
            Body::PersistentVolumeClaim(body) => write(body),
            Body::PersistentVolume(body) => write(body),
            Body::ResourceQuota(body) => write(body),
            Body::PodDisruptionBudget(body) => write(body),
            Body::HorizontalPodAutoscaler(body) => write(body),
            Body::ImageStream(body) => write(body),
            Body::Service(body) => write(body),
            Body::EndpointSlice(body) => write(body),
            Body::Other(other) => Value::Object(other.fields.clone()),
        };
        let kind = self.built_in_kind();
        if let Some(Value::Object(status)) = json.get_mut("status").filter(|_| kind != Kind::Other) {
            status.retain(|field, value| !is_blank(value) && (*value != 0 || always_written(kind, field)));
        }
        if has_flat_selector(kind)
            && let Some(selector) = json.pointer_mut("/spec/selector")
        {
            *selector = selector["matchLabels"].take();
        }
        let mut meta = Cow::Borrowed(&self.meta);
        if let Some(spec) = self.rollout_config().filter(|_| !meta.annotations.has(ENCODED_CONFIG)) {
            let name = meta.annotations.get(CONFIG_NAME).unwrap_or_default();
            let config = Resource { spec: spec.clone(), status: ConfigStatus::default() };
            let config = Self::new(Meta::named(&meta.namespace, name), Body::DeploymentConfig(config));
            meta.to_mut().annotations.set(ENCODED_CONFIG, config.encode().to_string());
        }
        json["metadata"] = write(&meta);
        if let Value::Object(fields) = &mut json["metadata"] {
            fields.retain(|_, value| !is_blank(value) && *value != 0 || value.is_number() && meta.is_deleting());
            match meta.resource_version {
                0 => fields.retain(|key, _| key != "uid" && key != "creationTimestamp"),
                version => drop(fields.insert("resourceVersion".into(), version.to_string().into())),
            }
        }
        (json["apiVersion"], json["kind"]) = (self.api_version().into(), self.kind().into());
        // A custom resource's schema may allow nulls.
        let is_custom = kind == Kind::Other && catalog::by_kind(self.kind()).is_none();
        strip_nulls(if is_custom { &mut json["metadata"] } else { &mut json });
        json
    }
}

fn read_body(kind: Kind, meta: &Meta, mut fields: Map<String, Value>) -> Result<Body, FieldError> {
    if kind == Kind::Pod {
        let mut spec = fields.remove("spec").unwrap_or_default();
        let node = spec.as_object_mut().and_then(|spec| spec.remove("nodeName")).unwrap_or_else(|| "".into());
        let mut pod =
            Pod { spec: read(spec, "spec.")?, node: read(node, "spec.nodeName.")?, status: PodStatus::default() };
        pod.read_status(fields.remove("status").unwrap_or_default(), meta.created);
        return Ok(Body::Pod(pod));
    }
    let json = Value::Object(fields);
    Ok(match kind {
        Kind::ReplicaSet => Body::ReplicaSet(read(json, "")?),
        Kind::ReplicationController => Body::ReplicationController(read(json, "")?),
        Kind::Deployment => Body::Deployment(read(json, "")?),
        Kind::DeploymentConfig => Body::DeploymentConfig(read(json, "")?),
        Kind::StatefulSet => Body::StatefulSet(read(json, "")?),
        Kind::DaemonSet => Body::DaemonSet(read(json, "")?),
        Kind::Job => Body::Job(read(json, "")?),
        Kind::CronJob => Body::CronJob(read(json, "")?),
        Kind::ControllerRevision => Body::ControllerRevision(read(json, "")?),
        Kind::Service => Body::Service(read(json, "")?),
        Kind::EndpointSlice => Body::EndpointSlice(read(json, "")?),
        Kind::Node => Body::Node(read(json, "")?),
        Kind::PersistentVolumeClaim => Body::PersistentVolumeClaim(read(json, "")?),
        Kind::PersistentVolume => Body::PersistentVolume(read(json, "")?),
        Kind::ResourceQuota => Body::ResourceQuota(read(json, "")?),
        Kind::PodDisruptionBudget => Body::PodDisruptionBudget(read(json, "")?),
        Kind::HorizontalPodAutoscaler => Body::HorizontalPodAutoscaler(read(json, "")?),
        Kind::ImageStream | Kind::Pod | Kind::Other => Body::ImageStream(read(json, "")?),
    })
}

/// Reads a part of an object, and words a fault as the server does.
fn read<T: DeserializeOwned>(json: Value, prefix: &str) -> Result<T, FieldError> {
    if let Some(error) = oversized(&json, prefix) {
        return Err(error);
    }
    serde_path_to_error::deserialize(json).map_err(|error| {
        let mut field = format!("{prefix}{}", error.path()).trim_end_matches('.').to_string();
        let mut problem = error.inner().to_string();
        // A pod spec is read in a pass of its own, which puts the rest of the path before the problem.
        if let Some((path, rest)) = problem.split_once(": ").filter(|_| problem.starts_with('.')) {
            (field, problem) = (format!("{field}{path}").trim_end_matches('.').into(), rest.into());
        }
        if let Some(rest) = problem.strip_prefix("unknown variant ") {
            let mut words = rest.split('`').skip(1).step_by(2).map(|word| format!("{word:?}"));
            let given = words.next().unwrap_or_default();
            problem = format!("Unsupported value: {given}: supported values: {}", words.collect::<Vec<_>>().join(", "));
        } else if problem.ends_with("expected a string") {
            problem += ": put it in quotes";
        }
        FieldError { field, problem }
    })
}

/// Finds a count that does not fit the server's 32 bits, so that no arithmetic on counts can overflow.
fn oversized(json: &Value, path: &str) -> Option<FieldError> {
    match json {
        Value::Number(number) if number.as_i64().is_some_and(|number| i32::try_from(number).is_err()) => {
            let problem = format!("cannot unmarshal number {number} into a field of type int32");
            Some(FieldError { field: path.trim_end_matches('.').into(), problem })
        }
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !matches!(key.as_str(), "template" | "hard" | "resources" | "capacity" | "allocatable"))
            .filter(|(key, _)| {
                !matches!(key.as_str(), "securityContext" | "overhead" | "data")
                    && !matches!(key.as_str(), "activeDeadlineSeconds" | "startingDeadlineSeconds")
            })
            .filter(|(_, value)| value.is_object() || value.is_number())
            .find_map(|(key, value)| oversized(value, &format!("{path}{key}."))),
        _ => None,
    }
}

fn write(part: &impl Serialize) -> Value {
    serde_json::to_value(part).unwrap_or_default()
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// Drops null fields, which the server reads as absent. A null label is an empty one.
pub fn strip_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => fields.retain(|key, value| {
            if let (Value::Object(labels), "labels" | "annotations" | "matchLabels") = (&mut *value, key.as_str()) {
                labels.values_mut().filter(|label| label.is_null()).for_each(|label| *label = "".into());
            }
            strip_nulls(value);
            !value.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(strip_nulls),
        _ => {}
    }
}

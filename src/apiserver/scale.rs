//! The scale subresource: one small object through which any kind's replicas are read and set.

use serde_json::{Value, json};

use super::{ApiServer, custom::ScalePaths};
use crate::api::{ApiError, Body, FieldError, Object, StatusReason};

impl ApiServer {
    fn scale_paths(&self, object: &Object) -> Option<&ScalePaths> {
        let definition = self.registry.get(object.group_kind())?.definition.as_ref()?;
        definition.versions.iter().find_map(|version| version.subresources.scale.as_ref())
    }

    /// An object's `Scale`.
    pub fn scale_of(&self, object: &Object) -> Result<Value, ApiError> {
        let scale = self.partial_scale(object)?;
        match self.scale_paths(object) {
            Some(paths) if at(&object.encode(), &paths.spec_replicas_path).is_null() => {
                let path = &paths.spec_replicas_path;
                let message = format!("Internal error occurred: the spec replicas field {path:?} does not exist");
                Err(ApiError::new(StatusReason::InternalError, message))
            }
            _ => Ok(scale),
        }
    }

    /// The same for a write, which may give a custom resource its first count.
    pub(super) fn partial_scale(&self, object: &Object) -> Result<Value, ApiError> {
        let (wanted, actual, selector) = match (object.replicas(), self.scale_paths(object)) {
            (Some(wanted), _) => {
                (wanted, status_replicas(object), object.selector().map(ToString::to_string).unwrap_or_default())
            }
            (None, Some(paths)) => {
                let json = object.encode();
                let count = |path: &str| at(&json, path).as_i64().unwrap_or(0);
                let selector = at(&json, &paths.label_selector_path).as_str().unwrap_or_default();
                (count(&paths.spec_replicas_path), count(&paths.status_replicas_path), selector.into())
            }
            (None, None) => return Err(self.no_subresource(object)),
        };
        let meta = &object.meta;
        let mut scale = json!({
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {
                "name": meta.name,
                "uid": meta.uid,
                "resourceVersion": meta.resource_version.to_string(),
                "creationTimestamp": meta.created,
            },
            "spec": if wanted == 0 { json!({}) } else { json!({"replicas": wanted}) },
            "status": {"replicas": actual},
        });
        if !meta.namespace.is_empty() {
            scale["metadata"]["namespace"] = meta.namespace.as_str().into();
        }
        if !selector.is_empty() {
            scale["status"]["selector"] = selector.into();
        }
        Ok(scale)
    }

    pub(super) fn no_subresource(&self, object: &Object) -> ApiError {
        match self.registry.get(object.group_kind()).and_then(|it| it.definition.as_ref()) {
            Some(_) => ApiError::not_found(&self.registry.resource_name(object), object.name()),
            None => ApiError::new(StatusReason::NotFound, "the server could not find the requested resource"),
        }
    }

    /// The part of `object` that a `Scale` stands for, as a merge patch or a configuration to apply.
    pub(super) fn scaled_part(&self, object: &Object, scale: &Value) -> Result<Value, ApiError> {
        let path = self.scale_paths(object).map_or(".spec.replicas", |paths| &paths.spec_replicas_path);
        let replicas = requested_replicas(object, scale)?;
        let mut part = path.rsplit('.').filter(|it| !it.is_empty()).fold(json!(replicas), |it, name| json!({name: it}));
        (part["apiVersion"], part["kind"]) = (object.api_version().into(), object.kind().into());
        Ok(part)
    }
}

/// The count in a `Scale` that a client sent for `object`.
pub(super) fn requested_replicas(object: &Object, scale: &Value) -> Result<i64, ApiError> {
    let given = &scale["spec"]["replicas"];
    let Some(replicas) = given.as_i64().or(given.is_null().then_some(0)).filter(|&it| i32::try_from(it).is_ok()) else {
        let message =
            format!("Scale in version \"v1\" cannot be handled as a Scale: spec.replicas is {given}, not an int32");
        return Err(ApiError::new(StatusReason::BadRequest, message));
    };
    if replicas < 0 && object.replicas().is_some() {
        let error = FieldError::invalid("spec.replicas", replicas, "must be greater than or equal to 0");
        return Err(
            ApiError::invalid("Scale", object.name(), vec![error]).concerning("Scale.autoscaling", object.name())
        );
    }
    Ok(replicas)
}

/// What is wrong with the three values that a custom resource's scale is made of.
pub(super) fn validate(paths: &ScalePaths, json: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for path in [&paths.spec_replicas_path, &paths.status_replicas_path] {
        let count = at(json, path);
        match count.as_i64() {
            Some(count) if count > i32::MAX.into() => {
                errors.push(FieldError::invalid(path, count, format!("should be less than or equal to {}", i32::MAX)));
            }
            Some(0..) => {}
            None if count.is_null() => {}
            _ => errors.push(FieldError::invalid(path, count.clone(), "should be a non-negative integer")),
        }
    }
    errors
}

/// The value at a path such as `.spec.size`, or null.
fn at<'a>(json: &'a Value, path: &str) -> &'a Value {
    json.pointer(&path.replace('.', "/")).filter(|_| !path.is_empty()).unwrap_or(&Value::Null)
}

fn status_replicas(object: &Object) -> i64 {
    match &object.body {
        Body::ReplicaSet(it) | Body::ReplicationController(it) => it.status.replicas,
        Body::Deployment(it) => it.status.replicas,
        Body::DeploymentConfig(it) => it.status.replicas,
        Body::StatefulSet(it) => it.status.replicas,
        _ => 0,
    }
}

//! From the JSON of a request to a typed object, with its defaults filled in.

use std::sync::Arc;

use serde_json::Value;

use super::defaults;
use crate::api::{ApiError, Body, ConfigSpec, Kind, Meta, Object, PodSpec, Text, annotation, strip_nulls};

/// Reads an object as the server would: nulls dropped, defaults filled in, converted to the current API version.
pub fn decode(mut json: Value) -> Result<Object, ApiError> {
    strip_nulls(&mut json);
    let api_version = Text::from(json["apiVersion"].as_str().unwrap_or_default());
    let kind = Kind::of(&api_version, json["kind"].as_str().unwrap_or_default());
    defaults::apply(kind, &api_version, &mut json);
    let mut object = Object::from_json(json)?;
    if let Body::ReplicationController(rc) = &mut object.body {
        rc.spec_mut().config = encoded_config(&object.meta);
    }
    Ok(object)
}

/// The DeploymentConfig that an RC carries in an annotation.
fn encoded_config(meta: &Meta) -> Option<Arc<ConfigSpec>> {
    let json: Value = serde_json::from_str(meta.annotations.get(annotation::ENCODED_CONFIG)?).ok()?;
    if json["kind"] != "DeploymentConfig" {
        return None;
    }
    Some(decode(json).ok()?.deployment_config()?.spec.clone())
}

/// A copy of a pod spec with its JSON changed, and defaults filled in again.
pub fn edit_pod_spec(spec: &PodSpec, edit: impl FnOnce(&mut Value)) -> Result<Arc<PodSpec>, String> {
    let mut json = spec.json().clone();
    edit(&mut json);
    strip_nulls(&mut json);
    defaults::pod_spec(&mut json);
    PodSpec::parse(json).map(Arc::new)
}

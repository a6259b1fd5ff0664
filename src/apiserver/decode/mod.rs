//! From JSON to a typed object: converted to the stored API version, with empty values dropped and defaults filled in.

mod normal_form;
pub mod versions;

use std::sync::Arc;

use normal_form::WrongType;
pub use normal_form::normalize;
use serde_json::Value;

use super::{defaults, fields, validation};
use crate::api::{ApiError, Body, ConfigSpec, Meta, Object, PodSpec, StatusReason, annotation, strip_nulls};

/// Reads an object that is taken to exist, such as one in a dump. It fails only on what the simulation cannot read.
pub fn decode(mut json: Value) -> Result<Object, ApiError> {
    let mut status = json.as_object_mut().and_then(|fields| fields.remove("status"));
    prepare(&mut json);
    if let Some(status) = &mut status {
        strip_nulls(status);
    }
    if let Some(status) = status.filter(|status| !status.is_null()) {
        json["status"] = status;
    }
    typed(json)
}

/// Reads a manifest, with the answer that the server would give if it would not create it.
pub fn decode_and_check(mut json: Value) -> Result<(Object, Option<ApiError>), ApiError> {
    let refusal = match prepare(&mut json) {
        Some(WrongType { error, message }) => {
            let (api_version, kind) = versions::version_and_kind(&json);
            let version = api_version.rsplit('/').next().unwrap_or_default();
            let message = format!("{kind} in version {version:?} cannot be handled as a {kind}: {message}");
            Some(ApiError::bad_request(error, message))
        }
        None => validation::refusal(&json, None).err(),
    };
    match typed(json) {
        Ok(object) => Ok((object, refusal)),
        Err(error) => Err(refusal.unwrap_or(error)),
    }
}

/// Reads the body of a request. It is validated later, when the server has made its own changes to it.
pub(super) fn decode_body(json: Value) -> Result<Object, ApiError> {
    match decode_and_check(json)? {
        (_, Some(error)) if error.status_reason() == StatusReason::BadRequest => Err(error),
        (object, _) => Ok(object),
    }
}

/// Gives JSON the form in which it is stored, and returns the first value of a wrong type.
fn prepare(json: &mut Value) -> Option<WrongType> {
    versions::convert(json);
    let (api_version, kind) = versions::version_and_kind(json);
    let is_revision = (api_version, kind) == ("apps/v1", "ControllerRevision");
    let Some(of) = fields::of(api_version, kind) else {
        strip_nulls(json);
        let mut wrong = normalize(json.get_mut("metadata")?, fields::named("meta.k8s.io/v1.ObjectMeta")?)?;
        wrong.error.field = format!("metadata.{}", wrong.error.field);
        return Some(wrong);
    };
    let has_status = !json["status"].is_null();
    let wrong = normalize(json, of);
    if !has_status {
        json.as_object_mut()?.remove("status");
    }
    // A revision holds a patch that replaces the template.
    if is_revision && let Some(Value::Object(template)) = json.pointer_mut("/data/spec/template") {
        template.retain(|key, _| key != "$patch");
        template.values_mut().for_each(strip_nulls);
        template.get_mut("spec").and_then(prepare_pod_spec);
    }
    defaults::apply(json);
    wrong
}

fn prepare_pod_spec(json: &mut Value) -> Option<()> {
    normalize(json, fields::of("v1", "PodSpec")?);
    defaults::pod_spec(json.as_object_mut()?)
}

fn typed(json: Value) -> Result<Object, ApiError> {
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
    prepare_pod_spec(&mut json);
    PodSpec::parse(json).map(Arc::new)
}

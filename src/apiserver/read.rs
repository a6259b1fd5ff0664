//! From the body of a request to an object, and from an object to the body of a reply.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{ApiServer, FieldValidation, Payload, decode::decode_body, fields};
use crate::api::{ApiError, Body, FieldError, GroupKind, Object, StatusReason, Text, catalog};

/// The kinds for which the real server does not count generations.
const WITHOUT_GENERATION: [GroupKind; 6] = [
    GroupKind { group: "apps", kind: "ControllerRevision" },
    GroupKind { group: "autoscaling", kind: "HorizontalPodAutoscaler" },
    GroupKind { group: "coordination.k8s.io", kind: "Lease" },
    GroupKind { group: "events.k8s.io", kind: "Event" },
    GroupKind { group: "storage.k8s.io", kind: "StorageClass" },
    GroupKind { group: "apiregistration.k8s.io", kind: "APIService" },
];

/// What a client has sent, with its defaults.
pub(super) struct Given {
    /// In the API version in which it is stored.
    pub object: Object,
    /// The version in which it was sent.
    pub api_version: Text,
}

impl ApiServer {
    /// An object as a client gets it, with its `managedFields`. The values of a Secret are not hidden.
    pub fn render(&self, object: &Object, api_version: &str) -> Value {
        let mut json = self.render_without_owners(object, api_version);
        if let entries @ [_, ..] = self.managed_fields(object) {
            json["metadata"]["managedFields"] = json!(entries);
        }
        json
    }

    pub fn render_without_owners(&self, object: &Object, api_version: &str) -> Value {
        let mut json = self.in_version(object, api_version);
        let has_generation = match object.group_kind() {
            GroupKind { group: "", kind } => matches!(kind, "Pod" | "PodTemplate" | "ReplicationController"),
            GroupKind { group: "rbac.authorization.k8s.io", .. } => false,
            other => !WITHOUT_GENERATION.contains(&other),
        };
        if let Value::Object(metadata) = &mut json["metadata"] {
            if !has_generation {
                metadata.remove("generation");
            }
            // A dry run has made it, so it has no version.
            if object.meta.resource_version == 0 && object.meta.uid.is_set() {
                metadata.insert("uid".into(), json!(object.meta.uid));
                metadata.insert("creationTimestamp".into(), json!(object.meta.created));
            }
        }
        json
    }

    /// The API version of a body, if the server has that for its kind.
    pub(super) fn require_served(&self, json: &Value) -> Result<Text, ApiError> {
        let word = |key: &str| json[key].as_str().unwrap_or_default();
        if word("apiVersion").is_empty() || word("kind").is_empty() {
            return Err(ApiError::new(StatusReason::BadRequest, "a manifest needs an apiVersion and a kind"));
        }
        self.registry.require_served(word("apiVersion"), word("kind"))?;
        Ok(word("apiVersion").into())
    }

    pub(super) fn read(
        &self,
        payload: Payload,
        old: Option<&Object>,
        validation: FieldValidation,
        warnings: &mut Vec<String>,
    ) -> Result<Given, ApiError> {
        let mut json = match payload {
            Payload::Typed(object) if self.registry.definition(object.group_kind()).is_none() => {
                return Ok(Given::new(object.api_version().into(), *object));
            }
            Payload::Typed(object) => object.encode(),
            Payload::Json(json) => json,
        };
        let api_version = self.require_served(&json)?;
        let kind =
            GroupKind { group: catalog::group_of(&api_version), kind: json["kind"].as_str().unwrap_or_default() };
        let version = self.registry.get(kind).and_then(|it| it.version(&api_version));
        if let Some(schema) = version.and_then(|it| it.schema()) {
            let unknown = schema.prune_resource(&mut json);
            schema.drop_nulls(&mut json);
            match validation {
                FieldValidation::Strict if !unknown.is_empty() => return Err(unknown_in_custom(&json, unknown)),
                FieldValidation::Warn => warnings.extend(unknown.iter().map(|path| format!("unknown field {path:?}"))),
                _ => {}
            }
        } else if validation != FieldValidation::Ignore {
            let mut unknown = fields::unknown(&json);
            unknown.retain(|it| !it.tolerated);
            // What a dump of a newer cluster has brought is not the fault of this request.
            if let Some(old) = old.filter(|_| !unknown.is_empty()) {
                let stored = fields::unknown(&old.encode());
                unknown.retain(|it| !stored.contains(it));
            }
            if validation == FieldValidation::Strict {
                fields::refuse(&json, &unknown)?;
            }
            for field in unknown {
                warnings.push(format!("unknown field {:?}", field.path));
                field.remove_from(&mut json);
            }
        }
        self.read_merged(json, warnings)
    }

    /// Reads JSON that has no unknown fields.
    pub(super) fn read_merged(&self, mut json: Value, warnings: &mut Vec<String>) -> Result<Given, ApiError> {
        let api_version = Text::from(json["apiVersion"].as_str().unwrap_or_default());
        let kind =
            GroupKind { group: catalog::group_of(&api_version), kind: json["kind"].as_str().unwrap_or_default() };
        let Some((resource, definition)) = self.registry.get(kind).and_then(|it| Some((it, it.definition.as_ref()?)))
        else {
            let object = decode_body(json)?;
            return Ok(Given::new(object.api_version().into(), object));
        };
        warnings.extend(definition.deprecation(&api_version));
        if let Some(schema) = resource.version(&api_version).and_then(|it| it.schema()) {
            schema.prune_resource(&mut json);
            schema.fill_defaults(&mut json);
        }
        // Only the metadata is decoded. The rest may have nulls that its schema allows.
        let stored_as = definition.storage_version().map_or(api_version.clone(), |it| definition.api_version(it));
        let mut object =
            decode_body(json!({"apiVersion": stored_as, "kind": json["kind"], "metadata": json["metadata"]}))?;
        if let (Body::Other(body), Value::Object(mut fields)) = (&mut object.body, json) {
            fields.retain(|name, _| !matches!(name.as_str(), "apiVersion" | "kind" | "metadata"));
            Arc::make_mut(body).fields = fields;
        }
        Ok(Given { object, api_version })
    }
}

impl Given {
    fn new(api_version: Text, mut object: Object) -> Self {
        if object.is_namespace() {
            object.label_namespace();
        } else if object.is_definition() {
            object.fill_definition_defaults();
        }
        Self { object, api_version }
    }
}

fn unknown_in_custom(json: &Value, paths: Vec<String>) -> ApiError {
    let kind = json["kind"].as_str().unwrap_or_default();
    let version = json["apiVersion"].as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    let errors: Vec<_> = paths.into_iter().map(|field| FieldError { field, problem: "unknown field".into() }).collect();
    let message = format!("{kind} in version {version:?} cannot be handled as a {kind}: {}", fields::strict(&errors));
    ApiError::about(StatusReason::BadRequest, message, errors)
}

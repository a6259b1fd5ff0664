//! The forms in which a client can ask for objects: whole, as a table, or only their metadata.

use std::cell::Cell;

use hyper::{body::Bytes, header};
use serde_json::{Value, json};

use super::{
    http::{self, JSON, Reply, Request},
    table,
    watch_cache::Version,
};
use crate::{
    api::{ApiError, Object, StatusReason},
    apiserver::{
        ApiServer,
        rest::{Query, Resource},
    },
    manifest::yaml,
};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    Table(Include),
    Metadata,
    MetadataList,
}

/// What each row of a table has of its object.
#[derive(Clone, Copy, PartialEq)]
enum Include {
    Nothing,
    Metadata,
    Object,
}

pub struct Format {
    resource: Resource,
    form: Form,
    /// The API version of tables and of bare metadata.
    meta_version: &'static str,
    yaml: bool,
    /// A watch defines the columns only in its first table.
    has_defined_columns: Cell<bool>,
}

fn not_acceptable(message: &str) -> ApiError {
    ApiError::new(StatusReason::NotAcceptable, message)
}

impl Format {
    /// Takes the first media type in `Accept` that can be given.
    pub fn negotiate(request: &Request, query: &Query, resource: &Resource) -> Result<Self, ApiError> {
        for offer in request.header(header::ACCEPT).split(',') {
            let parameter = |key| offer.split(';').find_map(|part| part.trim().strip_prefix(key)).unwrap_or_default();
            let yaml = match offer.split(';').next().unwrap_or_default().trim() {
                "" | "*/*" | "application/*" | JSON => false,
                "application/yaml" => true,
                _ => continue,
            };
            let form = match parameter("as=") {
                "" => Form::Whole,
                "Table" => Form::Table(Include::read(query)?),
                "PartialObjectMetadata" => Form::Metadata,
                "PartialObjectMetadataList" => Form::MetadataList,
                _ => continue,
            };
            let meta_version = if parameter("v=") == "v1beta1" { "meta.k8s.io/v1beta1" } else { "meta.k8s.io/v1" };
            return Ok(Self {
                resource: resource.clone(),
                form,
                meta_version,
                yaml,
                has_defined_columns: false.into(),
            });
        }
        Err(not_acceptable("only the following media types are accepted: application/json, application/yaml"))
    }

    pub fn reply(&self, code: u16, json: Bytes) -> Reply {
        match self.yaml.then(|| serde_json::from_slice(&json)) {
            Some(Ok(json)) => http::reply(code, "application/yaml", yaml::write(&json)),
            _ => http::reply(code, JSON, json),
        }
    }

    /// Refuses a form that only a list has.
    pub fn for_one(self) -> Result<Self, ApiError> {
        if self.form == Form::MetadataList {
            return Err(not_acceptable(
                "you requested PartialObjectMetadataList, but the requested object is not a list",
            ));
        }
        Ok(self)
    }

    /// Refuses a form that no list has.
    pub fn for_list(self) -> Result<Self, ApiError> {
        if self.form == Form::Metadata {
            return Err(not_acceptable("you requested PartialObjectMetadata, but the requested object is a list"));
        }
        Ok(self)
    }

    pub fn one(&self, server: &ApiServer, version: &Version) -> Bytes {
        match self.form {
            Form::Whole => self.whole(server, version),
            Form::Table(_) => self.list(server, &[version], json!({"resourceVersion": version.number().to_string()})),
            Form::Metadata | Form::MetadataList => self.metadata(server, &version.object).to_string().into(),
        }
    }

    pub fn list(&self, server: &ApiServer, versions: &[&Version], metadata: Value) -> Bytes {
        let objects = versions.iter().map(|version| version.object.as_ref());
        let mut list = match self.form {
            Form::Whole => return self.whole_list(server, versions, &metadata),
            Form::Table(include) => {
                let attached = |object: &Object| match include {
                    Include::Nothing => Value::Null,
                    Include::Metadata => self.metadata(server, object),
                    Include::Object => self.resource.render(server, object),
                };
                let mut table = table::of(server, &self.resource, objects, attached);
                if self.has_defined_columns.replace(true) {
                    table["columnDefinitions"] = Value::Null;
                }
                table
            }
            Form::Metadata | Form::MetadataList => {
                let items: Value = objects.map(|object| self.metadata(server, object)).collect();
                json!({"kind": "PartialObjectMetadataList", "items": items})
            }
        };
        (list["apiVersion"], list["metadata"]) = (self.meta_version.into(), metadata);
        list.to_string().into()
    }

    /// An object that has nothing but this metadata.
    pub fn bookmark(&self, server: &ApiServer, metadata: Value) -> Bytes {
        let (api_version, kind) = match self.form {
            Form::Whole => (self.resource.api_version.as_str(), self.resource.kind.as_str()),
            Form::Table(_) => return self.list(server, &[], metadata),
            Form::Metadata | Form::MetadataList => (self.meta_version, "PartialObjectMetadata"),
        };
        json!({"kind": kind, "apiVersion": api_version, "metadata": metadata}).to_string().into()
    }

    fn metadata(&self, server: &ApiServer, object: &Object) -> Value {
        let metadata = self.resource.render(server, object)["metadata"].take();
        json!({"kind": "PartialObjectMetadata", "apiVersion": self.meta_version, "metadata": metadata})
    }

    /// How an object's JSON starts, up to its first field after these two.
    fn opening(&self, kind: &str) -> String {
        format!(r#"{{"kind":{},"apiVersion":{},"#, json!(kind), json!(self.resource.api_version))
    }

    fn whole(&self, server: &ApiServer, version: &Version) -> Bytes {
        let write = || {
            let mut json = self.resource.render(server, &version.object);
            if let Value::Object(fields) = &mut json {
                fields.remove("kind");
                fields.remove("apiVersion");
            }
            let rest = serde_json::to_vec(&json).unwrap_or_default();
            Bytes::from([self.opening(&self.resource.kind).as_bytes(), rest.get(1..).unwrap_or_default()].concat())
        };
        let (api_version, json) = version.json.get_or_init(|| (self.resource.api_version.clone(), write()));
        if *api_version == self.resource.api_version { json.clone() } else { write() }
    }

    fn whole_list(&self, server: &ApiServer, versions: &[&Version], metadata: &Value) -> Bytes {
        // The items of a built-in kind do not repeat their kind.
        let skipped = if self.resource.custom.is_some() { 1 } else { self.opening(&self.resource.kind).len() };
        let opening = self.opening(&self.resource.list_kind());
        let mut list = format!(r#"{opening}"metadata":{metadata},"items":["#).into_bytes();
        for (place, version) in versions.iter().enumerate() {
            list.extend_from_slice(if place == 0 { b"{" } else { b",{" });
            list.extend_from_slice(&self.whole(server, version)[skipped..]);
        }
        list.extend_from_slice(b"]}\n");
        list.into()
    }
}

impl Include {
    fn read(query: &Query) -> Result<Self, ApiError> {
        match query.text("includeObject") {
            "None" => Ok(Self::Nothing),
            "" | "Metadata" => Ok(Self::Metadata),
            "Object" => Ok(Self::Object),
            other => {
                Err(ApiError::new(StatusReason::BadRequest, format!("unrecognized includeObject value: {other:?}")))
            }
        }
    }
}

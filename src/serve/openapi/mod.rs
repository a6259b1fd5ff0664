//! `/openapi/v2` and `/openapi/v3`, which `kubectl explain`, `kubectl apply` and Helm read. Built-in kinds have every
//! field with its type and the way in which it is merged, and no descriptions.

pub mod gnostic;
mod schemas;

use schemas::{Dialect, Schemas};
use serde_json::{Map, Value, json};

use super::discovery::Discovery;
use crate::apiserver::{
    ApiServer, fields,
    rest::{self, Resource},
};

const INFO: fn(u32) -> Value = |minor| json!({"title": "Kubernetes", "version": format!("v1.{minor}.0")});

/// Where the document of each API version is. They have no hash, so no client caches one that a definition outdates.
pub fn v3_index(server: &ApiServer) -> Value {
    let resources = Resource::all(server);
    let mut paths = Map::new();
    for api_version in Discovery::of(server).api_versions() {
        if let Some(resource) = resources.iter().find(|it| it.api_version == *api_version) {
            let prefix = resource.prefix();
            paths.insert(prefix[1..].into(), json!({"serverRelativeURL": format!("/openapi/v3{prefix}")}));
        }
    }
    json!({"paths": paths})
}

/// The document for the paths under a prefix such as `/apis/apps/v1`.
pub fn v3(server: &ApiServer, prefix: &str, minor: u32) -> Option<Value> {
    let mut resources = Resource::all(server);
    resources.retain(|resource| resource.prefix() == prefix);
    let (paths, schemas) = describe(server, &resources, Dialect::V3);
    let document = json!({"openapi": "3.0.0", "info": INFO(minor), "paths": paths, "components": {"schemas": schemas}});
    (!resources.is_empty()).then_some(document)
}

pub fn v2(server: &ApiServer, minor: u32) -> Value {
    let (paths, schemas) = describe(server, &Resource::all(server), Dialect::V2);
    json!({"swagger": "2.0", "info": INFO(minor), "paths": paths, "definitions": schemas})
}

fn describe(server: &ApiServer, resources: &[Resource], dialect: Dialect) -> (Map<String, Value>, Map<String, Value>) {
    let (mut paths, mut schemas) = (Map::new(), Schemas::new(dialect));
    for resource in resources {
        let (group, version, kind) = (resource.group(), resource.version(), &resource.kind);
        let name = match fields::of(&resource.api_version, kind) {
            Some(built_in) => schemas.add_built_in(built_in),
            None => schemas.add_custom(group, version, kind, resource.own_schema(server)),
        };
        let kind = json!({"group": group, "version": version, "kind": kind});
        schemas.all[&name]["x-kubernetes-group-version-kind"] = json!([kind]);

        let schema = schemas.reference(&name);
        let operation = |action: &str| operation(resource, action, &kind, &schema, dialect);
        let scope = if resource.namespaced { "/namespaces/{namespace}" } else { "" };
        let collection = format!("{}{scope}/{}", resource.prefix(), resource.plural);
        let one = ["get", "put", "patch", "delete"].map(|action| (action, operation(action)));
        paths.insert(format!("{collection}/{{name}}"), one.into_iter().collect());
        paths.insert(collection, json!({"get": operation("list"), "post": operation("post")}));
    }
    (paths, schemas.all)
}

/// Clients look here for the kinds of patch that a resource takes, and for whether the server checks fields itself.
fn operation(resource: &Resource, action: &str, kind: &Value, schema: &Value, dialect: Dialect) -> Value {
    let (media_types, parameters): (Vec<&str>, &[&str]) = match action {
        "post" | "put" => (vec!["application/json"], &["dryRun", "fieldManager", "fieldValidation"]),
        "patch" => {
            let taken =
                rest::PATCH_TYPES.into_iter().filter(|it| resource.custom.is_none() || !it.contains("strategic"));
            (taken.collect(), &["dryRun", "fieldManager", "fieldValidation", "force"])
        }
        "delete" => (Vec::new(), &["dryRun", "gracePeriodSeconds", "propagationPolicy"]),
        "list" => (Vec::new(), &["labelSelector", "fieldSelector", "limit", "continue", "resourceVersion", "watch"]),
        _ => (Vec::new(), &[]),
    };
    let parameter = |name: &&str| match dialect {
        Dialect::V2 => json!({"name": name, "in": "query", "type": "string"}),
        Dialect::V3 => json!({"name": name, "in": "query", "schema": {"type": "string"}}),
    };
    let mut operation = json!({
        "parameters": parameters.iter().map(parameter).collect::<Value>(),
        "responses": {"200": {"description": "OK"}},
        "x-kubernetes-action": action,
        "x-kubernetes-group-version-kind": kind,
    });
    match dialect {
        _ if media_types.is_empty() => {}
        Dialect::V2 => operation["consumes"] = json!(media_types),
        Dialect::V3 => {
            let body = if action == "patch" { json!({}) } else { json!({"schema": schema}) };
            operation["requestBody"]["content"] = media_types.into_iter().map(|it| (it, body.clone())).collect();
        }
    }
    operation
}

//! What the server says about itself: its version, its API groups and their resources.

use serde_json::{Value, json};

use super::reviews::REVIEWS;
use crate::{
    api::{Text, strip_nulls},
    apiserver::{ApiServer, custom::rank, rest::Resource},
};

pub const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// Helm charts compare `gitVersion` as a semantic version, which ignores what follows a `+`.
pub fn version(minor: u32) -> Value {
    json!({
        "major": "1", "minor": minor.to_string(), "gitVersion": format!("v1.{minor}.0+rollsim"),
        "gitCommit": "", "gitTreeState": "", "buildDate": "", "goVersion": "", "compiler": "rustc",
        "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
    })
}

/// The resources of every API version. A group's versions follow each other, the preferred one first.
pub struct Discovery(Vec<(Text, Vec<Value>)>);

fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl Discovery {
    pub fn of(server: &ApiServer) -> Self {
        let mut versions: Vec<(Text, Vec<Value>)> = Vec::new();
        let mut add = |api_version: &str, entries: Vec<Value>| match versions.iter_mut().find(|it| it.0 == api_version)
        {
            Some((_, known)) => known.extend(entries),
            None => versions.push((api_version.into(), entries)),
        };
        let mut resources = Resource::all(server);
        resources.sort_by_key(|it| (it.custom.is_some(), it.plural.clone()));
        for resource in &resources {
            add(&resource.api_version, entries(resource));
        }
        for (api_version, plural, kind) in REVIEWS {
            let singular = kind.to_lowercase();
            let entry = json!({"name": plural, "singularName": singular, "namespaced": false, "kind": kind, "verbs": ["create"]});
            add(api_version, vec![entry]);
        }
        // kubectl takes a name that two groups have for the earlier one's, so custom groups come last.
        versions.sort_by_cached_key(|(api_version, _)| {
            let (group, version) = split(api_version);
            let is_custom = resources.iter().any(|it| it.custom.is_some() && it.group() == group);
            (is_custom, group.to_string(), std::cmp::Reverse(rank(version)), version.to_string())
        });
        Self(versions)
    }

    pub fn api_versions(&self) -> impl Iterator<Item = &Text> {
        self.0.iter().map(|(api_version, _)| api_version)
    }

    fn groups(&self) -> impl Iterator<Item = (&str, &[(Text, Vec<Value>)])> {
        self.0.chunk_by(|a, b| split(&a.0).0 == split(&b.0).0).map(|versions| (split(&versions[0].0).0, versions))
    }

    /// `/apis`
    pub fn group_list(&self) -> Value {
        let named = self.groups().filter(|(name, _)| !name.is_empty());
        let groups: Value = named.map(|(name, versions)| group(name, versions)).collect();
        json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
    }

    /// `/apis/apps`
    pub fn group(&self, name: &str) -> Option<Value> {
        let mut json = self.groups().find(|(own, _)| *own == name).map(|(name, versions)| group(name, versions))?;
        (json["kind"], json["apiVersion"]) = ("APIGroup".into(), "v1".into());
        Some(json)
    }

    /// `/apis/apps/v1`
    pub fn resource_list(&self, api_version: &str) -> Option<Value> {
        let (_, resources) = self.0.iter().find(|(own, _)| own == api_version)?;
        Some(
            json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": resources}),
        )
    }

    /// All of `/api`, or all of `/apis`, in one document.
    pub fn aggregated(&self, core: bool) -> Value {
        let mut items = Vec::new();
        for (name, versions) in self.groups().filter(|(name, _)| name.is_empty() == core) {
            let version = |(api_version, entries): &(Text, Vec<Value>)| json!({"version": split(api_version).1, "resources": nested(api_version, entries), "freshness": "Current"});
            items
                .push(json!({"metadata": {"name": name}, "versions": versions.iter().map(version).collect::<Value>()}));
        }
        json!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "metadata": {}, "items": items})
    }
}

fn group(name: &str, versions: &[(Text, Vec<Value>)]) -> Value {
    let versions: Vec<Value> =
        versions.iter().map(|(it, _)| json!({"groupVersion": it, "version": split(it).1})).collect();
    json!({"name": name, "preferredVersion": versions.first(), "versions": versions})
}

/// A resource and then its subresources, as an APIResourceList has them.
fn entries(resource: &Resource) -> Vec<Value> {
    let Resource { plural, kind, namespaced, .. } = resource;
    let mut verbs = match resource.custom {
        Some(_) => vec!["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"],
        None => vec!["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
    };
    verbs.retain(|&verb| verb != "deletecollection" || resource.deletes_collections());
    let mut main = json!({"name": plural, "singularName": resource.singular(), "namespaced": namespaced, "kind": kind, "verbs": verbs});
    for (key, names) in [("shortNames", resource.short_names()), ("categories", resource.categories())] {
        if !names.is_empty() {
            main[key] = json!(names);
        }
    }
    let mut entries = vec![main];
    for part in resource.subresources() {
        let mut entry = match part {
            "scale" => {
                json!({"group": "autoscaling", "version": "v1", "kind": "Scale", "verbs": ["get", "patch", "update"]})
            }
            "eviction" => json!({"group": "policy", "version": "v1", "kind": "Eviction", "verbs": ["create"]}),
            "binding" => json!({"kind": "Binding", "verbs": ["create"]}),
            "finalize" => json!({"kind": kind, "verbs": ["update"]}),
            "status" => json!({"kind": kind, "verbs": ["get", "patch", "update"]}),
            _ => json!({"kind": kind, "verbs": ["get"]}),
        };
        (entry["name"], entry["singularName"]) = (json!(format!("{plural}/{part}")), json!(""));
        entry["namespaced"] = json!(namespaced);
        entries.push(entry);
    }
    entries
}

/// The same entries as aggregated discovery has them: each subresource inside its resource.
fn nested(api_version: &str, entries: &[Value]) -> Vec<Value> {
    let (group, version) = split(api_version);
    let mut resources: Vec<Value> = Vec::new();
    for entry in entries {
        let (group, version) = (entry["group"].as_str().unwrap_or(group), entry["version"].as_str().unwrap_or(version));
        let kind = json!({"group": group, "version": version, "kind": entry["kind"]});
        let part = entry["name"].as_str().and_then(|name| name.split_once('/'));
        match (part, resources.last_mut().and_then(|last| last["subresources"].as_array_mut())) {
            (Some((_, part)), Some(parts)) => {
                parts.push(json!({"subresource": part, "responseKind": kind, "verbs": entry["verbs"]}));
            }
            _ => {
                let mut resource = json!({
                    "resource": entry["name"], "singularResource": entry["singularName"], "responseKind": kind,
                    "scope": if entry["namespaced"] == true { "Namespaced" } else { "Cluster" }, "verbs": entry["verbs"],
                    "shortNames": entry["shortNames"], "categories": entry["categories"], "subresources": [],
                });
                strip_nulls(&mut resource);
                resources.push(resource);
            }
        }
    }
    resources
}

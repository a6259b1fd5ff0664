//! One API version of one resource, as a URL names it.

use std::sync::Arc;

use serde_json::Value;

use super::conversion::{self, NEW_EVENTS, OLD_AUTOSCALERS};
use crate::{
    api::{GroupKind, Kind, Object, Text, catalog},
    apiserver::{ApiServer, ResourceDef, custom::CustomVersion},
};

pub const EVENT: GroupKind = GroupKind { group: "", kind: "Event" };
const DEFINITION: GroupKind = GroupKind { group: "apiextensions.k8s.io", kind: "CustomResourceDefinition" };

/// Whether it is an Event of either API group.
pub fn is_event(kind: GroupKind) -> bool {
    kind.kind == EVENT.kind && [EVENT.group, catalog::group_of(NEW_EVENTS)].contains(&kind.group)
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub namespaced: bool,
    /// This version of its definition, if it has one.
    pub custom: Option<Arc<CustomVersion>>,
    def: ResourceDef,
}

fn api_versions(def: &ResourceDef) -> Vec<Text> {
    match (&def.definition, def.built_in_kind) {
        (Some(definition), _) => definition.served().into_iter().map(|it| definition.api_version(it)).collect(),
        (None, Kind::HorizontalPodAutoscaler) => vec![def.api_version.clone(), OLD_AUTOSCALERS.into()],
        _ if def.group_kind() == EVENT => vec![def.api_version.clone(), NEW_EVENTS.into()],
        _ => vec![def.api_version.clone()],
    }
}

impl Resource {
    fn new(def: &ResourceDef, api_version: Text) -> Self {
        let (kind, plural, custom) = (def.kind.clone(), def.plural.clone(), def.version(&api_version).cloned());
        Self { api_version, kind, plural, namespaced: def.namespaced, custom, def: def.clone() }
    }

    pub fn all(server: &ApiServer) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for def in server.registry.all() {
            for api_version in api_versions(def) {
                // A definition can have the name of one of OpenShift's resources.
                if !all.iter().any(|it| it.plural == def.plural && it.api_version == api_version) {
                    all.push(Self::new(def, api_version));
                }
            }
        }
        all
    }

    pub fn find(server: &ApiServer, group: &str, version: &str, plural: &str) -> Option<Self> {
        let is_asked = |it: &Text| it.split_once('/').unwrap_or(("", it)) == (group, version);
        let mut namesakes = server.registry.all().filter(|def| def.plural == plural);
        namesakes.find_map(|def| Some(Self::new(def, api_versions(def).into_iter().find(is_asked)?)))
    }

    /// It no longer is once its definition has been deleted.
    pub fn is_served(&self, server: &ApiServer) -> bool {
        Self::find(server, self.group(), self.version(), &self.plural).is_some()
    }

    pub fn group(&self) -> &str {
        catalog::group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// As in `/apis/apps/v1`.
    pub fn prefix(&self) -> String {
        format!("{}/{}", if self.group().is_empty() { "/api" } else { "/apis" }, self.api_version)
    }

    /// The path of all its objects.
    pub fn path(&self) -> String {
        format!("{}/{}", self.prefix(), self.plural)
    }

    /// As the server's messages name it: `deployments.apps`.
    pub fn qualified(&self) -> String {
        catalog::with_group(&self.plural, &self.api_version)
    }

    /// The group and kind that its objects have in the store.
    pub fn stored_kind(&self) -> GroupKind<'_> {
        self.def.group_kind()
    }

    pub fn built_in_kind(&self) -> Kind {
        self.def.built_in_kind
    }

    pub fn is_event(&self) -> bool {
        self.stored_kind() == EVENT
    }

    /// Whether it is one of these built-in kinds.
    pub fn is_among(&self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind.as_str()) && !catalog::is_foreign(&self.kind, &self.def.api_version)
    }

    pub fn singular(&self) -> String {
        self.def.definition.as_ref().map_or_else(|| self.kind.to_lowercase(), |it| it.names.singular.to_string())
    }

    pub fn list_kind(&self) -> String {
        self.def.definition.as_ref().map_or_else(|| format!("{}List", self.kind), |it| it.names.list_kind.to_string())
    }

    pub fn short_names(&self) -> Vec<Text> {
        let second = (self.stored_kind() == DEFINITION).then(|| "crds".into());
        self.def.short_names.iter().cloned().chain(second).collect()
    }

    pub fn categories(&self) -> Vec<Text> {
        const IN_ALL: [&str; 7] =
            ["Pod", "Service", "CronJob", "HorizontalPodAutoscaler", "ImageStream", "Route", "BuildConfig"];
        match (&self.def.definition, self.group()) {
            (Some(definition), _) => definition.names.categories.clone(),
            _ if self.built_in_kind().is_workload() || self.is_among(&IN_ALL) => vec!["all".into()],
            (_, "apiextensions.k8s.io" | "apiregistration.k8s.io" | "admissionregistration.k8s.io") => {
                vec!["api-extensions".into()]
            }
            _ => Vec::new(),
        }
    }

    pub fn deletes_collections(&self) -> bool {
        !self.is_among(&["Namespace"])
    }

    /// In the order of discovery.
    pub fn subresources(&self) -> Vec<&'static str> {
        let status = self.def.has_status(&self.api_version).then_some("status");
        if let Some(custom) = &self.custom {
            return status.into_iter().chain(custom.subresources.scale.as_ref().map(|_| "scale")).collect();
        }
        let others: &[&str] = match self.built_in_kind() {
            Kind::Pod => &["attach", "binding", "eviction", "exec", "log", "portforward", "proxy"],
            Kind::Job | Kind::DaemonSet => &[],
            kind if kind.is_workload() => &["scale"],
            _ if self.is_among(&["Namespace"]) => &["finalize"],
            _ if self.is_among(&["Node", "Service"]) => &["proxy"],
            _ => &[],
        };
        others.iter().copied().chain(status).collect()
    }

    /// The warning that comes with every request for it.
    pub fn deprecation(&self) -> Option<String> {
        self.def.definition.as_ref()?.deprecation(&self.api_version)
    }

    /// Its schema as its definition has it.
    pub fn own_schema<'a>(&self, server: &'a ApiServer) -> Option<&'a Value> {
        let versions = server.store.find(DEFINITION, "", &self.qualified())?.untyped("spec")["versions"].as_array()?;
        versions.iter().find(|it| it["name"] == self.version())?.pointer("/schema/openAPIV3Schema")
    }

    /// An object as a client of this API version gets it.
    pub fn render(&self, server: &ApiServer, object: &Object) -> Value {
        let mut json =
            server.render(object, if self.custom.is_some() { &self.api_version } else { object.api_version() });
        conversion::to_version(&mut json, &self.api_version);
        json
    }
}

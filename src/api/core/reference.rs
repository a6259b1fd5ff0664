//! The ConfigMaps, Secrets, ServiceAccount and PriorityClass that a pod needs.

use serde_json::Value;

use crate::api::{GroupKind, Text, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ReferenceKind {
    ConfigMap,
    Secret,
    ServiceAccount,
    PriorityClass,
}

impl ReferenceKind {
    pub fn name(self) -> &'static str {
        ["ConfigMap", "Secret", "ServiceAccount", "PriorityClass"][self as usize]
    }

    pub fn of(kind: GroupKind) -> Option<Self> {
        [Self::ConfigMap, Self::Secret, Self::ServiceAccount, Self::PriorityClass]
            .into_iter()
            .find(|it| it.group_kind() == kind)
    }

    pub fn group_kind(self) -> GroupKind<'static> {
        GroupKind { group: if self == Self::PriorityClass { "scheduling.k8s.io" } else { "" }, kind: self.name() }
    }

    /// The namespace in which a pod of this namespace finds it.
    pub fn namespace_for(self, namespace: &str) -> &str {
        if self == Self::PriorityClass { "" } else { namespace }
    }
}

/// What needs the object, which decides when its absence shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NeededBy {
    /// Admission, when the pod is created.
    Pod,
    Volume(Text),
    /// The environment of a container.
    Container(Text),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectReference {
    pub kind: ReferenceKind,
    pub name: Text,
    pub key: Option<Text>,
    pub needed_by: NeededBy,
    /// Where the pod's spec has it, as in `containers[0].envFrom[1].secretRef`.
    pub field: Text,
}

fn items<'a>(json: &'a Value, key: &str) -> impl Iterator<Item = (usize, &'a Value)> + use<'a> {
    json[key].as_array().into_iter().flatten().enumerate()
}

impl ObjectReference {
    /// As in `secret/db`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.name().to_lowercase(), self.name)
    }

    /// Those of a pod's spec that are not optional.
    pub(super) fn all_in(spec: &Value) -> Vec<Self> {
        Self::gather(spec, false)
    }

    /// The same with those that a pod can do without.
    pub fn including_optional(spec: &Value) -> Vec<Self> {
        Self::gather(spec, true)
    }

    fn gather(spec: &Value, with_optional: bool) -> Vec<Self> {
        use ReferenceKind::{ConfigMap, PriorityClass, Secret, ServiceAccount};
        let mut all = Vec::new();
        let mut add = |kind, source: &Value, needed_by: NeededBy, field: Text| {
            let name = source["name"].as_str().or(source["secretName"].as_str()).or(source.as_str());
            let Some(name) = name.filter(|it| !it.is_empty() && (with_optional || source["optional"] != true)) else {
                return;
            };
            let whole = Self { kind, name: name.into(), key: None, needed_by, field };
            let keys =
                [source].into_iter().chain(items(source, "items").map(|it| it.1)).filter_map(|it| it["key"].as_str());
            all.push(whole.clone());
            all.extend(keys.map(|key| Self { key: Some(key.into()), ..whole.clone() }));
        };
        let name_of = |json: &Value| Text::from(json["name"].as_str().unwrap_or_default());
        add(ServiceAccount, &spec["serviceAccountName"], NeededBy::Pod, Text::new_static("serviceAccountName"));
        add(PriorityClass, &spec["priorityClassName"], NeededBy::Pod, Text::new_static("priorityClassName"));
        let containers = || {
            ["initContainers", "containers"].into_iter().flat_map(|list| items(spec, list).map(move |it| (list, it)))
        };
        // The kubelet leaves out a volume that no container mounts.
        let is_mounted =
            |name: &Value| containers().any(|(_, (_, it))| items(it, "volumeMounts").any(|it| it.1["name"] == *name));
        for (index, volume) in items(spec, "volumes").filter(|it| is_mounted(&it.1["name"])) {
            let projected =
                items(&volume["projected"], "sources").map(|(at, it)| (text!(".projected.sources[{at}]"), it));
            for (path, sources) in [(Text::default(), volume)].into_iter().chain(projected) {
                for (kind, key) in [(ConfigMap, "configMap"), (Secret, "secret")] {
                    add(kind, &sources[key], NeededBy::Volume(name_of(volume)), text!("volumes[{index}]{path}.{key}"));
                }
            }
        }
        for (list, (index, container)) in containers() {
            let user = || NeededBy::Container(name_of(container));
            for (kind, word) in [(ConfigMap, "configMap"), (Secret, "secret")] {
                for (at, source) in items(container, "envFrom") {
                    add(kind, &source[format!("{word}Ref")], user(), text!("{list}[{index}].envFrom[{at}].{word}Ref"));
                }
                for (at, variable) in items(container, "env").filter(|it| it.1["valueFrom"].is_object()) {
                    let field = text!("{list}[{index}].env[{at}].valueFrom.{word}KeyRef");
                    add(kind, &variable["valueFrom"][format!("{word}KeyRef")], user(), field);
                }
            }
        }
        all
    }
}

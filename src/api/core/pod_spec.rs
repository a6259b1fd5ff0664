//! A pod's spec: the JSON as it was given, and a typed reading of the fields that are simulated.

use std::{ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use super::container::Needs;
use crate::api::{
    Container, Effect, Labels, List, ObjectReference, Port, Requirement, Resources, Rest, Selector, Taint, Text,
    annotation::ANY_LABELS, fnv,
};

/// Immutable, and shared by a template and all of its pods.
#[derive(Debug, Default)]
pub struct PodSpec {
    json: Value,
    digest: u64,
    fields: PodFields,
    /// What the scheduler and quotas count: init containers, sidecars and overhead taken into account.
    pub requests: Resources,
    pub limits: Resources,
    /// The objects that it cannot start without.
    pub references: List<ObjectReference>,
}

/// Defines structs that are only read from JSON, with every field optional.
macro_rules! read_only {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}
pub(super) use read_only;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum RestartPolicy {
    #[default]
    Always,
    OnFailure,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum PreemptionPolicy {
    #[default]
    PreemptLowerPriority,
    Never,
}

read_only! {
    pub struct PodFields {
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        pub restart_policy: RestartPolicy,
        #[serde(rename = "terminationGracePeriodSeconds")]
        pub grace: i64,
        pub active_deadline_seconds: Option<i64>,
        pub priority_class_name: Text,
        /// Admission copies these two from the class.
        pub priority: Option<i32>,
        pub preemption_policy: Option<PreemptionPolicy>,
        pub node_name: Text,
        pub node_selector: Labels,
        pub affinity: Affinity,
        pub tolerations: Vec<Toleration>,
        pub topology_spread_constraints: Vec<Spread>,
        pub volumes: Vec<PodVolume>,
        pub host_network: bool,
        pub overhead: Resources,
        /// Those of the pod as a whole, which replace its containers' sums.
        pub resources: Needs,
        pub scheduling_gates: Vec<Value>,
        pub readiness_gates: Vec<ReadinessGate>,
    }

    pub struct ReadinessGate {
        pub condition_type: Text,
    }

    pub struct Affinity {
        pub node_affinity: Required<Option<NodeSelector>>,
        pub pod_affinity: Required<Vec<AffinityTerm>>,
        pub pod_anti_affinity: Required<Vec<AffinityTerm>>,
    }

    pub struct Required<T: Default> {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: T,
    }

    pub struct AffinityTerm {
        pub label_selector: Option<Selector>,
        pub namespaces: Vec<Text>,
        pub namespace_selector: Option<Selector>,
        pub topology_key: Text,
        pub match_label_keys: Vec<Text>,
        pub mismatch_label_keys: Vec<Text>,
    }

    pub struct Spread {
        pub max_skew: i64,
        pub min_domains: i64,
        pub topology_key: Text,
        pub when_unsatisfiable: Text,
        pub label_selector: Option<Selector>,
        pub match_label_keys: Vec<Text>,
        pub node_affinity_policy: Text,
        pub node_taints_policy: Text,
    }

    pub struct Toleration {
        pub key: Text,
        pub operator: Text,
        pub value: Text,
        pub effect: Effect,
        pub toleration_seconds: Option<i64>,
    }

    pub struct PodVolume {
        pub name: Text,
        #[serde(flatten)]
        pub source: Rest,
    }
}

crate::api::resource::api_types! {
    pub struct NodeSelector {
        pub node_selector_terms: Vec<NodeTerm>,
    }

    pub struct NodeTerm {
        pub match_expressions: Vec<Requirement>,
        pub match_fields: Vec<Requirement>,
    }
}

impl PodSpec {
    /// Reads a spec whose defaults are filled in. The error starts with the path of the field.
    pub fn parse(json: Value) -> Result<Self, String> {
        let fields: PodFields =
            serde_path_to_error::deserialize(&json).map_err(|error| format!(".{}: {}", error.path(), error.inner()))?;
        let requests = fields.total(Container::requests, &fields.resources.requests);
        let limits = fields.total(|container| container.resources.limits.clone(), &fields.resources.limits);
        let digest = fnv(&serde_json::to_vec(&json).unwrap_or_default());
        let references = ObjectReference::all_in(&json).into();
        Ok(Self { json, digest, fields, requests, limits, references })
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// A copy in which each container, init containers included, has the image that `image_for` gives it, if any.
    pub fn with_images<'a>(&self, image_for: impl Fn(&Container) -> Option<&'a str>) -> Arc<Self> {
        let (mut json, mut fields) = (self.json.clone(), self.fields.clone());
        for (list, containers) in
            [("containers", &mut fields.containers), ("initContainers", &mut fields.init_containers)]
        {
            for (index, container) in containers.iter_mut().enumerate() {
                if let Some(image) = image_for(container) {
                    json[list][index]["image"] = image.into();
                    container.image = image.into();
                }
            }
        }
        let digest = fnv(&serde_json::to_vec(&json).unwrap_or_default());
        let (requests, limits, references) = (self.requests.clone(), self.limits.clone(), self.references.clone());
        Arc::new(Self { json, digest, fields, requests, limits, references })
    }
}

impl PodFields {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    pub fn priority(&self) -> i32 {
        self.priority.unwrap_or(0)
    }

    /// The images of its ordinary containers, separated by commas.
    pub fn images(&self) -> String {
        self.containers.iter().map(|container| container.image.as_str()).collect::<Vec<_>>().join(",")
    }

    /// The most that it needs at any moment of its life (upstream: `PodRequests`).
    fn total(&self, of: impl Fn(&Container) -> Resources, whole: &Resources) -> Resources {
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut together = running.clone();
            together.add(&of(container), 1);
            peak.raise_to(&together);
            if container.is_sidecar() {
                running = together;
            }
        }
        self.containers.iter().for_each(|container| running.add(&of(container), 1));
        running.raise_to(&peak);
        running.0.extend(whole.0.clone());
        running.add(&self.overhead, 1);
        running
    }

    pub fn qos_class(&self) -> &'static str {
        let amounts = || {
            self.all_containers()
                .flat_map(|it| ["cpu", "memory"].map(|name| (it.requests().of(name), it.resources.limits.of(name))))
        };
        if amounts().all(|(request, _)| request.milli == 0) {
            "BestEffort"
        } else if amounts().all(|(request, limit)| request == limit && limit.milli > 0) {
            "Guaranteed"
        } else {
            "Burstable"
        }
    }

    /// The ports that it takes on its node. On the host's network that is all of them.
    pub fn host_ports(&self) -> impl Iterator<Item = (i64, &Port)> {
        let ports = self.containers.iter().flat_map(|container| &container.ports);
        ports
            .map(|port| (if self.host_network { port.container_port } else { port.host_port }, port))
            .filter(|it| it.0 > 0)
    }

    pub fn claims(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter_map(|volume| volume.source.get("persistentVolumeClaim")?["claimName"].as_str())
    }

    /// Whether it must wait for `status.attached` before its containers start.
    pub fn needs_attachment(&self) -> bool {
        self.claims().next().is_some() || self.inline_disks().next().is_some()
    }

    /// The disks named in the spec itself, each with whether it may be shared with other readers.
    pub fn inline_disks(&self) -> impl Iterator<Item = (&str, bool)> {
        self.volumes.iter().filter_map(PodVolume::disk)
    }

    /// The node labels by which it is spread, or kept with or from other pods.
    pub fn topology_keys(&self) -> impl Iterator<Item = &str> {
        let terms = self.affinity.pod_affinity.required.iter().chain(&self.affinity.pod_anti_affinity.required);
        let spreads = self.topology_spread_constraints.iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule");
        terms.map(|it| it.topology_key.as_str()).chain(spreads.map(|it| it.topology_key.as_str()))
    }

    /// Whether its anti-affinity is against pods with these labels, in whatever namespace.
    pub fn shuns(&self, labels: &Labels) -> bool {
        let mut selectors = self.affinity.pod_anti_affinity.required.iter().filter_map(|it| it.label_selector.as_ref());
        selectors.any(|selector| selector.matches(labels))
    }

    /// Whether another pod can keep it off a node that has room.
    pub fn is_unsociable(&self) -> bool {
        self.topology_keys().next().is_some()
            || self.host_ports().next().is_some()
            || self.inline_disks().next().is_some()
    }

    /// Whether the node selector and the required node affinity accept a node.
    pub fn accepts_node(&self, name: &str, labels: &Labels) -> bool {
        (self.node_selector.within(labels) || labels.has(ANY_LABELS))
            && self.affinity.node_affinity.required.as_ref().is_none_or(|selector| selector.accepts(name, labels))
    }

    /// The one node that its affinity names, as that of a DaemonSet's pod does.
    pub fn only_node(&self) -> Option<&Text> {
        let [term] = &self.affinity.node_affinity.required.as_ref()?.node_selector_terms[..] else { return None };
        let rule = term.match_fields.first().filter(|rule| rule.values.len() == 1)?;
        rule.values.first().filter(|name| rule.accepts(Some(name)))
    }

    pub fn toleration_of(&self, taint: &Taint) -> Option<&Toleration> {
        self.tolerations.iter().find(|it| {
            (it.effect == Effect::Any || it.effect == taint.effect)
                && (it.key.is_empty() || it.key == taint.key)
                && (it.operator == "Exists" || it.value == taint.value)
        })
    }
}

impl PodVolume {
    /// The disk that it names, if any, and whether that may be shared with other readers.
    pub fn disk(&self) -> Option<(&str, bool)> {
        const DISKS: [(&str, &str); 4] =
            [("gcePersistentDisk", "pdName"), ("awsElasticBlockStore", "volumeID"), ("iscsi", "iqn"), ("rbd", "image")];
        DISKS.iter().find_map(|&(kind, key)| {
            let disk = self.source.get(kind)?;
            Some((disk[key].as_str()?, disk["readOnly"] == true && kind != "awsElasticBlockStore"))
        })
    }
}

impl NodeSelector {
    pub fn accepts(&self, name: &str, labels: &Labels) -> bool {
        self.node_selector_terms.iter().any(|term| {
            term.match_expressions.len() + term.match_fields.len() > 0
                && term
                    .match_expressions
                    .iter()
                    .all(|rule| rule.accepts(labels.get(&rule.key)) || labels.has(ANY_LABELS))
                && term.match_fields.iter().all(|rule| rule.accepts(Some(name)))
        })
    }
}

impl Deref for PodSpec {
    type Target = PodFields;

    fn deref(&self) -> &PodFields {
        &self.fields
    }
}

impl PartialEq for PodSpec {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest && self.json == other.json
    }
}

impl Eq for PodSpec {}

impl Serialize for PodSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PodSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

//! OpenShift's DeploymentConfig and ImageStream.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Conditions, Container, Labels, Object, PodSpec, Resource, Rest, Selector, Template, Text, annotation, is_zero,
    resource::api_types,
};
use crate::math::{Amount, Bounds};

pub type DeploymentConfig = Resource<ConfigSpec, ConfigStatus>;
pub type ImageStream = Resource<StreamSpec, StreamStatus>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConfigStrategyType {
    #[default]
    Rolling,
    Recreate,
    Custom,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TriggerType {
    #[default]
    ConfigChange,
    ImageChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailurePolicy {
    Abort,
    Retry,
    Ignore,
}

/// How far the rollout of one RC has got. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RolloutPhase {
    New,
    Pending,
    Running,
    Complete,
    Failed,
}

api_types! {
    pub struct ConfigSpec {
        pub replicas: i64,
        pub selector: Option<Selector>,
        pub template: Template,
        pub strategy: ConfigStrategy,
        pub triggers: Vec<Trigger>,
        #[serde(skip_serializing_if = "is_zero")]
        pub min_ready_seconds: i64,
        pub revision_history_limit: Option<i64>,
        #[serde(skip_serializing_if = "is_zero")]
        pub paused: bool,
        pub test: bool,
    }

    pub struct ConfigStrategy {
        #[serde(rename = "type")]
        pub kind: ConfigStrategyType,
        pub rolling_params: Option<Params>,
        pub recreate_params: Option<Params>,
        pub active_deadline_seconds: i64,
        pub resources: Value,
        pub labels: Labels,
        pub annotations: Labels,
        #[serde(flatten)]
        pub rest: Rest,
    }

    /// `rollingParams` or `recreateParams`.
    pub struct Params {
        pub timeout_seconds: i64,
        pub update_period_seconds: Option<i64>,
        pub interval_seconds: Option<i64>,
        pub max_surge: Option<Amount>,
        pub max_unavailable: Option<Amount>,
        pub pre: Option<Hook>,
        pub mid: Option<Hook>,
        pub post: Option<Hook>,
    }

    pub struct Hook {
        pub failure_policy: Option<FailurePolicy>,
        pub exec_new_pod: Option<HookPod>,
        pub tag_images: Option<Value>,
    }

    pub struct HookPod {
        pub command: Vec<Text>,
        pub container_name: Text,
        /// The names of those of the template's volumes that it mounts.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub volumes: Vec<Text>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct Trigger {
        #[serde(rename = "type")]
        pub kind: TriggerType,
        pub image_change_params: Option<ImageTrigger>,
    }

    pub struct ImageTrigger {
        #[serde(skip_serializing_if = "is_zero")]
        pub automatic: bool,
        pub container_names: Vec<Text>,
        pub from: ImageSource,
        #[serde(skip_serializing_if = "is_zero")]
        pub last_triggered_image: Text,
    }

    /// One entry of the annotation `image.openshift.io/triggers`.
    pub struct AnnotatedTrigger {
        pub from: ImageSource,
        pub field_path: Text,
        #[serde(skip_serializing_if = "is_zero")]
        pub paused: bool,
    }

    pub struct ImageSource {
        pub kind: Text,
        pub name: Text,
        #[serde(skip_serializing_if = "is_zero")]
        pub namespace: Text,
    }

    pub struct ConfigStatus {
        pub latest_version: i64,
        pub replicas: i64,
        pub updated_replicas: i64,
        pub ready_replicas: i64,
        pub available_replicas: i64,
        pub unavailable_replicas: i64,
        pub observed_generation: i64,
        #[serde(skip_serializing_if = "is_zero")]
        pub details: Details,
        pub conditions: Conditions,
    }

    pub struct Details {
        /// What made the latest version: `config change`, `image change` or `manual change`.
        pub message: Text,
    }

    pub struct StreamSpec {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub tags: Vec<StreamTag>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct StreamTag {
        pub name: Text,
        pub from: Option<ImageSource>,
        #[serde(flatten)]
        pub rest: Rest,
    }

    pub struct StreamStatus {
        pub tags: Vec<TagHistory>,
    }

    pub struct TagHistory {
        pub tag: Text,
        pub items: Vec<TagItem>,
    }

    pub struct TagItem {
        pub docker_image_reference: Text,
    }
}

impl ConfigSpec {
    /// The parameters of its strategy; a Custom one has none.
    pub fn params(&self) -> Option<&Params> {
        match self.strategy.kind {
            ConfigStrategyType::Rolling => self.strategy.rolling_params.as_ref(),
            ConfigStrategyType::Recreate => self.strategy.recreate_params.as_ref(),
            ConfigStrategyType::Custom => None,
        }
    }

    pub fn timeout_seconds(&self) -> i64 {
        self.params().map_or(600, |params| params.timeout_seconds)
    }

    /// The limits of a rollout to this many replicas.
    pub fn bounds(&self, replicas: i64) -> Bounds {
        match self.params().filter(|_| self.strategy.kind == ConfigStrategyType::Rolling) {
            Some(it) => {
                Bounds::rolling(replicas, it.max_surge.unwrap_or_default(), it.max_unavailable.unwrap_or_default())
            }
            None => Bounds::recreate(replicas),
        }
    }

    pub fn image_triggers(&self) -> impl Iterator<Item = &ImageTrigger> {
        self.triggers.iter().filter_map(|trigger| trigger.image_change_params.as_ref())
    }

    pub fn has_config_trigger(&self) -> bool {
        self.triggers.iter().any(|trigger| trigger.kind == TriggerType::ConfigChange)
    }
}

impl AnnotatedTrigger {
    /// The container in a path such as `spec.template.spec.containers[?(@.name=="web")].image` or `….containers[0].image`.
    pub fn container<'a>(&self, spec: &'a PodSpec) -> Option<&'a Container> {
        let (list, choice) =
            self.field_path.strip_suffix("].image")?.rsplit_once("spec.template.spec.")?.1.split_once('[')?;
        let containers = match list {
            "containers" => &spec.containers,
            "initContainers" => &spec.init_containers,
            _ => return None,
        };
        match choice.strip_prefix("?(@.name==\"").and_then(|it| it.strip_suffix("\")")) {
            Some(name) => containers.iter().find(|it| it.name == name),
            None => containers.get(choice.parse::<usize>().ok()?),
        }
    }
}

impl Object {
    /// An annotation that cannot be read has none, as on a real cluster.
    pub(crate) fn annotated_triggers(&self) -> Vec<AnnotatedTrigger> {
        let text = self.meta.annotations.get(annotation::IMAGE_TRIGGERS);
        let mut all: Vec<AnnotatedTrigger> = text.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        all.retain(|it| it.from.kind == "ImageStreamTag");
        all
    }
}

impl ImageSource {
    /// The stream and the tag of `stream:tag`.
    pub fn stream_and_tag(&self) -> (&str, &str) {
        self.name.split_once(':').unwrap_or((&self.name, "latest"))
    }
}

impl ImageStream {
    /// The image that a tag points at. An external image counts as imported at once.
    pub fn resolve(&self, tag: &str) -> Option<&Text> {
        let source = self.spec.tags.iter().find(|own| own.name == tag).and_then(|own| own.from.as_ref());
        let pushed =
            || Some(&self.status.tags.iter().find(|own| own.tag == tag)?.items.first()?.docker_image_reference);
        pushed().or(source.filter(|source| source.kind == "DockerImage").map(|source| &source.name))
    }
}

impl RolloutPhase {
    pub fn has_ended(self) -> bool {
        self >= Self::Complete
    }

    pub fn name(self) -> &'static str {
        ["New", "Pending", "Running", "Complete", "Failed"][self as usize]
    }
}

/// What a DeploymentConfig keeps in the annotations of its RCs.
impl Object {
    pub(crate) fn rollout_version(&self) -> i64 {
        self.meta.annotations.number(annotation::CONFIG_VERSION).unwrap_or(0)
    }

    pub(crate) fn rollout_phase(&self) -> RolloutPhase {
        match self.meta.annotations.get(annotation::ROLLOUT_PHASE) {
            Some("Pending") => RolloutPhase::Pending,
            Some("Running") => RolloutPhase::Running,
            Some("Complete") => RolloutPhase::Complete,
            Some("Failed") => RolloutPhase::Failed,
            _ => RolloutPhase::New,
        }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.meta.annotations.get(annotation::ROLLOUT_CANCELLED) == Some("true")
    }

    /// The DeploymentConfig as it was when this RC was made.
    pub(crate) fn rollout_config(&self) -> Option<&std::sync::Arc<ConfigSpec>> {
        self.replica_set()?.spec.config.as_ref()
    }

    /// A deployer or hook pod, which works for a rollout and serves nobody.
    pub(crate) fn is_deployer_pod(&self) -> bool {
        self.meta.labels.has(annotation::DEPLOYER_FOR)
    }
}

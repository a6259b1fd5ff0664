//! The scenario file as it is written. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    api::{Quantity, Version, is_zero},
    apiserver::Span,
    environment::{Placement, Stuck, Wait},
    manifest::{Error, Source},
    math::Amount,
    words::not_among,
};

pub use super::written::{Length, Timing, When, Written};

/// The newest version of the format.
pub const VERSION: u32 = 1;

/// Defines tables in which an unknown key is an error.
macro_rules! tables {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

/// Defines sets of words.
macro_rules! words {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        $item
    )*};
}

tables! {
    /// A rollsim scenario.
    #[serde(default)]
    pub struct File {
        /// The version of the format: 1.
        pub version: Option<u32>,
        /// A title.
        pub name: Option<String>,
        /// The run ends just before this time. Without it, it ends when nothing more will happen.
        pub until: Option<Written<Length>>,
        /// The seed to use when `--seed` gives none.
        pub seed: Option<u64>,
        /// Changes to workloads, each as `--set` takes it: "maxSurge=2".
        #[serde(skip_serializing_if = "is_zero")]
        pub set: Vec<String>,
        #[serde(skip_serializing_if = "is_zero")]
        pub cluster: Cluster,
        #[serde(skip_serializing_if = "is_zero")]
        pub start: Start,
        /// How late each controller sees changes, by the controller's name or `*`.
        #[serde(skip_serializing_if = "is_zero")]
        pub latency: BTreeMap<String, Written<Span>>,
        #[serde(skip_serializing_if = "is_zero")]
        pub node: Vec<Node>,
        #[serde(skip_serializing_if = "is_zero")]
        pub image: Vec<Image>,
        /// Deployments that are running and available at the start.
        #[serde(skip_serializing_if = "is_zero")]
        pub deployment: Vec<Workload>,
        /// DeploymentConfigs that are running and available at the start.
        #[serde(skip_serializing_if = "is_zero")]
        pub deployment_config: Vec<Workload>,
        /// Files that steps name. Others are looked for beside the scenario.
        #[serde(skip_serializing_if = "is_zero")]
        pub files: BTreeMap<String, String>,
        #[serde(skip_serializing_if = "is_zero")]
        pub place: Vec<Place>,
        #[serde(skip_serializing_if = "is_zero")]
        pub load: Vec<Load>,
        #[serde(skip_serializing_if = "is_zero")]
        pub traffic: Vec<Traffic>,
        #[serde(skip_serializing_if = "is_zero")]
        pub step: Vec<Step>,
        #[serde(skip_serializing_if = "is_zero")]
        pub fault: Vec<Fault>,
        #[serde(skip_serializing_if = "is_zero")]
        pub pin: Vec<Pin>,
        #[serde(skip_serializing_if = "is_zero")]
        pub expect: Vec<Expect>,
    }

    pub struct Cluster {
        /// Decides which API versions are served, as in "1.34".
        pub kubernetes: Option<Written<Version>>,
        /// Which node a pod goes to when several would do.
        pub placement: Option<Placement>,
        /// The order in which controllers work within one instant.
        pub order: Option<Order>,
        /// How long a volume takes to attach to a node.
        pub attach_in: Option<Written<Span>>,
        /// How long a volume takes to detach.
        pub detach_in: Option<Written<Span>>,
        /// Built-in controllers that do nothing after the start, such as "deployment".
        #[serde(default, skip_serializing_if = "is_zero")]
        pub without: Vec<String>,
        /// As under `rollsim serve`: every namespace is an object, and a pod that names another scheduler waits for it.
        #[serde(default, skip_serializing_if = "is_zero")]
        pub served: bool,
        /// Assumes nothing: an object that is not given does not exist, and no readiness gate is set by itself.
        pub complete: Option<bool>,
    }

    /// What exists at the start.
    pub struct Start {
        /// Manifests, which are running and available at the start, or dumps, which are taken as they are.
        pub files: Vec<String>,
        /// The moment at which a dump was taken. By default, its newest timestamp.
        pub now: Option<String>,
    }

    pub struct Node {
        pub name: String,
        /// Makes this many nodes, named NAME-1, NAME-2 and so on.
        pub count: Option<u32>,
        pub cpu: Option<Written<Quantity>>,
        pub memory: Option<Written<Quantity>>,
        pub pods: Option<Written<Quantity>>,
        #[serde(default, skip_serializing_if = "is_zero")]
        pub labels: BTreeMap<String, String>,
        /// As kubectl writes them: "key=value:NoSchedule".
        #[serde(default, skip_serializing_if = "is_zero")]
        pub taints: Vec<String>,
    }

    /// How the pods of some images behave. For each key, the last entry that matches wins.
    pub struct Image {
        /// A pattern with `*`, `?` and `[…]`.
        pub name: String,
        /// Limits the entry to pods with these labels.
        #[serde(default, skip_serializing_if = "is_zero")]
        pub labels: BTreeMap<String, String>,
        /// From being bound to a node until running. By default 2s.
        pub starts_in: Option<Written<Wait>>,
        /// From running until ready, or "never". By default what its probes imply, or else 0s.
        pub ready_in: Option<Written<Wait>>,
        /// From being ready until it turns unready.
        pub ready_for: Option<Written<Wait>>,
        /// From running until it exits.
        pub exits_in: Option<Written<Wait>>,
        pub exit_code: Option<i32>,
        /// From deletion until gone, at most the grace period. By default 1s plus a preStop sleep.
        pub stops_in: Option<Written<Wait>>,
        /// A state that it never gets out of.
        pub stuck: Option<Stuck>,
        /// How long its image takes to pull. A pod pulls each image once, in turn. Where given, it replaces `starts_in`.
        pub pulls_in: Option<Written<Wait>>,
        /// From the container's start until it answers probes and requests, or "never". By default 0s.
        pub listens_in: Option<Written<Wait>>,
        /// How long it answers. It then hangs until it is restarted.
        pub listens_for: Option<Written<Wait>>,
        /// Under a lower memory limit it is OOMKilled, when it would have begun to listen.
        pub needs_memory: Option<Written<Quantity>>,
        /// From SIGTERM until it exits, or "never". By default 1s.
        pub exits_after_sigterm: Option<Written<Wait>>,
        /// Whether it goes on answering after SIGTERM. By default false.
        pub serves_after_sigterm: Option<bool>,
    }

    /// A workload with one container, named as it is, and the label `app`.
    pub struct Workload {
        pub name: String,
        pub image: String,
        pub namespace: Option<String>,
        /// By default 1.
        pub replicas: Option<i64>,
        pub strategy: Option<Strategy>,
        pub max_surge: Option<Written<Amount>>,
        pub max_unavailable: Option<Written<Amount>>,
        pub min_ready_seconds: Option<i64>,
        /// For a DeploymentConfig, its `timeoutSeconds`.
        pub progress_deadline_seconds: Option<i64>,
        pub revision_history_limit: Option<i64>,
        pub termination_grace_period_seconds: Option<i64>,
        /// What each pod requests.
        pub cpu: Option<Written<Quantity>>,
        pub memory: Option<Written<Quantity>>,
    }

    /// Sends some pods to one node, if they fit there.
    pub struct Place {
        /// A pattern for the pods' names. By default all.
        pub pods: Option<String>,
        /// A pattern for their first image. By default all.
        pub image: Option<String>,
        pub node: String,
    }

    /// The CPU that a workload's ready pods use between them, from some time on. Autoscalers go by it.
    pub struct Load {
        #[serde(default)]
        pub at: Written<Length>,
        /// As in "deployment/web".
        pub object: String,
        pub namespace: Option<String>,
        pub cpu: Written<Quantity>,
    }

    /// The requests that a Service gets.
    pub struct Traffic {
        pub service: String,
        pub namespace: Option<String>,
        /// Requests a second. By default 100.
        pub rate: Option<u32>,
        /// How long one request runs. By default 0s.
        pub takes: Option<Written<Length>>,
        /// From an endpoint's change until proxies follow it. By default 2s.
        pub lag: Option<Written<Length>>,
        /// How long a load balancer needs, in place of `lag`, to route to a new pod. It then sets the pod's readiness gates.
        pub register_in: Option<Written<Length>>,
    }

    pub struct Step {
        /// By default the time of the step before, or 0s.
        pub at: Option<Written<Length>>,
        /// A kubectl, oc or helm command line.
        pub run: String,
        /// The command is expected to exit with an error.
        #[serde(default, skip_serializing_if = "is_zero")]
        pub fails: bool,
        /// Repeats the step. It needs a `count` or an `until`, here or at the top.
        pub every: Option<Written<Length>>,
        /// How many times it runs in all.
        pub count: Option<u32>,
        pub until: Option<Written<Length>>,
    }

    pub struct Fault {
        #[schemars(schema_with = "fault_kinds")]
        pub kind: FaultKind,
        #[serde(default)]
        pub at: Written<Length>,
        /// How long it lasts. By default for ever.
        #[serde(rename = "for")]
        pub lasts: Option<Written<Length>>,
        /// The controller that suffers it, or `*`.
        pub controller: Option<String>,
        /// The node, or the pod or workload, that suffers it. By default the seed draws one.
        pub object: Option<String>,
        pub namespace: Option<String>,
        /// For `stale-cache` and `reorder`: how late changes arrive.
        pub delay: Option<Written<Span>>,
        /// For faults in writes: the percentage of writes that are hit. By default 100, and 20 for `restart`.
        pub percent: Option<u8>,
    }

    /// Decides one race: at one turn of one instant, this piece of work goes first.
    pub struct Pin {
        pub at: Written<Length>,
        /// Counts the moments of this instant at which there is a choice, from 1.
        pub turn: u32,
        /// The controller that works, or whose own cache is updated. Without it, the shared cache is.
        pub controller: Option<String>,
        /// What the controller reconciles, as in "rc/web-1". Without it, its cache is updated.
        pub object: Option<String>,
    }

    /// Something that must hold: one of `that`, `condition`, `event`, `output` and `invariant`.
    pub struct Expect {
        /// "always", "eventually", "end" or a time. By default "end".
        #[serde(default, skip_serializing_if = "is_zero")]
        pub when: Written<Timing>,
        /// As in "deployment/web" or "rs/web@old", or every object of a type, as in "deployments".
        pub object: Option<String>,
        pub namespace: Option<String>,
        /// Narrows a type by labels, as in "app=web".
        pub selector: Option<String>,
        /// A comparison such as "available >= 3", "count <= 1", "status.phase == Ready" or "outcome == complete", or "exists" or "gone".
        pub that: Option<String>,
        /// As in "Available=True" or "Progressing=False:ProgressDeadlineExceeded".
        pub condition: Option<String>,
        /// The reason of an event about the object.
        pub event: Option<String>,
        /// Text that the event's message holds.
        pub message: Option<String>,
        /// The step, counted from 1, whose `output` is meant.
        pub step: Option<u32>,
        /// Text that the step prints.
        pub output: Option<String>,
        /// A built-in invariant such as "surge-bound", or "all". It takes no other key.
        pub invariant: Option<String>,
    }
}

words! {
    #[serde(rename_all = "kebab-case")]
    pub enum Order {
        /// First in, first out, which reproduces the recordings.
        #[default]
        Fifo,
        /// As the seed draws.
        Shuffled,
    }

    pub enum Strategy {
        #[default]
        #[serde(alias = "Rolling")]
        RollingUpdate,
        Recreate,
    }

}

/// What can go wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A controller does no work.
    #[default]
    Stop,
    /// A controller sees changes late.
    StaleCache,
    /// The same, and changes to different kinds overtake each other.
    Reorder,
    /// A controller sees no changes, and afterwards lists everything afresh.
    MissedEvents,
    /// Its updates are refused as conflicts.
    Conflict,
    /// Its writes fail.
    WriteFailure,
    /// Its writes happen, and are reported as failed.
    LostReply,
    /// It dies before a write, and starts again with nothing in memory.
    Restart,
    /// A ready pod turns unready.
    Flap,
    /// A pod is deleted with no grace.
    KillPod,
    /// A node stops reporting.
    NodeFailure,
}

/// Written out, so that `FaultKind`, which is public, need not implement a trait of schemars.
fn fault_kinds(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "string", "enum": FaultKind::EACH.map(FaultKind::name)})
}

impl File {
    pub fn parse(source: &Source) -> Result<Self, Error> {
        toml::from_str(&source.text).map_err(|error| {
            let newer = toml::from_str::<toml::Table>(&source.text).ok().and_then(|table| table.get("version")?.as_integer());
            match error.span() {
                _ if newer > Some(VERSION.into()) => too_new(source),
                _ if source.looks_like_manifests() && !source.name.ends_with(".toml") => {
                    let name = &source.name;
                    Error::new(format!("{name} holds Kubernetes objects, not a scenario: give manifests to `rollsim plan`, and a dump to `rollsim diagnose` or `rollsim shell`"))
                }
                span => source.error_at(span.unwrap_or_default(), with_suggestion(error.message())),
            }
        })
    }

    pub fn to_toml(&self) -> String {
        toml::to_string_pretty(self).unwrap_or_default()
    }
}

pub fn too_new(source: &Source) -> Error {
    let line = source.text.lines().position(|line| line.starts_with("version")).unwrap_or(0) + 1;
    source.error_on(line, format!("this rollsim reads scenarios of version {VERSION} only"))
}

/// Rewords serde's complaint about an unknown key or word, with the nearest known one.
pub fn with_suggestion(message: &str) -> String {
    let words: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let what = if message.starts_with("unknown field") { "key" } else { "value" };
    match words.split_first() {
        Some((word, known)) if message.starts_with("unknown ") => not_among(what, word, known.iter().copied()),
        _ => message.trim_end().replace("missing field", "missing key"),
    }
}

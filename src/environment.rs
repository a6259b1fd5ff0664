//! What the API does not say and a scenario must: how images behave, where pods land, and how busy they are.

use std::{str::FromStr, time::Duration};

use crate::{
    api::{Labels, Object, Quantity, Text, Time},
    apiserver::Span,
};

/// A readiness gate that has stayed unset for this long in a dump has no controller to set it.
pub const ABANDONED_GATE: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// For each field, the last rule that matches wins.
    pub images: Vec<ImageRule>,
    /// Before this, pods start at once: that is how a starting state comes to be running.
    pub start: Time,
    /// How long pods that are meant to end run, if no rule says.
    pub tasks_run_for: Option<Duration>,
    pub placement: Placement,
    /// A pod that names another scheduler is left to it. Otherwise that one is taken to act as the default one does.
    pub has_other_schedulers: bool,
    /// When spreading, no pod has the luck to land where its claim is already attached.
    pub unlucky: bool,
    /// The last that matches wins.
    pub pins: Vec<NodePin>,
    pub attach_in: Span,
    pub detach_in: Span,
    /// In the order of their times.
    pub loads: Vec<Load>,
    /// What the scenario states. Other Services get [`Traffic::default`].
    pub traffic: Vec<Traffic>,
    /// Nothing is assumed to exist, and no readiness gate to be set.
    pub is_complete: bool,
}

/// The requests that one Service gets.
#[derive(Clone, Debug)]
pub struct Traffic {
    pub namespace: Text,
    pub service: Text,
    /// Requests a second.
    pub rate: u32,
    /// How long one request runs.
    pub takes: Duration,
    /// From an endpoint's change until proxies follow it.
    pub lag: Duration,
    /// How long a load balancer needs to route to a new pod, if the Service has one.
    pub register_in: Option<Duration>,
}

impl Default for Traffic {
    fn default() -> Self {
        let (namespace, service) = Default::default();
        Self { namespace, service, rate: 100, takes: Duration::ZERO, lag: Duration::from_secs(2), register_in: None }
    }
}

/// A pattern with `*`, which crosses `/`, and `?` and `[…]`.
#[derive(Clone, Debug)]
pub struct Pattern(glob::Pattern);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.as_str() == "*" || self.0.matches(text)
    }

    /// The pattern that matches this text and no other.
    pub fn escape(text: &str) -> String {
        glob::Pattern::escape(text)
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut letters: Vec<char> = text.chars().collect();
        letters.dedup_by(|a, b| *a == '*' && *b == '*');
        let pattern = glob::Pattern::new(&String::from_iter(letters));
        pattern.map(Self).map_err(|error| format!("{text:?} is not a pattern: {}", error.msg))
    }
}

/// A wait that may have no end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    For(Span),
    Never,
}

/// A state that a pod never gets out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum Stuck {
    ImagePullBackOff,
    ContainerCreating,
    CrashLoopBackOff,
}

/// How the containers of some images behave.
#[derive(Clone, Debug)]
pub struct ImageRule {
    pub pattern: Pattern,
    /// It holds only for pods with these labels.
    pub labels: Labels,
    pub behaviour: Behaviour,
}

/// What is `None` is left to an earlier rule, or to the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    pub starts_in: Option<Wait>,
    pub ready_in: Option<Wait>,
    pub ready_for: Option<Wait>,
    pub exits_in: Option<Wait>,
    pub stops_in: Option<Wait>,
    pub exit_code: Option<i32>,
    pub stuck: Option<Stuck>,
    pub pulls_in: Option<Wait>,
    pub listens_in: Option<Wait>,
    pub listens_for: Option<Wait>,
    pub needs_memory: Option<Quantity>,
    pub exits_after_sigterm: Option<Wait>,
    pub serves_after_sigterm: Option<bool>,
}

/// Which node a pod goes to when several would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// The least loaded.
    #[default]
    Spread,
    /// The most loaded.
    Pack,
    /// Whichever the seed draws.
    Random,
}

/// Sends the pods whose name and first image match to one node, if they fit there.
#[derive(Clone, Debug)]
pub struct NodePin {
    pub pods: Pattern,
    pub image: Pattern,
    pub node: Text,
}

/// From some moment on, the CPU that a workload's ready pods use between them.
#[derive(Clone, Debug)]
pub struct Load {
    pub from: Time,
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub cpu: Quantity,
}

impl Environment {
    pub fn stated_traffic(&self, service: &Object) -> Option<&Traffic> {
        self.traffic.iter().find(|it| it.service == service.name() && it.namespace == service.namespace())
    }

    pub fn behaviour(&self, image: &str, labels: &Labels) -> Behaviour {
        self.images.iter().filter(|rule| rule.labels.within(labels) && rule.pattern.matches(image)).fold(
            Behaviour::default(),
            |earlier, rule| {
                let later = rule.behaviour;
                Behaviour {
                    starts_in: later.starts_in.or(earlier.starts_in),
                    ready_in: later.ready_in.or(earlier.ready_in),
                    ready_for: later.ready_for.or(earlier.ready_for),
                    exits_in: later.exits_in.or(earlier.exits_in),
                    stops_in: later.stops_in.or(earlier.stops_in),
                    exit_code: later.exit_code.or(earlier.exit_code),
                    stuck: later.stuck.or(earlier.stuck),
                    pulls_in: later.pulls_in.or(earlier.pulls_in),
                    listens_in: later.listens_in.or(earlier.listens_in),
                    listens_for: later.listens_for.or(earlier.listens_for),
                    needs_memory: later.needs_memory.or(earlier.needs_memory),
                    exits_after_sigterm: later.exits_after_sigterm.or(earlier.exits_after_sigterm),
                    serves_after_sigterm: later.serves_after_sigterm.or(earlier.serves_after_sigterm),
                }
            },
        )
    }
}

impl From<Duration> for Wait {
    fn from(duration: Duration) -> Self {
        Self::For(duration.into())
    }
}

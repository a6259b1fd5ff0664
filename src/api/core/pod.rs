//! A pod and its status.
use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{
    Condition, Conditions, Container, ContainerState, ContainerStatus, FitError, List, Object, PodSpec, Terminated,
    Text, Time,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub spec: Arc<PodSpec>,
    /// Empty until it is scheduled.
    pub node: Text,
    pub status: PodStatus,
}

/// In the order in which a ReplicaSet prefers to delete them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Unknown,
    Running,
    Succeeded,
    Failed,
}

/// The condition of a pod that the cluster itself ends.
pub const DISRUPTION_TARGET: &str = "DisruptionTarget";
/// Its reason for a pod that makes room for one of higher priority.
pub const PREEMPTED: &str = "PreemptionByScheduler";

const LINGERING: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodStatus {
    pub phase: Phase,
    /// The `Ready` condition: its containers are ready, and its readiness gates are set.
    pub ready: bool,
    /// When `ready` last changed.
    pub ready_since: Time,
    /// Since when all of its containers have been ready, if they are.
    pub containers_ready_since: Option<Time>,
    /// When the kubelet first saw the pod.
    pub started: Option<Time>,
    /// In the order of the spec, init containers first. It is empty until a kubelet has seen the pod.
    pub containers: List<ContainerStatus>,
    pub ip: Option<Ipv4Addr>,
    /// The scheduler found no node, and says why.
    pub unschedulable: Option<Arc<FitError>>,
    /// The node on which it has preempted other pods.
    pub nominated_node: Option<Arc<str>>,
    /// Why the pod as a whole has failed, such as `Evicted`.
    pub reason: Option<Arc<str>>,
    /// The conditions that others than the kubelet set: those of readiness gates, and `DisruptionTarget`.
    pub conditions: Conditions,
    /// Its volumes are attached to its node.
    pub attached: bool,
    /// The status as a dump gave it, until it changes.
    pub given: Option<Arc<Value>>,
}

impl Pod {
    pub fn new(spec: Arc<PodSpec>) -> Self {
        Self { node: spec.node_name.clone(), spec, status: PodStatus::default() }
    }

    pub fn is_finished(&self) -> bool {
        self.status.phase >= Phase::Succeeded
    }

    pub fn is_scheduled(&self) -> bool {
        !self.node.is_empty()
    }

    /// Ready for long enough (upstream: `IsPodAvailable`).
    pub fn is_available(&self, min_ready: Duration, now: Time) -> bool {
        self.status.ready && (min_ready.is_zero() || self.status.ready_since + min_ready <= now)
    }

    /// Each container with its status, init containers first.
    pub fn containers(&self) -> impl Iterator<Item = (&Container, &ContainerStatus)> {
        self.spec.all_containers().zip(self.status.containers.iter())
    }

    pub fn init_statuses(&self) -> &[ContainerStatus] {
        &self.status.containers[..self.spec.init_containers.len().min(self.status.containers.len())]
    }

    pub fn main_statuses(&self) -> &[ContainerStatus] {
        &self.status.containers[self.init_statuses().len()..]
    }

    /// The place of the init container that the others wait for.
    pub fn pending_init_container(&self) -> Option<usize> {
        if self.main_statuses().iter().any(|it| it.waiting().is_none() || it.last_state.is_some()) {
            return None;
        }
        let is_done = |(spec, status): (&Container, &ContainerStatus)| {
            if spec.is_sidecar() { status.started } else { status.has_completed() }
        };
        self.containers().take(self.init_statuses().len()).position(|it| !is_done(it))
    }

    /// The containers that keep it from being ready, apart from those that only wait for their turn.
    pub fn unready_containers(&self) -> impl Iterator<Item = (&Container, &ContainerStatus)> {
        let (pending, inits) = (self.pending_init_container(), self.init_statuses().len());
        let counts =
            move |place: usize, spec: &Container| pending.map_or(place >= inits || spec.is_sidecar(), |it| it == place);
        self.containers()
            .enumerate()
            .filter(move |(place, (spec, status))| counts(*place, spec) && !status.ready)
            .map(|it| it.1)
    }

    /// The first readiness gate whose condition is not true.
    pub fn unmet_gate(&self) -> Option<&Text> {
        self.spec.readiness_gates.iter().map(|it| &it.condition_type).find(|it| !self.status.conditions.is_true(it))
    }

    /// The restarts of the container that has had most.
    pub fn most_restarts(&self) -> u32 {
        self.status.containers.iter().map(|it| it.restart_count).max().unwrap_or(0)
    }

    /// Gives it the status of a pod whose containers all run.
    pub fn set_running(&mut self, since: Time, ready: bool) {
        let inits = self.spec.init_containers.len();
        let status = |(place, it): (usize, &Container)| match place < inits && !it.is_sidecar() {
            true => ContainerStatus::new(
                &it.name,
                ContainerState::Terminated(Arc::new(Terminated::new(0, Some(since), since))),
                true,
            ),
            false => ContainerStatus::new(&it.name, ContainerState::Running { since }, ready),
        };
        self.status.containers = self.spec.all_containers().enumerate().map(status).collect();
        self.status.containers_ready_since = ready.then_some(since);
        (self.status.phase, self.status.attached) = (Phase::Running, true);
        self.status.started.get_or_insert(since);
    }

    /// Makes the readiness probes of its running containers pass or fail.
    pub fn set_probes_passing(&mut self, passing: bool, now: Time) {
        let set = |it: &ContainerStatus| ContainerStatus {
            ready: if it.is_running() { passing } else { it.ready },
            ..it.clone()
        };
        self.status.containers = self.status.containers.iter().map(set).collect();
        self.update_readiness(now);
    }

    /// Makes `ContainersReady` and `Ready` follow the containers and the readiness gates.
    pub fn update_readiness(&mut self, now: Time) {
        let are_ready = self.status.phase == Phase::Running && self.unready_containers().next().is_none();
        self.status.containers_ready_since = are_ready.then(|| self.status.containers_ready_since.unwrap_or(now));
        self.status.set_ready(are_ready && self.unmet_gate().is_none(), now);
    }

    /// Ends it for good. The containers that had not yet exited do so with this code.
    pub fn finish(&mut self, code: i32, now: Time) {
        let end = |it: &ContainerStatus| {
            let since = if let ContainerState::Running { since } = it.state { Some(since) } else { None };
            let ending = it.terminated().cloned().unwrap_or_else(|| Arc::new(Terminated::new(code, since, now)));
            ContainerStatus { state: ContainerState::Terminated(ending), ready: false, started: false, ..it.clone() }
        };
        self.status.containers = self.status.containers.iter().map(end).collect();
        (self.status.phase, self.status.given) = (if code == 0 { Phase::Succeeded } else { Phase::Failed }, None);
        self.update_readiness(now);
    }
}

impl PodStatus {
    /// Says that the cluster ends the pod, through no fault of its own.
    pub fn set_disrupted(&mut self, reason: &'static str, message: &'static str, now: Time) {
        self.conditions.set(Condition::new(DISRUPTION_TARGET, true, reason, Text::new_static(message), now));
        self.given = None;
    }

    pub fn set_ready(&mut self, ready: bool, now: Time) {
        if self.ready != ready {
            (self.ready, self.ready_since, self.given) = (ready, now.stored(), None);
        }
    }
}

impl Object {
    /// Whether a deleted pod is still there minutes after its grace period has run out.
    pub(crate) fn lingers(&self, now: Time) -> bool {
        let grace = crate::api::seconds(self.meta.deletion_grace_period_seconds.unwrap_or(0).into());
        self.pod().is_some() && self.meta.deletion_requested().is_some_and(|asked| now - asked > grace + LINGERING)
    }

    /// What kubectl's STATUS column shows for a pod.
    pub(crate) fn pod_status_column(&self) -> String {
        match self.pod() {
            Some(pod) if self.meta.is_deleting() && !pod.is_finished() => "Terminating".into(),
            pod => pod.map(Pod::status_column).unwrap_or_default(),
        }
    }
}

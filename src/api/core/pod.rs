//! A pod, with one state for all of its containers, and that state as Kubernetes' JSON.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{FitError, Object, PodSpec, Text, Time, Truth};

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

const LINGERING: Duration = Duration::from_secs(120);

/// Begins a waiting reason that is an init container's, as in kubectl's STATUS column.
pub(in crate::api) const INIT: &str = "Init:";

/// What a pod's containers are doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Containers {
    /// No kubelet has seen the pod.
    #[default]
    Unreported,
    /// The scheduler found no node, and says why.
    Unschedulable(Arc<FitError>),
    /// This many init containers have finished.
    Initializing(u32),
    /// With a reason such as `ContainerCreating` or `CrashLoopBackOff`.
    Waiting(Text),
    Running,
    Exited(i32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodStatus {
    pub phase: Phase,
    pub ready: bool,
    /// When `ready` last changed.
    pub ready_since: Time,
    pub containers: Containers,
    /// When `containers` last changed.
    pub since: Time,
    /// When the kubelet first saw the pod.
    pub started: Option<Time>,
    pub restarts: u32,
    /// The place of the init container that a waiting reason is about.
    pub stuck_init: u32,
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

    /// The reason for which its containers wait, if they do.
    pub fn waiting_for(&self) -> Option<&str> {
        if let Containers::Waiting(reason) = &self.status.containers { Some(reason) } else { None }
    }

    pub(in crate::api) fn status_json(&self, created: Time) -> Value {
        let status = &self.status;
        if let Some(given) = &status.given {
            return Value::clone(given);
        }
        let condition = |name: &str, holds: bool, since: Time| json!({"type": name, "status": Truth::from(holds), "lastTransitionTime": since});
        let Some(started) = status.started else {
            let mut scheduled = condition("PodScheduled", self.is_scheduled(), created);
            if let Containers::Unschedulable(error) = &status.containers {
                (scheduled["reason"], scheduled["message"]) = ("Unschedulable".into(), error.message.as_str().into());
            } else if !self.is_scheduled() {
                return json!({"phase": status.phase});
            }
            return json!({"phase": status.phase, "conditions": [scheduled]});
        };
        let waiting = |reason: &str| json!({"waiting": {"reason": reason}});
        let running = json!({"running": {"startedAt": status.since}});
        let exited = |code: i32| {
            let reason = if code == 0 { "Completed" } else { "Error" };
            json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": status.since}})
        };
        let (initialized, state) = match &status.containers {
            Containers::Initializing(done) => (*done as usize, waiting("PodInitializing")),
            Containers::Waiting(reason) if reason.starts_with(INIT) => {
                (status.stuck_init as usize, waiting("PodInitializing"))
            }
            Containers::Waiting(reason) => (usize::MAX, waiting(reason)),
            Containers::Exited(code) => (usize::MAX, exited(*code)),
            _ => (usize::MAX, running.clone()),
        };
        let entry = |container: &crate::api::Container, ready: bool, restarts: u32, state: Value| json!({"name": container.name, "image": container.image, "ready": ready, "restartCount": restarts, "state": state});
        let init = self.spec.init_containers.iter().enumerate().map(|(index, container)| match index {
            _ if index > initialized => entry(container, false, 0, waiting("PodInitializing")),
            _ if index == initialized => {
                let state = match self.waiting_for().and_then(|reason| reason.strip_prefix(INIT)) {
                    Some("Error") => exited(1),
                    reason => reason.map_or(running.clone(), waiting),
                };
                entry(container, false, 0, state)
            }
            _ if container.is_sidecar() => entry(container, status.ready, 0, running.clone()),
            _ => entry(container, true, 0, exited(0)),
        });
        let main = self.spec.containers.iter().map(|it| entry(it, status.ready, status.restarts, state.clone()));
        json!({
            "phase": status.phase,
            "startTime": started,
            "conditions": [
                condition("Initialized", initialized == usize::MAX, started),
                condition("Ready", status.ready, status.ready_since),
                condition("ContainersReady", status.ready, status.ready_since),
                condition("PodScheduled", true, started),
            ],
            "initContainerStatuses": init.collect::<Value>(),
            "containerStatuses": main.collect::<Value>(),
        })
    }
}

impl PodStatus {
    pub fn enter(&mut self, containers: Containers, now: Time) {
        (self.containers, self.since, self.given) = (containers, now, None);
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
        let Some(pod) = self.pod() else { return String::new() };
        let given = pod.status.given.as_ref().and_then(|it| it["reason"].as_str()).filter(|_| pod.is_finished());
        match &pod.status.containers {
            _ if self.meta.is_deleting() && !pod.is_finished() => "Terminating".into(),
            _ if let Some(reason) = given => reason.into(),
            Containers::Initializing(done) => format!("Init:{done}/{}", pod.spec.init_containers.len()),
            Containers::Waiting(reason) => reason.to_string(),
            Containers::Exited(0) => "Completed".into(),
            Containers::Exited(_) => "Error".into(),
            _ if !pod.is_scheduled() && !pod.spec.scheduling_gates.is_empty() => "SchedulingGated".into(),
            _ => format!("{:?}", pod.status.phase),
        }
    }
}

impl Pod {
    /// Ends a pod for good, with an exit code.
    pub fn finish(&mut self, code: i32, now: Time) {
        self.status.set_ready(false, now);
        self.status.enter(Containers::Exited(code), now);
        self.status.phase = if code == 0 { Phase::Succeeded } else { Phase::Failed };
    }
}

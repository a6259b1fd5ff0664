//! A pod, with one state for all of its containers, and that state as Kubernetes' JSON.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Object, PodSpec, Text, Time, Truth};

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

/// Begins a waiting reason that is an init container's, as in kubectl's STATUS column.
const INIT: &str = "Init:";

/// What a pod's containers are doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Containers {
    /// No kubelet has seen the pod.
    #[default]
    Unreported,
    /// The scheduler found no node, and says why.
    Unschedulable(Text),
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

    pub(super) fn status_json(&self, created: Time) -> Value {
        let status = &self.status;
        if let Some(given) = &status.given {
            return Value::clone(given);
        }
        let condition = |name: &str, holds: bool, since: Time| json!({"type": name, "status": Truth::from(holds), "lastTransitionTime": since});
        let Some(started) = status.started else {
            let mut scheduled = condition("PodScheduled", self.is_scheduled(), created);
            if let Containers::Unschedulable(message) = &status.containers {
                (scheduled["reason"], scheduled["message"]) = ("Unschedulable".into(), message.as_str().into());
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
        let entry = |container: &super::Container, ready: bool, restarts: u32, state: Value| json!({"name": container.name, "image": container.image, "ready": ready, "restartCount": restarts, "state": state});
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

    /// Reads a dumped status. Of several containers, the one in the worst state speaks for the pod.
    pub(super) fn from_json(json: Value, created: Time) -> Self {
        let list = |key: &str| json[key].as_array().map_or(&[][..], Vec::as_slice);
        let time = |value: &Value| value.as_str().and_then(|text| text.parse::<Time>().ok());
        let condition = |name: &str| list("conditions").iter().find(|it| it["type"] == name).unwrap_or(&Value::Null);
        let (init, main) = (list("initContainerStatuses"), list("containerStatuses"));
        let states = || init.iter().chain(main).map(|container| &container["state"]);
        let reason =
            states().filter_map(|state| state["waiting"]["reason"].as_str()).find(|it| *it != "PodInitializing");
        let code = |container: &Value| container["state"]["terminated"]["exitCode"].as_i64();
        let phase = Phase::deserialize(&json["phase"]).unwrap_or_default();
        let containers = match reason {
            _ if condition("PodScheduled")["status"] == "False" => {
                Containers::Unschedulable(condition("PodScheduled")["message"].as_str().unwrap_or_default().into())
            }
            _ if phase == Phase::Succeeded => Containers::Exited(0),
            _ if phase == Phase::Failed => Containers::Exited(main.iter().filter_map(code).max().unwrap_or(1) as i32),
            Some(reason) if init.iter().any(|it| it["state"]["waiting"]["reason"] == reason) => {
                Containers::Waiting(super::text!("{INIT}{reason}"))
            }
            Some(reason) => Containers::Waiting(reason.into()),
            None if phase == Phase::Running => main
                .iter()
                .filter_map(code)
                .find(|&code| code != 0)
                .map_or(Containers::Running, |it| Containers::Exited(it as i32)),
            None if init.is_empty() => Containers::Unreported,
            None => Containers::Initializing(init.iter().filter(|it| code(it) == Some(0)).count() as u32),
        };
        let changed =
            states().flat_map(|it| [&it["running"]["startedAt"], &it["terminated"]["finishedAt"]]).filter_map(time);
        let ready_since = time(&condition("Ready")["lastTransitionTime"]).unwrap_or(created);
        let reported = !matches!(containers, Containers::Unreported | Containers::Unschedulable(_));
        let restarts = init.iter().chain(main).filter_map(|it| it["restartCount"].as_u64()).max().unwrap_or(0);
        Self {
            phase,
            ready: condition("Ready")["status"] == "True",
            ready_since,
            since: changed.max().unwrap_or(ready_since),
            started: reported.then(|| {
                time(&json["startTime"]).or(time(&condition("PodScheduled")["lastTransitionTime"])).unwrap_or(created)
            }),
            restarts: restarts.min(1_000_000) as u32,
            stuck_init: init.iter().take_while(|it| code(it) == Some(0)).count() as u32,
            attached: reported && reason != Some("ContainerCreating"),
            containers,
            given: json.is_object().then(|| Arc::new(json.clone())),
        }
    }
}

impl Object {
    /// What kubectl's STATUS column shows for a pod.
    pub(crate) fn pod_status_column(&self) -> String {
        let Some(pod) = self.pod() else { return String::new() };
        match &pod.status.containers {
            _ if self.meta.is_deleting() && !pod.is_finished() => "Terminating".into(),
            Containers::Initializing(done) => format!("Init:{done}/{}", pod.spec.init_containers.len()),
            Containers::Waiting(reason) => reason.to_string(),
            Containers::Exited(0) => "Completed".into(),
            Containers::Exited(_) => "Error".into(),
            _ if !pod.is_scheduled() && !pod.spec.scheduling_gates.is_empty() => "SchedulingGated".into(),
            _ => format!("{:?}", pod.status.phase),
        }
    }
}

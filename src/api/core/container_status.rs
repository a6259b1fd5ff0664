//! What the kubelet reports about one container.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{ProbeKind, Text, Time};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerStatus {
    pub name: Text,
    pub state: ContainerState,
    /// How its previous run ended.
    pub last_state: Option<Arc<Terminated>>,
    pub ready: bool,
    /// It runs, and has passed its startup probe.
    pub started: bool,
    pub restart_count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ContainerState {
    Waiting(Waiting),
    Running { since: Time },
    Terminated(Arc<Terminated>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiting {
    pub reason: WaitingReason,
    pub message: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitingReason {
    ContainerCreating,
    PodInitializing,
    ErrImagePull,
    ImagePullBackOff,
    InvalidImageName,
    ErrImageNeverPull,
    CreateContainerConfigError,
    RunContainerError,
    CrashLoopBackOff,
    #[serde(untagged)]
    Other(Text),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terminated {
    pub exit_code: i32,
    pub reason: Text,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// The probe for which the kubelet stopped it. Kubernetes tells that only in an Event.
    #[serde(skip)]
    pub killed_by: Option<ProbeKind>,
}

impl WaitingReason {
    /// Whether something has gone wrong, and the container is not simply on its way.
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::ContainerCreating | Self::PodInitializing)
    }

    pub fn is_about_image(&self) -> bool {
        matches!(self, Self::ErrImagePull | Self::ImagePullBackOff | Self::InvalidImageName | Self::ErrImageNeverPull)
    }

    pub fn is_crash(&self) -> bool {
        matches!(self, Self::CrashLoopBackOff | Self::RunContainerError)
    }
}

impl fmt::Display for WaitingReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Self::Other(reason) = self { f.write_str(reason) } else { fmt::Debug::fmt(self, f) }
    }
}

impl From<WaitingReason> for Waiting {
    fn from(reason: WaitingReason) -> Self {
        Self { reason, message: Text::default() }
    }
}

impl Terminated {
    pub const OUT_OF_MEMORY: &str = "OOMKilled";

    pub fn new(exit_code: i32, started_at: Option<Time>, finished_at: Time) -> Self {
        let reason = Text::new_static(if exit_code == 0 { "Completed" } else { "Error" });
        Self { exit_code, reason, started_at, finished_at: Some(finished_at), killed_by: None }
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.reason == Self::OUT_OF_MEMORY
    }

    /// What kubectl's STATUS column shows for it.
    pub fn word(&self) -> String {
        if self.reason.is_empty() { format!("ExitCode:{}", self.exit_code) } else { self.reason.to_string() }
    }
}

impl ContainerStatus {
    pub fn new(name: &Text, state: ContainerState, ready: bool) -> Self {
        let started = matches!(state, ContainerState::Running { .. });
        Self { name: name.clone(), state, last_state: None, ready, started, restart_count: 0 }
    }

    pub fn waiting(&self) -> Option<&Waiting> {
        if let ContainerState::Waiting(waiting) = &self.state { Some(waiting) } else { None }
    }

    pub fn terminated(&self) -> Option<&Arc<Terminated>> {
        if let ContainerState::Terminated(terminated) = &self.state { Some(terminated) } else { None }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, ContainerState::Running { .. })
    }

    pub fn has_completed(&self) -> bool {
        self.terminated().is_some_and(|it| it.exit_code == 0)
    }

    /// How its latest finished run ended.
    pub fn last_exit(&self) -> Option<&Arc<Terminated>> {
        self.terminated().or(self.last_state.as_ref())
    }

    /// As in "container web last exited with code 137 (OOMKilled)".
    pub fn describe_last_exit(&self) -> Option<String> {
        let exit = self.last_exit()?;
        let reason =
            if ["", "Error"].contains(&exit.reason.as_str()) { String::new() } else { format!(" ({})", exit.reason) };
        Some(format!("container {} last exited with code {}{reason}", self.name, exit.exit_code))
    }

    pub(super) fn from_json(json: &Value) -> Self {
        let terminated = |key: &str| {
            let given = json[key].get("terminated")?;
            Some(Arc::new(Terminated::deserialize(given).unwrap_or_default()))
        };
        let text = |value: &Value| Text::from(value.as_str().unwrap_or_default());
        let state = match (json["state"].get("running"), terminated("state")) {
            (Some(running), _) => {
                ContainerState::Running { since: Time::deserialize(&running["startedAt"]).unwrap_or_default() }
            }
            (None, Some(terminated)) => ContainerState::Terminated(terminated),
            (None, None) => {
                let waiting = &json["state"]["waiting"];
                let reason = WaitingReason::deserialize(&waiting["reason"]).unwrap_or(WaitingReason::ContainerCreating);
                ContainerState::Waiting(Waiting { reason, message: text(&waiting["message"]) })
            }
        };
        let plain = Self::new(&text(&json["name"]), state, json["ready"] == true);
        Self {
            last_state: terminated("lastState"),
            started: plain.started && json["started"] != false,
            restart_count: json["restartCount"].as_u64().unwrap_or(0).min(1_000_000) as u32,
            ..plain
        }
    }

    pub(super) fn to_json(&self, image: &str) -> Value {
        let state = match &self.state {
            ContainerState::Waiting(Waiting { reason, message }) => {
                json!({"waiting": {"reason": reason, "message": Some(message).filter(|it| !it.is_empty())}})
            }
            ContainerState::Running { since } => json!({"running": {"startedAt": since}}),
            ContainerState::Terminated(terminated) => json!({"terminated": terminated}),
        };
        json!({
            "name": self.name, "image": image, "imageID": "", "ready": self.ready, "started": self.started,
            "restartCount": self.restart_count, "state": state, "lastState": {"terminated": self.last_state},
        })
    }
}

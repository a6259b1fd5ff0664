//! A pod's status as a dump gives it: its one state, and the details that only a real kubelet reports.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{Container, Containers, FitError, Phase, Pod, PodStatus, Text, Time, core::pod::INIT};

impl PodStatus {
    /// Reads a dumped status. Of several containers, the one in the worst state speaks for the pod.
    pub(in crate::api) fn from_json(json: Value, created: Time) -> Self {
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
                let message = Text::from(condition("PodScheduled")["message"].as_str().unwrap_or_default());
                Containers::Unschedulable(Arc::new(FitError {
                    summary: message.clone(),
                    message,
                    ..FitError::default()
                }))
            }
            _ if phase == Phase::Succeeded => Containers::Exited(0),
            _ if phase == Phase::Failed => Containers::Exited(main.iter().filter_map(code).max().unwrap_or(1) as i32),
            Some(reason) if init.iter().any(|it| it["state"]["waiting"]["reason"] == reason) => {
                Containers::Waiting(crate::api::text!("{INIT}{reason}"))
            }
            Some(reason) => Containers::Waiting(reason.into()),
            None if phase == Phase::Running => main
                .iter()
                .filter_map(code)
                .find(|&code| code != 0)
                .map_or(Containers::Running, |it| Containers::Exited(it as i32)),
            None if init.iter().any(|it| code(it) > Some(0) && it["restartCount"].as_u64() > Some(0)) => {
                Containers::Waiting(crate::api::text!("{INIT}Error"))
            }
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

impl Pod {
    fn reports(&self) -> impl Iterator<Item = &Value> {
        let status = self.status.given.as_deref().unwrap_or(&Value::Null);
        ["initContainerStatuses", "containerStatuses"].into_iter().filter_map(|key| status[key].as_array()).flatten()
    }

    fn unwell_reports(&self) -> impl Iterator<Item = &Value> {
        self.reports().filter(|it| it["ready"] != true && it["state"]["waiting"]["reason"] != "PodInitializing")
    }

    /// The containers that the dump shows to be unwell, or all if it does not say.
    pub fn suspects(&self) -> impl Iterator<Item = &Container> {
        let unwell: Vec<&Value> = self.unwell_reports().collect();
        self.spec
            .all_containers()
            .filter(move |own| unwell.is_empty() || unwell.iter().any(|it| it["name"] == *own.name))
    }

    /// What the kubelet says about the first unwell container: how it last ended, or else why it waits.
    pub fn complaint(&self) -> Option<String> {
        let waits =
            |it: &Value| it["state"]["waiting"]["message"].as_str().filter(|it| !it.is_empty()).map(String::from);
        self.unwell_reports().find_map(|it| ending(it).map(|it| it.1).or_else(|| waits(it)))
    }

    pub fn ran_out_of_memory(&self) -> bool {
        self.unwell_reports()
            .any(|it| ["state", "lastState"].iter().any(|key| it[key]["terminated"]["reason"] == "OOMKilled"))
    }

    /// When and how one of its containers last failed.
    pub fn last_failure(&self) -> Option<(Time, String)> {
        self.reports().filter_map(ending).filter_map(|(time, how)| Some((time?, how))).max()
    }
}

fn ending(report: &Value) -> Option<(Option<Time>, String)> {
    let end =
        [&report["state"]["terminated"], &report["lastState"]["terminated"]].into_iter().find(|it| it.is_object())?;
    let (name, code) = (report["name"].as_str()?, end["exitCode"].as_i64()?);
    let reason = end["reason"].as_str().filter(|it| *it != "Error").map(|it| format!(" ({it})")).unwrap_or_default();
    let time = end["finishedAt"].as_str().and_then(|it| it.parse().ok());
    Some((time, format!("container {name} last exited with code {code}{reason}")))
}

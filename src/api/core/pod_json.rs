//! A pod's status to and from Kubernetes' JSON.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::{
    Condition, Conditions, ContainerState, ContainerStatus, FitError, Phase, Pod, PodStatus, Text, Time, Truth,
    WaitingReason,
};
use serde::Deserialize;

/// The conditions that follow from the rest of the status.
const DERIVED: [&str; 5] = ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"];

impl Pod {
    pub(in crate::api) fn read_status(&mut self, json: Value, created: Time) {
        let list = |key: &str| json[key].as_array().map_or(&[][..], Vec::as_slice);
        let time = |value: &Value| Time::deserialize(value).ok();
        let condition = |name: &str| list("conditions").iter().find(|it| it["type"] == name).unwrap_or(&Value::Null);
        let since = |name: &str| time(&condition(name)["lastTransitionTime"]);
        let others = list("conditions").iter().filter(|it| DERIVED.iter().all(|name| it["type"] != *name));
        let message = Text::from(condition("PodScheduled")["message"].as_str().unwrap_or_default());
        let error = || Arc::new(FitError { summary: message.clone(), message, ..FitError::default() });
        self.status = PodStatus {
            phase: Phase::deserialize(&json["phase"]).unwrap_or_default(),
            ready: condition("Ready")["status"] == "True",
            ready_since: since("Ready").unwrap_or(created),
            ip: json["podIP"].as_str().and_then(|it| it.parse().ok()),
            unschedulable: (condition("PodScheduled")["status"] == "False").then(error),
            nominated_node: json["nominatedNodeName"].as_str().filter(|it| !it.is_empty()).map(Arc::from),
            reason: json["reason"].as_str().map(Arc::from),
            conditions: Conditions::deserialize(others.cloned().collect::<Value>()).unwrap_or_default(),
            ..PodStatus::default()
        };
        let given = || list("initContainerStatuses").iter().chain(list("containerStatuses"));
        if given().next().is_some() || self.status.phase >= Phase::Running {
            self.status.started = time(&json["startTime"]).or(since("PodScheduled")).or(Some(created));
            self.read_containers(&given().map(ContainerStatus::from_json).collect::<Vec<_>>());
            let since = since("ContainersReady").unwrap_or(self.status.ready_since);
            let are_ready = self.unready_containers().next().is_none();
            self.status.containers_ready_since = are_ready.then_some(since);
        }
        self.status.given = json.is_object().then(|| Arc::new(json));
    }

    /// Puts the statuses in the order of the spec. One that was trimmed from a dump is taken to agree with the pod's phase.
    fn read_containers(&mut self, given: &[ContainerStatus]) {
        let PodStatus { phase, ready, ready_since, .. } = self.status;
        self.set_running(ready_since, ready);
        if phase >= Phase::Succeeded {
            self.finish((phase == Phase::Failed).into(), ready_since);
        }
        let status = |usual: &ContainerStatus| match given.iter().find(|it| it.name == usual.name) {
            Some(given) => given.clone(),
            None if phase == Phase::Pending && usual.is_running() => {
                ContainerStatus::new(&usual.name, ContainerState::Waiting(WaitingReason::PodInitializing.into()), false)
            }
            None => usual.clone(),
        };
        // A pod that the kubelet evicted before it started has no status but its reason.
        let has_none = given.is_empty() && self.status.reason.is_some();
        self.status.containers = self.status.containers.iter().filter(|_| !has_none).map(status).collect();
        self.status.phase = phase;
        self.status.attached =
            !given.iter().any(|it| it.waiting().is_some_and(|it| it.reason == WaitingReason::ContainerCreating));
    }

    pub(in crate::api) fn status_json(&self, created: Time) -> Value {
        let status = &self.status;
        if let Some(given) = &status.given {
            return Value::clone(given);
        }
        let condition = |name: &str, holds: bool, since: Time| json!({"type": name, "status": Truth::from(holds), "lastTransitionTime": since});
        let own = |it: &Condition| {
            let word = |text: &Text| Some(text.clone()).filter(|it| !it.is_empty());
            json!({"type": it.name, "status": it.status, "lastTransitionTime": it.since, "reason": word(&it.reason), "message": word(&it.message)})
        };
        let mut conditions: Vec<Value> = status.conditions.iter().map(own).collect();
        let mut json = json!({"phase": status.phase, "reason": status.reason, "qosClass": self.spec.qos_class()});
        json["nominatedNodeName"] = json!(status.nominated_node);
        let mut scheduled = condition("PodScheduled", self.is_scheduled(), status.started.unwrap_or(created));
        if let Some(started) = status.started {
            let (inits, ready_since) = (self.init_statuses().len(), status.containers_ready_since);
            conditions.extend([
                condition("PodReadyToStartContainers", status.ip.is_some() && !self.is_finished(), started),
                condition("Initialized", self.pending_init_container().is_none(), started),
                condition("Ready", status.ready, status.ready_since),
                condition("ContainersReady", ready_since.is_some(), ready_since.unwrap_or(status.ready_since)),
            ]);
            let statuses = || self.containers().map(|(spec, status)| status.to_json(&spec.image));
            json["initContainerStatuses"] = statuses().take(inits).collect();
            json["containerStatuses"] = statuses().skip(inits).collect();
            (json["startTime"], json["podIP"]) = (json!(started), json!(status.ip));
            json["podIPs"] = status.ip.iter().map(|ip| json!({"ip": ip})).collect();
        }
        if let Some(error) = &status.unschedulable {
            (scheduled["reason"], scheduled["message"]) = ("Unschedulable".into(), error.message.as_str().into());
        }
        if self.is_scheduled() || status.unschedulable.is_some() {
            conditions.push(scheduled);
        }
        json["conditions"] = conditions.into();
        json
    }
}

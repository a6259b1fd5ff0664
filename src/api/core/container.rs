//! A container as a pod's spec gives it.

use serde_json::Value;

use super::pod_spec::read_only;
use crate::api::{Resources, Rest, RestartPolicy, Text};
use serde::Deserialize;

read_only! {
    pub struct Container {
        pub name: Text,
        pub image: Text,
        pub ports: Vec<Port>,
        pub env: Vec<Variable>,
        pub resources: Needs,
        /// `Always` makes an init container a sidecar.
        pub restart_policy: Option<RestartPolicy>,
        pub readiness_probe: Option<Probe>,
        pub liveness_probe: Option<Probe>,
        pub startup_probe: Option<Probe>,
        pub lifecycle: Value,
    }

    pub struct Variable {
        pub name: Text,
        pub value: Text,
    }

    pub struct Needs {
        pub requests: Resources,
        pub limits: Resources,
    }

    pub struct Port {
        pub name: Text,
        pub container_port: i64,
        pub host_port: i64,
        pub protocol: Text,
        #[serde(rename = "hostIP")]
        pub host_ip: Text,
    }

    pub struct Probe {
        pub initial_delay_seconds: i64,
        pub period_seconds: i64,
        pub success_threshold: i64,
        pub failure_threshold: i64,
        pub timeout_seconds: i64,
        pub termination_grace_period_seconds: Option<i64>,
        /// Its `httpGet`, `tcpSocket`, `grpc` or `exec`.
        #[serde(flatten)]
        pub handler: Rest,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeKind {
    Startup,
    Readiness,
    Liveness,
}

impl ProbeKind {
    pub const ALL: [Self; 3] = [Self::Startup, Self::Readiness, Self::Liveness];

    pub fn name(self) -> &'static str {
        ["startup", "readiness", "liveness"][self as usize]
    }
}

impl Probe {
    /// How long after its container's start it may fail before that counts.
    pub fn allowance(&self) -> std::time::Duration {
        crate::api::seconds(
            self.initial_delay_seconds.saturating_add(self.period_seconds.saturating_mul(self.failure_threshold)),
        )
    }
}

impl Container {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == Some(RestartPolicy::Always)
    }

    /// Its requests. A resource with only a limit requests that much.
    pub fn requests(&self) -> Resources {
        let mut requests = self.resources.limits.clone();
        requests.0.extend(self.resources.requests.0.clone());
        requests
    }

    pub fn probe(&self, kind: ProbeKind) -> Option<&Probe> {
        [&self.startup_probe, &self.readiness_probe, &self.liveness_probe][kind as usize].as_ref()
    }

    /// The port name that a probe uses and the container does not have. Such a probe can never run.
    pub fn unknown_probe_port(&self, kind: ProbeKind) -> Option<&str> {
        let name = self.probe(kind)?.handler.values().find_map(|action| action["port"].as_str())?;
        (name.parse::<u16>().is_err() && self.ports.iter().all(|port| port.name != name)).then_some(name)
    }

    pub fn pre_stop_seconds(&self) -> i64 {
        self.hook_seconds("preStop")
    }

    /// How many seconds a lifecycle hook sleeps: the `sleep` action, or a `sleep N` in its command.
    pub fn hook_seconds(&self, name: &str) -> i64 {
        let Some(hook) = self.lifecycle.get(name) else { return 0 };
        let command = hook["exec"]["command"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words: Vec<&str> = command.flat_map(|part| part.split([' ', ';', '&', '\n'])).collect();
        let sleeps = words.windows(2).filter(|pair| pair[0].ends_with("sleep"));
        let slept = sleeps.filter_map(|pair| pair[1].trim_end_matches('s').parse::<u32>().ok()).map(i64::from).sum();
        hook["sleep"]["seconds"].as_i64().unwrap_or(slept)
    }

    /// Whether its liveness probe asks just what its readiness probe asks, so that they fail together.
    pub fn liveness_repeats_readiness(&self) -> bool {
        let handler = |kind| self.probe(kind).map(|it| &it.handler);
        handler(ProbeKind::Readiness).is_some_and(|own| handler(ProbeKind::Liveness) == Some(own))
    }
}

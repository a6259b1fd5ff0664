//! What is wrong with one container of a pod, and what would mend it.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Fix, RuleContext, context::container_field};
use crate::{
    api::{
        Container, ContainerStatus, Id, Object, Pod, ProbeKind, RestartPolicy, Text, Time, WaitingReason,
        human_duration,
    },
    simulation::Simulation,
};

/// A fault of the container at `place`, which counts init containers first.
pub struct ContainerFault {
    pub place: usize,
    pub kind: Trouble,
}

pub enum Trouble {
    Image,
    Crash,
    OutOfMemory,
    /// `needs` is how long it takes to answer, if it ever does and the probe gave it less.
    KilledBy {
        probe: ProbeKind,
        needs: Option<Duration>,
    },
    /// A probe names a port that the container does not have.
    ProbePort(ProbeKind),
    NotReady,
    /// It runs on after the others have finished, so the pod never ends.
    NeverExits,
}

impl ContainerFault {
    /// The first that keeps a pod from being ready.
    pub fn of(simulation: &Simulation, id: Id, pod: &Pod) -> Option<Self> {
        let place_of = |name: &Text| pod.spec.all_containers().position(|it| it.name == *name);
        let mut all = pod.unready_containers().filter_map(|(spec, status)| {
            let place = place_of(&spec.name)?;
            let reason = status.waiting().map(|it| &it.reason);
            let is_retried = pod.spec.restart_policy == RestartPolicy::Always || !status.has_completed();
            let keeps_failing = reason.is_some_and(WaitingReason::is_crash)
                || status.terminated().is_some()
                || status.restart_count > 2;
            let bad_port = [ProbeKind::Startup, ProbeKind::Readiness]
                .into_iter()
                .find(|&it| spec.unknown_probe_port(it).is_some());
            let kind = match bad_port {
                _ if reason.is_some_and(WaitingReason::is_about_image) => Trouble::Image,
                _ if !is_retried => {
                    return Some(Self {
                        place: pod.init_statuses().len() + pod.main_statuses().iter().position(|it| it.is_running())?,
                        kind: Trouble::NeverExits,
                    });
                }
                _ if keeps_failing => return Some(Self::of_last_exit(simulation, id, place, status)),
                Some(probe) if status.is_running() => Trouble::ProbePort(probe),
                _ if status.is_running() && (spec.is_sidecar() || place >= pod.init_statuses().len()) => {
                    Trouble::NotReady
                }
                _ => return None,
            };
            Some(Self { place, kind })
        });
        let first = all.next()?;
        // A container that is merely not ready may be waiting for a broken one beside it.
        Some(if matches!(first.kind, Trouble::NotReady) {
            all.find(|it| !matches!(it.kind, Trouble::NotReady)).unwrap_or(first)
        } else {
            first
        })
    }

    /// Why a container was last restarted.
    pub fn of_last_exit(simulation: &Simulation, id: Id, place: usize, status: &ContainerStatus) -> Self {
        let exit = status.last_exit();
        let kind = match exit.and_then(|it| it.killed_by) {
            Some(probe) => {
                let killed = simulation
                    .cluster
                    .processes()
                    .of(id, place)
                    .filter(|it| Some(it.started) == exit.and_then(|it| it.started_at))
                    .last();
                let too_slow = killed.filter(|it| it.listens < Time::NEVER && it.hangs > it.exits);
                Trouble::KilledBy { probe, needs: too_slow.map(|it| it.listens - it.started) }
            }
            None if exit.is_some_and(|it| it.is_out_of_memory()) => Trouble::OutOfMemory,
            None => Trouble::Crash,
        };
        Self { place, kind }
    }

    /// What the pod does, to follow its name, and the detail.
    pub fn describe(&self, pod: &Pod) -> Option<(String, Option<String>)> {
        let (spec, status) = pod.containers().nth(self.place)?;
        let (name, column) = (&spec.name, pod.status_column());
        let shown = if column == "Running" { String::new() } else { format!(" ({column})") };
        let message = status.waiting().map(|it| it.message.to_string()).filter(|it| !it.is_empty());
        Some(match &self.kind {
            Trouble::Image => (format!("cannot pull its image {}{shown}", spec.image), message),
            Trouble::Crash => (format!("keeps exiting{shown}"), status.describe_last_exit().or(message)),
            Trouble::OutOfMemory => {
                let limit = spec.resources.limits.0.get("memory").map(|it| format!(", at its memory limit of {it}"));
                (
                    "keeps running out of memory".into(),
                    status.describe_last_exit().map(|it| it + &limit.unwrap_or_default()),
                )
            }
            Trouble::KilledBy { probe, needs } => {
                let allowed = human_duration(spec.probe(*probe)?.allowance());
                let detail = match needs {
                    Some(needs) => format!(
                        "container {name} needs {} to answer, and the probe allows about {allowed}",
                        human_duration(*needs)
                    ),
                    None => format!(
                        "container {name} does not answer the probe for about {allowed}, so the kubelet restarts it"
                    ),
                };
                (format!("keeps being killed by its {} probe{shown}", probe.name()), Some(detail))
            }
            Trouble::ProbePort(probe) => {
                let detail = format!(
                    "the probe uses the port named {}, and container {name} has no such port",
                    spec.unknown_probe_port(*probe)?
                );
                (format!("has a {} probe that can never run", probe.name()), Some(detail))
            }
            Trouble::NotReady => ("is running but not ready".into(), None),
            Trouble::NeverExits => {
                let detail = format!(
                    "a pod ends only when all its containers have; as a native sidecar (an init container with restartPolicy Always), {name} would be stopped"
                );
                (format!("never ends: its container {name} runs on after the others have finished"), Some(detail))
            }
        })
    }

    /// The field of `subject` that is to blame.
    pub fn field(&self, subject: &Object, pod: &Pod) -> Option<String> {
        let (place, spec) = self.in_template(subject, pod)?;
        let name = match &self.kind {
            Trouble::Image => "image".into(),
            Trouble::OutOfMemory => "resources.limits.memory".into(),
            Trouble::KilledBy { probe, .. } | Trouble::ProbePort(probe) => format!("{}Probe", probe.name()),
            Trouble::NotReady if spec.readiness_probe.is_some() => "readinessProbe".into(),
            Trouble::NeverExits => "name".into(),
            Trouble::NotReady | Trouble::Crash => return None,
        };
        container_field(subject, place, &name)
    }

    pub fn fix(&self, cx: &RuleContext, subject: &Object, pod: &Pod) -> Option<Fix> {
        let (place, spec) = self.in_template(subject, pod)?;
        let change = |key: &str, value: Value, label: String| Fix::in_container(cx, subject, place, key, value, label);
        match &self.kind {
            Trouble::KilledBy { probe, needs: Some(needs) } => {
                // Half as long again as it needs.
                let tries = (needs.as_secs() * 3).div_ceil(20).max(3);
                let mut startup = spec.probe(*probe)?.handler.clone();
                startup.extend([("periodSeconds".into(), 10.into()), ("failureThreshold".into(), tries.into())]);
                change(
                    "startupProbe",
                    startup.into(),
                    format!("a startupProbe that allows {}", human_duration(Duration::from_secs(10 * tries))),
                )
            }
            Trouble::OutOfMemory => {
                // A dump shows only that the limit is too low.
                let needs = match spec.resources.limits.0.get("memory").filter(|_| cx.is_dumped(subject)) {
                    Some(limit) => limit.plus(*limit, 1),
                    None => cx.now.compiled.environment.behaviour(&spec.image, subject.pod_labels()).needs_memory?,
                };
                let mut resources = json!({"requests": spec.resources.requests, "limits": spec.resources.limits});
                resources["limits"]["memory"] = json!(needs);
                change("resources", resources, format!("a memory limit of {needs}"))
            }
            Trouble::ProbePort(probe) => {
                let (key, port) = (format!("{}Probe", probe.name()), spec.ports.first()?.container_port);
                let list = if place < pod.spec.init_containers.len() { "initContainers" } else { "containers" };
                let mut fixed =
                    subject.pod_spec()?.json()[list].as_array()?.iter().find(|it| it["name"] == *spec.name)?[&key]
                        .clone();
                *fixed.as_object_mut()?.values_mut().find_map(|action| action.get_mut("port"))? = port.into();
                change(&key, fixed, format!("port {port} in the {key}"))
            }
            _ => None,
        }
    }

    /// The same container in a workload's template. One that admission has added is not there.
    fn in_template<'a>(&self, subject: &'a Object, pod: &Pod) -> Option<(usize, &'a Container)> {
        let name = &pod.spec.all_containers().nth(self.place)?.name;
        subject.pod_spec()?.all_containers().enumerate().find(|(_, it)| it.name == *name)
    }
}

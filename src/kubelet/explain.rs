//! The reason that the journal gives for each change of a pod's status.

use super::{
    application::Role,
    stop::{KILLED, StopCause, Stopping},
    worker::PodSync,
};
use crate::{
    api::{ContainerStatus, Phase, WaitingReason},
    apiserver::{ContainerImage, ContainerName, Why, why},
    environment::Stuck,
};

/// A pod that keeps failing gets this many lines in the timeline.
const MOST_TROUBLES: u8 = 6;

impl PodSync<'_, '_> {
    /// Why the status that the kubelet reports differs from the stored one.
    pub fn explain(&mut self) -> Why {
        let (old, new) = (&self.pod.status, &self.worker.reported);
        if new.is_finished() {
            return self.why_it_stopped();
        }
        let trouble = new
            .status
            .containers
            .iter()
            .enumerate()
            .find_map(|(place, it)| self.trouble(place, old.containers.get(place), it));
        match (trouble, old.ready, new.status.ready) {
            (Some(why), ..) if self.worker.troubles_told < MOST_TROUBLES => {
                // A failure that the scenario states, or that keeps a container from ever running, is told once.
                let is_steady = self
                    .worker
                    .containers
                    .iter()
                    .any(|it| it.application.stuck.is_some() || it.error.is_some() && it.last_exit.is_none());
                self.worker.troubles_told = if is_steady { MOST_TROUBLES } else { self.worker.troubles_told + 1 };
                why.notable()
            }
            (Some(why), ..) => why,
            (None, false, true) => self.why_it_is_ready(),
            (None, true, false) if new.status.containers_ready_since.is_some() => {
                why!("one of its readiness gates is no longer true")
            }
            (None, true, false)
                if let Some(place) = new.status.containers.iter().position(|it| it.has_completed() && !it.ready) =>
            {
                why!("its container {} has exited", ContainerName(self.object.id, place))
            }
            (None, true, false) => why!("its readiness probe fails"),
            _ if let Some(gate) = new.unmet_gate().filter(|_| new.status.containers_ready_since.is_some()) => {
                why!("its containers are ready, and it waits for its readiness gate {}", gate)
            }
            _ if new.status.phase == Phase::Running => why!("its containers have started"),
            _ if old.started.is_none() => why!("its node has begun to create it"),
            _ => why!(
                "{} of its init containers {is|are} done",
                new.pending_init_container().unwrap_or(new.init_statuses().len())
            ),
        }
    }

    /// What has newly gone wrong with a container.
    fn trouble(&self, place: usize, old: Option<&ContainerStatus>, new: &ContainerStatus) -> Option<Why> {
        let (name, container) = (ContainerName(self.object.id, place), &self.worker.containers[place]);
        let exit = new.last_exit().filter(|&it| old.and_then(ContainerStatus::last_exit) != Some(it));
        let waiting =
            new.waiting().filter(|it| old.and_then(ContainerStatus::waiting).is_none_or(|old| old.reason != it.reason));
        Some(match (exit, waiting.map(|it| &it.reason)) {
            (Some(_), _) if container.application.stuck == Some(Stuck::CrashLoopBackOff) => {
                why!("its container {} exits as soon as it starts", name)
            }
            (Some(exit), _) if let Some(kind) = exit.killed_by => {
                why!("the kubelet killed its container {}, because the {} probe failed", name, kind.name())
            }
            (Some(exit), _) if exit.is_out_of_memory() => {
                why!("its container {} needs more than its memory limit, and was OOMKilled", name)
            }
            (Some(exit), _) if exit.exit_code != 0 || container.should_start(self.pod.spec.restart_policy) => {
                why!("its container {} exited with code {}", name, exit.exit_code)
            }
            (_, Some(WaitingReason::CrashLoopBackOff)) => why!(
                "its container {} keeps failing, so its next restart waits at least {}",
                name,
                container.restart_back_off
            ),
            (_, Some(reason)) if reason.is_about_image() => {
                why!("its image {} cannot be pulled", ContainerImage(self.object.id, place))
            }
            (_, Some(reason)) if reason.is_failure() => {
                why!("its container {} cannot be created: {}", name, &waiting?.message)
            }
            _ => return None,
        })
    }

    fn why_it_is_ready(&self) -> Why {
        let started = self.worker.containers.iter().filter_map(|it| Some(it.run.as_ref()?.process.started)).max();
        let after = self.now - started.unwrap_or(self.now);
        let has_probe =
            self.pod.spec.all_containers().any(|it| it.readiness_probe.is_some() || it.startup_probe.is_some());
        let is_stated = self.worker.containers.iter().any(|it| it.application.ready_in.is_some_and(|it| !it.is_zero()));
        match (self.pod.status.containers_ready_since, has_probe) {
            (Some(_), _) if !self.pod.spec.readiness_gates.is_empty() => why!("its readiness gates have been set"),
            (Some(_), _) => why!("its node reports again"),
            _ if after.is_zero() => why!("its containers have started"),
            (None, true) => why!("it passed its probes {} after it started", after),
            (None, false) if is_stated => why!("it has run for {}, which is its ready_in", after),
            (None, false) => why!("its containers have started"),
        }
    }

    pub fn why_it_stopped(&self) -> Why {
        let exits = || {
            self.worker.containers.iter().filter(|it| it.role() != Role::Sidecar).filter_map(|it| it.last_exit.as_ref())
        };
        let nothing = why!("it was not running, so there was nothing to stop");
        let Some(Stopping { cause, since, grace, was_running, .. }) = self.worker.stopping else { return nothing };
        match (cause, exits().max_by_key(|it| it.exit_code)) {
            (StopCause::Deadline, _) => why!("it was active for longer than its activeDeadlineSeconds"),
            (StopCause::Done, Some(exit)) if exit.is_out_of_memory() => {
                why!("its container needs more than its memory limit, and was OOMKilled")
            }
            (StopCause::Done, exit) => why!("its container exited with code {}", exit.map_or(0, |it| it.exit_code)),
            (StopCause::Deleted, _) if !was_running && self.now == since => nothing,
            (StopCause::Deleted, Some(exit)) if exit.exit_code == KILLED && !exit.is_out_of_memory() => {
                why!("it was killed at the end of its grace period of {}", grace)
            }
            (StopCause::Deleted, _) => why!("it stopped {} after it was deleted", self.now - since),
        }
    }
}

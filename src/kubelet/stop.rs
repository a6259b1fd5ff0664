//! Stopping containers: the preStop hook, SIGTERM, and SIGKILL when the grace period is over.

use std::time::Duration;

use super::{
    application::{NEVER, Role, SECOND},
    container::ContainerWorker,
    worker::PodSync,
};
use crate::{
    api::{ContainerStatus, Phase, ProbeKind, RestartPolicy, Time, seconds},
    apiserver::{ContainerName, why},
    environment::Stuck,
};

/// What a container gets after SIGTERM, even if its preStop hook has used the whole grace period.
const MINIMUM_GRACE: Duration = Duration::from_secs(2);
pub const KILLED: i32 = 137;
const TERMINATED: i32 = 143;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    Deleted,
    Deadline,
    /// Its containers have ended for good, and only sidecars may be left.
    Done,
}

#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    pub cause: StopCause,
    pub since: Time,
    pub grace: Duration,
    pub was_running: bool,
    /// The scenario's `stops_in` holds even for a pod that is between two crashes.
    pub not_before: Option<Time>,
}

impl PodSync<'_, '_> {
    /// Begins to stop a pod that has been deleted or is past its deadline.
    pub fn begin_stopping(&mut self) {
        let (meta, stopping) = (&self.object.meta, self.worker.stopping);
        if let Some(requested) = meta.deletion_requested() {
            let grace = seconds(meta.deletion_grace_period_seconds.unwrap_or(0).into());
            // The server stores whole seconds, and the kubelet knows better.
            let since =
                stopping.map_or(if requested == self.now.stored() { self.now } else { requested }, |it| it.since);
            if stopping.is_none_or(|it| it.cause != StopCause::Deleted || grace < it.grace) {
                self.stop(StopCause::Deleted, since, grace);
            }
        } else if stopping.is_none() && self.deadline() <= self.now {
            self.cx.event(
                self.object.id,
                "DeadlineExceeded",
                why!("Pod was active on the node longer than the specified deadline"),
            );
            self.stop(StopCause::Deadline, self.now, seconds(self.pod.spec.grace));
        }
    }

    /// The ordinary containers stop together. Each sidecar gets SIGTERM only when all after it have exited.
    pub fn stop(&mut self, cause: StopCause, since: Time, grace: Duration) {
        let (id, is_first, was_running) =
            (self.object.id, self.worker.stopping.is_none(), self.pod.status.phase == Phase::Running);
        let (mut others_gone, mut not_before) = (since, None);
        for place in (0..self.worker.containers.len()).rev() {
            let (container, hook) = (&self.worker.containers[place], seconds(self.spec(place).pre_stop_seconds()));
            let (role, is_running) = (container.role(), container.run.is_some());
            let is_stated_crash = container.application.stuck == Some(Stuck::CrashLoopBackOff);
            let stated = container
                .application
                .stops_in
                .or(is_stated_crash.then(|| hook + SECOND))
                .filter(|_| cause == StopCause::Deleted);
            let stated = stated.map(|it| if was_running { it } else { Duration::ZERO });
            not_before = not_before.max(stated.map(|it| since + it.min(grace)));
            if is_first && is_running {
                self.cx.event(id, "Killing", why!("Stopping container {}", ContainerName(id, place)));
            }
            let turn = if role == Role::Sidecar { others_gone } else { since };
            others_gone = others_gone.max(self.terminate(place, since, turn, grace, stated));
        }
        self.worker.actions.clear();
        self.worker.stopping = Some(Stopping { cause, since, grace, was_running, not_before });
    }

    /// Stops a container that has failed a probe or has a new image. The sync waits for that.
    pub fn kill_for_probe(&mut self, place: usize) {
        let Some(kind) = self.worker.containers[place].run.as_ref().map(|it| it.killed_by) else { return };
        let name = ContainerName(self.object.id, place);
        let message = match kind {
            Some(kind) => why!("Container {} failed {} probe, will be restarted", name, kind.name()),
            None => why!("Container {} definition changed, will be restarted", name),
        };
        self.cx.event(self.object.id, "Killing", message);
        let own_grace = kind.and_then(|kind| self.spec(place).probe(kind)?.termination_grace_period_seconds);
        self.worker.busy_until =
            self.terminate(place, self.now, self.now, seconds(own_grace.unwrap_or(self.pod.spec.grace)), None);
    }

    /// Runs the preStop hook from `since`, and sends SIGTERM after it but not before `turn`. Returns when the container exits.
    fn terminate(&mut self, place: usize, since: Time, turn: Time, grace: Duration, stated: Option<Duration>) -> Time {
        let (hook, is_task) =
            (seconds(self.spec(place).pre_stop_seconds()), self.pod.spec.restart_policy != RestartPolicy::Always);
        let ContainerWorker { application, run: Some(run), .. } = &mut self.worker.containers[place] else {
            return since;
        };
        let sigterm = (since + hook).max(turn).min(since + grace);
        let (wants_to_exit, sigkill) = match stated {
            Some(stops_in) => (since + stops_in, since + grace),
            None => (sigterm + application.exits_after_sigterm, (since + grace).max(sigterm + MINIMUM_GRACE)),
        };
        if wants_to_exit.min(sigkill) < run.process.exits {
            let is_interrupted = application.role != Role::Sidecar && (is_task || application.exits_in != NEVER);
            run.exit_code = if wants_to_exit > sigkill {
                KILLED
            } else if is_interrupted {
                TERMINATED
            } else {
                0
            };
            (run.process.exits, run.is_out_of_memory) = (wants_to_exit.min(sigkill), false);
        }
        if !application.serves_after_sigterm {
            run.process.closes = run.process.closes.min(sigterm);
        }
        run.probers.retain(|it| it.kind == ProbeKind::Readiness);
        self.cx.report_process(self.object.id, run.process);
        run.process.exits
    }

    /// Until every container has exited, the status says nothing of those that have.
    pub fn finish_stopping(&mut self) {
        let Some(stopping) = self.worker.stopping else { return };
        if self.worker.containers.iter().any(|it| it.run.is_some()) || stopping.not_before > Some(self.now) {
            if stopping.cause == StopCause::Deleted {
                let exits = self.worker.containers.iter().filter_map(|it| Some(it.run.as_ref()?.process.exits));
                let takes = exits.chain(stopping.not_before).max().unwrap_or(self.now) - stopping.since;
                self.cx
                    .waits(why!("it takes {} to stop, and keeps its resources, ports and volumes until then", takes));
            }
            return;
        }
        self.report_containers();
        let has_succeeded = stopping.cause != StopCause::Deadline
            && self.worker.reported.main_statuses().iter().all(ContainerStatus::has_completed);
        self.worker.reported.finish(if has_succeeded { 0 } else { TERMINATED }, self.now);
        if stopping.cause == StopCause::Deadline {
            self.worker.reported.status.reason = Some("DeadlineExceeded".into());
        }
    }
}

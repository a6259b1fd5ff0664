//! Between the containers and the pod's status, in both directions (upstream: `generateAPIPodStatus`).

use std::time::Duration;

use super::{
    application::Role,
    container::ContainerWorker,
    start::{RESYNC, longer},
    worker::{PodSync, PodWorker},
};
use crate::{
    api::{ApiError, Container, ContainerState, ContainerStatus, Id, Phase, PodStatus, Time, WaitingReason},
    runtime::Context,
};
use std::net::Ipv4Addr;

/// A pod's address is this plus its id.
const FIRST_IP: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 1);

impl PodWorker {
    /// Takes the containers to be as the reported status says. Those that are ready behave as if they had just become so.
    pub fn adopt(&mut self, id: Id, as_of: Time, cx: &mut Context) {
        let (pod, now) = (&self.reported, cx.now());
        for (place, (container, (spec, status))) in self.containers.iter_mut().zip(pod.containers()).enumerate() {
            container.restart_count = status.restart_count;
            (container.last_exit, container.exit_before) =
                (status.last_exit().cloned(), status.terminated().and(status.last_state.clone()));
            container.restart_back_off =
                (0..status.restart_count.min(6)).fold(Duration::ZERO, |length, _| longer(length));
            container.is_pulled = container.last_exit.is_some();
            match &status.state {
                ContainerState::Running { since } => {
                    let since = if *since == Time::default() { now } else { *since };
                    let application = container.application.clone();
                    let run = container.start(place, spec, pod.status.started.unwrap_or(since), since);
                    if status.ready {
                        run.assume_ready(&application, spec, as_of);
                    }
                    for prober in &mut run.probers {
                        prober.skip_until(now);
                    }
                    cx.report_process(id, run.process);
                }
                ContainerState::Waiting(waiting) if waiting.reason.is_failure() => {
                    container.error = Some(waiting.clone());
                    container.pull_back_off = waiting.reason.is_about_image().then_some((now, RESYNC));
                    self.next_sync = now + RESYNC;
                }
                _ => {}
            }
            self.has_sandbox |= container.run.is_some() || container.last_exit.is_some() || container.error.is_some();
        }
    }
}

impl PodSync<'_, '_> {
    /// A pod of the starting state is running and ready, whatever the scenario says about its start.
    pub fn start_at_once(&mut self) {
        self.worker.reported.set_running(self.now, true);
        self.worker.adopt(self.object.id, self.environment.start, self.cx);
        self.report_containers();
    }

    pub fn report_containers(&mut self) {
        let (spec, worker) = (&self.pod.spec, &mut *self.worker);
        let is_over = worker.stopping.is_some();
        let turn = if spec.init_containers.is_empty() {
            WaitingReason::ContainerCreating
        } else {
            WaitingReason::PodInitializing
        };
        let status = |(container, spec): (&ContainerWorker, &Container)| {
            let is_retried = !is_over && container.should_start(self.pod.spec.restart_policy);
            let (state, last_state) = match (&container.run, &container.error, &container.last_exit) {
                (Some(run), _, exit) => (ContainerState::Running { since: run.process.started }, exit),
                (None, Some(error), exit) if is_retried => (ContainerState::Waiting(error.clone()), exit),
                (None, _, Some(exit)) => (ContainerState::Terminated(exit.clone()), &container.exit_before),
                (None, _, None) => (ContainerState::Waiting(turn.clone().into()), &None),
            };
            let mut status =
                ContainerStatus::new(&spec.name, state, container.run.as_ref().is_some_and(|it| it.is_ready));
            status.ready |= container.role() == Role::Init && status.has_completed();
            status.started &= container.run.as_ref().is_some_and(|it| it.has_started);
            ContainerStatus { last_state: last_state.clone(), restart_count: container.restart_count, ..status }
        };
        let pod = &mut worker.reported;
        pod.status.containers = worker.containers.iter().zip(spec.all_containers()).map(status).collect();
        if pod.status.started.is_none() {
            (pod.status.started, pod.status.ready_since) = (Some(self.now), self.now.stored());
        }
        if worker.has_sandbox && worker.busy_until <= self.now {
            pod.status.ip.get_or_insert(Ipv4Addr::from_bits(FIRST_IP.to_bits() + self.object.id.0));
        }
        if pod
            .main_statuses()
            .iter()
            .all(|it| it.waiting().is_none() || it.last_state.is_some() || it.restart_count > 0)
        {
            pod.status.phase = Phase::Running;
        }
        worker.is_dirty = true;
    }

    /// A readiness probe's verdict is reported at once, even in the middle of a sync.
    pub fn report_readiness(&mut self, place: usize) {
        let Some(run) = &self.worker.containers[place].run else { return };
        let status = &mut self.worker.reported.status;
        let running = ContainerState::Running { since: run.process.started };
        if status.containers.get(place).is_some_and(|it| it.state == running) {
            let mut containers = status.containers.to_vec();
            containers[place].ready = run.is_ready;
            (status.containers, self.worker.is_dirty) = (containers.into(), true);
        }
    }

    pub fn write_status(&mut self) -> Result<(), ApiError> {
        let (stored, pod) = (&self.pod.status, &mut self.worker.reported);
        // Others write these.
        (pod.status.conditions, pod.status.attached, pod.status.given) =
            (stored.conditions.clone(), stored.attached, stored.given.clone());
        let has_gates = !pod.spec.readiness_gates.is_empty();
        if !self.worker.is_dirty && !has_gates {
            return Ok(());
        }
        (pod.status.ready, pod.status.ready_since) =
            (stored.ready, if stored.started.is_some() { stored.ready_since } else { pod.status.ready_since });
        pod.update_readiness(self.now);
        if pod.status != *stored {
            // An address alone is no reason to give up the details of a dumped status.
            let is_as_given = PodStatus { ip: stored.ip, ..pod.status.clone() } == *stored;
            pod.status.given.take_if(|_| !is_as_given);
            let (status, why) = (pod.status.clone(), self.explain());
            self.cx.patch(self.object.id, why, |object| object.edit_pod(|own| own.status = status))?;
        }
        self.worker.is_dirty = false;
        Ok(())
    }
}

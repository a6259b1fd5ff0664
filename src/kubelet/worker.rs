//! The loop for one pod (upstream: `podWorkers` and `SyncPod`).
//!
//! A sync first reports the containers as they are, and then acts on them one after another. What it does shows only in
//! the next sync. That is why a crashed container reads `Error` for a while before it reads `CrashLoopBackOff`.

use std::{collections::VecDeque, time::Duration};

use super::{application::Application, container::ContainerWorker, prober::Prober, start::Action, stop::Stopping};
use crate::{
    api::{ApiError, Container, Object, Pod, ProbeKind, RestartPolicy, Time, seconds, unless_gone},
    apiserver::{Deletion, Why, why},
    environment::Environment,
    runtime::{Answer, Context, Process},
};

#[derive(Clone, Debug)]
pub struct PodWorker {
    /// Init containers first.
    pub containers: Vec<ContainerWorker>,
    /// The pod as the kubelet wants the server to have it.
    pub reported: Pod,
    /// What the sync under way has yet to do, and until when its present action takes.
    pub actions: VecDeque<Action>,
    pub busy_until: Time,
    pub next_sync: Time,
    pub mount_attempts: u32,
    pub has_sandbox: bool,
    pub stopping: Option<Stopping>,
    /// How many of its troubles have had a line in the timeline.
    pub troubles_told: u8,
    /// `reported` may differ from what the server has.
    pub is_dirty: bool,
}

/// One reconcile of one pod.
pub struct PodSync<'a, 'cx> {
    pub worker: &'a mut PodWorker,
    pub object: &'a Object,
    pub pod: &'a Pod,
    pub environment: &'a Environment,
    pub now: Time,
    pub cx: &'a mut Context<'cx>,
}

impl PodWorker {
    /// Takes over a pod in whatever state its status shows: it may be new, from a dump, or on a node that has come back.
    pub fn new(object: &Object, pod: &Pod, environment: &Environment, cx: &mut Context) -> Self {
        let applications = Application::draw_all(object, pod, environment, cx);
        let mut worker = Self {
            containers: applications.into_iter().map(ContainerWorker::new).collect(),
            reported: pod.clone(),
            actions: VecDeque::new(),
            busy_until: cx.now(),
            next_sync: cx.now(),
            mount_attempts: 0,
            has_sandbox: false,
            stopping: None,
            troubles_told: 0,
            is_dirty: false,
        };
        worker.adopt(object.id, cx.now(), cx);
        worker
    }
}

impl PodSync<'_, '_> {
    /// Does all that is due, writes the status once, and sets a timer for what comes next.
    pub fn run(mut self) -> Result<(), ApiError> {
        if !self.pod.is_finished() {
            self.follow_spec();
            self.begin_stopping();
            self.advance();
            self.write_status()?;
        }
        if !self.pod.is_finished() && !self.worker.reported.is_finished() {
            self.set_timer();
        } else if self.object.meta.is_deleting() {
            let why = self.why_it_stopped();
            unless_gone(self.cx.remove(self.object.id, Deletion { propagation: None, grace: Some(0) }, why))?;
        }
        Ok(())
    }

    fn advance(&mut self) {
        while !self.worker.reported.is_finished() {
            self.watch_containers();
            if self.worker.stopping.is_some() {
                return self.finish_stopping();
            }
            if self.worker.actions.is_empty() && self.worker.next_sync <= self.now {
                self.worker.next_sync = Time::NEVER;
                self.report_containers();
                self.plan_actions();
            } else if self.worker.busy_until <= self.now
                && let Some(action) = self.worker.actions.pop_front()
            {
                self.act(action);
            } else {
                return;
            }
        }
    }

    /// Notices exits, and runs the probes that are due.
    fn watch_containers(&mut self) {
        for (place, spec) in self.pod.spec.all_containers().enumerate() {
            self.probe(place, spec);
            if self.worker.containers[place].reap(self.now) {
                self.worker.next_sync = self.now;
            }
        }
    }

    fn probe(&mut self, place: usize, spec: &Container) {
        let (now, id, pod_started) = (self.now, self.object.id, self.started());
        let ContainerWorker { application, run: Some(run), .. } = &mut self.worker.containers[place] else { return };
        let (was_ready, until) = (run.is_ready, now.min(run.process.exits - Duration::from_millis(1)));
        let poll = |it: &mut Prober, process: &Process| Some((it.kind, it.poll(spec.probe(it.kind)?, process, until)?));
        while let Some((kind, result)) = run.probers.iter_mut().find_map(|it| poll(it, &run.process)) {
            if result.answer != Answer::Ok {
                self.cx.warn(id, "Unhealthy", probe_failure(kind, result.answer));
            }
            match (kind, result.new_verdict) {
                (_, None) => {}
                (ProbeKind::Readiness, Some(true)) => run.ready_at = now,
                (ProbeKind::Readiness, Some(false)) => run.is_ready = false,
                (_, Some(true)) => {
                    run.pass_startup(application, spec, pod_started, now, now);
                    self.worker.next_sync = now;
                }
                (_, Some(false)) => {
                    run.killed_by = Some(kind);
                    run.probers.retain(|it| it.kind == ProbeKind::Readiness);
                    self.worker.next_sync = now;
                }
            }
        }
        if run.ready_at <= until {
            (run.is_ready, run.ready_at, run.unready_at) =
                (true, Time::NEVER, run.unready_at.min(now + application.ready_for));
        }
        if run.unready_at <= until {
            (run.is_ready, run.unready_at) = (false, Time::NEVER);
            run.probers.retain(|it| it.kind != ProbeKind::Readiness);
            self.cx.warn(id, "Unhealthy", why!("Readiness probe failed"));
        }
        if run.is_ready != was_ready {
            self.report_readiness(place);
        }
    }

    /// When the kubelet first saw the pod.
    pub fn started(&self) -> Time {
        self.worker.reported.status.started.unwrap_or(self.now)
    }

    pub fn deadline(&self) -> Time {
        self.pod.spec.active_deadline_seconds.map_or(Time::NEVER, |limit| self.started() + seconds(limit))
    }

    fn set_timer(&mut self) {
        let worker = &self.worker;
        let runs = worker.containers.iter().zip(self.pod.spec.all_containers());
        let runs = runs.filter_map(|(it, spec)| Some(it.run.as_ref()?.next_change(spec)));
        let own = match &worker.stopping {
            Some(stopping) => stopping.not_before.filter(|&it| it > self.now).unwrap_or(Time::NEVER),
            None if worker.actions.is_empty() => worker.next_sync.min(self.deadline()),
            None => worker.busy_until.min(self.deadline()),
        };
        match runs.fold(own, Time::min) {
            Time::NEVER => {}
            next if self.goes_on_for_ever() => self.cx.requeue_periodically(next - self.now),
            next => self.cx.requeue_at(next),
        }
    }

    /// Whether the pod is in a cycle of failures that has no end, and that alone should not keep a run going.
    fn goes_on_for_ever(&self) -> bool {
        // A Job gives up by itself, and that must be waited for.
        let enough_restarts = if self.pod.spec.restart_policy == RestartPolicy::Always { 3 } else { 21 };
        let is_failing =
            |it: &ContainerWorker| it.restart_count >= enough_restarts || it.last_exit.is_none() && it.error.is_some();
        let has_an_end =
            self.worker.stopping.is_some() || self.deadline() < Time::NEVER && !self.object.is_deployer_pod();
        !has_an_end
            && (self.worker.containers.iter().any(is_failing)
                || !self.worker.has_sandbox && self.worker.mount_attempts > 0)
    }
}

fn probe_failure(kind: ProbeKind, answer: Answer) -> Why {
    why!(match (kind, answer == Answer::Hung) {
        (ProbeKind::Startup, false) => "Startup probe failed: connection refused",
        (ProbeKind::Startup, true) => "Startup probe failed: context deadline exceeded",
        (ProbeKind::Readiness, false) => "Readiness probe failed: connection refused",
        (ProbeKind::Readiness, true) => "Readiness probe failed: context deadline exceeded",
        (ProbeKind::Liveness, false) => "Liveness probe failed: connection refused",
        (ProbeKind::Liveness, true) => "Liveness probe failed: context deadline exceeded",
    })
}

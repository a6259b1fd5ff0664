//! What a kubelet knows about one container: its present run, its last one, and its back-offs.

use std::{sync::Arc, time::Duration};

use super::{
    application::{Application, NEVER, Role, SECOND},
    prober::Prober,
};
use crate::{
    api::{Container, ProbeKind, RestartPolicy, Terminated, Text, Time, Waiting, WaitingReason},
    environment::Stuck,
    runtime::Process,
};

#[derive(Clone, Debug)]
pub struct ContainerWorker {
    pub application: Application,
    pub run: Option<Run>,
    /// How its last run ended, and the one before.
    pub last_exit: Option<Arc<Terminated>>,
    pub exit_before: Option<Arc<Terminated>>,
    pub restart_count: u32,
    /// Why the last attempt to start it failed.
    pub error: Option<Waiting>,
    pub restart_back_off: Duration,
    pub is_pulled: bool,
    /// When its pull last failed, and how long the next must wait.
    pub pull_back_off: Option<(Time, Duration)>,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub process: Process,
    pub exit_code: i32,
    pub is_out_of_memory: bool,
    /// The probe that has failed, so that it must be stopped.
    pub killed_by: Option<ProbeKind>,
    /// It has passed its startup probe, or has none.
    pub has_started: bool,
    pub is_ready: bool,
    /// When the scenario's `ready_in` and `ready_for` make it ready, and unready.
    pub ready_at: Time,
    pub unready_at: Time,
    pub probers: Vec<Prober>,
}

impl ContainerWorker {
    pub fn new(application: Application) -> Self {
        Self {
            application,
            run: None,
            last_exit: None,
            exit_before: None,
            restart_count: 0,
            error: None,
            restart_back_off: Duration::ZERO,
            is_pulled: false,
            pull_back_off: None,
        }
    }

    pub fn role(&self) -> Role {
        self.application.role
    }

    /// Whether it has yet to run, or has exited and is to run again.
    pub fn should_start(&self, policy: RestartPolicy) -> bool {
        match (&self.last_exit, self.role(), policy) {
            _ if self.run.is_some() => false,
            (None, ..) | (_, Role::Sidecar, _) | (_, Role::Main, RestartPolicy::Always) => true,
            (_, _, RestartPolicy::Never) => false,
            (Some(exit), ..) => exit.exit_code != 0,
        }
    }

    /// Starts its application. Liveness and startup probes tick from the start of the pod.
    pub fn start(&mut self, place: usize, spec: &Container, pod_started: Time, now: Time) -> &mut Run {
        let application = &self.application;
        let listens = now + application.listens_in;
        let (hangs, exits) = (listens + application.listens_for, now + application.exits_in);
        let mut run = Run {
            process: Process { container: place, started: now, listens, hangs, closes: Time::NEVER, exits },
            exit_code: application.exit_code,
            is_out_of_memory: application.runs_out_of_memory,
            killed_by: None,
            has_started: false,
            is_ready: false,
            ready_at: application.ready_in.map_or(Time::NEVER, |it| now + it),
            unready_at: Time::NEVER,
            probers: Vec::new(),
        };
        if spec.startup_probe.is_some() && application.ready_in.is_none() {
            run.add_prober(ProbeKind::Startup, spec, pod_started, None);
            for prober in &mut run.probers {
                prober.skip_until(now);
            }
        } else {
            run.pass_startup(application, spec, pod_started, now + SECOND, now);
        }
        (self.error, self.is_pulled) = (None, true);
        self.run.insert(run)
    }

    /// Notes that its application has exited, if it has by now.
    pub fn reap(&mut self, now: Time) -> bool {
        let Some(run) = self.run.take_if(|run| run.process.exits <= now) else { return false };
        let mut exit = Terminated {
            killed_by: run.killed_by,
            ..Terminated::new(run.exit_code, Some(run.process.started), run.process.exits)
        };
        if run.is_out_of_memory {
            exit.reason = Text::new_static(Terminated::OUT_OF_MEMORY);
        }
        self.exit_before = self.last_exit.replace(Arc::new(exit));
        if self.application.stuck == Some(Stuck::CrashLoopBackOff) {
            self.error = Some(WaitingReason::CrashLoopBackOff.into());
        }
        true
    }
}

impl Run {
    /// A probe whose port does not exist gives no result at all, so it gets no prober.
    pub fn add_prober(&mut self, kind: ProbeKind, spec: &Container, phase: Time, verdict: Option<bool>) {
        if let Some(probe) = spec.probe(kind).filter(|_| spec.unknown_probe_port(kind).is_none()) {
            self.probers.push(Prober::new(kind, probe, phase, self.process.started, verdict));
        }
    }

    /// Begins the other two probes. The readiness probe first runs at `first_readiness`, whatever its period.
    pub fn pass_startup(
        &mut self,
        application: &Application,
        spec: &Container,
        pod_started: Time,
        first_readiness: Time,
        now: Time,
    ) {
        self.has_started = true;
        self.probers.clear();
        self.add_prober(ProbeKind::Liveness, spec, pod_started, Some(true));
        for prober in &mut self.probers {
            prober.skip_until(now);
        }
        match (application.ready_in, &spec.readiness_probe) {
            (Some(_), _) => {}
            (None, Some(_)) => self.add_prober(ProbeKind::Readiness, spec, first_readiness, Some(false)),
            (None, None) if application.role == Role::Init => {}
            (None, None) => self.ready_at = now,
        }
    }

    /// Makes it a run that has been serving all along.
    pub fn assume_ready(&mut self, application: &Application, spec: &Container, now: Time) {
        (self.has_started, self.is_ready, self.ready_at, self.unready_at) =
            (true, true, Time::NEVER, now + application.ready_for);
        let healthy = application.stuck.is_some() || application.runs_out_of_memory;
        let runs_for = if healthy || application.exits_in == NEVER {
            NEVER
        } else {
            application.exits_in.saturating_sub(application.ready_in.unwrap_or_default())
        };
        self.process = Process {
            listens: self.process.started,
            hangs: now + application.listens_for,
            exits: now + runs_for,
            ..self.process
        };
        self.is_out_of_memory = false;
        self.probers.clear();
        self.add_prober(ProbeKind::Liveness, spec, self.process.started, Some(true));
        if application.ready_in.is_none() {
            self.add_prober(ProbeKind::Readiness, spec, self.process.started, Some(true));
        }
    }

    /// When something next happens to it.
    pub fn next_change(&self, spec: &Container) -> Time {
        let probes = self.probers.iter().filter_map(|it| it.next(spec.probe(it.kind)?, &self.process));
        probes.map(|it| it.1).chain([self.ready_at, self.unready_at]).fold(self.process.exits, Time::min)
    }
}

//! A scenario being run: the cluster, and around it the steps, faults and expectations, each at its time.

mod builder;
mod control_plane;
mod endpoints;
mod expectations;
pub mod extensions;
mod failure;
mod faults;
pub mod invariants;
mod judging;
mod limits;
mod metrics;
mod outcome;
mod pins;
mod populate;
mod query;
mod saving;
mod scenario;
mod serving;
mod setup;
mod steps;
mod strike;
mod succession;
mod traffic;
#[cfg(test)]
mod upstream_tables;
mod waiting;

pub use builder::{Builder, Rollout, Workload};
pub use endpoints::Listing;
pub use expectations::Verdict;
pub use failure::Failure;
pub use limits::{INTERRUPT, is_interrupted, take_interrupt};
pub use metrics::{Outage, OverSurge, WorkloadMetrics};
pub use scenario::Scenario;
#[cfg(feature = "serve")]
pub use serving::RequestSteps;
pub use steps::Run;
pub use succession::Succession;
pub use traffic::ServiceTraffic;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use endpoints::Endpoints;
use extensions::Extensions;
use faults::FaultEdge;
use invariants::{Moment, Monitor};
use limits::Limits;
use metrics::Metrics;
use waiting::Waiting;

use crate::{
    api::{Id, Kind, Object, Time, annotation::SCHEDULED_FOR},
    clients::{Command, Tools},
    manifest::Error,
    runtime::Cluster,
    scenario::{CompiledScenario, Step},
    workloads::{Counts, workload_of},
};

/// A run of a scenario. It is a plain value: a clone goes on from the same moment, on its own.
#[derive(Clone)]
pub struct Simulation {
    pub(crate) compiled: Arc<CompiledScenario>,
    pub(crate) extensions: Arc<Extensions>,
    pub(super) seed: u64,
    pub(crate) cluster: Cluster,
    pub(crate) tools: Tools,
    pub(crate) metrics: Metrics,
    endpoints: Endpoints,
    /// The scenario's, and any added since.
    pub(crate) steps: Arc<Vec<Step>>,
    /// In the order in which they started.
    pub(crate) runs: Vec<Run>,
    /// The places in `runs` of those that have ended, in that order.
    pub(crate) ended: Vec<usize>,
    pub(crate) failures: Vec<Failure>,
    pub(crate) fault_log: Vec<FaultEdge>,
    pub(crate) until: Option<Time>,
    pub(crate) end: Option<End>,
    /// When the last write was made, or the last command ended.
    pub(crate) last_change: Time,
    pub(crate) monitor: Option<Box<Monitor>>,
    /// An operator that is another program has yet to hear of some change, or to get some write done.
    pub(crate) is_operator_behind: bool,
    /// What the user's controllers have created before the start, where no fault reaches them.
    pub(crate) created_early: Arc<[(&'static str, Id)]>,
    waiting: Waiting,
    actions: BTreeSet<(Time, Action)>,
    active_faults: Vec<usize>,
    /// For each "always" expectation that has not failed: its place, and why it could not be judged yet, if so.
    standing_expectations: Vec<(usize, Option<&'static str>)>,
    /// How many writes have been looked at.
    seen: usize,
    /// How many times there has been a choice of work in this instant, if any pin cares.
    turn: u32,
    limits: Limits,
}

/// In the order in which they happen within an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    EndFault(usize, Option<Id>),
    BeginFault(usize),
    Resync(usize),
    /// A step, and how many more times it runs.
    Step(usize, u32),
    Expect(usize),
    /// Only makes the clock stop.
    Pause,
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Until,
    /// Nothing more will happen.
    AtRest,
    /// Only retries, restarts and polls go on, and they change nothing.
    OnlyRetries,
    /// An invariant has found that it would never come to rest.
    Restless,
    /// It went past a limit, and says which.
    Limit(String),
}

impl Simulation {
    /// The time since the start.
    pub fn elapsed(&self) -> Duration {
        self.cluster.now() - self.start()
    }

    /// The steps and expectations that have not gone as the scenario says, so far.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    pub(crate) fn start(&self) -> Time {
        self.compiled.start.time
    }

    /// Does the smallest piece of work: one delivery, reconcile, command or move of the clock. Returns false at the end,
    /// which may be [a limit](Self::within_limits).
    pub fn step(&mut self) -> bool {
        if self.end.is_some() {
            return false;
        }
        if self.cluster.is_settled() {
            self.step_when_settled();
        } else {
            self.follow_pins();
            self.cluster.work();
        }
        self.read_journal();
        if let Err(limit) = self.limits.check(&self.cluster) {
            self.end = Some(End::Limit(limit));
        }
        if self.monitor.is_some() {
            self.monitor(Moment::Worked);
        }
        self.end.is_none()
    }

    pub(crate) fn run_to_end(&mut self) {
        while self.step() {}
    }

    /// Runs until all that happens at `time` has happened.
    pub(crate) fn pause_at(&mut self, time: Time) {
        self.actions.insert((time, Action::Pause));
        while self.actions.contains(&(time, Action::Pause)) && self.step() {}
    }

    /// Tells a run that was cut off from one that has ended by itself, or goes on.
    ///
    /// # Errors
    /// If it has gone past a limit on pods or work.
    pub fn within_limits(&self) -> Result<(), Error> {
        if let Some(End::Limit(limit)) = &self.end { Err(Error::new(limit)) } else { Ok(()) }
    }

    /// Adds a step at a time that has not passed, and lets a run that has ended go on. Returns its number.
    pub(crate) fn add_step(&mut self, at: Duration, command: Command) -> u32 {
        self.actions.insert(((self.start() + at).max(self.cluster.now()), Action::Step(self.steps.len(), 0)));
        Arc::make_mut(&mut self.steps).push(Step { at, command, fails: false, every: Duration::ZERO, count: 1 });
        self.end.take_if(|end| !matches!(end, End::Limit(_)));
        self.steps.len() as u32
    }

    /// Drops `until` and the steps, faults and expectations still to come, and lets a run that has ended go on.
    pub(crate) fn leave_alone(&mut self) {
        self.actions.retain(|(_, action)| matches!(action, Action::EndFault(..) | Action::Resync(_)));
        self.standing_expectations.clear();
        if !self.compiled.expectations.is_empty() {
            Arc::make_mut(&mut self.compiled).expectations.clear();
        }
        (self.until, self.cluster.tap, self.monitor) = (None, None, None);
        self.end.take_if(|end| *end == End::Until);
    }

    /// Drops what has been shown, so that a streamed run needs no more memory as it goes.
    pub(crate) fn forget(&mut self) {
        self.cluster.forget();
        self.metrics.forget();
        self.endpoints.forget();
        if self.waiting.is_empty() {
            self.runs.clear();
            self.ended.clear();
        }
    }

    /// The metrics of the workloads that no other workload controls. Deleted ones count, apart from a CronJob's Jobs.
    pub(crate) fn workloads(&self) -> impl Iterator<Item = (&Arc<Object>, &WorkloadMetrics)> {
        let server = self.cluster.server();
        let is_past_run = |it: &Object| it.meta.annotations.has(SCHEDULED_FOR) && server.store().get(it.id).is_none();
        let on_top = move |metrics: &&WorkloadMetrics| {
            workload_of(server, metrics.workload).is_some_and(|top| top.id == metrics.workload && !is_past_run(top))
        };
        self.metrics.all().iter().filter(on_top).filter_map(|metrics| Some((server.known(metrics.workload)?, metrics)))
    }

    pub(crate) fn counts_of(&self, workload: &Object) -> Counts {
        let on_top = self
            .metrics
            .get(workload.id)
            .filter(|_| workload.meta.controller().is_none() || workload.replica_set().is_none());
        on_top.map_or_else(
            || Counts::of(workload.wanted_pods(), [workload.id], self.cluster.store(), self.cluster.now()),
            |metrics| metrics.now,
        )
    }

    /// Waiting commands look first, then this instant's steps run one by one, and then the clock moves.
    fn step_when_settled(&mut self) {
        let ended = self.ended.len();
        if !self.waiting.is_empty() {
            let due = self.waiting.take_due(self.cluster.now());
            self.poll(due, |_| true);
        }
        if !self.cluster.is_settled() {
            return;
        }
        self.metrics.settle(self.cluster.server());
        match self.actions.first() {
            Some(&(time, action)) if time <= self.cluster.now() => {
                self.actions.pop_first();
                self.act(action);
            }
            // Whoever waits for a command to end must find the clock where it ended.
            _ if self.ended.len() > ended => {}
            _ => self.move_clock(),
        }
    }

    fn act(&mut self, action: Action) {
        let now = self.cluster.now();
        if action == Action::Pause {
            return;
        }
        self.last_change = now;
        self.monitor(Moment::Stirred);
        match action {
            Action::Pause => {}
            Action::Step(index, more) => {
                self.actions
                    .extend(more.checked_sub(1).map(|more| (now + self.steps[index].every, Action::Step(index, more))));
                self.start_step(index);
            }
            Action::Expect(index) => self.judge(index),
            Action::BeginFault(index) => self.begin_fault(index),
            Action::EndFault(index, victim) => self.end_fault(index, victim),
            Action::Resync(index) => self.fault_targets(index).into_iter().for_each(|name| self.cluster.resync(name)),
        }
    }

    fn move_clock(&mut self) {
        /// Crash loops and their echoes can go on for ever. After this long with nothing else, the run ends.
        const PATIENCE: Duration = Duration::from_secs(2 * 86_400);
        let alarm = self.waiting.next_alarm();
        let planned = self.waiting.next_timeout().into_iter().chain(self.actions.first().map(|it| it.0)).min();
        self.cluster.follow_schedules(self.until.is_some() || planned.is_some());
        let next = alarm.into_iter().chain(planned).chain(self.cluster.next_timer()).min();
        // When something last happened that was neither a retry nor a poll.
        let stirred = self.cluster.last_activity().max(self.runs.last().map_or(self.start(), |run| run.started));
        // A command's retry comes every few seconds, and may be what a change of counts has just made possible.
        let retry = if alarm.is_some() { self.last_change + Duration::from_secs(10) } else { stirred };
        let is_only_echo = |next: Time| {
            next > retry && self.cluster.only_periodic(next - stirred).unwrap_or(next - stirred > PATIENCE)
        };
        match (next, self.until) {
            (next, Some(until)) if next.is_none_or(|next| next >= until) => {
                self.cluster.advance(until - Duration::from_millis(1));
                self.finish(End::Until);
            }
            (Some(next), until) if until.is_some() || planned.is_some() || !is_only_echo(next) => {
                self.cluster.advance(next);
                self.turn = 0;
            }
            (Some(_), _) => self.finish(End::OnlyRetries),
            (None, _) => self.finish(End::AtRest),
        }
    }

    fn finish(&mut self, end: End) {
        self.end = Some(end);
        self.judge_at_end();
        self.monitor(Moment::End);
    }

    /// When the run ended, as its figures count: at `until`, or else with the last change.
    pub(crate) fn end_time(&self) -> Time {
        match (&self.end, self.until) {
            (Some(End::Until), Some(until)) => until,
            (Some(_), _) => self.last_change,
            (None, _) => self.cluster.now(),
        }
    }

    /// Brings the metrics, the standing expectations and the watching commands up to date with the latest writes.
    fn read_journal(&mut self) {
        let server = self.cluster.server();
        let before = std::mem::replace(&mut self.seen, server.journal().len());
        let fresh = server.journal().since(before);
        if fresh.is_empty() {
            return;
        }
        self.last_change = server.now();
        fresh.iter().for_each(|entry| self.metrics.read(server, entry));
        self.metrics.measure(server);
        if !self.endpoints.services.is_empty() || server.store().count(Kind::Service) > 0 {
            let objects = fresh.iter().filter_map(|entry| server.known(entry.object));
            for object in objects.filter(|it| matches!(it.built_in_kind(), Kind::Service | Kind::EndpointSlice)) {
                self.endpoints.read(server, object, server.now());
            }
        }
        let changed: Vec<Id> = fresh.iter().filter(|_| !self.waiting.is_empty()).map(|entry| entry.object).collect();
        self.judge_standing();
        self.monitor(Moment::Written(before));
        if !changed.is_empty() {
            let concerned = self.waiting.hear_of(&changed);
            self.poll(concerned, |task| changed.iter().any(|&id| task.watches(id)));
        }
    }
}

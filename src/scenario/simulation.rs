//! A scenario being run: the cluster, and around it the steps, faults and expectations, each at its time.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    Counts, Failure, Gauge, Plan, Run, Scenario, Step,
    compile::error_in,
    expect::Verdict,
    fault,
    file::{FaultKind, Order, When},
    gauge::Gauges,
    invariants::{Moment, Monitor},
    limits::Limits,
    start,
};
use crate::{
    api::{Id, Object, Time, source::Error},
    clients::{Command, Tools},
    controllers,
    engine::Cluster,
};

/// A run of a scenario. It is a plain value: a clone goes on from the same moment, on its own.
#[derive(Clone)]
pub struct Simulation {
    pub(crate) plan: Arc<Plan>,
    pub(super) seed: u64,
    pub(crate) cluster: Cluster,
    pub(crate) tools: Tools,
    pub(crate) gauges: Gauges,
    /// The scenario's, and any added since.
    pub(crate) steps: Vec<Step>,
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
    pub(super) waiting: Vec<usize>,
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

/// A controller's fault as it began or ended.
#[derive(Clone, Copy)]
pub struct FaultEdge {
    pub time: Time,
    /// How many writes there had been.
    pub writes: usize,
    /// Its place in the file.
    pub fault: usize,
    pub began: bool,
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

impl Scenario {
    /// Starts a run, at time zero.
    pub fn start(&self) -> Result<Simulation, Error> {
        let plan = &self.plan;
        let mut cluster = Cluster::new(self.seed, plan.start.time - start::WARM_UP);
        controllers::install(&mut cluster, &plan.environment);
        plan.folder.own.controllers.iter().for_each(|own| (own.install)(&mut cluster));
        let mut tools = Tools::default();
        tools.kubernetes = plan.file.cluster.kubernetes.map(|version| version.0.0);
        if let Some(minor) = tools.kubernetes.filter(|&minor| minor != 34) {
            tools.notes.push(format!(
                "the APIs served are those of Kubernetes 1.{minor}, but the controllers behave as in 1.34"
            ));
        }
        start::populate(plan, &mut cluster, &mut tools)?;
        cluster.shuffled = plan.file.cluster.order == Some(Order::Shuffled);
        for (name, latency) in &plan.file.latency {
            let controllers = fault::controllers(&cluster, name)
                .map_err(|it| error_in(plan.source.as_ref(), "latency", 0, name, it))?;
            controllers.into_iter().for_each(|name| cluster.afflict(name, |troubles| troubles.latency = latency.0));
        }
        let faults = plan.file.fault.iter().map(|it| ("fault", &it.controller)).enumerate();
        let pins = plan.file.pin.iter().map(|it| ("pin", &it.controller)).enumerate();
        for (index, (table, name)) in faults.chain(pins) {
            let known = name.as_ref().map(|name| fault::controllers(&cluster, name)).transpose();
            known.map_err(|it| error_in(plan.source.as_ref(), table, index, "controller", it))?;
        }
        Ok(Simulation::new(plan.clone(), self.seed, cluster, tools))
    }

    /// Runs it to its end. A run that goes past a limit on pods or work is an error.
    pub fn run(&self) -> Result<Simulation, Error> {
        let mut simulation = self.start()?;
        simulation.run_to_end();
        simulation.within_limits().map(|()| simulation)
    }
}

impl Simulation {
    fn new(plan: Arc<Plan>, seed: u64, cluster: Cluster, tools: Tools) -> Self {
        let start = plan.start.time;
        let steps = plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, it)| it.count > 0)
            .map(|(index, it)| (start + it.at, Action::Step(index, it.count - 1)));
        let faults =
            plan.file.fault.iter().enumerate().map(|(index, it)| (start + it.at.get(), Action::BeginFault(index)));
        let (mut actions, mut standing_expectations): (BTreeSet<_>, _) = (steps.chain(faults).collect(), Vec::new());
        for (index, expectation) in plan.expectations.iter().enumerate() {
            match expectation.when {
                When::At(time) => drop(actions.insert((start + time, Action::Expect(index)))),
                When::Always => standing_expectations.push((index, Some("there is no such object"))),
                When::End => {}
            }
        }
        let mut simulation = Self {
            steps: plan.steps.clone(),
            until: plan.until.map(|until| start + until),
            seen: cluster.server().journal().len(),
            plan,
            seed,
            cluster,
            tools,
            actions,
            standing_expectations,
            last_change: start,
            gauges: Gauges::default(),
            runs: Vec::new(),
            ended: Vec::new(),
            failures: Vec::new(),
            fault_log: Vec::new(),
            end: None,
            monitor: None,
            waiting: Vec::new(),
            active_faults: Vec::new(),
            turn: 0,
            limits: Limits::default(),
        };
        let server = simulation.cluster.server();
        server
            .store()
            .everything()
            .filter(|it| it.class().is_workload())
            .for_each(|it| _ = simulation.gauges.touch(server, it.id));
        simulation.gauges.measure(server);
        simulation.judge_standing();
        simulation.monitor = Monitor::of(&simulation);
        simulation.monitor(Moment::Start);
        while let Some(&(_, action)) =
            simulation.actions.first().filter(|it| it.0 == start && matches!(it.1, Action::BeginFault(_)))
        {
            simulation.actions.pop_first();
            simulation.act(action);
        }
        simulation
    }

    /// The time since the start.
    pub fn elapsed(&self) -> Duration {
        self.cluster.now() - self.start()
    }

    /// The steps and expectations that have not gone as the scenario says, so far.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    pub(crate) fn start(&self) -> Time {
        self.plan.start.time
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
        self.steps.push(Step { at, command, fails: false, every: Duration::ZERO, count: 1 });
        self.end.take_if(|end| !matches!(end, End::Limit(_)));
        self.steps.len() as u32
    }

    /// Drops `until` and the steps, faults and expectations still to come, and lets a run that has ended go on.
    pub(crate) fn leave_alone(&mut self) {
        self.actions.retain(|(_, action)| matches!(action, Action::EndFault(..) | Action::Resync(_)));
        self.standing_expectations.clear();
        if !self.plan.expectations.is_empty() {
            Arc::make_mut(&mut self.plan).expectations.clear();
        }
        (self.until, self.cluster.tap, self.monitor) = (None, None, None);
        self.end.take_if(|end| *end == End::Until);
    }

    /// Drops what has been shown, so that a streamed run needs no more memory as it goes.
    pub(crate) fn forget(&mut self) {
        self.cluster.forget();
        self.gauges.forget();
        if self.waiting.is_empty() {
            self.runs.clear();
            self.ended.clear();
        }
    }

    /// The gauges of the workloads that no other workload controls, deleted ones included.
    pub(crate) fn workloads(&self) -> impl Iterator<Item = (&Arc<Object>, &Gauge)> {
        let server = self.cluster.server();
        let on_top =
            |gauge: &&Gauge| super::workload_of(server, gauge.workload).is_some_and(|top| top.id == gauge.workload);
        self.gauges.all().iter().filter(on_top).filter_map(|gauge| Some((server.known(gauge.workload)?, gauge)))
    }

    pub(crate) fn counts_of(&self, workload: &Object) -> Counts {
        let on_top = self
            .gauges
            .get(workload.id)
            .filter(|_| workload.meta.controller().is_none() || workload.replica_set().is_none());
        on_top.map_or_else(
            || Counts::of(workload, [workload.id], self.cluster.store(), self.cluster.now()),
            |gauge| gauge.now,
        )
    }

    /// Waiting commands look first, then this instant's steps run one by one, and then the clock moves.
    fn step_when_settled(&mut self) {
        self.poll(|_| true);
        if !self.cluster.is_settled() {
            return;
        }
        self.gauges.settle(self.cluster.server());
        match self.actions.first() {
            Some(&(time, action)) if time <= self.cluster.now() => {
                self.actions.pop_first();
                self.act(action);
            }
            _ => self.move_clock(),
        }
    }

    fn act(&mut self, action: Action) {
        let (plan, now) = (self.plan.clone(), self.cluster.now());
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
            Action::BeginFault(index) => {
                let fault = &plan.file.fault[index];
                let victim = if fault.kind.hits_controller() { None } else { fault::strike(&mut self.cluster, fault) };
                if let Some(object) = fault.object.as_ref().filter(|_| victim.is_none()) {
                    let kind = fault.kind.name();
                    self.tools.note(format!("fault {} (`{kind}`) found nothing to hit in {object}", index + 1));
                }
                self.actions.extend(fault.lasts.map(|lasts| (now + lasts.get(), Action::EndFault(index, victim))));
                self.set_fault(index, true);
            }
            Action::EndFault(index, victim) => {
                let kind = plan.file.fault[index].kind;
                victim
                    .filter(|_| kind != FaultKind::KillPod)
                    .into_iter()
                    .for_each(|it| fault::set_health(&mut self.cluster, kind, it, true));
                self.actions.extend(
                    (kind == FaultKind::MissedEvents).then_some((now + fault::RESYNC_AFTER, Action::Resync(index))),
                );
                self.set_fault(index, false);
            }
            Action::Resync(index) => self.sufferers(index).into_iter().for_each(|name| self.cluster.resync(name)),
        }
    }

    /// Whether some controller suffers a fault now.
    pub(super) fn is_under_fault(&self) -> bool {
        !self.active_faults.is_empty()
    }

    pub(super) fn sufferers(&self, fault: usize) -> Vec<&'static str> {
        self.plan.file.fault[fault]
            .controller
            .as_ref()
            .and_then(|name| fault::controllers(&self.cluster, name).ok())
            .unwrap_or_default()
    }

    fn set_fault(&mut self, index: usize, active: bool) {
        if !self.plan.file.fault[index].kind.hits_controller() {
            return;
        }
        let (time, writes) = (self.cluster.now(), self.cluster.server().journal().len());
        self.fault_log.push(FaultEdge { time, writes, fault: index, began: active });
        self.active_faults.retain(|&other| other != index);
        self.active_faults.extend(active.then_some(index));
        for name in self.sufferers(index) {
            let own: Vec<_> = self
                .active_faults
                .iter()
                .filter(|&&it| self.sufferers(it).contains(&name))
                .map(|&it| &self.plan.file.fault[it])
                .collect();
            self.cluster.afflict(name, |troubles| fault::afflict(troubles, own.into_iter()));
        }
    }

    fn move_clock(&mut self) {
        /// Crash loops and their echoes can go on for ever. After this long with nothing else, the run ends.
        const PATIENCE: Duration = Duration::from_secs(2 * 86_400);
        let alarms = || self.unfinished().filter_map(|run| Some((run.task.alarm()?, run.task.is_periodic())));
        let planned = alarms()
            .filter(|(_, periodic)| !periodic)
            .map(|(time, _)| time)
            .chain(self.actions.first().map(|it| it.0))
            .min();
        let next = alarms().map(|(time, _)| time).chain(planned).chain(self.cluster.next_timer()).min();
        // When something last happened that was neither a retry nor a poll.
        let stirred = self.cluster.last_activity().max(self.runs.last().map_or(self.start(), |run| run.started));
        // A command's retry comes every few seconds, and may be what a change of counts has just made possible.
        let retry = if alarms().next().is_some() { self.last_change + Duration::from_secs(10) } else { stirred };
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
        let plan = self.plan.clone();
        for (index, early) in std::mem::take(&mut self.standing_expectations) {
            self.failures.extend(early.map(|reason| plan.expectations[index].failure(index, self.elapsed(), reason)));
        }
        (0..plan.expectations.len())
            .filter(|&index| plan.expectations[index].when == When::End)
            .for_each(|index| self.judge(index));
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

    fn judge(&mut self, index: usize) {
        let expectation = &self.plan.expectations[index];
        let seen = match expectation.judge(self) {
            Verdict::Holds => return,
            Verdict::Fails(seen) => seen,
            Verdict::Early(reason) => reason.into(),
        };
        self.failures.push(expectation.failure(index, self.end_time() - self.start(), &seen));
    }

    fn judge_standing(&mut self) {
        let mut standing = std::mem::take(&mut self.standing_expectations);
        standing.retain_mut(|(index, early)| {
            let expectation = &self.plan.expectations[*index];
            match expectation.judge(self) {
                Verdict::Holds => *early = None,
                Verdict::Early(reason) => *early = early.and(Some(reason)),
                Verdict::Fails(seen) => {
                    self.failures.push(expectation.failure(*index, self.elapsed(), &seen));
                    return false;
                }
            }
            true
        });
        self.standing_expectations = standing;
    }

    /// Brings the gauges, the standing expectations and the watching commands up to date with the latest writes.
    fn read_journal(&mut self) {
        let server = self.cluster.server();
        let before = std::mem::replace(&mut self.seen, server.journal().len());
        let fresh = server.journal().since(before);
        if fresh.is_empty() {
            return;
        }
        self.last_change = server.now();
        fresh.iter().for_each(|entry| self.gauges.read(server, entry));
        self.gauges.measure(server);
        let changed: Vec<Id> = fresh.iter().filter(|_| !self.waiting.is_empty()).map(|entry| entry.object).collect();
        self.judge_standing();
        self.monitor(Moment::Written(before));
        self.poll(|task| changed.iter().any(|&id| task.watches(id)));
    }

    fn follow_pins(&mut self) {
        let (now, pins) = (self.elapsed(), &self.plan.file.pin);
        if !pins.iter().any(|pin| pin.at.get() == now) {
            return;
        }
        let choices = self.cluster.choices();
        self.turn += u32::from(choices.len() > 1);
        let Some(pin) = pins.iter().find(|pin| pin.at.get() == now && pin.turn == self.turn && choices.len() > 1)
        else {
            return;
        };
        let named = |key: Id| self.cluster.server().known(key).map(|object| object.short_path());
        let meant = pin.controller.as_ref().map(|name| fault::controllers(&self.cluster, name).unwrap_or_default());
        let is_meant = |own: Option<&str>| {
            own.zip(meant.as_ref()).map_or(own.is_none() && meant.is_none(), |(own, meant)| meant.contains(&own))
        };
        let same_controller =
            || choices.iter().filter(|it| is_meant(it.controller) && it.key.is_some() == pin.object.is_some());
        // A generated name may be another in a later release, and then the controller's first key stands in.
        if let Some(&choice) =
            same_controller().find(|it| it.key.and_then(named) == pin.object).or(same_controller().next())
        {
            self.cluster.prefer(choice);
        }
    }
}

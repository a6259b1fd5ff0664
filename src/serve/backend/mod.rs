//! The simulation behind a server, with its clock and its watch cache. One thread owns all of it.

mod operator;

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::Notify;

use super::{
    clock::{Clock, Pace},
    events::Events,
    link::Link,
    watch_cache::WatchCache,
};
use crate::{
    analysis,
    api::{ApiError, FieldConflict, StatusReason, Time, human_duration},
    apiserver::{
        Actor, ApiServer, Write, custom,
        rest::{self, Resource, Written},
        why,
    },
    clients::Curl,
    manifest::Error,
    report,
    scenario::file::{File, Step},
    simulation::{RequestSteps, Simulation},
    workloads::{MAX_PODS, check_size},
};

pub type Shared = Rc<RefCell<Backend>>;
/// Is told what the person at the terminal should know.
pub type Notes = Box<dyn Fn(&str) + Send>;

/// `why` knows at least this many of the latest writes, and [`WRITES_EACH`] more for each object.
const WRITES_KEPT: usize = 20_000;
const WRITES_EACH: usize = 20;
/// After this many different requests, new ones are named without their object.
const MOST_TITLES: usize = 20_000;
/// How long the simulation runs before connections get a turn.
const SLICE: Duration = Duration::from_millis(50);

pub struct Backend {
    pub simulation: Simulation,
    pub cache: WatchCache,
    pub events: Events,
    pub clock: Clock,
    /// The scenario with a step for each write so far, if those are being kept. Its Secrets are not yet hidden.
    pub recording: Option<File>,
    /// Wakes the task that follows the clock, when a timer has been set for before `alarm`.
    pub earlier_timer: Rc<Notify>,
    pub alarm: Option<Time>,
    /// It is there if the only client is an operator under test. That one's driver then moves the clock.
    pub link: Option<Link>,
    requests: RequestSteps,
    has_forgotten: bool,
    notes: Notes,
    /// How many of the simulation's notes and failures have been told.
    told: (usize, usize),
}

impl Backend {
    pub fn new(mut simulation: Simulation, pace: Pace, recording: Option<File>, notes: Notes) -> Self {
        let mut objects: Vec<_> = simulation.cluster.store().everything().cloned().collect();
        objects.sort_by_key(|object| object.meta.resource_version);
        let (start, entry) = (simulation.start(), simulation.cluster.server().journal().next_id());
        let writes = objects.into_iter().map(|object| Write { entry, object, removed: false });
        simulation.cluster.tap = Some(writes.collect());
        let mut backend = Self {
            simulation,
            cache: WatchCache::default(),
            events: Events::default(),
            clock: Clock::new(pace, start),
            recording,
            earlier_timer: Rc::default(),
            alarm: None,
            link: None,
            requests: RequestSteps::default(),
            has_forgotten: false,
            notes,
            told: (0, 0),
        };
        backend.publish();
        backend
    }

    pub fn server(&self) -> &ApiServer {
        self.simulation.cluster.server()
    }

    pub fn now(&self) -> Time {
        self.server().now()
    }

    /// The version that a list of this resource has now.
    pub fn version(&self, resource: &Resource) -> u64 {
        if resource.is_event() { self.events.version } else { self.server().journal().len() as u64 }
    }

    /// Runs until all that is due by `time` has happened, or for one [`SLICE`]. Returns whether there is no more to do.
    pub fn run_toward(&mut self, time: Time) -> bool {
        let began = Instant::now();
        while self.simulation.limit().is_none() {
            self.simulation.run_instant(time);
            self.publish();
            if let Some(limit) = self.simulation.limit() {
                (self.notes)(&stopped(limit));
            } else if self.now() >= time {
                break;
            } else if began.elapsed() > SLICE {
                return false;
            }
        }
        true
    }

    /// One slice of a jump to `time`, from which the clock then goes on. Returns whether there is no more to do.
    pub fn skip_toward(&mut self, time: Time) -> bool {
        let is_done = self.run_toward(time);
        self.clock.set(self.now());
        self.earlier_timer.notify_one();
        is_done
    }

    /// Brings the simulation up to the clock. If it cannot keep up, the clock waits for it.
    pub fn catch_up(&mut self) {
        if self.link.is_some() {
            return;
        }
        if !self.run_toward(self.clock.now()) || self.simulation.limit().is_some() {
            self.clock.set(self.now());
        }
    }

    /// Lets the controllers finish their work of this instant, and starts no step.
    pub fn settle(&mut self) {
        while !self.simulation.cluster.is_settled() && self.simulation.step() {}
        self.publish();
    }

    /// Carries out a write, and lets the controllers answer it.
    pub fn write(&mut self, write: rest::Write) -> Result<Written, ApiError> {
        let now = self.now();
        let path = format!("{}/{}", write.target.resource.singular(), write.target.name);
        let written = match self.link.as_mut().map(|link| (link.actor, link.fate_of(&write, now))) {
            None => self.write_as_step(write),
            Some((actor, fate)) => self.write_as_operator(actor, fate, write),
        };
        // The reply is the real server's, so what rollsim has to add goes to the terminal.
        let notes = match &written {
            Ok(written) => custom::not_run(&written.object),
            Err(error) => error.conflicts().iter().map(|it| conflict_note(&path, it)).collect(),
        };
        if !notes.is_empty() {
            notes.into_iter().for_each(|note| self.simulation.tools.note(note));
            self.publish();
        }
        written
    }

    fn write_as_step(&mut self, write: rest::Write) -> Result<Written, ApiError> {
        let path = if self.requests.len() < MOST_TITLES { write.target.path() } else { write.target.resource.path() };
        let actor = self.simulation.actor_for(&mut self.requests, rest::title(&write.agent, write.method, &path));
        let at = Some(self.simulation.elapsed().into());
        let step = self.recording.is_some().then(|| Step { at, run: Curl::line_for(&write), ..Step::default() });
        self.check_size(actor, &write)?;
        let writes_before = self.server().journal().len();
        let written = self.send(actor, write);
        if self.server().journal().len() == writes_before {
            return written;
        }
        if let Some(recording) = &mut self.recording {
            recording.step.extend(step);
        }
        self.publish();
        // The write may have removed whatever went past a limit.
        self.simulation.end = None;
        self.run_toward(self.now());
        let next = self.simulation.next_time();
        if next.is_some() && self.alarm.is_none_or(|alarm| next < Some(alarm)) {
            self.earlier_timer.notify_one();
        }
        written
    }

    fn send(&mut self, actor: Actor, write: rest::Write) -> Result<Written, ApiError> {
        let author = self.link.as_ref().and_then(|_| operator::author(&self.simulation.cluster, &write));
        self.simulation.cluster.with_client(actor, |client| {
            let (writes_before, chooser) = (client.server.journal().len(), client.server.chooser.clone());
            // A step's title says this already.
            if let Actor::Controller(_) = actor {
                client.why = why!("the operator sent {} {}", write.method.to_string(), write.target.path());
                client.author = author;
            }
            let written = write.send(client);
            // What changes nothing is not saved, so it must not use up names or uids that a replay would draw.
            if client.server.journal().len() == writes_before {
                client.server.chooser = chooser;
            }
            written
        })
    }

    /// Refuses a workload of more pods than can be simulated. Only a write with a large number needs the dry run.
    fn check_size(&mut self, actor: Actor, write: &rest::Write) -> Result<(), ApiError> {
        if write.target.resource.built_in_kind().is_workload() && has_large_number(&write.body) {
            let dry_run = rest::Write { query: write.query.with("dryRun", "All"), ..write.clone() };
            let refuse =
                |limit| ApiError::new(StatusReason::Forbidden, format!("rollsim cannot simulate that: {limit}"));
            check_size(&self.send(actor, dry_run)?.object).map_err(refuse)?;
        }
        Ok(())
    }

    /// Hands the latest writes to the watch cache.
    fn publish(&mut self) {
        let writes = self.simulation.cluster.tap.replace(Vec::new()).unwrap_or_default();
        let (server, mut removed) = (self.simulation.cluster.server(), Vec::new());
        for write in writes {
            if write.removed {
                removed.push(write.object.clone());
            }
            if write.object.is_definition() {
                self.cache.forget_json(write.object.untyped("spec")["group"].as_str().unwrap_or_default());
            }
            if rest::is_event(write.object.group_kind()) {
                self.events.push(self.cache.events(), &write.object, write.removed);
            } else {
                let history = self.cache.holding(&write.object);
                history.push(write.object, write.removed);
                if let Some(link) = self.link.as_mut().filter(|_| history.is_followed) {
                    history.delay_last(|version| link.arrival(version, server.now()));
                }
            }
        }
        self.events.follow(self.cache.events(), server, &removed);
        if removed.iter().any(|object| object.kind() == "CustomResourceDefinition") {
            self.cache.wake_all();
        }
        let kept = WRITES_KEPT + WRITES_EACH * server.store().len();
        let is_full = server.journal().all().len() > 2 * kept;
        if (is_full || server.recorded_events().len() > 2 * kept)
            && self.simulation.cluster.is_settled()
            && self.link.is_none()
        {
            self.has_forgotten |= server.journal().all().len() > kept;
            self.simulation.forget_all_but(kept);
            self.events.seen = 0;
        }
        let (notes, failures) = (&self.simulation.tools.notes, self.simulation.failures());
        for note in &notes[self.told.0..] {
            (self.notes)(note);
        }
        for failure in &failures[self.told.1..] {
            (self.notes)(&failure.to_string());
        }
        self.told = (notes.len(), failures.len());
    }

    /// What `rollsim why` says about an object, which is named as for that command.
    pub fn why(&self, object: &str) -> Result<String, Error> {
        let id = analysis::why::find(&self.simulation, object)?;
        // Findings come with fixes, which are tried by running the scenario again. That knows nothing of clients.
        let is_scenario = self.requests.len() == 0 && !self.has_forgotten;
        let explain = if is_scenario { analysis::why::explain } else { analysis::why::causes };
        let mut text = report::style::unpainted(&report::why::text(&explain(&self.simulation, id)));
        if let Some(oldest) = self.server().journal().all().first().filter(|_| self.has_forgotten) {
            let time = human_duration(oldest.time - self.simulation.start());
            text +=
                &format!("\nThe server keeps only its latest writes. Here \"the start\" is {time} after it started.\n");
        }
        Ok(text)
    }
}

fn conflict_note(object: &str, FieldConflict { path, owner, since }: &FieldConflict) -> String {
    let since = since.map(|time| format!(" since {time}")).unwrap_or_default();
    format!("conflict on {object}: {:?} has owned {path}{since}", owner.name)
}

fn has_large_number(json: &Value) -> bool {
    match json {
        Value::Object(fields) => fields.values().any(has_large_number),
        Value::Array(items) => items.iter().any(has_large_number),
        other => other.as_f64() > Some(MAX_PODS as f64),
    }
}

pub fn stopped(limit: &str) -> String {
    format!("the controllers and the clock have stopped until the next write: {limit}")
}

/// Lets timers run out on time while no request comes.
pub async fn follow_clock(backend: Shared) {
    let earlier_timer = backend.borrow().earlier_timer.clone();
    loop {
        let wait = {
            let backend = &mut *backend.borrow_mut();
            backend.catch_up();
            backend.alarm = backend.simulation.next_time().filter(|_| backend.simulation.limit().is_none());
            backend.alarm.and_then(|time| backend.clock.until(time))
        };
        // Events expire with no timer of their own.
        let wait = wait.unwrap_or(Duration::MAX).clamp(Duration::from_millis(1), Duration::from_secs(60));
        let _ = tokio::time::timeout(wait, earlier_timer.notified()).await;
    }
}

//! Runs a scenario with another program as one of its controllers.
//!
//! The program works on the real clock. So whenever it has been told something, the simulated clock waits until it has
//! gone quiet.

mod process;
mod quiet;

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use process::Process;
use quiet::{GRACE, Stopwatch, TICK};
use tokio::{
    task::{LocalSet, spawn_local},
    time::sleep,
};

use super::{
    Endpoint, Pace,
    backend::{Backend, Shared},
    http,
    link::Link,
};
use crate::{
    api::human_duration,
    apiserver::Actor,
    manifest::Error,
    runtime::{ActiveFaults, trace::Activity},
    simulation::{
        Scenario, Simulation,
        extensions::{Extent, OPERATOR},
        is_interrupted,
    },
    words::count,
};

/// How long it may take to connect, and to go quiet in one instant, on top of the quiet that is asked for.
const LONGEST: Duration = Duration::from_secs(20);
/// In one instant it may make this many changes, and [`CHANGES_EACH`] more for each object.
const MOST_CHANGES: usize = 500;
const CHANGES_EACH: usize = 10;
/// How long it may take to open a watch again that a fault has ended. Go's informers back off for that long.
const TO_WATCH_AGAIN: Duration = Duration::from_secs(30);
/// A start is followed by this many times the usual quiet, because libraries set up their caches in stages.
const AFTER_START: u32 = 2;
/// The usual quiet is this many times that which is enough before it is told more in the same instant.
const BETWEEN_TURNS: u32 = 4;
/// A run fails at its end only after this many times the usual quiet, because a retry may be on its way.
const BEFORE_FAILING: u32 = 10;
/// How often a late write earns it another such wait.
const CHANCES: u32 = 10;

#[derive(Clone)]
pub struct Operator {
    /// For the system's shell.
    pub command: String,
    /// How long it must be silent before the clock moves.
    pub settle: Duration,
}

impl Operator {
    /// The scenario with this program as its controller `operator`.
    pub fn attach(self, scenario: &Scenario) -> Result<Scenario, Error> {
        let served = scenario.edited(|file| file.cluster.served = true)?;
        Ok(served.with_operator(Arc::new(move |simulation, extent| self.run(simulation, extent))))
    }

    fn run(&self, simulation: Simulation, extent: Extent) -> Result<Simulation, Error> {
        let Endpoint { runtime, listener, credentials, address } = Endpoint::open(0)?;
        let place = simulation.cluster.controllers().position(|(name, _)| name == OPERATOR).unwrap_or_default();
        let link = Link::new(Actor::Controller(place as u8), simulation.seed());
        let mut backend = Backend::new(simulation, Pace::Manual, None, Box::new(|_| {}));
        backend.link = Some(link);
        let backend = Rc::new(RefCell::new(backend));
        let kubeconfig = credentials.kubeconfig(address);
        let mut driver =
            Driver { operator: self, extent, backend: backend.clone(), kubeconfig, process: None, to_watch: GRACE };
        LocalSet::new().block_on(&runtime, async {
            spawn_local(http::listen(listener, credentials, backend.clone()));
            driver.drive().await
        })?;
        let mut simulation = backend.borrow().simulation.clone();
        (simulation.cluster.tap, simulation.cluster.trace) = (None, Some(std::mem::take(&mut driver.link().trace)));
        Ok(simulation)
    }
}

struct Driver<'a> {
    operator: &'a Operator,
    extent: Extent,
    backend: Shared,
    kubeconfig: String,
    /// None while it is down.
    process: Option<Process>,
    /// How long it is given to open the watches that it lacks. It is zero while none is expected.
    to_watch: Duration,
}

/// What a wait is for.
#[derive(Clone, Copy, PartialEq)]
enum Wait {
    /// Until it has nothing new to do.
    ForQuiet,
    /// Until it changes something, or surely never will.
    ForLastWord,
}

impl Driver<'_> {
    async fn drive(&mut self) -> Result<(), Error> {
        let (settle, mut chances) = (self.operator.settle, CHANCES);
        let (mut is_new, mut writes_seen) = (true, 0);
        loop {
            self.backend.borrow_mut().settle();
            if self.is_over() {
                // The rest of an interrupted run would be without the operator, and prove nothing.
                return if is_interrupted() { Err(Error::new("interrupted")) } else { Ok(()) };
            }
            let has_other_faults = self.follow_faults() | std::mem::take(&mut is_new);
            let writes = self.backend.borrow().server().journal().len();
            // One that polls gets no news from watches, and must look after every change.
            let polls = !self.link().has_watches() && std::mem::replace(&mut writes_seen, writes) != writes;
            let has_arrived = self.deliver();
            let ActiveFaults { stopped, watch_broken, .. } = self.link().faults;
            let is_mid_instant = !self.link().held.is_empty();
            if stopped {
                self.kill();
            } else if self.process.is_none() && has_other_faults {
                self.start()?;
                self.wait(Wait::ForQuiet, settle * AFTER_START).await?;
                continue;
            } else if has_arrived && !watch_broken || polls || has_other_faults {
                // The clock must not run away from a retry that can now succeed.
                let back_off = self.link().back_off();
                if has_other_faults && !back_off.is_zero() && self.link().is_healthy() {
                    self.wait(Wait::ForLastWord, back_off).await?;
                }
                self.wait(Wait::ForQuiet, if is_mid_instant { settle / BETWEEN_TURNS } else { settle }).await?;
                continue;
            }
            if is_mid_instant {
                continue;
            }
            if self.step(chances > 0) {
                let (changes, back_off) = (self.changes(), self.link().back_off());
                self.wait(Wait::ForLastWord, settle * BEFORE_FAILING + back_off).await?;
                if self.changes() == changes {
                    chances = 0;
                } else {
                    chances -= 1;
                    self.wait(Wait::ForQuiet, settle).await?;
                }
            }
        }
    }

    fn changes(&self) -> usize {
        self.link().changes
    }

    fn link(&self) -> RefMut<'_, Link> {
        RefMut::map(self.backend.borrow_mut(), |backend| {
            backend.link.as_mut().expect("it is set before the driver is made")
        })
    }

    fn is_over(&self) -> bool {
        let simulation = &self.backend.borrow().simulation;
        let has_violation = simulation.failures().iter().any(|it| it.property().is_some());
        simulation.end.is_some() || is_interrupted() || has_violation && self.extent == Extent::ToFirstViolation
    }

    /// Takes over the faults that the simulation has for the operator now. Returns whether they have changed.
    fn follow_faults(&mut self) -> bool {
        let faults = {
            let backend = self.backend.borrow();
            let own = backend.simulation.cluster.controllers().find(|(name, _)| *name == OPERATOR);
            own.map(|(_, faults)| *faults).unwrap_or_default()
        };
        let before = std::mem::replace(&mut self.link().faults, faults);
        if before.watch_broken && !faults.watch_broken {
            self.to_watch = TO_WATCH_AGAIN;
            let mut link = self.link();
            link.breaks += 1;
            link.has_suffered = true;
        }
        before != faults
    }

    /// Lets a watch send the next of what has arrived. Returns whether there was anything.
    fn deliver(&self) -> bool {
        let now = self.backend.borrow().now();
        self.backend.borrow().cache.wake_all();
        self.link().take_turn(now)
    }

    /// Takes the simulation's next step. With `may_hold`, it leaves out one that would end it with a failure, and says so.
    fn step(&self, may_hold: bool) -> bool {
        let arrival = self.link().next_arrival();
        let is_behind = self.link().is_behind();
        let simulation = &mut self.backend.borrow_mut().simulation;
        simulation.is_operator_behind = is_behind;
        if let Some(time) = arrival {
            simulation.stop_at(time);
        }
        let before = may_hold.then(|| simulation.clone());
        let goes_on = simulation.step();
        let held = before.filter(|before| !goes_on && simulation.failures().len() > before.failures().len());
        held.map(|before| *simulation = before).is_some()
    }

    fn kill(&mut self) {
        let now = self.backend.borrow().now();
        if self.process.take().is_some() {
            self.link().note(now, Activity::Killed);
            self.link().deaths += 1;
            self.to_watch = TO_WATCH_AGAIN;
        }
    }

    fn start(&mut self) -> Result<(), Error> {
        self.kill();
        let process = Process::start(&self.operator.command, &self.kubeconfig);
        self.process = Some(process.map_err(|error| Error::new(format!("cannot start the operator: {error}")))?);
        let now = self.backend.borrow().now();
        self.link().reconnect(now);
        Ok(())
    }

    async fn wait(&mut self, wait: Wait, mut quiet: Duration) -> Result<(), Error> {
        self.link().stir();
        let changes_before = self.changes();
        let mut stopwatch = Stopwatch::start(&self.link());
        while !self.is_over() {
            sleep(TICK).await;
            let Some(process) = &mut self.process else { return Ok(()) };
            let (exit, load) = (process.exit_status(), process.load());
            stopwatch.look(&self.link(), load);
            let Link { must_die, has_suffered, has_connected, faults, changes, .. } = *self.link();
            let is_healthy = self.link().is_healthy();
            let objects = self.backend.borrow().server().store().len();
            if must_die || exit.is_some() && has_suffered && is_healthy {
                self.start()?;
                (stopwatch, quiet) = (Stopwatch::start(&self.link()), quiet.max(self.operator.settle * AFTER_START));
            } else if exit.is_some() && has_suffered {
                // It would only exit again. It is started when its faults change.
                self.kill();
            } else if let Some(exit) = exit {
                // What it has written last may still be in the pipe.
                sleep(5 * TICK).await;
                return Err(self.blame(&format!("ended by itself ({exit}), and an operator must go on running")));
            } else if !has_connected {
                if stopwatch.total > LONGEST {
                    let advice = "it must use the kubeconfig that KUBECONFIG names";
                    return Err(self.blame(&format!("did not connect within {}: {advice}", human_duration(LONGEST))));
                }
            } else if wait == Wait::ForLastWord && changes > changes_before {
                break;
            } else if self.is_done(wait, &stopwatch, quiet) {
                self.link().forget_ended_watches();
                self.to_watch = Duration::ZERO;
                break;
            } else if faults != ActiveFaults::default() && changes - changes_before > MOST_CHANGES / 10 {
                // It may rightly go on until the fault ends or its cache catches up, and that takes simulated time.
                break;
            } else if stopwatch.total > LONGEST + quiet + self.to_watch
                || changes - changes_before > MOST_CHANGES + CHANGES_EACH * objects
            {
                return Err(self.blame(&self.restlessness(changes - changes_before)));
            }
        }
        let now = self.backend.borrow().now();
        self.link().forget_sent(now);
        Ok(())
    }

    fn is_done(&self, wait: Wait, stopwatch: &Stopwatch, quiet: Duration) -> bool {
        let link = self.link();
        let to_watch = match (link.misses_a_watch(), link.has_watches()) {
            (true, _) => self.to_watch.max(GRACE),
            (false, false) => self.to_watch.min(GRACE),
            (false, true) => Duration::ZERO,
        };
        let is_quiet = stopwatch.is_quiet(quiet) || wait == Wait::ForQuiet && stopwatch.only_repeats(&link, quiet);
        is_quiet && stopwatch.silence() >= to_watch
    }

    fn restlessness(&self, changes: usize) -> String {
        let (settle, time) = (self.operator.settle, self.backend.borrow().simulation.elapsed());
        let doing = match changes {
            0 => format!("went on making new requests for {}", human_duration(LONGEST)),
            _ => format!(
                "went on writing, {} in all. Its last write was: {}",
                count(changes, "change"),
                self.last_write()
            ),
        };
        format!("never went quiet for {}: at {} it {doing}", human_duration(settle), human_duration(time))
    }

    fn last_write(&self) -> String {
        let actor = self.link().actor;
        let backend = self.backend.borrow();
        let last = backend.server().journal().all().iter().rfind(|entry| entry.actor == actor);
        last.map_or("none".into(), |entry| entry.why.words(backend.server()))
    }

    fn blame(&self, problem: &str) -> Error {
        let output = self.process.as_ref().map(Process::last_output).unwrap_or_default();
        let output = match output.as_str() {
            "" => "It has printed nothing.".into(),
            text => format!("Its last output:\n  | {}", text.replace('\n', "\n  | ")),
        };
        Error::new(format!("the operator {problem}. {output}"))
    }
}

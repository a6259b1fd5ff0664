//! Runs a scenario with another program as one of its controllers.
//!
//! The program works on the real clock. So whenever it has been told something, the simulated clock waits until it has
//! gone quiet.

mod process;

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use process::Process;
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
    runtime::ActiveFaults,
    simulation::{
        Scenario, Simulation,
        extensions::{Extent, OPERATOR},
        is_interrupted,
    },
};

/// How long it may take to connect, and to go quiet in one instant, on top of the quiet that is asked for.
const LONGEST: Duration = Duration::from_secs(20);
/// How long a silent operator is given to open its watches, or to finish computing.
const GRACE: Duration = Duration::from_secs(3);
/// A start is followed by this many times the usual quiet, because libraries set up their caches in stages.
const AFTER_START: u32 = 2;
/// A run fails at its end only after this many times the usual quiet, because a retry may be on its way.
const BEFORE_FAILING: u32 = 10;
/// How often that second chance is given.
const CHANCES: u32 = 3;
/// One look at the process is not enough, since it may just then be waiting for a reply.
const IDLE_TICKS: u32 = 3;
const TICK: Duration = Duration::from_millis(10);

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
            Driver { operator: self, extent, backend: backend.clone(), kubeconfig, process: None, usual_watches: 1 };
        LocalSet::new().block_on(&runtime, async {
            spawn_local(http::listen(listener, credentials, backend.clone()));
            driver.drive().await
        })?;
        let mut simulation = backend.borrow().simulation.clone();
        simulation.cluster.tap = None;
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
    /// How many watches it had open when it was last quiet.
    usual_watches: usize,
}

/// It is counted in ticks, so that time in which this thread got no processor, and answered nothing, does not count.
#[derive(Default)]
struct Silence {
    since: Option<Instant>,
    length: Duration,
    idle_ticks: u32,
}

impl Driver<'_> {
    async fn drive(&mut self) -> Result<(), Error> {
        let (settle, mut chances) = (self.operator.settle, CHANCES);
        let (mut is_new, mut writes_seen) = (true, 0);
        loop {
            self.backend.borrow_mut().settle();
            if self.is_over() {
                return Ok(());
            }
            let has_other_faults = self.follow_faults() | std::mem::take(&mut is_new);
            let writes = self.backend.borrow().server().journal().len();
            // One that polls gets no news from watches, and must look after every change.
            let polls = self.link().open_watches() == 0 && std::mem::replace(&mut writes_seen, writes) != writes;
            let has_news = self.deliver() || polls || has_other_faults;
            if self.link().faults.stopped {
                self.process = None;
            } else if self.process.is_none() && has_other_faults {
                self.start()?;
                self.wait_for_quiet(settle * AFTER_START).await?;
                continue;
            } else if has_news {
                self.wait_for_quiet(settle).await?;
                continue;
            }
            if self.step(chances > 0) {
                self.wait_for_quiet(settle * BEFORE_FAILING).await?;
                chances = if self.backend.borrow().server().journal().len() == writes { 0 } else { chances - 1 };
            }
        }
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
    fn follow_faults(&self) -> bool {
        let faults = {
            let backend = self.backend.borrow();
            let own = backend.simulation.cluster.controllers().find(|(name, _)| *name == OPERATOR);
            own.map(|(_, faults)| *faults).unwrap_or_default()
        };
        let mut link = self.link();
        let before = std::mem::replace(&mut link.faults, faults);
        if before.watch_broken && !faults.watch_broken {
            link.breaks += 1;
            link.has_suffered = true;
        }
        before != faults
    }

    /// Lets the watches send what has arrived by now. Returns whether anything has.
    fn deliver(&self) -> bool {
        let now = self.backend.borrow().now();
        self.backend.borrow().cache.wake_all();
        let mut link = self.link();
        link.arrivals.extract_if(..=now, |_| true).count() > 0 && !link.faults.watch_broken
    }

    /// Takes the simulation's next step. With `may_hold`, it leaves out one that would end it with a failure, and says so.
    fn step(&self, may_hold: bool) -> bool {
        let arrival = self.link().arrivals.first().copied();
        let simulation = &mut self.backend.borrow_mut().simulation;
        if let Some(time) = arrival {
            simulation.stop_at(time);
        }
        let before = may_hold.then(|| simulation.clone());
        let goes_on = simulation.step();
        let held = before.filter(|before| !goes_on && simulation.failures().len() > before.failures().len());
        held.map(|before| *simulation = before).is_some()
    }

    fn start(&mut self) -> Result<(), Error> {
        self.process = None;
        let process = Process::start(&self.operator.command, &self.kubeconfig);
        self.process = Some(process.map_err(|error| Error::new(format!("cannot start the operator: {error}")))?);
        let mut link = self.link();
        (link.has_connected, link.has_suffered, link.must_die) = (false, false, false);
        link.stir();
        Ok(())
    }

    async fn wait_for_quiet(&mut self, quiet: Duration) -> Result<(), Error> {
        let (mut began, mut silence) = (Instant::now(), Silence::default());
        self.link().stir();
        while !self.is_over() {
            sleep(TICK).await;
            let Some(process) = &mut self.process else { return Ok(()) };
            let exit = process.exit_status();
            let Link { must_die, has_suffered, has_connected, faults, last_activity, .. } = *self.link();
            let is_healthy = faults == ActiveFaults { latency: faults.latency, ..ActiveFaults::default() };
            if must_die || exit.is_some() && has_suffered && is_healthy {
                self.start()?;
                began = Instant::now();
            } else if exit.is_some() && has_suffered {
                // It would only exit again. It is started when its faults change.
                self.process = None;
            } else if let Some(exit) = exit {
                // What it has written last may still be in the pipe.
                sleep(5 * TICK).await;
                return Err(self.blame(&format!("ended by itself ({exit}), and an operator must go on running")));
            } else if has_connected && self.is_quiet(&mut silence, last_activity, quiet) {
                let watches = self.link().open_watches();
                self.usual_watches = watches;
                break;
            } else if began.elapsed() > LONGEST + quiet {
                let (longest, settle) = (human_duration(LONGEST), human_duration(self.operator.settle));
                let time = human_duration(self.backend.borrow().simulation.elapsed());
                return Err(self.blame(&match has_connected {
                    false => format!("did not connect within {longest}: it must use the kubeconfig that KUBECONFIG names"),
                    true => format!(
                        "never went quiet for {settle}: at {time} it went on writing for {longest}. Its last write was {}",
                        self.last_write()
                    ),
                }));
            }
        }
        Ok(())
    }

    /// Counts one more tick of silence, and says whether there has been enough.
    fn is_quiet(&self, silence: &mut Silence, last_activity: Instant, needed: Duration) -> bool {
        if silence.since != Some(last_activity) {
            *silence = Silence { since: Some(last_activity), ..Silence::default() };
        }
        silence.length += TICK;
        let is_idle = silence.length + IDLE_TICKS * TICK >= needed
            && self.link().open_watches() >= self.usual_watches
            && !self.process.as_ref().is_some_and(Process::is_busy);
        silence.idle_ticks = if is_idle { silence.idle_ticks + 1 } else { 0 };
        silence.idle_ticks > IDLE_TICKS || silence.length >= needed + GRACE
    }

    fn last_write(&self) -> String {
        let (actor, backend) = (self.link().actor, self.backend.borrow());
        let last = backend.server().journal().all().iter().rfind(|entry| entry.actor == actor);
        last.map_or("none".into(), |entry| entry.why.words(backend.server()))
    }

    fn blame(&self, problem: &str) -> Error {
        let output = self.process.as_ref().map(Process::last_output).unwrap_or_default();
        let output = match output.as_str() {
            "" => "It has printed nothing.".into(),
            text => format!("Its last output:\n  {}", text.replace('\n', "\n  ")),
        };
        Error::new(format!("the operator {problem}. {output}"))
    }
}

//! One run, stopped at the first property that it breaks. A panic in a user's code is such a failure.

use std::{
    cell::{Cell, RefCell},
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use crate::{
    manifest::Error,
    simulation::{End, Scenario, Simulation, extensions::Extent},
};

/// The name under which a panic is reported.
pub const PANIC: &str = "no-panic";

pub struct Trial {
    /// None if it panicked before time zero.
    pub simulation: Option<Simulation>,
    pub violation: Option<Violation>,
    /// How many pieces of work it took.
    pub work: u64,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub property: String,
    pub message: String,
    /// The message without its time.
    pub complaint: String,
    /// Distinguishes different failures of one property. It is the location of a panic, or says that an
    /// expectation failed at the end of the run.
    pub variant: String,
}

impl Violation {
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.property, &self.variant) == (&other.property, &other.variant)
    }
}

impl Trial {
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let mut trial = Self::start(scenario)?;
        if let Some(drive) = &scenario.extensions.operator {
            trial.simulation = trial.simulation.map(|it| drive(it, Extent::ToFirstViolation)).transpose()?;
        }
        trial.run_while(|_| true)?;
        Ok(trial)
    }

    /// The same, with a trace of what the user's controllers saw and did. It is for those that are part of the simulation.
    pub fn traced(scenario: &Scenario) -> Result<Self, Error> {
        let mut trial = Self::start(scenario)?;
        trial.simulation.iter_mut().for_each(Simulation::start_tracing);
        trial.run_while(|_| true)?;
        Ok(trial)
    }

    pub fn start(scenario: &Scenario) -> Result<Self, Error> {
        Ok(match catching(|| scenario.start()) {
            Ok(started) => Self::from(started?),
            Err(violation) => Self { simulation: None, violation: Some(violation), work: 0 },
        })
    }

    /// Continues a run that has only failed an expectation, so that its figures count. After any other violation, a
    /// controller may loop forever. Returns whether the run has come to its end.
    pub fn finish(&mut self) -> bool {
        let Some(simulation) = &mut self.simulation else { return false };
        let is_safe_to_continue =
            |it: &Simulation| it.failures.iter().all(|it| it.property.is_none() || it.expectation.is_some());
        let has_panicked = self.violation.as_ref().is_some_and(|it| it.property == PANIC);
        // A run cannot go on without its operator, which has been stopped.
        let is_cut_off = simulation.extensions.operator.is_some() && simulation.end.is_none();
        !has_panicked
            && !is_cut_off
            && catching(|| while is_safe_to_continue(simulation) && simulation.step() {}).is_ok()
            && matches!(simulation.end, Some(End::AtRest | End::OnlyRetries))
    }

    /// Steps until the end or a violation, or until `wanted`, which is asked before each step, says no.
    pub fn run_while(&mut self, mut wanted: impl FnMut(&mut Simulation) -> bool) -> Result<(), Error> {
        let (Some(simulation), None) = (&mut self.simulation, &self.violation) else { return Ok(()) };
        let (work, mut seen) = (&mut self.work, 0);
        let run = || {
            loop {
                let fresh = &simulation.failures[std::mem::replace(&mut seen, simulation.failures.len())..];
                if let Some((failure, property)) = fresh.iter().find_map(|it| Some((it, it.property.clone()?))) {
                    let variant =
                        if failure.expectation.is_some() && simulation.end.is_some() { "at the end" } else { "" };
                    let (message, complaint) = (failure.to_string(), failure.message.clone());
                    return Some(Violation { property, message, complaint, variant: variant.into() });
                }
                if simulation.end.is_some() || !wanted(simulation) {
                    return None;
                }
                simulation.step();
                *work += 1;
            }
        };
        self.violation = catching(run).unwrap_or_else(Some);
        if self.violation.is_none() { simulation.within_limits() } else { Ok(()) }
    }
}

impl From<Simulation> for Trial {
    fn from(simulation: Simulation) -> Self {
        Self { simulation: Some(simulation), violation: None, work: 0 }
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Where the last panic was, and its message.
    static CAUGHT: RefCell<Option<(String, String)>> = const { RefCell::new(None) };
}

/// Shrinking repeats a panic hundreds of times, so those in here are not printed. All others still are.
pub fn catching<T>(work: impl FnOnce() -> T) -> Result<T, Violation> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let former = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !CATCHING.get() {
                return former(panic);
            }
            let place = panic.location().map(|it| format!(" at {it}")).unwrap_or_default();
            CAUGHT.set(Some((place, panic.payload_as_str().unwrap_or_default().into())));
        }));
    });
    let outer = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    result.map_err(|_| {
        let (place, message) = CAUGHT.take().unwrap_or_default();
        let message = format!("a controller or a property panicked{place}: {message}");
        Violation { property: PANIC.into(), complaint: message.clone(), message, variant: place }
    })
}

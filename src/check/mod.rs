//! Searches for an order of work or a fault that breaks a property, and shrinks what it finds.

mod operator;
mod pins;
pub mod races;
pub mod search;
mod shrink;
mod simpler;
mod step_rule;
#[cfg(feature = "proptest")]
pub mod strategies;
pub mod tally;
mod trial;
mod vary;
mod warnings;

use std::{
    collections::BTreeSet,
    io::Write,
    ops::Range,
    panic::Location,
    sync::{Mutex, PoisonError},
};

use rayon::prelude::*;
use tally::Tally;
use trial::Trial;
use vary::Baseline;
use warnings::Warnings;

use crate::{
    manifest::Error,
    scenario::file::FaultKind,
    simulation::{Scenario, is_interrupted, take_interrupt},
};

pub use search::Search;
pub use shrink::Counterexample;
pub use trial::PANIC;

/// Many runs of one scenario, each under another schedule.
///
/// Seed 0 is the scenario as written. Seeds from 1 up randomise controller order, tie-breaks, pod placement, latency
/// and any allowed faults. Every fault ends, and the run continues past `until` until nothing more happens. The
/// scenario's [own seed](Scenario::with_seed) is added to each, so it chooses another set of schedules.
///
/// It checks the built-in invariants, the expectations with `when = "always"` or `"eventually"`, and the scenario's
/// closures. The runs are spread over all cores, and the result does not depend on how many there are.
///
/// A panic in a controller or a closure is a failure. To keep those from being printed again and again, the first
/// check wraps the process's panic hook; every other panic still reaches the hook that was there.
#[derive(Clone, Debug)]
#[must_use]
pub struct Check {
    scenario: Scenario,
    seeds: u64,
    faults: Vec<FaultKind>,
    shard: (u64, u64),
}

/// What a whole sweep has found. It displays as `rollsim check` prints it.
pub struct Report {
    pub(crate) check: Check,
    pub(crate) tally: Tally,
    pub(crate) counterexample: Option<Counterexample>,
    /// Ctrl-C stopped it before every seed had run.
    pub(crate) was_interrupted: bool,
}

impl Check {
    /// A check with 1,000 seeds and no faults.
    pub fn new(scenario: &Scenario) -> Self {
        Self { scenario: scenario.clone(), seeds: 1000, faults: Vec::new(), shard: (0, 1) }
    }

    /// Runs the seeds from 0 to `count − 1`.
    pub fn seeds(self, count: u64) -> Self {
        Self { seeds: count, ..self }
    }

    /// Allows these kinds of fault. Each seed picks some of them.
    pub fn faults(self, kinds: impl IntoIterator<Item = FaultKind>) -> Self {
        let kinds: Vec<_> = kinds.into_iter().collect();
        Self { faults: FaultKind::EACH.into_iter().filter(|kind| kinds.contains(kind)).collect(), ..self }
    }

    /// Allows every kind of fault.
    pub fn all_faults(self) -> Self {
        self.faults(FaultKind::EACH)
    }

    /// Runs only the seeds that leave the same remainder as `index` when divided by `count`.
    pub fn shard(self, index: u64, count: u64) -> Self {
        Self { shard: (index % count.max(1), count.max(1)), ..self }
    }

    /// The scenario that one seed runs, with its latencies and faults written out.
    pub fn variation(&self, seed: u64) -> Result<Scenario, Error> {
        Ok(Baseline::of(&self.scenario)?.variation(seed, &self.faults))
    }

    /// Runs every seed, and shrinks the failure of the lowest one.
    ///
    /// # Errors
    /// If the scenario cannot start, or a run goes past a limit on pods or work.
    pub fn run(&self) -> Result<Report, Error> {
        self.run_with(&|| {})
    }

    /// Stops at the lowest seed that fails, and shrinks that failure.
    pub fn counterexample(&self) -> Result<Option<Counterexample>, Error> {
        self.first_failure(None)
    }

    /// The runs that pass are added to `warnings`.
    fn first_failure(&self, warnings: Option<&Mutex<Warnings>>) -> Result<Option<Counterexample>, Error> {
        let baseline = Baseline::of(&self.scenario)?;
        let fails = |seed: &u64| match Trial::of(&baseline.variation(*seed, &self.faults)) {
            Ok(Trial { violation: None, simulation, .. }) => {
                if let Some((warnings, simulation)) = warnings.zip(simulation) {
                    warnings.lock().unwrap_or_else(PoisonError::into_inner).add(&simulation);
                }
                false
            }
            _ => true,
        };
        // The search for a first match splits its range in halves, so in batches it wastes little on high seeds.
        let found =
            self.batches(64).find_map(|batch| batch.into_par_iter().map(|run| self.seed_of(run)).find_first(fails));
        found.map(|seed| self.shrink(&baseline, seed)).transpose()
    }

    /// For a test: does nothing if every seed passes, apart from printing any [warnings](Report::warnings).
    ///
    /// # Panics
    /// With the story of the smallest failure and its scenario, or with the error that kept the check from running.
    #[track_caller]
    pub fn assert(&self) {
        let warnings = Mutex::default();
        match self.first_failure(Some(&warnings)) {
            Ok(None) => {
                for warning in warnings.into_inner().unwrap_or_else(PoisonError::into_inner).sentences(&self.scenario) {
                    // The test harness hides what `eprintln!` prints in a test that passes.
                    let _ = writeln!(std::io::stderr(), "rollsim warning at {}: {warning}", Location::caller());
                }
            }
            Ok(Some(found)) => panic!("{found}\nThe scenario:\n\n{}", found.scenario().to_toml()),
            Err(error) => panic!("{error}"),
        }
    }

    /// Tries every order in which the controllers can act, instead of random seeds. It adds no faults.
    ///
    /// With a `bound`, it tries only the orders with at most that many changes from first in, first out. If there are
    /// too many orders for its budget, it uses the highest bound that fits.
    pub fn search(&self, bound: Option<u32>) -> Result<Search, Error> {
        let search = search::search(&Baseline::of(&self.scenario)?.scenario, bound)?;
        let warnings = search.tally.warnings.sentences(&self.scenario);
        Ok(Search { warnings, tally: search.tally.close(&self.scenario), ..search })
    }

    /// How many seeds are this shard's.
    pub(crate) fn runs(&self) -> u64 {
        self.seeds.saturating_sub(self.shard.0).div_ceil(self.shard.1)
    }

    fn seed_of(&self, run: u64) -> u64 {
        self.shard.0 + run * self.shard.1
    }

    /// `tick` is called after each run. An interrupt ends the sweep, and what it has found is still shrunk.
    pub(crate) fn run_with(&self, tick: &(dyn Fn() + Sync)) -> Result<Report, Error> {
        let baseline = Baseline::of(&self.scenario)?;
        let add = |mut tally: Tally, run| {
            let seed = self.seed_of(run);
            // A run that is past a limit takes long, and those of higher seeds can no longer change the answer.
            if tally.error.is_none() && !is_interrupted() {
                let trial = Trial::of(&baseline.variation(seed, &self.faults));
                if trial.is_ok() || !is_interrupted() {
                    tally.add(seed, trial);
                }
                tick();
            }
            tally
        };
        let empty = || Tally::new(&baseline.scenario);
        let mut tally = empty();
        for batch in self.batches(4096) {
            tally = tally.merge(batch.into_par_iter().fold(empty, add).reduce(empty, Tally::merge));
            if let Some((seed, error)) = &tally.error {
                return Err(Error::new(format!("seed {seed}: {error}")));
            }
            if is_interrupted() {
                break;
            }
        }
        let was_interrupted = take_interrupt();
        let failing: BTreeSet<u64> = tally.properties.iter().flat_map(|it| &it.failing_seeds).copied().collect();
        let counterexample = match failing.first() {
            None => None,
            Some(_) if self.scenario.extensions.operator.is_some() => {
                Some(operator::shrink(failing.iter().map(|&seed| (seed, baseline.variation(seed, &self.faults))))?)
            }
            Some(&seed) => Some(self.shrink(&baseline, seed)?),
        };
        Ok(Report { check: self.clone(), tally: tally.close(&self.scenario), counterexample, was_interrupted })
    }

    /// The runs in parts, so that low seeds come first however the work is spread over the cores.
    fn batches(&self, size: u64) -> impl Iterator<Item = Range<u64>> {
        let runs = self.runs();
        (0..runs.div_ceil(size)).map(move |batch| batch * size..runs.min((batch + 1) * size))
    }

    fn shrink(&self, baseline: &Baseline, seed: u64) -> Result<Counterexample, Error> {
        shrink::shrink(&baseline.variation(seed, &self.faults), Some(seed))
            .map_err(|it| Error::new(format!("seed {seed}: {it}")))
    }
}

impl Report {
    /// How many runs there were.
    pub fn runs(&self) -> u64 {
        self.tally.runs
    }

    /// Each seed that failed, with the name of what it broke. They come by name, and then by seed.
    pub fn failures(&self) -> impl Iterator<Item = (u64, &str)> {
        self.tally.properties.iter().flat_map(|it| it.failing_seeds.iter().map(|&seed| (seed, it.name.as_str())))
    }

    /// The failure of the lowest seed, shrunk.
    pub fn counterexample(&self) -> Option<&Counterexample> {
        self.counterexample.as_ref()
    }

    /// The "sometimes" properties that no run reached, and the invariants whose precondition no run met.
    pub fn unreached(&self) -> impl Iterator<Item = &str> {
        self.tally.properties.iter().filter(|it| !it.is_met()).map(|it| it.name.as_str())
    }

    /// The signs that the check tested less than was meant, such as a step that failed in every run. They are no failures.
    pub fn warnings(&self) -> Vec<String> {
        self.tally.warnings.sentences(&self.check.scenario)
    }

    pub(crate) fn faults(&self) -> &[FaultKind] {
        &self.check.faults
    }

    /// Its index and their number, if the sweep is split.
    pub(crate) fn shard(&self) -> Option<(u64, u64)> {
        Some(self.check.shard).filter(|shard| shard.1 > 1)
    }
}

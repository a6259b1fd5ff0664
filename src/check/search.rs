//! Every order of work in a small scenario: the run is cloned at each choice, and equal states are explored once.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use super::{
    Counterexample,
    pins::Turns,
    races::{self, Occasion, Race, RaceRecorder},
    shrink::shrink,
    tally::Tally,
    trial::Trial,
};
use crate::{
    api::Object,
    manifest::Error,
    runtime::Choice,
    scenario::file::Pin,
    simulation::{Scenario, Simulation, is_interrupted},
};

/// What one pass may spend, in pieces of work and in objects copied. It is not a time, so that the result is the
/// same everywhere.
const BUDGET: u64 = 5_000_000;

/// What a search has found. It displays as `rollsim check --exhaustive` prints it.
pub struct Search {
    pub(crate) interleavings: f64,
    pub(crate) states: usize,
    pub(crate) coverage: Coverage,
    pub(crate) races: BTreeMap<Occasion, Race>,
    /// The sizes that the sets end at.
    pub(crate) endings: BTreeSet<String>,
    pub(crate) tally: Tally,
    pub(crate) warnings: Vec<String>,
    pub(crate) counterexample: Option<Counterexample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// It stopped at a failure, or at the end of its budget.
    Partial,
    /// All that depart from first in, first out at most this often.
    UpTo(u32),
    All,
}

impl Search {
    /// How many orders of work it has covered. They soon outgrow any integer; up to 2⁵³ the number is exact.
    pub fn interleavings(&self) -> f64 {
        self.interleavings
    }

    /// Whether those were all that there are.
    pub fn is_complete(&self) -> bool {
        self.coverage == Coverage::All
    }

    /// The first failure that it met, shrunk.
    pub fn counterexample(&self) -> Option<&Counterexample> {
        self.counterexample.as_ref()
    }

    /// Adds the search of the same scenario without its latencies.
    fn merge_without_latency(mut self, without_latency: Self) -> Self {
        self.races.extend(
            without_latency.races.into_iter().map(|(it, race)| (Occasion { without_latency: true, ..it }, race)),
        );
        self.endings.extend(without_latency.endings);
        Self {
            interleavings: (self.interleavings + without_latency.interleavings).min(f64::MAX),
            states: self.states + without_latency.states,
            coverage: self.coverage.min(without_latency.coverage),
            tally: self.tally.merge(without_latency.tally),
            counterexample: without_latency.counterexample,
            ..self
        }
    }
}

pub(super) fn search(scenario: &Scenario, bound: Option<u32>) -> Result<Search, Error> {
    let scenario = scenario.edited(|file| (file.cluster.order, file.pin) = (None, Vec::new()))?;
    let as_written = widest(&scenario, bound)?;
    if scenario.compiled.file.latency.is_empty() || as_written.counterexample.is_some() || is_interrupted() {
        return Ok(as_written);
    }
    // A latency hides races that a faster cluster would have, so search without it too.
    Ok(as_written.merge_without_latency(widest(&scenario.edited(|file| file.latency.clear())?, bound)?))
}

/// The search with this bound. If that exceeds the budget, the search with the highest bound that fits.
fn widest(scenario: &Scenario, bound: Option<u32>) -> Result<Search, Error> {
    let mut best = Pass::run(scenario, bound, &mut BUDGET.clone())?;
    let is_unfinished = |search: &Search| search.coverage == Coverage::Partial && search.counterexample.is_none();
    if is_unfinished(&best) && !is_interrupted() {
        let mut budget = BUDGET;
        for lower in 0..bound.unwrap_or(u32::MAX) {
            match Pass::run(scenario, Some(lower), &mut budget)? {
                search if is_unfinished(&search) => break,
                search if search.coverage == Coverage::UpTo(lower) => best = search,
                search => return Ok(search),
            }
        }
    }
    Ok(best)
}

/// One run, as far as it has got.
#[derive(Clone)]
struct Branch {
    simulation: Simulation,
    pins: Vec<Pin>,
    turns: Turns,
    recorder: RaceRecorder,
    /// A hash of everything that a user's controller has seen, if that controller has state.
    memory: u64,
}

/// A state with several choices, of which some have been explored.
struct Fork {
    branch: Branch,
    state: u64,
    choices: Vec<Choice>,
    explored: usize,
    interleavings: f64,
}

struct Pass<'a> {
    scenario: &'a Scenario,
    bound: Option<u32>,
    budget: &'a mut u64,
    found: Search,
    /// How many interleavings go on from each state. One that is still being explored has none.
    onward: FxHashMap<u64, f64>,
    /// The hash of each version of an object, by address. The `Arc` is kept so that the address is not reused.
    contents: FxHashMap<*const Object, (Arc<Object>, u64)>,
    forks: Vec<Fork>,
}

impl<'a> Pass<'a> {
    fn run(scenario: &'a Scenario, bound: Option<u32>, budget: &'a mut u64) -> Result<Search, Error> {
        let (races, endings, tally) = (BTreeMap::new(), BTreeSet::new(), Tally::new(scenario));
        let found = Search {
            interleavings: 0.0,
            states: 0,
            coverage: Coverage::All,
            races,
            endings,
            tally,
            warnings: Vec::new(),
            counterexample: None,
        };
        let (onward, contents) = Default::default();
        let mut pass = Self { scenario, bound, budget, found, onward, contents, forks: Vec::new() };
        match Trial::start(scenario)?.simulation {
            Some(simulation) => {
                let recorder = RaceRecorder::new(&simulation);
                pass.follow(
                    Branch { simulation, pins: Vec::new(), turns: Turns::default(), recorder, memory: 0 },
                    false,
                )?;
            }
            None => pass.found.counterexample = Some(shrink(scenario, None)?),
        }
        while *pass.budget > 0 && pass.found.counterexample.is_none() {
            match pass.explore_next() {
                Ok(true) => {}
                Ok(false) => break,
                Err(_) if is_interrupted() => break,
                Err(error) => return Err(error),
            }
        }
        if !pass.forks.is_empty() || pass.found.counterexample.is_some() {
            pass.found.coverage = Coverage::Partial;
            pass.found.interleavings += pass.forks.iter().map(|fork| fork.interleavings).sum::<f64>();
        }
        Ok(Search { states: pass.onward.len(), ..pass.found })
    }

    /// Takes the next choice of the deepest fork, or closes that fork. Returns false if none is left.
    fn explore_next(&mut self) -> Result<bool, Error> {
        let Some(fork) = self.forks.last_mut() else { return Ok(false) };
        let Some(&choice) = fork.choices.get(fork.explored) else {
            let (state, interleavings) = (fork.state, fork.interleavings);
            self.forks.pop();
            self.onward.insert(state, interleavings);
            self.count(interleavings);
            return Ok(true);
        };
        let mut branch = fork.branch.clone();
        if fork.explored > 0 {
            branch.pins.push(branch.turns.pin(&branch.simulation, choice));
            branch.simulation.cluster.prefer(choice);
        }
        fork.explored += 1;
        let server = branch.simulation.cluster.server();
        self.spend(20 + server.store().len() + server.journal().all().len() / 4);
        self.follow(branch, true).map(|()| true)
    }

    fn spend(&mut self, work: usize) {
        *self.budget = self.budget.saturating_sub(work as u64);
    }

    fn count(&mut self, interleavings: f64) {
        let total = self.forks.last_mut().map_or(&mut self.found.interleavings, |fork| &mut fork.interleavings);
        *total = (*total + interleavings).min(f64::MAX);
    }

    /// Runs a branch to its next choice or to its end. If it has `chosen`, the choice at hand has been made.
    fn follow(&mut self, branch: Branch, mut chosen: bool) -> Result<(), Error> {
        let Branch { simulation, pins, mut turns, mut recorder, mut memory } = branch;
        let (mut trial, mut choices) = (Trial::from(simulation), Vec::new());
        let may_depart = self.bound.is_none_or(|bound| pins.len() < bound as usize);
        let remembers = self.scenario.extensions.controllers.iter().any(|own| own.has_memory);
        let mut seen = trial.simulation.as_ref().map_or(0, |it| it.cluster.server().journal().len());
        trial.run_while(|simulation| {
            recorder.read(simulation, &pins, &mut self.found.races);
            choices = simulation.cluster.choices();
            let is_fork = choices.len() > 1 && !std::mem::take(&mut chosen);
            if remembers {
                memory =
                    self.remember(memory, simulation, &mut seen, choices.first().filter(|_| !is_fork || !may_depart));
            }
            if let Some(bound) = self.bound.filter(|_| is_fork && !may_depart) {
                self.found.coverage = Coverage::UpTo(bound);
            }
            !(is_fork && may_depart)
        })?;
        self.spend(trial.work as usize);
        match trial.simulation.take_if(|it| it.end.is_none() && trial.violation.is_none()) {
            Some(simulation) => {
                turns.next(&simulation);
                self.fork(Branch { simulation, pins, turns, recorder, memory }, choices);
            }
            None if trial.violation.is_some() => {
                self.found.counterexample = Some(shrink(&self.scenario.edited(|file| file.pin = pins)?, None)?);
                self.found.tally.add(0, Ok(trial));
                self.count(1.0);
            }
            None => {
                self.found.endings.extend(trial.simulation.as_ref().map(races::sizes));
                self.found.tally.add(0, Ok(trial));
                self.count(1.0);
            }
        }
        Ok(())
    }

    fn fork(&mut self, branch: Branch, choices: Vec<Choice>) {
        let (simulation, mut hasher) = (&branch.simulation, DefaultHasher::new());
        simulation.cluster.fingerprint(&mut hasher, &mut |object| self.content(object));
        if let Some(monitor) = &simulation.monitor {
            monitor.fingerprint(&mut hasher);
        }
        for it in simulation.metrics.all() {
            let downtime = it.downtime(simulation.cluster.now());
            (it.created, it.deleted, it.max_pods, it.min_available, downtime, it.established.is_some())
                .hash(&mut hasher);
        }
        (simulation.runs.len(), simulation.ended.len(), simulation.fault_log.len()).hash(&mut hasher);
        (branch.recorder.so_far(), branch.memory).hash(&mut hasher);
        // Under a bound, what is still reachable depends on the order of the queue and on the departures made.
        if self.bound.is_some() {
            (branch.pins.len(), simulation.cluster.queue()).hash(&mut hasher);
        }
        let state = hasher.finish();
        match self.onward.get(&state) {
            Some(&interleavings) => self.count(interleavings),
            None => {
                self.onward.insert(state, 0.0);
                self.forks.push(Fork { branch, state, choices, explored: 0, interleavings: 0.0 });
            }
        }
    }

    /// Adds the latest writes to `memory`, and the `next` piece of work if it is a delivery or a user's reconcile.
    fn remember(&mut self, memory: u64, simulation: &Simulation, seen: &mut usize, next: Option<&Choice>) -> u64 {
        let (server, own) = (simulation.cluster.server(), &simulation.extensions.controllers);
        let mix = |memory: u64, news: &dyn Fn(&mut DefaultHasher)| {
            let mut hasher = DefaultHasher::new();
            memory.hash(&mut hasher);
            news(&mut hasher);
            hasher.finish()
        };
        let written = server.journal().since(std::mem::replace(seen, server.journal().len()));
        let contents: Vec<u64> =
            written.iter().filter_map(|it| server.known(it.object)).map(|it| self.content(it)).collect();
        let memory = contents.iter().fold(memory, |memory, content| mix(memory, &|hasher| content.hash(hasher)));
        let matters = |it: &&Choice| it.key.is_none() || own.iter().any(|own| Some(own.name) == it.controller);
        next.filter(matters).map_or(memory, |it| mix(memory, &|hasher| (it.controller, it.key).hash(hasher)))
    }

    fn content(&mut self, object: &Arc<Object>) -> u64 {
        const MOST_KEPT: usize = 50_000;
        if self.contents.len() > MOST_KEPT {
            self.contents.retain(|_, (object, _)| Arc::strong_count(object) > 1);
        }
        let hash = || {
            let (mut unversioned, mut hasher) = (Object::clone(object), DefaultHasher::new());
            unversioned.meta.resource_version = 0;
            format!("{unversioned:?}").hash(&mut hasher);
            (object.clone(), hasher.finish())
        };
        self.contents.entry(Arc::as_ptr(object)).or_insert_with(hash).1
    }
}

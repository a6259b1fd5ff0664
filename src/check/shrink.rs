//! From a run that fails to the smallest scenario found that fails in the same way.

use std::sync::Arc;

use super::{
    pins,
    simpler::{self, Scope},
    step_rule::{self, StepRule},
    trial::{PANIC, Trial, Violation, catching},
};
use crate::{
    manifest::Error,
    scenario::{
        file::{File, Order},
        invariant::InvariantSet,
    },
    simulation::{End, Failure, Scenario, Simulation, is_interrupted, take_interrupt},
};

/// A failure, shrunk. It displays as a short story: what it takes, what then happens and why, and what is broken.
pub struct Counterexample {
    pub(super) seed: Option<u64>,
    pub(crate) scenario: Scenario,
    pub(crate) violation: Violation,
    /// Stopped at the failure. None after a panic before time zero.
    pub(crate) simulation: Option<Simulation>,
    /// With an operator, whose runs can differ: how many repeats have failed, and of how many.
    pub(crate) repeats: Option<(usize, usize)>,
}

impl Counterexample {
    /// The seed that found it. A search has none.
    pub fn seed(&self) -> Option<u64> {
        self.seed
    }

    /// The name of the invariant or closure that is broken, the text of the expectation, or `no-panic`.
    pub fn property(&self) -> &str {
        &self.violation.property
    }

    /// An ordinary scenario that fails in this way whenever it is [run](Scenario::run).
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// How many steps, faults, latencies and pins are left in it.
    pub fn size(&self) -> usize {
        let file = &self.scenario.compiled.file;
        file.step.len() + file.fault.len() + file.latency.len() + file.pin.len()
    }
}

/// The pieces of work that one shrinking may spend. It is not a time, so that the result is the same everywhere.
const BUDGET: u64 = 10_000_000;

struct Shrinker {
    best: Scenario,
    violation: Violation,
    scope: Scope,
    spent: u64,
}

pub fn shrink(scenario: &Scenario, seed: Option<u64>) -> Result<Counterexample, Error> {
    let Trial { violation: Some(violation), simulation, .. } = Trial::of(scenario)? else {
        return Err(Error::new(
            "it failed once and passed when run again: a controller or a property is not deterministic",
        ));
    };
    let scope = step_rule::scope(scenario, &violation);
    let mut shrinker = Shrinker { best: scenario.clone(), violation: violation.clone(), scope, spent: 0 };
    shrinker.drop_other_properties();
    let rule =
        StepRule::of(&shrinker.best.clone(), &violation, simulation.as_ref(), |file| shrinker.fails(file).is_some());
    shrinker.simplify(&rule);
    if shrinker.best.compiled.file.cluster.order == Some(Order::Shuffled)
        && pins::unshuffled(&shrinker.best).is_some_and(|file| shrinker.offer(file, &rule))
    {
        shrinker.simplify(&rule);
    }
    // An interrupt only cuts the shrinking short.
    take_interrupt();
    shrinker.finish(seed)
}

/// Whether the seed decides more in it than names and ties.
fn has_chance(file: &File) -> bool {
    file.cluster.order.is_some() || !file.fault.is_empty() || file.latency.values().any(|it| it.0.least != it.0.most)
}

impl Shrinker {
    /// Takes every edit that keeps the failure, until none does.
    fn simplify(&mut self, rule: &StepRule) {
        let mut has_shrunk = true;
        while std::mem::take(&mut has_shrunk) {
            let (mut edits, mut next) = (simpler::edits(&self.best.compiled.file, self.scope), 0);
            while let Some(edit) = edits.get(next).filter(|_| self.spent < BUDGET && !is_interrupted()) {
                let mut file = self.best.compiled.file.clone();
                edit(&mut file);
                if file != self.best.compiled.file && self.offer(file, rule) {
                    (edits, has_shrunk) = (simpler::edits(&self.best.compiled.file, self.scope), true);
                } else {
                    next += 1;
                }
            }
        }
    }

    /// Keeps a file if it fails in the same way. An edit moves every later draw, so a few other seeds get a try too.
    fn offer(&mut self, file: File, rule: &StepRule) -> bool {
        let best = self.best.clone();
        let may_redraw = has_chance(&file) && file.pin.is_empty() && file.seed == best.compiled.file.seed;
        let others = (1..=6).filter(|_| may_redraw);
        let found =
            [file.seed].into_iter().chain(others.map(Some)).find_map(|seed| self.fails(File { seed, ..file.clone() }));
        let Some((smaller, violation)) = found else { return false };
        let is_allowed =
            rule.allows(&best.compiled.file, &smaller.compiled.file, &violation, |file| self.fails(file).is_some());
        if is_allowed {
            self.best = smaller;
        }
        is_allowed
    }

    fn fails(&mut self, file: File) -> Option<(Scenario, Violation)> {
        // To compile and to start cost about as much as this much work.
        self.spent += 500 + file.files.values().map(|text| text.len() as u64).sum::<u64>() / 10;
        let scenario = self.best.recompile(file, None, self.best.compiled.inputs.clone()).ok()?;
        let mut trial = Trial::start(&scenario).ok()?;
        let ran = trial.run_while(|_| true);
        self.spent += trial.work + trial.simulation.map_or(0, |it| it.cluster.server().journal().len() as u64);
        trial.violation.filter(|it| ran.is_ok() && it.is_same_as(&self.violation)).map(|it| (scenario, it))
    }

    /// Shrinking may remove objects that the user's other properties need, and those would then fail first.
    fn drop_other_properties(&mut self) {
        let (mut scenario, broken) = (self.best.clone(), &self.violation.property);
        if broken != PANIC {
            Arc::make_mut(&mut scenario.extensions).properties.retain(|it| it.name == *broken);
        }
        let mut texts = self.best.compiled.expectations.iter().map(|it| it.text());
        let edit = |file: &mut File| file.expect.retain(|it| texts.next() == Some(broken) || it.invariant.is_some());
        self.best = scenario.edited(edit).unwrap_or(scenario);
    }

    /// Makes the file fail in only one way: failing steps get `fails = true`, and only the broken invariant is checked.
    /// If another invariant is what ends the run, they are all kept.
    fn finish(self, seed: Option<u64>) -> Result<Counterexample, Error> {
        let (property, ran) = (&self.violation.property, catching(|| self.best.run()).ok().and_then(Result::ok));
        let is_another = |it: &Failure| it.property().is_some_and(|other| other != property);
        let scenario = self.best.edited(|file| {
            file.name = Some(format!("Breaks {property}"));
            ran.iter().for_each(|run| run.mark_failed_steps(file));
            if ran.as_ref().is_some_and(|it| it.end == Some(End::Restless) && it.failures.iter().any(is_another)) {
                return;
            }
            if InvariantSet::named(property).is_ok() {
                for it in &mut file.expect {
                    it.invariant = Some(property.clone());
                }
            } else if file.expect.len() > 1 {
                file.expect.retain(|it| it.invariant.is_none());
            }
        })?;
        let Trial { simulation, violation, .. } = Trial::traced(&scenario)?;
        Ok(Counterexample { seed, repeats: None, scenario, simulation, violation: violation.unwrap_or(self.violation) })
    }
}

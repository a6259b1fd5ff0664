//! Shrinking a failure of an operator that is another program. Each run takes seconds, and two runs of one scenario can
//! differ. So candidates are tried side by side, and one is kept only if it fails every time.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{
    Counterexample,
    simpler::{self, Scope},
    step_rule::{StepRule, unscheduled},
    trial::{Trial, Violation},
};
use crate::{
    manifest::Error,
    scenario::file::File,
    simulation::{Scenario, is_interrupted},
};

/// After this long, no further candidate is tried.
const BUDGET: Duration = Duration::from_secs(50);
/// How many of the failing seeds are tried for one that fails every time.
const MOST_SEEDS: usize = 4;
/// How often a scenario must fail to count as failing every time.
const CONFIRMATIONS: usize = 6;
/// How often the result is repeated for the report.
const REPEATS: usize = 10;

/// The runs of a scenario that fail, and in this way if one is given.
fn failing_runs(scenario: &Scenario, runs: usize, like: Option<&Violation>) -> Vec<Trial> {
    let fails = |trial: &Trial| trial.violation.as_ref().is_some_and(|it| like.is_none_or(|like| it.is_same_as(like)));
    (0..runs).into_par_iter().with_max_len(1).filter_map(|_| Trial::of(scenario).ok().filter(fails)).collect()
}

/// `failures` are the seeds that have failed, the lowest first, each with its scenario.
pub fn shrink(failures: impl Iterator<Item = (u64, Scenario)>) -> Result<Counterexample, Error> {
    let began = Instant::now();
    let mut found = likeliest(failures)?;
    let (original, violation) = (found.scenario.clone(), found.violation.clone());
    let compile = |file| original.recompile(file, None, original.compiled.inputs.clone()).ok();
    let failure_of = |file| failing_runs(&compile(file)?, 1, Some(&violation)).pop()?.violation;
    let fails = |file| failure_of(file).is_some();
    let rule = StepRule::of(&original, &violation, found.simulation.as_ref(), fails);

    let mut tried = vec![original.compiled.file.clone()];
    while began.elapsed() < BUDGET && !is_interrupted() {
        let best = found.scenario.compiled.file.clone();
        let mut batch = Vec::new();
        for file in candidates(&best) {
            if batch.len() < rayon::current_num_threads() && !tried.contains(&file) {
                tried.push(file.clone());
                batch.extend(compile(file));
            }
        }
        if batch.is_empty() {
            break;
        }
        let still_fails = |smaller: &Scenario| {
            let file = &smaller.compiled.file;
            failure_of(file.clone()).is_some_and(|violation| rule.allows(&best, file, &violation, fails))
        };
        for smaller in batch.into_par_iter().with_max_len(1).filter(still_fails).collect::<Vec<_>>() {
            let mut runs = failing_runs(&smaller, CONFIRMATIONS, Some(&violation));
            if runs.len() == CONFIRMATIONS {
                found.replace_run(runs.pop());
                found.scenario = smaller;
                break;
            }
        }
    }

    found.scenario = found.scenario.edited(|file| {
        file.name = Some(format!("Breaks {}", violation.property));
        found.simulation.iter().for_each(|run| run.mark_failed_steps(file));
    })?;
    let mut runs = failing_runs(&found.scenario, REPEATS, Some(&violation));
    found.repeats = (!is_interrupted()).then_some((runs.len(), REPEATS));
    found.replace_run(runs.pop());
    Ok(found)
}

/// The first of the seeds that fails every time, or else the one that fails most often.
fn likeliest(failures: impl Iterator<Item = (u64, Scenario)>) -> Result<Counterexample, Error> {
    let mut tried = Vec::new();
    for (seed, scenario) in failures.take(MOST_SEEDS) {
        let runs = failing_runs(&scenario, CONFIRMATIONS, None);
        let is_certain = runs.len() == CONFIRMATIONS;
        tried.push((seed, scenario, runs));
        if is_certain {
            break;
        }
    }
    let seeds: Vec<String> = tried.iter().map(|(seed, ..)| seed.to_string()).collect();
    let likeliest = tried.into_iter().rev().max_by_key(|(.., runs)| runs.len());
    match likeliest.map(|(seed, scenario, mut runs)| (seed, scenario, runs.pop())) {
        Some((seed, scenario, Some(Trial { simulation, violation: Some(violation), .. }))) => {
            Ok(Counterexample { seed: Some(seed), scenario, violation, simulation, repeats: None })
        }
        _ if is_interrupted() => {
            Err(Error::new(format!("interrupted while seed {} was being repeated", seeds.join(", "))))
        }
        _ => Err(Error::new(format!(
            "seed {} failed once, and not in {CONFIRMATIONS} repeats: the operator may need a longer --settle",
            seeds.join(", ")
        ))),
    }
}

/// Simpler files, the boldest first. One fault or one latency alone is nearly always enough.
fn candidates(best: &File) -> Vec<File> {
    let mut plain = unscheduled(best);
    plain.cluster.placement = None;
    let faults = best.fault.iter().map(|fault| File { fault: vec![fault.clone()], ..plain.clone() });
    let latencies = best.latency.clone().into_iter().map(|it| File { latency: [it].into(), ..plain.clone() });
    let edited = simpler::edits(best, Scope::Steps).into_iter().map(|edit| {
        let mut file = best.clone();
        edit(&mut file);
        file
    });
    [plain.clone()].into_iter().chain(faults).chain(latencies).chain(edited).collect()
}

impl Counterexample {
    fn replace_run(&mut self, run: Option<Trial>) {
        if let Some(Trial { simulation, violation: Some(violation), .. }) = run {
            (self.simulation, self.violation) = (simulation, violation);
        }
    }
}

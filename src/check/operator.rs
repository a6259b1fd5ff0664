//! Shrinking a failure of an operator that is another program. Each run takes seconds, and two runs of one scenario can
//! differ. So candidates are tried side by side, and one is kept only if it fails every time.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{
    Counterexample,
    simpler::{self, Scope},
    trial::{Trial, Violation},
};
use crate::{
    manifest::Error,
    scenario::file::File,
    simulation::{Scenario, is_interrupted},
};

/// After this long, no further candidate is tried.
const BUDGET: Duration = Duration::from_secs(60);
/// How many of the failing seeds are tried for one that fails every time.
const MOST_SEEDS: usize = 4;
/// How often a scenario must fail to count as failing every time.
const CONFIRMATIONS: usize = 3;
/// How often the result is repeated for the report.
const REPEATS: usize = 10;

/// The runs of a scenario that fail, and in this way if one is given.
fn failing_runs(scenario: &Scenario, runs: usize, like: Option<&Violation>) -> Vec<Trial> {
    let fails = |trial: &Trial| trial.violation.as_ref().is_some_and(|it| like.is_none_or(|like| it.is_same_as(like)));
    (0..runs).into_par_iter().with_max_len(1).filter_map(|_| Trial::of(scenario).ok().filter(fails)).collect()
}

/// `failures` are the seeds that have failed, the lowest first, each with its scenario.
pub fn shrink(failures: impl Iterator<Item = (u64, Scenario)>) -> Result<Counterexample, Error> {
    let (began, mut tried) = (Instant::now(), Vec::new());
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
    let Some((seed, mut best, Some(Trial { simulation, violation: Some(violation), .. }))) =
        likeliest.map(|(seed, scenario, mut runs)| (seed, scenario, runs.pop()))
    else {
        return Err(Error::new(format!(
            "seed {} failed once, and not in {CONFIRMATIONS} repeats: the operator may need a longer --settle",
            seeds.join(", ")
        )));
    };

    let (mut simulation, mut next) = (simulation, 0);
    while began.elapsed() < BUDGET && !is_interrupted() {
        let candidates = candidates(&best, next);
        let Some(&(last, _)) = candidates.last() else { break };
        let fails = |(_, scenario): &&(usize, Scenario)| !failing_runs(scenario, 1, Some(&violation)).is_empty();
        let failing: Vec<_> = candidates.par_iter().with_max_len(1).filter(fails).collect();
        next = last + 1;
        for (place, scenario) in failing {
            let mut runs = failing_runs(scenario, CONFIRMATIONS, Some(&violation));
            if runs.len() == CONFIRMATIONS {
                // The edits that drop faults come first, and are others once one has gone.
                let has_fewer = scenario.compiled.file.fault.len() < best.compiled.file.fault.len();
                next = if has_fewer { 0 } else { place + 1 };
                (best, simulation) = (scenario.clone(), runs.pop().and_then(|it| it.simulation));
                break;
            }
        }
    }

    let scenario = best.edited(|file| file.name = Some(format!("Breaks {}", violation.property)))?;
    let mut runs = failing_runs(&scenario, REPEATS, Some(&violation));
    let repeats = (!is_interrupted()).then_some((runs.len(), REPEATS));
    let (simulation, violation) = match runs.pop() {
        Some(Trial { simulation, violation: Some(latest), .. }) => (simulation, latest),
        _ => (simulation, violation),
    };
    Ok(Counterexample { seed: Some(seed), scenario, violation, simulation, repeats })
}

/// As many simpler scenarios as can run at once, from the edit at this place on. Each comes with its edit's place.
fn candidates(best: &Scenario, from: usize) -> Vec<(usize, Scenario)> {
    let (mut files, mut candidates) = (vec![File::clone(&best.compiled.file)], Vec::new());
    for (place, edit) in simpler::edits(&best.compiled.file, Scope::Schedule).iter().enumerate().skip(from) {
        let mut file = files[0].clone();
        edit(&mut file);
        if !files.contains(&file) && candidates.len() < rayon::current_num_threads() {
            files.push(file.clone());
            candidates.extend(best.recompile(file, None, best.compiled.inputs.clone()).ok().map(|it| (place, it)));
        }
    }
    candidates
}

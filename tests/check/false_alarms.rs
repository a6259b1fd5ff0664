//! The built-in controllers are faithful, so no invariant may fail on them.

use std::{collections::BTreeSet, path::Path};

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};
use rayon::prelude::*;
use rollsim::{Check, Counts, Failure, Outcome, Scenario, Simulation, strategies};

use crate::samples;

/// Runs each check, prints what fails, and returns the runs, the failed checks and the properties that none reached.
fn sweep(checks: impl Iterator<Item = (String, Check)> + Send) -> (u64, usize, BTreeSet<String>) {
    let one = |(name, check): (String, Check)| {
        let report = check.run().unwrap_or_else(|error| panic!("{name}: {error}\n{check:?}"));
        let alarm = report.counterexample().inspect(|found| println!("{name}: {found}{:?}", found.scenario()));
        (report.runs(), usize::from(alarm.is_some()), report.unreached().map(String::from).collect::<BTreeSet<_>>())
    };
    checks.par_bridge().map(one).reduce_with(|a, b| (a.0 + b.0, a.1 + b.1, &a.2 & &b.2)).unwrap()
}

/// Seed 0 has no faults, so each scenario gets one seed more.
fn random(scenarios: usize, seeds: u64) -> impl Iterator<Item = (String, Check)> {
    let check = move |(index, it)| (format!("scenario {index}"), Check::new(&it).seeds(seeds + 1).all_faults());
    samples(strategies::scenario()).take(scenarios).enumerate().map(check)
}

fn scenarios_in(folder: &str) -> impl Iterator<Item = (String, Check)> + use<> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|it| it.extension().is_some_and(|it| it == "toml"));
    paths.map(|path| (path.display().to_string(), Check::new(&Scenario::load(path).unwrap())))
}

#[test]
fn random_scenarios_pass_under_faults() {
    let (runs, alarms, _) = sweep(random(60, 3));
    assert_eq!((runs, alarms), (240, 0));
}

#[test]
fn the_recorded_cases_pass_under_faults() {
    let (runs, alarms, unreached) =
        sweep(scenarios_in("tests/conformance/cases").map(|(name, it)| (name, it.seeds(4).all_faults())));
    assert!(runs > 250);
    assert_eq!((alarms, unreached), (0, BTreeSet::new()));
}

#[test]
fn the_built_in_scenarios_keep_their_expectations_in_other_orders() {
    assert_eq!(sweep(scenarios_in("scenarios").map(|(name, it)| (name, it.seeds(3)))).1, 0);
}

#[test]
#[ignore = "takes minutes in a release build"]
fn the_recorded_cases_pass_at_length() {
    let cases = ["tests/conformance/cases", "tests/conformance/own"].into_iter().flat_map(scenarios_in);
    let both = cases.flat_map(|(name, it)| [(name.clone(), it.clone()), (name + " with faults", it.all_faults())]);
    let (runs, alarms, _) = sweep(both);
    println!("{runs} runs");
    assert_eq!(alarms, 0);
}

#[test]
#[ignore = "takes minutes in a release build"]
fn a_million_runs_pass_and_reach_every_property() {
    let (runs, alarms, unreached) = sweep(random(50_000, 20));
    println!("{runs} runs");
    assert_eq!((alarms, unreached), (0, BTreeSet::new()));
}

/// Other scenarios on each run, since the preconditions were tuned on the fixed ones. `SCENARIOS` says how many.
#[test]
#[ignore = "draws its scenarios at random"]
fn fresh_scenarios_pass() {
    let scenarios = std::env::var("SCENARIOS").map_or(5000, |count| count.parse().unwrap());
    let (strategy, mut runner) = (strategies::scenario(), TestRunner::default());
    let check = move |index| {
        let scenario = strategy.new_tree(&mut runner).unwrap().current();
        (format!("scenario {index}"), Check::new(&scenario).seeds(5).all_faults())
    };
    let (runs, alarms, _) = sweep((0..scenarios).map(check));
    println!("{runs} runs");
    assert_eq!(alarms, 0);
}

/// Each shows a naive invariant broken by the built-in controllers, and the exact ones kept.
#[test]
fn the_myths_are_broken_within_the_preconditions() {
    fn web(run: &Simulation) -> Counts {
        run.counts("deployment/web").unwrap()
    }
    fn revision(run: &Simulation) -> Option<&str> {
        run.objects().find("Deployment", "default", "web")?.annotation("deployment.kubernetes.io/revision")
    }
    type Belief = fn(&Simulation) -> bool;
    let myths: [(&str, Belief); 7] = [
        ("myth-surge-order", |run| web(run).pods <= 2),
        ("myth-surge-twice", |run| web(run).pods <= 2),
        ("myth-floor", |run| web(run).available >= 3),
        ("myth-recreate", |run| web(run).pods + web(run).terminating <= 1),
        ("myth-replicas", |run| web(run).pods <= 2),
        ("myth-revision", |run| run.elapsed().as_secs() < 10 || revision(run) == Some("2")),
        ("myth-progress", |run| run.outcome("deployment/web") != Some(Outcome::Stuck)),
    ];
    for (name, belief) in myths {
        let run = Scenario::built_in(name).unwrap().always("the belief", belief).run().unwrap();
        assert_eq!(run.failures().iter().map(Failure::property).collect::<Vec<_>>(), [Some("the belief")], "{name}");
    }
}

/// Schedules in which the built-in controllers break an invariant whose precondition is stated too loosely.
#[test]
fn the_edges_of_the_preconditions_pass() {
    let edges = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check/edges").read_dir().unwrap();
    for path in edges.map(|entry| entry.unwrap().path()) {
        assert_eq!(Scenario::load(&path).unwrap().run().unwrap().failures(), [], "{}", path.display());
    }
}

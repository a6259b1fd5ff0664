//! A Deployment controller and a ReplicaSet controller, written as a user would, with one bug at a time.
//!
//! Every bug is hunted in the same random scenarios, with the built-in invariants alone.

mod deployment;
mod replica_set;

use proptest::{collection::vec, prelude::*};
use rollsim::{Check, Counterexample, Scenario, strategies};

use crate::{samples, seconds};

macro_rules! bugs {
    ($($bug:ident $test:ident $breaks:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        enum Bug { $($bug),* }

        const BUGS: &[Bug] = &[$(Bug::$bug),*];

        $(#[test] fn $test() { is_caught(Bug::$bug, $breaks) })*
    };
}

bugs! {
    SurgeRoundedDown surge_rounded_down "availability-floor",
    UnavailableRoundedUp unavailable_rounded_up "availability-floor",
    ReadyIsAvailable ready_counted_as_available "availability-floor",
    SurgeFromStatus surge_counted_from_status "surge-bound",
    NoCleanUp unhealthy_old_replicas_kept "no-stall",
    RolloutInMemory rollout_remembered_in_memory "no-stall",
    RecreateEarly recreate_ignores_terminating_pods "recreate-no-overlap",
    RevisionReused revision_reused_on_rollback "revisions-rise",
    NoExpectations no_expectations "no-surplus",
    StealsPods pods_of_another_controller_adopted "one-controller",
    IgnoresRemovals removal_of_a_pod_ignored "no-stall",
    SwallowsErrors failed_create_not_retried "no-stall",
}

/// A ReplicaSet whose selector also matches the Deployment's pods.
const RIVAL: &str = "
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: rival}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
";

const SEEDS: u64 = 4;

fn scenarios(bug: Option<Bug>) -> impl Iterator<Item = Scenario> {
    let command = prop_oneof![
        6 => prop::sample::select(vec!["2", "3", "bad", "1"]).prop_map(|it| format!("set image deployment/web web=web:{it}")),
        1 => (0..9).prop_map(|it| format!("scale deployment/web --replicas={it}")),
        1 => Just("apply -f rival.yaml".into()),
    ];
    let steps = vec((prop::sample::select(vec![30, 3, 1]), command), 1..4);
    samples((strategies::deployment("web"), steps, any::<u32>())).map(move |(workload, steps, seed)| {
        let start = Scenario::builder().workload(workload).ready_in("web:bad", None).file("rival.yaml", RIVAL);
        let (builder, _) = steps.into_iter().fold((start, 0), |(builder, at), (gap, command)| {
            (builder.step(seconds(at + gap), format!("kubectl {command}")), at + gap)
        });
        with_controllers(builder.build().unwrap().with_seed(seed.into()), bug)
    })
}

fn with_controllers(scenario: Scenario, bug: Option<Bug>) -> Scenario {
    scenario.with_controller(deployment::Deployments::new(bug)).with_controller(replica_set::ReplicaSets::new(bug))
}

/// The first counterexample in these scenarios, and the runs that it took.
fn hunt(scenarios: impl Iterator<Item = Scenario>) -> Option<(u64, Counterexample)> {
    (0..).zip(scenarios).find_map(|(index, scenario)| {
        let found = Check::new(&scenario).seeds(SEEDS).all_faults().counterexample().unwrap()?;
        Some((index * SEEDS + found.seed()? + 1, found))
    })
}

fn is_caught(bug: Bug, breaks: &str) {
    let (_, found) = hunt(scenarios(Some(bug)).take(3000)).expect("the bug is not caught");
    println!("{found}");
    assert_eq!(found.property(), breaks);
    assert!(found.size() <= 5, "{found}");
    let replay = found.scenario().run().unwrap();
    assert!(found.to_string().contains(&replay.failures()[0].to_string()), "{:?}", replay.failures());
    // The bug is what fails. The same file passes with these controllers and no bug, and with the built-in ones.
    let saved = Scenario::from_toml(&found.scenario().to_toml()).unwrap();
    let broken = |scenario: Scenario| -> Vec<String> {
        scenario.run().unwrap().failures().iter().filter_map(|it| it.property().map(String::from)).collect()
    };
    assert!(broken(with_controllers(saved.clone(), Some(bug))).contains(&breaks.into()));
    assert_eq!(broken(with_controllers(saved.clone(), None)), [""; 0]);
    assert_eq!(broken(saved), [""; 0]);
}

#[test]
fn without_a_bug_they_pass() {
    assert!(hunt(scenarios(None).take(40)).inspect(|(_, found)| println!("{found}")).is_none());
}

/// The table in `docs/property-testing.md`.
#[test]
#[ignore = "takes minutes in a release build"]
fn runs_needed() {
    const HUNTS: usize = 21;
    assert!(hunt(scenarios(None).take(5000)).inspect(|(_, found)| println!("{found}{:?}", found.scenario())).is_none());
    for &bug in BUGS {
        let mut scenarios = scenarios(Some(bug));
        let hunts: Vec<_> = (0..HUNTS).map(|_| hunt(&mut scenarios).unwrap()).collect();
        let spread = |figure: fn(&(u64, Counterexample)) -> u64| {
            let mut all: Vec<_> = hunts.iter().map(figure).collect();
            all.sort_unstable();
            format!("{} | {}", all[HUNTS / 2], all[HUNTS - 1])
        };
        let broken: std::collections::BTreeSet<_> = hunts.iter().map(|it| it.1.property()).collect();
        println!("| {bug:?} | {broken:?} | {} | {} |", spread(|it| it.0), spread(|it| it.1.size() as u64));
    }
}

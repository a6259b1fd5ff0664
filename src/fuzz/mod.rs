//! What rollsim parses itself, as functions of one text that must never panic or hang.
//!
//! `fuzz/run` feeds them from libFuzzer, and `cargo test` with seeded mutations of the project's own files.

mod mutate;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, OnceLock};

use crate::{
    analysis::{Summary, diagnose, plan, why},
    api::{Quantity, Selector, Time, human_duration, parse_duration},
    clients::{Command, How},
    manifest::{self, Source, process_templates},
    math::Amount,
    report,
    scenario::{ScenarioInputs, Setting},
    simulation::{Scenario, Simulation},
};

pub use mutate::mutate;

/// The function for a name in `fuzz/run`. It returns whether the text was valid enough to be put to use.
pub fn target(name: &str) -> fn(&str) -> bool {
    match name {
        "command" => command,
        "selector" => selector,
        "quantity" => quantity,
        "patch" => patch,
        "scenario" => scenario,
        "dump" => dump,
        _ => panic!("there is no fuzz target {name}"),
    }
}

/// A run of many pods is allowed and slow, which tells nothing. One past the limit is quickly refused.
fn asks_for_many(text: &str) -> bool {
    const COUNTS: [&str; 8] = ["eplicas", "count", "arallelism", "ompletions", "umber", "active", "--m", "nodes"];
    let is_many =
        |word: &str| word.parse().is_ok_and(|number: u64| (100..=crate::workloads::MAX_PODS as u64).contains(&number));
    let mut counting = text.lines().filter(|line| COUNTS.iter().any(|word| line.contains(word)));
    counting.any(|line| line.split(|it: char| !it.is_ascii_digit()).any(is_many))
}

/// Runs for a while, and if that is to the end, tells all that there is to tell.
fn play(mut simulation: Simulation) {
    if (0..5000).all(|_| simulation.step()) || simulation.within_limits().is_err() {
        return;
    }
    report::text::headings(&simulation);
    report::text::timeline(&simulation, &report::timeline::all(&simulation), false);
    report::summary::text(&Summary::of(&simulation));
    for object in simulation.cluster.server().ever() {
        why::causes(&simulation, object.id);
        object.to_json();
    }
}

/// Each line is run, a second after the one before, on a cluster that has one of every workload.
fn command(text: &str) -> bool {
    static CLUSTER: OnceLock<Mutex<Simulation>> = OnceLock::new();
    let start = || Mutex::new(Scenario::from_toml(include_str!("cluster.toml")).unwrap().start().unwrap());
    let mut simulation = CLUSTER.get_or_init(start).lock().unwrap().clone();
    let commands = text.lines().take(4).filter_map(|line| Command::parse(line, &ScenarioInputs::default()).ok());
    for (second, command) in (0..).zip(commands) {
        simulation.add_step(std::time::Duration::from_secs(second), command);
    }
    if simulation.steps.is_empty() || asks_for_many(text) {
        return false;
    }
    play(simulation);
    true
}

fn selector(text: &str) -> bool {
    let Ok(selector) = text.parse::<Selector>() else { return false };
    assert_eq!(selector.to_string().parse::<Selector>().map(|it| it.to_string()), Ok(selector.to_string()));
    true
}

/// Quantities, and the other numbers with a form of their own. Each is written as it can be read again.
fn quantity(text: &str) -> bool {
    let parsed = [
        text.parse::<Quantity>().inspect(|it| assert_eq!(it.to_string().parse(), Ok(*it))).is_ok(),
        text.parse::<Amount>().inspect(|it| assert_eq!(it.to_string().parse(), Ok(*it))).is_ok(),
        text.parse::<Time>().inspect(|it| assert_eq!(it.to_string().parse(), Ok(it.stored()))).is_ok(),
        parse_duration(text).inspect(|it| assert_eq!(parse_duration(&human_duration(*it)), Ok(*it))).is_ok(),
        text.parse::<Setting>().is_ok_and(|setting| {
            Scenario::built_in("rolling-update").and_then(|it| it.with_settings(&[setting])).is_ok()
        }),
    ];
    parsed.contains(&true)
}

/// A target and a type of patch, and on the next lines the patch.
fn patch(text: &str) -> bool {
    let Some((target, patch)) = text.split_once('\n') else { return false };
    let patch = patch.replace('\n', " ");
    shlex::try_quote(&patch).is_ok_and(|patch| command(&format!("oc patch {target} -p {patch}")))
}

fn scenario(text: &str) -> bool {
    if asks_for_many(text) {
        return false;
    }
    let scenario = Scenario::read(Source::new("fuzz.toml", text), ScenarioInputs::default());
    let Ok(simulation) = scenario.and_then(|it| it.start()) else { return false };
    play(simulation);
    true
}

/// Manifests or a dump, for `diagnose` and for `plan`.
fn dump(text: &str) -> bool {
    let read = manifest::parse(Arc::new(Source::new("fuzz.yaml", text)), &mut Vec::new());
    let Ok(manifests) = read.and_then(|it| process_templates(it, &[])) else { return false };
    if asks_for_many(text) {
        return false;
    }
    let diagnosed = diagnose(manifests.clone(), None, Vec::new()).map(|it| report::diagnosis::text(&it));
    let how = [How::Apply, How::Replace, How::Helm][text.len() % 3];
    let from = text.len().is_multiple_of(2).then(|| manifests.clone());
    let planned = plan::plan(plan::Request { from, how, drains: true, ..plan::Request::of(manifests) });
    planned.map(|it| report::markdown::of_plan(&it) + &report::sarif::of_plan(&it)).is_ok() || diagnosed.is_ok()
}

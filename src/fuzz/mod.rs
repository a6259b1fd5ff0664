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

/// The function for a name in `fuzz/run`.
pub fn target(name: &str) -> fn(&str) {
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
fn command(text: &str) {
    static CLUSTER: OnceLock<Mutex<Simulation>> = OnceLock::new();
    let start = || Mutex::new(Scenario::from_toml(include_str!("cluster.toml")).unwrap().start().unwrap());
    let mut simulation = CLUSTER.get_or_init(start).lock().unwrap().clone();
    let commands = text.lines().take(4).filter_map(|line| Command::parse(line, &ScenarioInputs::default()).ok());
    for (second, command) in (0..).zip(commands) {
        simulation.add_step(std::time::Duration::from_secs(second), command);
    }
    if !simulation.steps.is_empty() && !asks_for_many(text) {
        play(simulation);
    }
}

fn selector(text: &str) {
    if let Ok(selector) = text.parse::<Selector>() {
        assert_eq!(selector.to_string().parse::<Selector>().map(|it| it.to_string()), Ok(selector.to_string()));
    }
}

/// Quantities, and the other numbers with a form of their own. Each is written as it can be read again.
fn quantity(text: &str) {
    text.parse::<Quantity>().into_iter().for_each(|it| assert_eq!(it.to_string().parse(), Ok(it)));
    text.parse::<Amount>().into_iter().for_each(|it| assert_eq!(it.to_string().parse(), Ok(it)));
    text.parse::<Time>().into_iter().for_each(|it| assert_eq!(it.to_string().parse(), Ok(it.stored())));
    parse_duration(text).into_iter().for_each(|it| assert_eq!(parse_duration(&human_duration(it)), Ok(it)));
    if let Ok(setting) = text.parse::<Setting>() {
        let _ = Scenario::built_in("rolling-update").and_then(|it| it.with_settings(&[setting]));
    }
}

/// A target and a type of patch, and on the next lines the patch.
fn patch(text: &str) {
    if let Some((target, patch)) = text.split_once('\n') {
        let patch = patch.replace('\n', " ");
        shlex::try_quote(&patch).into_iter().for_each(|patch| command(&format!("oc patch {target} -p {patch}")));
    }
}

fn scenario(text: &str) {
    if !asks_for_many(text) {
        let scenario = Scenario::read(Source::new("fuzz.toml", text), ScenarioInputs::default());
        scenario.and_then(|it| it.start()).into_iter().for_each(play);
    }
}

/// Manifests or a dump, for `diagnose` and for `plan`.
fn dump(text: &str) {
    let read = manifest::parse(Arc::new(Source::new("fuzz.yaml", text)));
    let Ok(manifests) = read.and_then(|it| process_templates(it, &[])) else { return };
    if asks_for_many(text) {
        return;
    }
    diagnose(manifests.clone(), None, Vec::new()).iter().for_each(|it| _ = report::diagnosis::text(it));
    let how = [How::Apply, How::Replace, How::Helm][text.len() % 3];
    let from = text.len().is_multiple_of(2).then(|| manifests.clone());
    let planned =
        plan::plan(plan::Request { manifests, from, namespace: None, nodes: None, how, settings: Vec::new() });
    planned.iter().for_each(|it| _ = report::plan::markdown(&it.0));
}

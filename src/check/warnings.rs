//! Signs that a check has passed because it tested less than its author meant.

use std::{cmp::Ordering, collections::BTreeMap};

use crate::{
    api::Text,
    apiserver::Actor,
    scenario::{Claim, Expectation, file::When},
    simulation::{Scenario, Simulation, extensions::OPERATOR, invariants::left_terminating},
    words::{count, suggestion},
};

/// What a warning is about. Its words may differ from run to run, as generated names do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    UnknownKind(&'static str, &'static str),
    IdleController(&'static str),
    EarlyCreation(&'static str, Text),
    FailingStep(u32),
    Terminating,
    EmptyExpectation(usize),
}

/// What was amiss in every run that came to its end. It is `None` before the first of those.
#[derive(Clone, Default)]
pub struct Warnings(Option<BTreeMap<Subject, String>>);

impl Warnings {
    /// Takes in a run that has come to its end.
    pub fn add(&mut self, simulation: &Simulation) {
        if self.0.as_ref().is_some_and(BTreeMap::is_empty) {
            return;
        }
        let mut found = BTreeMap::new();
        about_controllers(simulation, &mut found);
        about_scenario(simulation, &mut found);
        self.merge(Self(Some(found)));
    }

    /// The words are those of the earlier runs.
    pub fn merge(&mut self, later: Self) {
        match (&mut self.0, later.0) {
            (Some(own), Some(later)) => own.retain(|subject, _| later.contains_key(subject)),
            (None, later) => self.0 = later,
            (Some(_), None) => {}
        }
    }

    /// `scenario` is the one that the user gave, with all of its expectations.
    pub fn sentences(&self, scenario: &Scenario) -> Vec<String> {
        self.0.iter().flat_map(BTreeMap::values).cloned().chain(skipped_expectations(scenario)).collect()
    }
}

fn about_controllers(simulation: &Simulation, found: &mut BTreeMap<Subject, String>) {
    let (cluster, extensions) = (&simulation.cluster, &simulation.extensions);
    let server = cluster.server();
    let kinds = || server.registry.all().map(|it| it.kind.as_str()).chain(server.ever().map(|it| it.kind()));
    for name in extensions.controllers.iter().map(|it| it.name) {
        for &kind in cluster.watched_by(name).iter().filter(|&&kind| kind != "*" && kinds().all(|it| it != kind)) {
            let hint = suggestion(kind, kinds());
            let text = format!("{name} watches the kind {kind:?}, which does not exist in this cluster{hint}");
            found.insert(Subject::UnknownKind(name, kind), text);
        }
        if name == OPERATOR && extensions.operator.is_some() {
            let is_own = |actor: Actor| extensions.controller_named(cluster, actor) == Some(OPERATOR);
            let is_routine = |object| server.known(object).is_some_and(|it| matches!(it.kind(), "Event" | "Lease"));
            if !server.journal().all().iter().any(|entry| is_own(entry.actor) && !is_routine(entry.object)) {
                let text =
                    "the operator changed nothing in any run: does it watch the objects that the scenario makes?";
                found.insert(Subject::IdleController(name), text.into());
            }
        } else if !cluster.has_reconciled(name) {
            let text = format!("{name} never ran after the start, so it was not tested: no change woke it");
            found.insert(Subject::IdleController(name), text);
        }
    }
    let kind_of = |&(name, object): &(&'static str, _)| Some((name, server.known(object)?.kind()));
    let later: Vec<_> = extensions.creations(cluster).iter().filter_map(kind_of).collect();
    for (name, kind) in simulation.created_early.iter().filter_map(kind_of).filter(|it| !later.contains(it)) {
        found.entry(Subject::EarlyCreation(name, kind.into())).or_insert_with(|| {
            format!(
                "{name} created every {kind} before the start, where no fault or latency reaches it. To test that, \
                 create what it works on in a step, as Builder::resource_at does"
            )
        });
    }
}

fn about_scenario(simulation: &Simulation, found: &mut BTreeMap<Subject, String>) {
    let has_worked = |step| simulation.runs.iter().any(|run| run.step == step && run.task.exit == Some(0));
    for run in simulation.runs.iter().filter(|run| run.task.exit.is_some_and(|code| code != 0)) {
        if !simulation.steps[run.step as usize - 1].fails && !has_worked(run.step) {
            let (line, error) = (run.command.line(), run.task.stderr.lines().next_back().unwrap_or_default());
            let text = format!("step {} failed in every run: `{line}` printed `{error}`", run.step);
            found.entry(Subject::FailingStep(run.step)).or_insert(text);
        }
    }
    // With a controller of the user's, this is the invariant `none-terminating`.
    if simulation.extensions.controllers.is_empty() {
        found.extend(left_terminating(&simulation.cluster).map(|text| (Subject::Terminating, text)));
    }
    for (index, expectation) in simulation.compiled.expectations.iter().enumerate() {
        let is_empty = expectation.subjects.as_ref().is_some_and(|it| !it.have_existed(simulation.cluster.server()));
        if is_empty && !forbids_any(expectation) {
            let text = format!("`{}` tested nothing, because no such object existed in any run", expectation.text());
            found.insert(Subject::EmptyExpectation(index), text);
        }
    }
}

/// Whether it says that there never is such an object.
fn forbids_any(expectation: &Expectation) -> bool {
    let allows_one = match expectation.claim {
        Claim::Objects { allowed, number } => allowed.contains(&1.cmp(&number)) || allowed.contains(&Ordering::Greater),
        Claim::Exists(wanted) => wanted,
        _ => true,
    };
    expectation.when == When::Always && !allows_one
}

/// Whoever tests a controller wrote the expectations for that. Any other scenario has them for `simulate`.
fn skipped_expectations(scenario: &Scenario) -> Option<String> {
    let skipped = scenario.compiled.file.expect.iter().filter(|it| !it.when.0.is_property && it.invariant.is_none());
    let skipped = skipped.count();
    (skipped > 0 && !scenario.extensions.controllers.is_empty()).then(|| {
        let skipped = count(skipped, "expectation");
        format!("the check left out {skipped}: it tests only those with when = \"always\" or \"eventually\"")
    })
}

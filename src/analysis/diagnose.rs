//! What is going on in a dump, what happens if it is left alone, and what ends it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    Coverage, Figures, Summary, advice, figures,
    tree::{self, Branch},
};
use crate::{
    api::{Kind, Time},
    clients::Command,
    findings::{
        Certainty, Code, Finding, RuleContext, Scope, Severity,
        rules::{self, downtime, stuck},
        story,
    },
    manifest::{Error, Manifest},
    scenario::{ScenarioInputs, file::File},
    simulation::{Run, Scenario, Simulation},
    words::count,
    workloads::{Outcome, workload_of},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    #[serde(flatten)]
    pub summary: Summary,
    pub now: Time,
    pub tree: Vec<Branch>,
    pub left_alone: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The copy in which the commands of the rehearsal ran.
    #[serde(skip)]
    pub trial: Option<Simulation>,
}

/// How things stand after the commands of `--try`.
#[derive(Serialize)]
pub struct Rehearsal {
    pub commands: Vec<Printed>,
    pub workloads: Vec<Figures>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Printed {
    pub command: String,
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn diagnose(manifests: Vec<Manifest>, now: Option<Time>, commands: Vec<Command>) -> Result<Diagnosis, Error> {
    let is_live = manifests.iter().any(Manifest::is_dumped);
    let mut file = File::default();
    file.start.now = now.map(|now| now.to_string());
    let simulation =
        Scenario::compile(file, None, ScenarioInputs { manifests, all_dumped: true, ..ScenarioInputs::default() })?
            .start()?;
    let cx = RuleContext::of(&simulation);
    cx.future().within_limits()?;
    let mut summary = Summary { ending: Vec::new(), services: Vec::new(), ..Summary::untried(&cx) };
    let stuck: BTreeMap<_, _> =
        summary.findings.extract_if(.., |it| it.code == Code::Stuck).map(|it| (it.subject, it)).collect();
    for figures in &mut summary.workloads {
        if figures.outcome == Outcome::Stuck && !cx.dump_shows_trouble(figures.id) {
            figures.outcome = Outcome::Progressing;
        }
    }
    let is_proven = |id| cx.dump_shows_trouble(id) || simulation.standing(id) == Some(Outcome::Failed);
    for mut finding in stuck.into_values().filter(|it| is_proven(it.subject)) {
        stuck::dumped::qualify(&cx, &mut finding);
        summary.findings.extend(downtime::of_stuck(&cx, &finding));
        summary.findings.push(finding);
    }
    summary.findings.extend(rules::apply(&cx, Scope::Dump));
    drop_repeats(&cx, &mut summary.findings);
    summary.findings.sort_by_key(|it| (it.severity, it.code));
    advice::try_all(&cx, &mut summary.findings);
    summary.assumptions.extend(assumptions(&simulation, is_live));
    let trial = (!commands.is_empty()).then(|| advice::rehearse(&simulation, commands));
    trial.as_ref().map_or(Ok(()), Simulation::within_limits)?;
    let rehearsal = trial.as_ref().map(|trial| rehearsal(&cx, trial, &mut summary));
    summary.notes = trial.as_ref().unwrap_or(&simulation).tools.notes.clone();
    Ok(Diagnosis {
        now: simulation.start(),
        tree: tree::of(&cx),
        left_alone: left_alone(&cx, &summary),
        coverage: Coverage::of(&cx),
        summary,
        rehearsal,
        trial,
    })
}

/// Leaves out Events, running Jobs and pods that stay Terminating, where another finding about the same workload tells of them.
fn drop_repeats(cx: &RuleContext, findings: &mut Vec<Finding>) {
    let family = |it: &Finding| workload_of(cx.server(), it.subject).map_or(it.subject, |top| top.id);
    let families =
        |test: fn(&Finding) -> bool| findings.iter().filter(|it| test(it)).map(family).collect::<BTreeSet<_>>();
    let told = families(|it| !matches!(it.code, Code::WarningEvent | Code::NotSimulated | Code::OwnerUnseen));
    let held = families(|it| it.is_held);
    let overrun =
        families(|it| matches!(it.code, Code::MissedRuns | Code::OverlappingRuns) && it.severity > Severity::Note);
    let is_overrun =
        |job| cx.store().get(job).and_then(|it| it.meta.controller_id()).is_some_and(|it| overrun.contains(&it));
    findings.retain(|it| match it.code {
        Code::Progressing if it.severity == Severity::Note => !is_overrun(it.subject),
        Code::WarningEvent => !told.contains(&family(it)),
        Code::Terminating => !held.contains(&family(it)),
        _ => true,
    });
}

fn assumptions(simulation: &Simulation, is_live: bool) -> Vec<String> {
    let assumed = simulation.cluster.store().all(Kind::Node).any(|it| it.is_assumed());
    let lines = [
        (!is_live, "these objects have no status, so they count as just created; for manifests, use `rollsim plan`"),
        (
            assumed,
            "nodes that are not in the dump have room for any pod, unless the dump shows the scheduler refusing it",
        ),
        (true, "unless the dump shows its version to be broken, a new pod starts in 2s and passes its probes"),
    ];
    lines.into_iter().filter(|it| it.0).map(|it| it.1.into()).collect()
}

/// A line for each workload that is not simply at rest.
fn left_alone(cx: &RuleContext, summary: &Summary) -> Vec<String> {
    let future = cx.future();
    let one = |figures: &Figures| {
        let (metrics, it) = (future.metrics.get(figures.id)?, &figures.path);
        let last = metrics.last_change().map(|time| time - future.start());
        let moves = format!("{} created and {} deleted", count(metrics.created, "pod"), metrics.deleted);
        let state = format!("{} of {} available", metrics.now.available, metrics.now.wanted);
        if future.compiled.start.dump.awaited_node(cx.store().get(figures.id)?.meta.uid).is_some() {
            return Some(format!("{it} goes on when the new node has joined, which is not simulated"));
        }
        match (figures.outcome, future.standing(figures.id), last) {
            (_, Some(Outcome::Failed), Some(last)) => {
                Some(format!("{it} gives up{}, with {state}", story::after(last)))
            }
            (Outcome::Stuck, ..) if figures.kind == "Job" => Some(format!("{it} stays as it is for ever")),
            (Outcome::Stuck, ..) => Some(format!("{it} stays stuck for ever, with {state}")),
            (Outcome::Progressing, None, _) if figures.kind == "Job" => Some(format!("{it} runs until its pods exit")),
            (Outcome::Progressing, None, _) => Some(format!("{it} may stop at {state}")),
            (Outcome::Paused, _, Some(_)) => Some(format!("{it} stays paused, with {moves}")),
            (_, Some(end), Some(last)) => Some(format!("{it} is {end}{}, with {moves}", story::after(last))),
            (Outcome::Progressing, Some(end), None) => Some(format!("{it} is {end} with the pods that it has")),
            _ => None,
        }
    };
    let lines: Vec<String> = summary.workloads.iter().filter_map(one).collect();
    if lines.is_empty() { vec!["nothing changes".into()] } else { lines }
}

/// Sums up the trial, and adds it to each finding as one more thing tried.
fn rehearsal(cx: &RuleContext, trial: &Simulation, summary: &mut Summary) -> Rehearsal {
    let printed = |run: &Run| Printed {
        command: run.command.line().into(),
        exit_code: run.task.exit,
        stdout: run.task.stdout.clone(),
        stderr: run.task.stderr.clone(),
    };
    let commands: Vec<Printed> = trial.runs.iter().map(printed).collect();
    let fix = commands.iter().map(|it| it.command.as_str()).collect::<Vec<_>>().join(" && ");
    let trial = advice::Trial::of(trial, Some(cx.now));
    for finding in summary
        .findings
        .iter_mut()
        .rev()
        .filter(|it| matches!(it.code, Code::Stuck | Code::LeftBehind | Code::Terminating | Code::HeldBack))
        .take(advice::MOST_FINDINGS)
    {
        let mut tried = advice::untried(fix.clone());
        trial.judge(&mut tried, finding, cx);
        finding.tried.retain(|other| other.fix != fix);
        finding.tried.push(tried);
    }
    let advice::Trial { after, mut findings, .. } = trial;
    findings.retain(|it| it.severity > Severity::Note);
    // What the copy shows is no evidence about the real cluster.
    let guessed = |it: &Finding| {
        let same = |before: &&Finding| (before.subject, before.code) == (it.subject, it.code);
        let doubted = |before: &Finding| before.tried.last().is_some_and(|it| it.doubt.is_some());
        summary
            .findings
            .iter()
            .find(same)
            .is_some_and(|before| before.certainty == Certainty::Likely || doubted(before))
    };
    for finding in &mut findings {
        finding.certainty = if guessed(finding) { Certainty::Likely } else { finding.certainty };
        stuck::dumped::qualify(&after, finding);
    }
    summary
        .findings
        .splice(..0, findings.iter().filter(|it| matches!(it.code, Code::Recreated | Code::Reverted)).cloned());
    summary.findings.sort_by_key(|it| (it.severity, it.code));
    Rehearsal { commands, workloads: figures::of(&after), findings }
}

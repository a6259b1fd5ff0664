//! What is going on in a dump, what happens if it is left alone, and what ends it.

mod signs;

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    Figures, Summary, advice, figures,
    tree::{self, Branch},
};
use crate::{
    api::{Kind, Object, Time, annotation::REVISION},
    clients::Command,
    findings::{Certainty, Code, Finding, Reason, RuleContext, Severity, story},
    manifest::{Error, Manifest},
    scenario::{ScenarioInputs, file::File},
    simulation::{Run, Scenario, Simulation},
    words::count,
    workloads::{Outcome, pods_of},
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
    /// Remarks about the files.
    #[serde(skip)]
    pub notes: Vec<String>,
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
    let mut summary = Summary { ending: Vec::new(), ..Summary::untried(&cx) };
    let stuck: BTreeMap<_, _> =
        summary.findings.extract_if(.., |it| it.code == Code::Stuck).map(|it| (it.subject, it)).collect();
    let unproven = |id| cx.store().get(id).is_none_or(|it| !simulation.compiled.start.dump.shows_trouble(it.meta.uid));
    for figures in summary.workloads.iter_mut().filter(|it| it.outcome == Outcome::Stuck && unproven(it.id)) {
        figures.outcome = Outcome::Progressing;
    }
    for workload in
        summary.workloads.iter().filter(|it| it.outcome == Outcome::Progressing).filter_map(|it| cx.store().get(it.id))
    {
        summary.findings.push(progressing(&cx, workload, stuck.get(&workload.id)));
    }
    let is_failed = |id| simulation.standing(id) == Some(Outcome::Failed);
    for mut finding in stuck.into_values().filter(|it| !unproven(it.subject) || is_failed(it.subject)) {
        qualify(&cx, &mut finding);
        summary.findings.extend(outage(&cx, &finding));
        summary.findings.push(finding);
    }
    summary.findings.extend(signs::find(&cx));
    summary.findings.sort_by_key(|it| (it.severity, it.code));
    advice::try_all(&cx, &mut summary.findings);
    summary.assumptions.extend(assumptions(&simulation, is_live));
    let trial = (!commands.is_empty()).then(|| advice::rehearse(&simulation, commands));
    trial.as_ref().map_or(Ok(()), Simulation::within_limits)?;
    let rehearsal = trial.as_ref().map(|trial| rehearsal(&cx, trial, &mut summary));
    Ok(Diagnosis {
        now: simulation.start(),
        tree: tree::of(&cx),
        left_alone: left_alone(&cx, &summary),
        notes: trial.as_ref().unwrap_or(&simulation).tools.notes.clone(),
        summary,
        rehearsal,
        trial,
    })
}

/// A workload on its way. It may be `foreseen` to get stuck, although nothing in the dump shows that yet.
fn progressing(cx: &RuleContext, workload: &Object, foreseen: Option<&Finding>) -> Finding {
    let (counts, it) = (cx.now.counts_of(workload), workload.short_path());
    let state = match workload.built_in_kind() {
        Kind::Job => format!("{it} has not finished"),
        _ => format!("{it} is on its way, with {} of {} available", counts.available, counts.wanted),
    };
    let shown = cx.now.compiled.start.dump.shows_trouble(workload.meta.uid);
    let verdict = match cx.future().standing(workload.id) {
        _ if foreseen.is_some() => "the dump does not yet show it to be stuck",
        _ if !shown => "nothing in the dump shows trouble",
        Some(Outcome::Failed) => "it will fail if its pods go on as they do",
        _ => "what holds it up now should pass",
    };
    let mut finding = Finding::new(Code::Progressing, workload, format!("{state}, and {verdict}"));
    if let Some(foreseen) = foreseen {
        (finding.severity, finding.certainty) = (Severity::Warning, Certainty::Likely);
        (finding.why, finding.field) =
            (vec![format!("it may get stuck: {}", foreseen.short_message)], foreseen.field.clone());
    }
    let watch = workload.limits().is_some() || workload.is_recreated() || workload.built_in_kind() == Kind::StatefulSet;
    finding.check.extend(watch.then(|| story::command("rollout status", workload, &[])));
    finding.check.push(describe_pods(cx, workload));
    finding
}

/// The command that shows the events of a workload's unready pod, or failing that of all its pods.
fn describe_pods(cx: &RuleContext, subject: &Object) -> String {
    let is_unready =
        |it: &Object| it.is_active_pod() && !it.is_assumed() && it.pod().is_some_and(|pod| !pod.status.ready);
    match (pods_of(cx.store(), subject.id).find(|it| is_unready(it)), subject.selector()) {
        (None, Some(selector)) => {
            story::line("describe", "pods", &subject.meta.namespace, &["-l", &selector.to_string()])
        }
        (pod, _) => story::command("describe", pod.map_or(subject, |it| it), &[]),
    }
}

/// Says what a dump leaves open about a `stuck` finding, and how to settle it.
fn qualify(cx: &RuleContext, finding: &mut Finding) {
    let Some(subject) = cx.store().get(finding.subject) else { return };
    let spec = subject.pod_spec();
    let claims = spec.into_iter().flat_map(|it| it.claims());
    let unseen = claims
        .filter_map(|name| cx.store().find("PersistentVolumeClaim", &subject.meta.namespace, name))
        .filter(|it| it.is_assumed());
    let unready = pods_of(cx.store(), subject.id).filter(|it| it.pod().is_some_and(|pod| !pod.status.ready));
    match finding.reason {
        Some(Reason::Volume) if finding.certainty == Certainty::Likely => {
            finding.why.push("the dump cannot prove it: a Multi-Attach error among the pod's events would".into());
            finding.check.extend(unseen.map(|claim| story::command("get", claim, &[])));
        }
        _ if finding.is_held => return,
        Some(Reason::Unknown) if finding.certainty == Certainty::Likely => {
            let crowded =
                spec.filter(|it| it.is_unsociable()).map(|_| "its anti-affinity or host port leaves it no node, ");
            finding.why.push(format!(
                "its pods are not in the dump; the likely causes: {}its image cannot be pulled, it crashes, its readiness probe fails, or no node has room",
                crowded.unwrap_or_default()
            ));
        }
        Some(Reason::Crash | Reason::NotReady) => {
            let flags: &[&str] = if finding.reason == Some(Reason::Crash) { &["--previous"] } else { &[] };
            let pod = unready.chain(subject.pod().map(|_| subject)).next();
            return finding.check.extend(pod.map(|pod| story::command("logs", pod, flags)));
        }
        Some(Reason::Creating | Reason::Unknown) => {}
        _ => return,
    }
    finding.check.insert(0, describe_pods(cx, subject));
}

/// A stuck workload that has no available pod is down, unless it has never been up.
fn outage(cx: &RuleContext, stuck: &Finding) -> Option<Finding> {
    let workload = cx.store().get(stuck.subject)?;
    let (counts, status) = (cx.now.counts_of(workload), &workload.deployment()?.status);
    let completed = status.conditions.reason("Progressing") == "NewReplicaSetAvailable";
    let down = counts.wanted > 0
        && counts.available == 0
        && (completed || workload.meta.annotations.number(REVISION) > Some(1));
    let mut finding = down
        .then(|| Finding::new(Code::Downtime, workload, format!("{} has no available pod", workload.short_path())))?;
    finding.severity = if workload.is_recreated() { Severity::Warning } else { Severity::Error };
    finding.certainty = if completed { Certainty::Proven } else { Certainty::Likely };
    Some(finding)
}

fn assumptions(simulation: &Simulation, is_live: bool) -> Vec<String> {
    let assumed = simulation.cluster.store().all(Kind::Node).any(|it| it.is_assumed());
    let lines = [
        (
            !is_live,
            "these objects have no status, so they are taken as just created; `rollsim plan` is the command for manifests",
        ),
        (
            assumed,
            "nodes that are not in the dump have room for any pod, unless the dump shows the scheduler refusing it",
        ),
        (true, "a pod that shows no fault, or is of another version, starts in 2s and gets ready as its probes allow"),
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
        match (figures.outcome, future.standing(figures.id), last) {
            (_, Some(Outcome::Failed), Some(last)) => {
                Some(format!("{it} gives up{}, with {state}", story::after(last)))
            }
            (Outcome::Stuck, ..) if figures.kind == "Job" => Some(format!("{it} stays as it is for ever")),
            (Outcome::Stuck, ..) => Some(format!("{it} stays stuck for ever, with {state}")),
            (Outcome::Progressing, None, _) if figures.kind == "Job" => Some(format!("{it} runs until its pods exit")),
            (Outcome::Progressing, None, _) => Some(format!("{it} may come to a halt with {state}")),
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
        .filter(|it| matches!(it.code, Code::Stuck | Code::LeftBehind))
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
        qualify(&after, finding);
    }
    summary
        .findings
        .splice(..0, findings.iter().filter(|it| matches!(it.code, Code::Recreated | Code::Reverted)).cloned());
    summary.findings.sort_by_key(|it| (it.severity, it.code));
    Rehearsal { commands, workloads: figures::of(&after), findings }
}

//! The answer of `plan` as text.

use std::collections::BTreeSet;

use super::{style::table, summary};
use crate::{
    analysis::{
        Figures, Summary,
        plan::{Action, Change, Drain},
    },
    findings::{Code, Severity, story},
    words::{count, list},
    workloads::Outcome,
};

pub fn header() -> Vec<String> {
    let figures = summary::HEADER.iter().map(|it| it.replace("took", "takes"));
    figures.chain(["extra cpu", "extra memory"].map(String::from)).collect()
}

pub fn row(plan: &Summary, it: &Figures) -> Vec<String> {
    let (cpu, bytes) = it.forecast.as_ref().map_or((0, 0), |it| (it.extra_cpu_millicores, it.extra_memory_bytes));
    let or_none = |amount: i64, text: String| if amount == 0 { "-".into() } else { text };
    let memory = format!("{}Mi", (bytes as u64).div_ceil(1 << 20));
    [summary::row(plan, it), vec![or_none(cpu, format!("{cpu}m")), or_none(bytes, memory)]].concat()
}

pub fn rows(plan: &Summary) -> Vec<Vec<String>> {
    if plan.workloads.is_empty() {
        Vec::new()
    } else {
        [header()].into_iter().chain(plan.workloads.iter().map(|it| row(plan, it))).collect()
    }
}

/// What happens to a workload if its new version never gets ready.
pub fn if_never_ready(it: &Figures) -> Option<String> {
    let result = it.forecast.as_ref()?.if_never_ready.as_ref()?;
    let end = match result.outcome {
        Outcome::Failed => "rolls back",
        Outcome::Stuck => "gets stuck",
        _ => "stays",
    };
    let probe = if it.forecast.as_ref()?.has_readiness_probe {
        ""
    } else {
        "; but it has no readiness probe, so a bad version that does start replaces every pod"
    };
    Some(format!(
        "{end} with {} of {} available, and {}{probe}",
        result.available,
        it.replicas,
        count(result.new_pods, "new pod")
    ))
}

/// A line for each different result of [`if_never_ready`], with the workloads that have it.
pub fn results_if_never_ready(plan: &Summary) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for workload in &plan.workloads {
        let Some(result) = if_never_ready(workload) else { continue };
        let name = summary::name(plan, workload);
        match groups.iter_mut().find(|(known, _)| *known == result) {
            Some((_, names)) => names.push(name),
            None => groups.push((result, vec![name])),
        }
    }
    groups.into_iter().map(|(result, names)| format!("{}: {result}", names.join(", "))).collect()
}

/// How many nodes or zones it needs, as a paragraph.
pub fn room(plan: &Summary) -> String {
    let line = |needed: Option<usize>, what: &str| {
        let needed = needed.filter(|&it| it > 1)?;
        Some(format!("The rollout needs {needed} {what}s, because some pods cannot share a {what}.\n"))
    };
    let nodes = plan.nodes_needed.filter(|&it| Some(it) > plan.release.zones_needed);
    line(plan.release.zones_needed, "zone").into_iter().chain(line(nodes, "node")).collect()
}

pub fn verdict(plan: &Summary) -> String {
    let number = |severity| plan.findings.iter().filter(|it| it.severity == severity && !it.accepted).count();
    let accepted = plan.findings.iter().filter(|it| it.accepted).count();
    let accepted = if accepted > 0 { format!(", {accepted} accepted") } else { String::new() };
    format!("{}, {}{accepted}.", count(number(Severity::Error), "error"), count(number(Severity::Warning), "warning"))
}

/// A line for each object that the release changes.
pub fn changes(plan: &Summary) -> Vec<String> {
    let all = || plan.release.changes.iter().flatten();
    let namespaces: BTreeSet<_> = all().map(|it| &it.namespace).filter(|it| !it.is_empty()).collect();
    let line = |it: &Change| {
        let namespace =
            if namespaces.len() > 1 && !it.namespace.is_empty() { format!("{}/", it.namespace) } else { String::new() };
        format!("{namespace}{} {}", it.object, what_happens(it))
    };
    all().map(line).collect()
}

fn what_happens(change: &Change) -> String {
    let (fields, in_template) = (list(change.fields.clone()), list(change.template_fields.clone()));
    let besides = if fields.is_empty() { String::new() } else { format!("; it also changes in {fields}") };
    match (change.action, &change.renamed_from) {
        (Action::Created, Some(old)) => format!("is created, in place of {old}"),
        (Action::Created, None) => "is created".into(),
        (Action::Deleted, _) => "is deleted".into(),
        (Action::Kept, _) => "is not in the new manifests, but nothing deletes it".into(),
        (Action::Changed, _) if in_template.is_empty() => format!("changes in {fields}"),
        (Action::Changed, _) if change.rolls => format!("rolls because of {in_template}{besides}"),
        (Action::Changed, _) => format!("gets a new pod template, but replaces no pod: {in_template}{besides}"),
    }
}

/// "Nothing changes.", if the old version was given and that is so.
pub fn no_change(plan: &Summary) -> String {
    let is_refused = plan.findings.iter().any(|it| it.code == Code::Refused);
    let is_same = plan.release.changes.as_ref().is_some_and(Vec::is_empty) && !is_refused;
    if is_same { "Nothing changes.\n".into() } else { String::new() }
}

pub fn drains(plan: &Summary) -> Vec<String> {
    let line = |it: &Drain| {
        let outcome = it.duration.map_or("cannot be drained".into(), |it| format!("is drained{}", story::after(it)));
        let costs = if it.costs.is_empty() { String::new() } else { format!(": {}", list(it.costs.clone())) };
        format!("node/{} {outcome}{costs}", it.node)
    };
    plan.release.drains.iter().flatten().map(line).collect()
}

pub fn text(plan: &Summary) -> String {
    let titled = |title: &str, lines: Vec<String>| {
        if lines.is_empty() { String::new() } else { format!("{title}:\n{}", summary::bullets(lines)) }
    };
    summary::paragraphs([
        no_change(plan),
        titled("What changes", changes(plan)),
        table(&rows(plan)),
        table(&summary::service_rows(plan)),
        room(plan),
        titled("If the new version never gets ready", results_if_never_ready(plan)),
        titled("If one node is drained afterwards", drains(plan)),
        summary::assumptions(plan),
        summary::findings(&plan.findings, summary::has_several_namespaces(plan)),
        verdict(plan) + "\n",
    ])
}

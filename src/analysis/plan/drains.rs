//! `--drain`: whether each node can be drained after the rollout, and at what cost.

use std::time::Duration;

use serde::Serialize;

use crate::{
    analysis::{advice, figures::in_seconds},
    api::{Kind, Object, Text, human_duration},
    clients::Command,
    findings::{Code, Finding, Reason, RuleContext, Severity, rules::stuck, story},
    scenario::ScenarioInputs,
    simulation::Simulation,
};

/// Each drain runs on a copy of the whole cluster.
pub const MOST_NODES: usize = 30;

#[derive(Clone, Debug, Serialize)]
pub struct Drain {
    pub node: Text,
    pub finishes: bool,
    #[serde(rename = "durationSeconds", serialize_with = "in_seconds")]
    pub duration: Option<Duration>,
    /// What blocks it, and what it does to each workload that suffers.
    pub costs: Vec<String>,
}

/// The nodes that have pods, the fullest first.
pub fn nodes(simulation: &Simulation) -> Vec<&Object> {
    let store = simulation.cluster.store();
    let pods = |node: &Object| store.pods_on(node.name()).filter(|it| it.0.is_active_pod()).count();
    let mut nodes: Vec<&Object> = store.all(Kind::Node).map(|it| &**it).filter(|it| pods(it) > 0).collect();
    nodes.sort_by_cached_key(|it| std::cmp::Reverse(pods(it)));
    nodes
}

/// Drains one node on a copy. The findings are those of a drain that cannot finish, or that leaves a workload stuck.
pub fn rehearse(cx: &RuleContext, node: &Object) -> Option<(Drain, Vec<Finding>)> {
    let line = story::line("drain", node.name(), "", &["--ignore-daemonsets", "--delete-emptydir-data"]);
    let copy = advice::rehearse(cx.now, vec![Command::parse(&line, &ScenarioInputs::default()).ok()?]);
    let (after, run) = (RuleContext::of(&copy).since(cx.server().journal().len()), copy.runs.last()?);
    let was_well = |it: &Finding| cx.now.standing(it.subject).is_some();
    let mut findings: Vec<Finding> =
        stuck::check(&after).into_iter().filter(|it| was_well(it) || it.reason == Some(Reason::Budget)).collect();
    for finding in findings.iter_mut().filter(|it| it.reason != Some(Reason::Budget)) {
        finding.severity = Severity::Warning;
        finding.message = format!("while {} is drained, {}", node.short_path(), finding.message);
    }
    let finishes = run.task.exit == Some(0);
    if run.task.exit.is_some() && !finishes {
        let mut finding = stuck::RULE.finding(node, format!("`{line}` would fail"));
        finding.code = Code::Failed;
        finding.short_message = run.task.stderr.lines().last().unwrap_or_default().into();
        finding.why.push(finding.short_message.clone());
        findings.push(finding);
    }
    let mut costs: Vec<String> = findings.iter().map(|it| it.short_message.clone()).collect();
    for (workload, metrics) in copy.workloads() {
        let before = cx.now.metrics.get(workload.id).map_or(Duration::ZERO, |it| it.downtime(cx.now.end_time()));
        let down = metrics.downtime(copy.end_time()).saturating_sub(before);
        let fewest = metrics.samples.iter().filter(|it| it.writes > after.since).map(|it| it.counts.available).min();
        match fewest.filter(|&it| it < metrics.now.wanted && workload.job().is_none()) {
            Some(_) if metrics.now.ready == 0 => costs.push(format!("{} stays down", workload.short_path())),
            Some(_) if !down.is_zero() => {
                costs.push(format!("{} is down for {}", workload.short_path(), human_duration(down)))
            }
            Some(fewest) => {
                costs.push(format!("{} drops to {fewest} of {}", workload.short_path(), metrics.now.wanted))
            }
            None => {}
        }
    }
    // A fix for a real drain would name a pod of this copy.
    findings.iter_mut().for_each(|it| it.fixes.clear());
    let duration = run.ended.filter(|_| finishes).map(|(time, _)| time - run.started);
    Some((Drain { node: node.meta.name.clone(), finishes, duration, costs }, findings))
}

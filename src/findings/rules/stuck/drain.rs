//! Drains that a PodDisruptionBudget holds up for ever.

use serde_json::{Value, json};

use super::RULE;
use crate::{
    api::{Object, PodDisruptionBudget},
    findings::{Finding, Fix, Reason, RuleContext, rules::downtime::is_singleton, story},
    simulation::{Run, Simulation},
    workloads::workload_of,
};

pub fn blocked(cx: &RuleContext) -> Vec<Finding> {
    let waiting = |simulation: &Simulation| -> Vec<_> {
        let one = |run: &Run| Some((run.command.line().to_string(), run.task.blocked_by_budget()?));
        simulation.unfinished().filter_map(one).collect()
    };
    if waiting(cx.now).is_empty() {
        return Vec::new();
    }
    let (future, server) = (cx.future(), cx.future().cluster.server());
    let one = |(line, (pod, budget))| {
        let (pod, budget): (&Object, &Object) = (server.known(pod)?, server.known(budget)?);
        let subject = workload_of(server, pod.id).unwrap_or(pod);
        let message = format!(
            "`{line}` is stuck, because {} does not allow {} to be evicted",
            budget.short_path(),
            pod.short_path()
        );
        let mut finding = RULE.finding(subject, message);
        finding.reason = Some(Reason::Budget);
        finding.short_message = format!("{} allows no eviction", budget.short_path());
        explain(cx, &mut finding, budget);
        finding.fixes = ways_out(cx, pod, budget);
        Some(finding)
    };
    waiting(future).into_iter().filter_map(one).collect()
}

/// Says why a budget allows no eviction.
pub fn explain(cx: &RuleContext, finding: &mut Finding, budget: &Object) {
    let future = &cx.future().cluster;
    let reasons = future.waits(budget.id).map(|why| format!("{}: {}", budget.short_path(), why.words(future.server())));
    finding.why.extend(reasons);
    if let Some(own) = budget.budget() {
        finding.blame(cx, budget.id, limit_field(own));
    }
    finding.if_mended = Some("the drain finishes");
}

pub fn limit_field(budget: &PodDisruptionBudget) -> &'static str {
    if budget.spec.min_available.is_some() { "spec.minAvailable" } else { "spec.maxUnavailable" }
}

pub fn ways_out(cx: &RuleContext, pod: &Object, budget: &Object) -> Vec<Fix> {
    let patch = |spec: Value| {
        Fix::run([story::command("patch", budget, &["--type=merge", "-p", &json!({"spec": spec}).to_string()])])
    };
    let mut fixes = Vec::new();
    if pod.pod().is_some_and(|it| !it.status.ready) {
        fixes.push(patch(json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"})));
    } else {
        // A second pod beside one with a disk is no spare, and an autoscaler would take it away again.
        let scalable =
            workload_of(cx.server(), pod.id).filter(|it| !is_singleton(it) && cx.autoscaler_of(it).is_none());
        let more = scalable.and_then(|it| Some((it, format!("--replicas={}", it.replicas()? + 1))));
        fixes.extend(more.map(|(workload, more)| Fix::run([story::command("scale", workload, &[&more])])));
        fixes.push(patch(json!({"minAvailable": null, "maxUnavailable": 1})));
    }
    fixes.push(Fix::run([story::command("delete", pod, &[])]).but("bypasses the budget"));
    fixes
}

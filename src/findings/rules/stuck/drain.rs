//! Drains that a PodDisruptionBudget holds up for ever.

use super::RULE;
use crate::{
    api::Object,
    findings::{Finding, Fix, Reason, RuleContext, story},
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
        finding.why.extend(
            future.cluster.waits(budget.id).map(|why| format!("{}: {}", budget.short_path(), why.words(server))),
        );
        let floor = budget.budget()?.spec.min_available.is_some();
        finding.blame(cx, budget.id, if floor { "spec.minAvailable" } else { "spec.maxUnavailable" });
        let more = subject.replicas().map(|replicas| format!("--replicas={}", replicas + 1));
        finding.fixes.extend(more.map(|more| Fix::run([story::command("scale", subject, &[&more])])));
        finding.fixes.push(Fix::run([story::command("delete", pod, &[])]).but("bypasses the budget"));
        Some(finding)
    };
    waiting(future).into_iter().filter_map(one).collect()
}

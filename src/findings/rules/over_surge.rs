//! `over-surge`: a rollout that runs more pods than replicas + maxSurge.
//!
//! Almost every rollout does so for a moment, while an old pod stops. That is reported only if it lasts.

use crate::{
    api::Object,
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity},
    simulation::{OverSurge, WorkloadMetrics},
    words::count,
};

pub const RULE: Rule = Rule { code: Code::OverSurge, severity: Severity::Note, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let one = |workload: &Object, metrics: &WorkloadMetrics| {
        let OverSurge { pods, terminating, ceiling } = metrics.over_surge(cx.now.end_time())?;
        let (it, had, most) = (workload.short_path(), cx.tense("had", "would have"), count(pods + terminating, "pod"));
        let mut finding =
            RULE.finding(workload, format!("{it} {had} {most} at once, although replicas + maxSurge is {ceiling}"));
        if terminating > 0 {
            finding.why.push(format!(
                "{terminating} of them {} terminating, and maxSurge does not count terminating pods",
                cx.tense(if terminating == 1 { "was" } else { "were" }, "would be")
            ));
        }
        if pods > ceiling {
            finding.why.push(format!("{pods} of them were not terminating: maxSurge limits what the controller asks for, and pods can lag behind that"));
        }
        finding.blame(cx, workload.id, &workload.strategy_fields()?.limit_field("maxSurge"));
        Some(finding)
    };
    cx.now.workloads().filter_map(|(workload, metrics)| one(workload, metrics)).collect()
}

//! `deadline`: a rollout that completes in the end, but misses its progress deadline on the way.

use std::collections::BTreeSet;

use crate::{
    api::human_duration,
    apiserver::{Entry, Tag, WriteKind},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    workloads::{Outcome, holders},
};

pub const RULE: Rule = Rule { code: Code::Deadline, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    let is_miss = |it: &&Entry| it.why.tag == Some(Tag::DeadlineExceeded);
    let one = |miss: &Entry| {
        let workload = cx.store().get(miss.object).filter(|it| cx.outcome(it.id) == Outcome::Complete)?;
        // One that was undone or rolled over has been told by the timeline.
        let mut later = cx.server().history(workload.id).take_while(|it| it.id > miss.id);
        if later.any(|it| matches!(it.kind, WriteKind::Retemplated | WriteKind::Respecified)) {
            return None;
        }
        let (it, when) = (workload.short_path(), human_duration(miss.time - cx.now.start()));
        let message = format!("{it} {} its progress deadline at {when}", cx.tense("missed", "would miss"));
        let mut finding = RULE.finding(workload, message);
        let refusal = holders(cx.store(), workload.id).find_map(|set| cx.warnings(set.id).last());
        finding.why.extend(refusal.map(|event| format!("{}: {}", event.reason, event.message)));
        finding.why.push(format!(
            "the rollout completes later, but by then `{}` has failed",
            story::command("rollout status", workload, &[])
        ));
        finding.blame(cx, workload.id, "spec.progressDeadlineSeconds");
        let longer = workload.deployment()?.spec.progress_deadline_seconds.saturating_mul(2).to_string();
        finding.fixes.push(Fix::beforehand(workload, &[("progressDeadlineSeconds", &longer)]));
        finding.fixes.extend(refusal.map(|_| Fix::beforehand(workload, &[("maxSurge", "0"), ("maxUnavailable", "1")])));
        Some(finding)
    };
    cx.entries().iter().filter(is_miss).filter(|it| seen.insert(it.object)).filter_map(one).collect()
}

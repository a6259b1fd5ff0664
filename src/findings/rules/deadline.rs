//! A rollout that gets there in the end, and misses its progress deadline on the way.

use std::collections::BTreeSet;

use crate::{
    api::human_duration,
    apiserver::{Entry, WriteKind},
    findings::{Code, Finding, Fix, RuleContext, story},
    workloads::{Outcome, holders},
};

pub fn find(cx: &RuleContext) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    let is_miss = |it: &&Entry| {
        it.kind == WriteKind::Status && it.why.notable && it.why.words(cx.server()).contains("ProgressDeadlineExceeded")
    };
    let one = |miss: &Entry| {
        let workload = cx.store().get(miss.object).filter(|it| cx.outcome(it.id) == Outcome::Complete)?;
        // One that was undone or rolled over has been told by the timeline.
        let mut later = cx.server().history(workload.id).take_while(|it| it.id > miss.id);
        later.all(|it| !matches!(it.kind, WriteKind::Retemplated | WriteKind::Respecified)).then_some(())?;
        let (it, when) = (workload.short_path(), human_duration(miss.time - cx.now.start()));
        let message = format!("{it} {} its progress deadline at {when}", cx.tense("missed", "would miss"));
        let mut finding = Finding::new(Code::Deadline, workload, message);
        let refusal = holders(cx.store(), workload.id).find_map(|set| cx.warnings(set.id).last());
        finding.why.extend(refusal.map(|event| format!("{}: {}", event.reason, event.message)));
        finding
            .why
            .push(format!("it completes later, but `{}` fails then", story::command("rollout status", workload, &[])));
        finding.blame(cx, workload.id, "spec.progressDeadlineSeconds");
        let longer = workload.deployment()?.spec.progress_deadline_seconds.saturating_mul(2).to_string();
        finding.fixes.push(Fix::beforehand(workload, &[("progressDeadlineSeconds", &longer)]));
        finding.fixes.extend(refusal.map(|_| Fix::beforehand(workload, &[("maxSurge", "0"), ("maxUnavailable", "1")])));
        Some(finding)
    };
    cx.entries().iter().filter(is_miss).filter(|it| seen.insert(it.object)).filter_map(one).collect()
}

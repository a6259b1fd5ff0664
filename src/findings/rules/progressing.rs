//! `progressing`: a workload that is on its way. It is a warning if it will get stuck, although the dump does not show that yet.
use std::{cell::LazyCell, collections::BTreeMap};

use super::stuck::{self, dumped::describe_pods};
use crate::{
    api::{Kind, Object},
    findings::{Certainty, Code, Finding, Rule, RuleContext, Scope, Severity, story},
    workloads::Outcome,
};

pub const RULE: Rule = Rule { code: Code::Progressing, severity: Severity::Note, scope: Scope::Dump, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let foreseen =
        LazyCell::new(|| stuck::check(cx).into_iter().map(|it| (it.subject, it)).collect::<BTreeMap<_, _>>());
    let one = |workload: &Object| match cx.outcome(workload.id) {
        Outcome::Progressing => Some(finding(cx, workload, None)),
        Outcome::Stuck if !cx.dump_shows_trouble(workload.id) => {
            Some(finding(cx, workload, foreseen.get(&workload.id)))
        }
        _ => None,
    };
    cx.now.workloads().filter_map(|(workload, _)| one(workload)).collect()
}

fn finding(cx: &RuleContext, workload: &Object, foreseen: Option<&Finding>) -> Finding {
    let (counts, it) = (cx.now.counts_of(workload), workload.short_path());
    let state = match workload.built_in_kind() {
        Kind::Job => format!("{it} has not finished"),
        _ => format!("{it} is rolling out, with {} of {} available", counts.available, counts.wanted),
    };
    if let Some(promise) = cx.now.compiled.start.dump.awaited_node(workload.meta.uid) {
        return awaiting_node(cx, workload, &state, promise);
    }
    let shown = cx.dump_shows_trouble(workload.id);
    let verdict = match cx.future().standing(workload.id) {
        _ if foreseen.is_some() => "the dump does not yet show it to be stuck",
        _ if !shown => "nothing in the dump shows trouble",
        Some(Outcome::Failed) => "it will fail if its pods go on as they do",
        _ => "what holds it up now should pass",
    };
    let mut finding = RULE.finding(workload, format!("{state}, and {verdict}"));
    if let Some(foreseen) = foreseen {
        (finding.severity, finding.certainty) = (Severity::Warning, Certainty::Likely);
        (finding.why, finding.field) =
            (vec![format!("it may get stuck: {}", foreseen.short_message)], foreseen.field.clone());
    }

    finding.check.extend(workload.rolls_out().then(|| story::command("rollout status", workload, &[])));
    finding.check.push(describe_pods(cx, workload));
    finding
}

fn awaiting_node(cx: &RuleContext, workload: &Object, state: &str, promise: &str) -> Finding {
    let mut finding = RULE.finding(workload, format!("{state}, and waits for a node that an autoscaler is adding"));
    finding.why.push(format!("its pod's Event says: {promise}"));
    if workload.conditions().is_some_and(|it| it.reason("Progressing") == "ProgressDeadlineExceeded") {
        finding.severity = Severity::Warning;
        finding.why.push("it has missed its progress deadline, which fails `rollout status` but stops nothing".into());
        finding.blame(cx, workload.id, "spec.progressDeadlineSeconds");
    }
    finding.check.push(describe_pods(cx, workload));
    finding
}

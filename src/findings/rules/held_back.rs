//! `held-back`: a StatefulSet or a DaemonSet whose strategy leaves pods on the old version: OnDelete, or a partition.

use crate::{
    api::{Object, StrategyType},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity},
    words::count,
    workloads::{Outcome, is_current, pods_of},
};

pub const RULE: Rule = Rule { code: Code::HeldBack, severity: Severity::Note, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    cx.now.workloads().filter_map(|(workload, _)| of(cx, workload)).collect()
}

fn of(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let of_daemons = || Some(&workload.daemon_set()?.spec.update_strategy);
    let strategy = workload.stateful_set().map(|it| &it.spec.update_strategy).or_else(of_daemons)?;
    let is_on_delete = strategy.kind == StrategyType::OnDelete;
    if !is_on_delete && strategy.partition() == 0 || cx.outcome(workload.id) != Outcome::Complete {
        return None;
    }
    let pods = || pods_of(cx.store(), workload.id).filter(|it| it.is_active_pod());
    let old = Some(pods().filter(|it| !is_current(cx.store(), workload, it)).count()).filter(|&old| old > 0)?;
    let (it, keeps) = (workload.short_path(), cx.tense("keeps", "would keep"));
    let mut finding = RULE
        .finding(workload, format!("{it} {keeps} {old} of its {} on the old version", count(pods().count(), "pod")));
    if is_on_delete {
        finding
            .why
            .push("its updateStrategy is OnDelete, so a pod gets the new template only when someone deletes it".into());
        finding.blame(cx, workload.id, "spec.updateStrategy.type");
        finding.fixes.push(Fix::change(cx, workload, &[("strategy", "RollingUpdate")]));
        if cx.has_old_side() {
            finding.severity = Severity::Warning;
        }
    } else {
        const FIELD: &str = "spec.updateStrategy.rollingUpdate.partition";
        finding
            .why
            .push(format!("its partition is {}, and no pod with a lower ordinal is updated", strategy.partition()));
        finding.blame(cx, workload.id, FIELD);
        finding.fixes.push(Fix::change(cx, workload, &[(FIELD, "0")]));
    }
    Some(finding)
}

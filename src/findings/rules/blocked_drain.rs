//! `blocked-drain`: a PodDisruptionBudget that no drain can get past.
//!
//! In a plan, it allows no eviction although every pod is healthy. In a dump, it holds a pod on a cordoned node.

use std::collections::BTreeSet;

use super::stuck::drain;
use crate::{
    api::{Kind, Object},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    scenario::Setting,
    words::{count, list},
    workloads::workload_of,
};

pub const IN_PLAN: Rule =
    Rule { code: Code::BlockedDrain, severity: Severity::Warning, scope: Scope::Plan, check: in_plan };
pub const IN_DUMP: Rule = Rule { scope: Scope::Dump, check: in_dump, ..IN_PLAN };

fn in_plan(cx: &RuleContext) -> Vec<Finding> {
    let is_planned = |it: &Object| cx.origin(it.id).is_some_and(|it| !it.is_dumped());
    let (mut findings, mut seen) = (Vec::new(), BTreeSet::new());
    for (workload, _) in
        cx.now.workloads().filter(|(it, metrics)| it.rolls_out() && it.daemon_set().is_none() && metrics.now.wanted > 0)
    {
        let budgets: Vec<&Object> = cx.budgets_of(workload).collect();
        if !is_planned(workload) && !budgets.iter().any(|it| is_planned(it)) {
            continue;
        }
        match budgets[..] {
            [] => {}
            [budget] => findings.extend(seen.insert(budget.id).then(|| too_strict(cx, budget, workload)).flatten()),
            _ => findings.push(too_many(cx, &budgets, workload)),
        }
    }
    findings
}

fn too_strict(cx: &RuleContext, object: &Object, workload: &Object) -> Option<Finding> {
    let budget = object.budget()?;
    let (healthy, needed) = (budget.status.current_healthy, budget.status.desired_healthy);
    if budget.status.expected_pods == 0 || healthy < budget.status.expected_pods || healthy > needed {
        return None;
    }
    let message = format!(
        "{} would block every drain of a node that runs a pod of {}",
        object.short_path(),
        workload.short_path()
    );
    let mut finding = IN_PLAN.finding(object, message);
    finding.why.push(format!(
        "it needs {} and there are only {healthy} in all, so it never allows an eviction",
        count(needed, "healthy pod")
    ));
    finding.why.extend(
        cx.autoscaler_of(workload).map(|it| format!("that holds whenever {} is at this count", it.short_path())),
    );
    finding.blame(cx, object.id, drain::limit_field(budget));
    let fix = Fix::set(
        "maxUnavailable: 1".into(),
        Setting::all(object, &[("spec.minAvailable", "null"), ("spec.maxUnavailable", "1")]),
    );
    finding.fixes.push(if healthy == 1 { fix.but("a drain takes the only pod down") } else { fix });
    finding.if_mended = Some("one pod at a time can be evicted");
    Some(finding)
}

fn too_many(cx: &RuleContext, budgets: &[&Object], workload: &Object) -> Finding {
    let names = list(budgets.iter().map(|it| it.short_path()));
    let mut finding = IN_PLAN.finding(
        budgets[1],
        format!("{names} select the same pods of {}, which would block every drain", workload.short_path()),
    );
    finding.why.push("the API server refuses to evict a pod that has more than one budget".into());
    finding.blame(cx, budgets[1].id, "spec.selector");
    finding
}

fn in_dump(cx: &RuleContext) -> Vec<Finding> {
    let (mut findings, mut seen) = (Vec::new(), BTreeSet::new());
    for node in cx.store().all(Kind::Node).filter(|it| it.node().is_some_and(|it| it.spec.unschedulable)) {
        let is_evicted =
            |pod: &Object| pod.is_active_pod() && pod.meta.controller().is_none_or(|it| it.kind != "DaemonSet");
        for (pod, _) in cx.store().pods_on(node.name()).filter(|it| is_evicted(it.0)) {
            // While a replacement starts, a budget allows nothing for a good reason.
            let later = cx.budgets_of(pod).filter_map(|it| cx.future().cluster.store().get(it.id));
            let Some(budget) = later.into_iter().find(|it| holds(it, pod) && seen.insert((node.id, it.id))) else {
                continue;
            };
            findings.push(cordoned(cx, node, pod, budget));
        }
    }
    findings
}

fn holds(budget: &Object, pod: &Object) -> bool {
    let is_ready = pod.pod().is_some_and(|it| it.status.ready);
    budget.budget().is_some_and(|it| it.status.disruptions_allowed == 0 && (is_ready || !it.lets_unhealthy_pods_go()))
}

fn cordoned(cx: &RuleContext, node: &Object, pod: &Object, budget: &Object) -> Finding {
    let workload = workload_of(cx.server(), pod.id).unwrap_or(pod);
    let message = format!(
        "{} is cordoned, and {} does not allow {} to be evicted from it",
        node.short_path(),
        budget.short_path(),
        pod.short_path()
    );
    let mut finding = IN_DUMP.finding(workload, message);
    drain::explain(cx, &mut finding, budget);
    finding.why.push("a drain of the node waits for ever".into());
    let drain = story::line("drain", node.name(), "", &["--ignore-daemonsets", "--delete-emptydir-data"]);
    finding.fixes = drain::ways_out(cx, pod, budget).into_iter().map(|fix| fix.then(drain.clone())).collect();
    finding
}

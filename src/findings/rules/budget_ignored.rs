//! `budget-ignored`: a rollout that left fewer ready pods than a PodDisruptionBudget asks for.

use std::collections::BTreeMap;

use crate::{
    api::{Id, Kind, Object, Time},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity},
    simulation::WorkloadMetrics,
    words::{count, list},
};

pub const RULE: Rule = Rule { code: Code::BudgetIgnored, severity: Severity::Note, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    if cx.store().count(Kind::PodDisruptionBudget) == 0 {
        return Vec::new();
    }
    let mut members: BTreeMap<Id, Vec<(&Object, &WorkloadMetrics)>> = BTreeMap::new();
    for (workload, metrics) in cx.now.workloads().filter(|(_, it)| it.established.is_some()) {
        cx.budgets_of(workload).for_each(|budget| members.entry(budget.id).or_default().push((workload, metrics)));
    }
    members.into_iter().filter_map(|(id, members)| of(cx, cx.store().get(id)?, &members)).collect()
}

fn of(cx: &RuleContext, budget: &Object, members: &[(&Object, &WorkloadMetrics)]) -> Option<Finding> {
    let changes: Vec<_> = members.iter().filter_map(|(it, _)| Some((it, cx.last_template_change(it.id)?))).collect();
    let from = changes.iter().map(|it| it.1.time).min()?;
    let ready_at = |time: Time| -> i64 {
        let of_one = |it: &WorkloadMetrics| {
            it.samples[..it.samples.partition_point(|it| it.time <= time)].last().map(|it| it.counts.ready)
        };
        members.iter().filter_map(|it| of_one(it.1)).sum()
    };
    let moments = members.iter().flat_map(|it| &it.1.samples).map(|it| it.time).filter(|&time| time >= from);
    let (fewest, needed) = (moments.map(ready_at).min()?, budget.budget()?.status.desired_healthy);
    let is_enough_otherwise = members.iter().map(|it| it.1.now.wanted).sum::<i64>() >= needed;
    if fewest >= needed || !is_enough_otherwise {
        return None;
    }
    let message = format!(
        "{} asks for {}, but the rollout of {} {} {fewest}",
        budget.short_path(),
        count(needed, "ready pod"),
        list(changes.iter().map(|it| it.0.short_path())),
        cx.tense("left", "would leave")
    );
    let mut finding = RULE.finding(budget, message);
    finding.why.push(
        "a budget limits only evictions, such as a drain's; a controller deletes its own pods without asking it".into(),
    );
    Some(finding)
}

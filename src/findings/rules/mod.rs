//! The rules, one for each code. A new one needs its file, its [`Code`](super::Code), and a place in this list.

pub mod assumed_object;
mod blocked_drain;
mod budget_ignored;
mod deadline;
pub mod downtime;
mod evicted;
mod failed;
mod held_back;
mod helm_release;
mod left_behind;
mod lost_data;
pub mod lost_requests;
mod missed_runs;
mod node_down;
mod not_scaling;
mod not_simulated;
mod old_pod;
mod older_version;
mod over_surge;
mod overlapping_runs;
mod owner_unseen;
mod paused;
mod pending_claim;
mod preempted;
mod progressing;
mod ran_together;
mod recreated;
mod refused;
mod removed_api;
mod renamed;
mod replicas_reset;
mod restarting;
mod reverted;
mod server_warning;
mod stale_config;
pub mod stuck;
mod terminating;
mod undone_twice;
mod uneven_spread;
mod unhealthy;
mod warning_event;

use super::{Code, Finding, Rule, RuleContext, Scope};

const RULES: &[Rule] = &[
    assumed_object::RULE,
    blocked_drain::IN_DUMP,
    blocked_drain::IN_PLAN,
    budget_ignored::RULE,
    deadline::RULE,
    downtime::RULE,
    evicted::RULE,
    failed::RULE,
    held_back::RULE,
    helm_release::RULE,
    left_behind::RULE,
    lost_data::RULE,
    lost_requests::RULE,
    missed_runs::IN_DUMP,
    missed_runs::IN_RUN,
    node_down::RULE,
    not_scaling::IN_DUMP,
    not_scaling::IN_RUN,
    not_simulated::RULE,
    old_pod::RULE,
    older_version::RULE,
    over_surge::RULE,
    overlapping_runs::RULE,
    owner_unseen::RULE,
    paused::RULE,
    pending_claim::RULE,
    preempted::IN_DUMP,
    preempted::IN_RUN,
    progressing::RULE,
    ran_together::RULE,
    recreated::RULE,
    refused::RULE,
    removed_api::RULE,
    renamed::RULE,
    replicas_reset::RULE,
    restarting::IN_DUMP,
    restarting::IN_RUN,
    reverted::RULE,
    server_warning::RULE,
    stale_config::IN_PLAN,
    stale_config::RULE,
    stuck::RULE,
    terminating::RULE,
    undone_twice::RULE,
    uneven_spread::RULE,
    unhealthy::RULE,
    warning_event::RULE,
];

/// The findings of one scope, with their fixes yet to be tried. The gravest come last.
pub fn apply(cx: &RuleContext, scope: Scope) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| rule.scope == scope);
    let mut findings: Vec<Finding> = rules.flat_map(|rule| (rule.check)(cx)).collect();
    findings.sort_by_key(|it| (it.severity, it.code));
    findings
}

/// What the rules for a dump or a plan find under one code. A trial asks, to see whether such a finding has gone.
pub fn apply_again(cx: &RuleContext, code: Code) -> Vec<Finding> {
    let scope = if cx.is_plan() { Scope::Plan } else { Scope::Dump };
    let applies = cx.is_plan() || cx.now.compiled.inputs.all_dumped;
    RULES
        .iter()
        .filter(|rule| applies && (rule.scope, rule.code) == (scope, code))
        .flat_map(|rule| (rule.check)(cx))
        .collect()
}

//! The rules, one for each code. A new one needs its file, its [`Code`](super::Code), and a place in this list.

pub mod assumed_object;
mod deadline;
pub mod downtime;
mod failed;
mod left_behind;
pub mod lost_requests;
mod missed_runs;
mod node_down;
mod not_simulated;
mod older_version;
mod over_surge;
mod overlapping_runs;
mod owner_unseen;
mod paused;
mod preempted;
mod progressing;
mod recreated;
mod refused;
mod replicas_reset;
mod restarting;
mod reverted;
mod server_warning;
pub mod stuck;

use super::{Finding, Rule, RuleContext, Scope};

const RULES: &[Rule] = &[
    assumed_object::RULE,
    deadline::RULE,
    downtime::RULE,
    failed::RULE,
    left_behind::RULE,
    lost_requests::RULE,
    missed_runs::IN_DUMP,
    missed_runs::IN_RUN,
    node_down::RULE,
    not_simulated::RULE,
    older_version::RULE,
    over_surge::RULE,
    overlapping_runs::RULE,
    owner_unseen::RULE,
    paused::RULE,
    preempted::IN_DUMP,
    preempted::IN_RUN,
    progressing::RULE,
    recreated::RULE,
    refused::RULE,
    replicas_reset::RULE,
    restarting::IN_DUMP,
    restarting::IN_RUN,
    reverted::RULE,
    server_warning::RULE,
    stuck::RULE,
];

/// The findings of one scope, with their fixes yet to be tried. The gravest come last.
pub fn apply(cx: &RuleContext, scope: Scope) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| rule.scope == scope);
    let mut findings: Vec<Finding> = rules.flat_map(|rule| (rule.check)(cx)).collect();
    findings.sort_by_key(|it| (it.severity, it.code));
    findings
}

//! The rules that make findings, the same for `simulate`, `plan` and `diagnose`.

mod deadline;
mod downtime;
mod drain;
mod halted;
mod left_behind;
mod not_simulated;
mod obstacle;
mod replicas_reset;
mod stuck;
mod undone;

use super::{Finding, RuleContext};
use crate::api::{Kind, Object};

/// Every finding, with its fixes yet to be tried. The gravest come last.
pub fn apply(cx: &RuleContext) -> Vec<Finding> {
    let rules: [fn(&RuleContext) -> Vec<Finding>; 11] = [
        not_simulated::find,
        downtime::over_surge,
        replicas_reset::find,
        undone::reverted,
        undone::recreated,
        left_behind::find,
        deadline::find,
        downtime::find,
        halted::find,
        stuck::find,
        drain::find,
    ];
    let mut findings: Vec<Finding> = rules.iter().flat_map(|rule| rule(cx)).collect();
    findings.sort_by_key(|it| (it.severity, it.code));
    findings
}

/// The path of a field of a workload's strategy, which each kind keeps in another place.
fn strategy_field(workload: &Object, name: &str) -> String {
    match (workload.built_in_kind(), name) {
        (Kind::DaemonSet | Kind::StatefulSet, "type") => "spec.updateStrategy.type".into(),
        (Kind::DaemonSet | Kind::StatefulSet, _) => format!("spec.updateStrategy.rollingUpdate.{name}"),
        (_, "type") => "spec.strategy.type".into(),
        (Kind::DeploymentConfig, _) => format!("spec.strategy.rollingParams.{name}"),
        _ => format!("spec.strategy.rollingUpdate.{name}"),
    }
}

/// The path of a field of the spec of a pod, or of a workload's pods.
fn pod_field(object: &Object, name: &str) -> String {
    format!("{}spec.{name}", if object.pod().is_some() { "" } else { "spec.template." })
}

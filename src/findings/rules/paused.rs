//! `paused`: a Deployment or DeploymentConfig that is paused, so that changes to it do nothing.

use crate::{
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    workloads::Outcome,
};

pub const RULE: Rule = Rule { code: Code::Paused, severity: Severity::Note, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (workload, _) in cx.now.workloads().filter(|(it, _)| it.is_paused() && cx.outcome(it.id) == Outcome::Paused) {
        let message = format!("{} is paused, so no change to its template is rolled out", workload.short_path());
        let mut finding = RULE.finding(workload, message);
        finding.blame(cx, workload.id, "spec.paused");
        finding.fixes.push(Fix::run([story::command("rollout resume", workload, &[])]));
        findings.push(finding);
    }
    findings
}

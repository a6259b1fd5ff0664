//! `failed`: a Job, or the rollout of a DeploymentConfig, that has given up.
//!
//! A rollout that was cancelled is no finding. One whose pods show what blocked them is reported as `stuck`.
use std::sync::Arc;

use crate::{
    api::{Kind, Object, annotation},
    apiserver::WriteKind,
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, blocker, job_failure, story},
    workloads::{Outcome, revisions},
};

pub const RULE: Rule = Rule { code: Code::Failed, severity: Severity::Error, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let failed = cx.now.workloads().filter(|(it, _)| cx.outcome(it.id) == Outcome::Failed);
    failed.filter_map(|(it, _)| job(cx, it).or_else(|| deployment_config(cx, it))).collect()
}

fn job(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let ending = workload.job()?.status.ending()?;
    let cause = if ending.message.is_empty() { &ending.reason } else { &ending.message };
    let mut finding = RULE.finding(workload, format!("{} has failed: {cause}", workload.short_path()));
    job_failure::explain(cx, workload, workload.job()?, &mut finding);
    let owner = |it: &Object| it.meta.controller().map(|owner| (owner.uid, owner.name.clone()));
    let mut later = cx.store().all(Kind::Job).filter(|it| it.meta.created > workload.meta.created);
    let succeeded = |it: &Object| owner(it) == owner(workload) && cx.now.standing(it.id) == Some(Outcome::Complete);
    if let Some(success) = owner(workload).and_then(|_| later.find(|it| succeeded(it))) {
        finding.severity = Severity::Note;
        finding.why.push(format!("it is only history: {} ran later, and succeeded", success.short_path()));
    }
    Some(finding)
}

fn deployment_config(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let (rc, why) = rollout(cx, workload).filter(|(rc, _)| blocker::in_the_past(cx, rc).is_none())?;
    let message = format!("the rollout of {} to {} has failed", workload.short_path(), rc.short_path());
    Some(Finding { why, ..RULE.finding(workload, message) })
}

/// The RC of a DeploymentConfig's failed rollout, and how it ended.
pub fn rollout(cx: &RuleContext, workload: &Object) -> Option<(Arc<Object>, Vec<String>)> {
    let rc = revisions(cx.store(), workload).pop().filter(|rc| !rc.is_cancelled())?;
    let deployer = cx.store().dependents(rc.id).filter(|it| it.is_deployer_pod());
    let ends = deployer.filter_map(|pod| cx.server().history(pod.id).find(|it| it.kind == WriteKind::Finished));
    let mut why: Vec<String> = ends.map(|entry| story::tell(cx.now, entry)).collect();
    // Until a rollout fails, this annotation names the trigger that started it.
    let is_trigger = |reason: &str| ["config change", "image change", "manual change"].contains(&reason);
    why.extend(rc.meta.annotations.get(annotation::ROLLOUT_REASON).filter(|it| !is_trigger(it)).map(String::from));
    why.push(
        "a DeploymentConfig then goes back to its last good version, if it has one, and does not try again".into(),
    );
    Some((rc, why))
}

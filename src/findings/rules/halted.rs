//! Workloads that have given up, or have been told to wait.

use super::{obstacle, stuck::field};
use crate::{
    api::{Kind, Object, annotation::ROLLOUT_REASON},
    apiserver::WriteKind,
    findings::{Code, Finding, Fix, Reason, RuleContext, Severity, story},
    workloads::{Outcome, revisions},
};

pub fn find(cx: &RuleContext) -> Vec<Finding> {
    let one = |workload: &Object| match cx.outcome(workload.id) {
        Outcome::Failed => failed(cx, workload),
        Outcome::Paused => paused(cx, workload),
        _ => None,
    };
    cx.now.workloads().filter_map(|(workload, _)| one(workload)).collect()
}

/// A Job or a DeploymentConfig that has given up. One that was cancelled did as it was told.
fn failed(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let it = workload.short_path();
    if let Some(ending) = workload.job().and_then(|job| job.status.ending()) {
        let cause = if ending.message.is_empty() { &ending.reason } else { &ending.message };
        let mut finding = Finding::new(Code::Failed, workload, format!("{it} has failed: {cause}"));
        let field =
            if ending.reason == "DeadlineExceeded" { "spec.activeDeadlineSeconds" } else { "spec.backoffLimit" };
        finding.blame(cx, workload.id, field);
        let owner = |it: &Object| it.meta.controller().map(|owner| (owner.uid, owner.name.clone()));
        let mut later = cx.store().all(Kind::Job).filter(|it| it.meta.created > workload.meta.created);
        let succeeded = |it: &Object| owner(it) == owner(workload) && cx.now.standing(it.id) == Some(Outcome::Complete);
        if let Some(success) = owner(workload).and_then(|_| later.find(|it| succeeded(it))) {
            finding.severity = Severity::Note;
            finding.why.push(format!("it is only history: {} ran later, and succeeded", success.short_path()));
        }
        return Some(finding);
    }
    let rc = revisions(cx.store(), workload).pop().filter(|rc| !rc.is_cancelled())?;
    let deployer = cx.store().dependents(rc.id).filter(|it| it.is_deployer_pod());
    let ends = deployer.filter_map(|pod| cx.server().history(pod.id).find(|it| it.kind == WriteKind::Finished));
    let mut why: Vec<String> = ends.map(|entry| story::tell(cx.now, entry)).collect();
    why.extend(rc.meta.annotations.get(ROLLOUT_REASON).filter(|it| !it.ends_with("change")).map(String::from));
    why.push(
        "a DeploymentConfig then goes back to its last good version, if it has one, and does not try again".into(),
    );
    let Some(obstacle) = obstacle::in_the_past(cx, &rc) else {
        let message = format!("the rollout of {it} to {} has failed", rc.short_path());
        return Some(Finding { why, ..Finding::new(Code::Failed, workload, message) });
    };
    let message = format!("the rollout of {it} was stuck until it failed: {}", obstacle.text);
    let mut finding = Finding::new(Code::Stuck, workload, message);
    (finding.reason, finding.why, finding.short_message) = (Some(obstacle.reason), why, obstacle.text.clone());
    field(cx, workload, &obstacle).into_iter().for_each(|field| finding.blame(cx, workload.id, &field));
    if !matches!(obstacle.reason, Reason::Image | Reason::Crash | Reason::NodeSelector) {
        let change = if cx.is_plan() { Fix::beforehand } else { Fix::patch };
        finding.fixes.push(change(workload, &[("maxSurge", "0"), ("maxUnavailable", "1")]));
        finding.fixes.push(change(workload, &[("strategy", "Recreate")]));
    }
    Some(finding)
}

fn paused(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let message = format!("{} is paused, so no change to its template is rolled out", workload.short_path());
    let mut finding = workload.is_paused().then(|| Finding::new(Code::Paused, workload, message))?;
    finding.blame(cx, workload.id, "spec.paused");
    finding.fixes.push(Fix::run([story::command("rollout resume", workload, &[])]));
    Some(finding)
}

//! What to try on a stuck workload.

use serde_json::json;

use crate::{
    api::{Body, Denial, DenialCause, Kind, Object, QuotaExceeded, Resources},
    findings::{
        Fix, Reason, RuleContext,
        blocker::{Blocked, Blocker},
        story,
        surge::with_shared_volumes,
    },
    workloads::revisions,
};

pub fn of(cx: &RuleContext, subject: &Object, blocked: &Blocked, is_deadlock: bool) -> Vec<Fix> {
    let live = cx.store().get(subject.id).map_or(subject, |it| it);
    let is_volume = blocked.blocker.reason() == Reason::Volume;
    let pod =
        cx.store().get(blocked.object.id).filter(|it| it.pod().is_some() && !it.is_assumed() && it.id != subject.id);
    let deletion = pod.filter(|_| !cx.is_plan()).map(|pod| story::command("delete", pod, &[]));
    let mut fixes: Vec<Fix> = deletion.iter().map(|line| Fix::run([line.clone()])).collect();
    if is_deadlock {
        let one_down = subject.bounds().map_or(1, |it| it.max_unavailable() + 1).to_string();
        fixes.push(Fix::change(cx, live, &[("maxSurge", "0"), ("maxUnavailable", &one_down)]));
        if is_volume && subject.strategy_fields().is_some_and(|it| it.can_recreate) {
            fixes.push(Fix::change(cx, live, &[("strategy", "Recreate")]));
        }
    }
    if cx.is_plan() {
        fixes.extend(with_shared_volumes(cx, subject, &[]).filter(|_| is_volume));
        return fixes;
    }
    if let Blocker::Denied(Denial { cause: DenialCause::QuotaExceeded(exceeded), .. }) = &blocked.blocker {
        fixes.extend(raise_quota(cx, subject, exceeded));
    }
    fixes.extend(going_back(cx, subject, deletion));
    fixes
}

/// `deletion` is the command that deletes the stuck pod.
fn going_back(cx: &RuleContext, subject: &Object, deletion: Option<String>) -> Vec<Fix> {
    const BACK: &str = "you are back on the old version";
    let undo = story::command("rollout undo", subject, &[]);
    let has_history = subject.rolls_out() && revisions(cx.store(), subject).len() > 1;
    match &subject.body {
        Body::Job(_) => vec![Fix::run([story::command("delete", subject, &[])]).but("its work is not done")],
        Body::DeploymentConfig(_) => vec![Fix::run([story::command("rollout cancel", subject, &[])]).but(BACK)],
        _ if !has_history && !subject.is_recreated() => Vec::new(),
        Body::Deployment(it) if it.spec.revision_history_limit == 0 => {
            vec![
                Fix::run([undo])
                    .but(format!("{BACK} (with revisionHistoryLimit 0, it is kept only until a rollout is complete)")),
            ]
        }
        // A StatefulSet does not replace a pod that is not ready, so the undo alone is not enough.
        Body::StatefulSet(_) if let Some(deletion) = deletion => {
            vec![Fix::run([undo.clone()]).but(BACK), Fix::run([undo, deletion]).but(BACK)]
        }
        _ => vec![Fix::run([undo]).but(BACK)],
    }
}

/// Makes room in the quota for one more pod.
fn raise_quota(cx: &RuleContext, subject: &Object, exceeded: &QuotaExceeded) -> Option<Fix> {
    let quota = cx.store().find(Kind::ResourceQuota, &subject.meta.namespace, &exceeded.quota)?;
    let hard = &quota.quota()?.spec.hard;
    let raised = exceeded.requested.0.iter().map(|(name, amount)| (name.clone(), hard.of(name).plus(*amount, 1)));
    let patch = json!({"spec": {"hard": Resources(raised.collect())}}).to_string();
    Some(Fix::run([story::command("patch", quota, &["--type=merge", "-p", &patch])]))
}

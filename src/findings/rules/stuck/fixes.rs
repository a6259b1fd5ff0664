//! What to try on a stuck workload.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{
    api::{Body, Denial, DenialCause, Kind, Object, ObjectReference, QuotaExceeded, ReferenceKind, Resources, Text},
    findings::{
        Fix, Reason, RuleContext,
        blocker::{Blocked, Blocker},
        context::pod_field,
        story,
        surge::with_shared_volumes,
    },
    scenario::Setting,
    workloads::revisions,
};

pub fn of(cx: &RuleContext, subject: &Object, blocked: &Blocked, is_deadlock: bool) -> Vec<Fix> {
    let live = cx.store().get(subject.id).map_or(subject, |it| it);
    let is_volume = blocked.blocker.reason() == Reason::Volume;
    let pod =
        cx.store().get(blocked.object.id).filter(|it| it.pod().is_some() && !it.is_assumed() && it.id != subject.id);
    let deletion = pod.filter(|_| !cx.is_plan()).map(|pod| story::command("delete", pod, &[]));
    let mut fixes: Vec<Fix> = deletion.iter().map(|line| Fix::run([line.clone()])).collect();
    match (&blocked.blocker, blocked.object.pod()) {
        (Blocker::Container(fault), Some(pod)) => fixes.extend(fault.fix(cx, live, pod)),
        (Blocker::Missing(reference), _) => fixes.push(supply(cx, subject, reference)),
        (Blocker::ReadinessGate, _) if !cx.is_dumped(subject) => {
            let settings = Setting::all(live, &[(&pod_field(live, "readinessGates"), "null")]);
            fixes.push(
                Fix::set("no readiness gate".into(), settings)
                    .but("the rollout no longer waits for what the gate stands for"),
            );
        }
        _ => {}
    }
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
                Fix::run([undo]).but(format!(
                    "{BACK}; with revisionHistoryLimit 0, an undo works only before the rollout completes"
                )),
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

/// Creates a missing object with the keys that the pods read, or adds a missing key.
fn supply(cx: &RuleContext, subject: &Object, missing: &ObjectReference) -> Fix {
    let (namespace, name) = (subject.namespace(), missing.name.as_str());
    let references = subject.pod_spec().into_iter().flat_map(|it| it.references.iter());
    let keys: BTreeSet<&Text> =
        references.filter(|it| it.path() == missing.path()).filter_map(|it| it.key.as_ref()).collect();
    let literals: Vec<String> = keys.iter().map(|key| format!("--from-literal={key}=VALUE")).collect();
    let literals: Vec<&str> = literals.iter().map(String::as_str).collect();
    let line =
        match (cx.store().find(missing.kind.group_kind(), namespace, name).and(missing.key.as_deref()), missing.kind) {
            (Some(key), kind) => {
                let field = if kind == ReferenceKind::Secret { "stringData" } else { "data" };
                story::line(
                    "patch",
                    &missing.path(),
                    namespace,
                    &["--type=merge", "-p", &json!({field: {key: "VALUE"}}).to_string()],
                )
            }
            (None, ReferenceKind::Secret) => story::line("create secret generic", name, namespace, &literals),
            (None, ReferenceKind::ConfigMap) => story::line("create configmap", name, namespace, &literals),
            (None, ReferenceKind::PriorityClass) => {
                return Fix::run([story::line("create priorityclass", name, "", &["--value=0"])])
                    .but("you must give it the real value");
            }
            (None, ReferenceKind::ServiceAccount) => {
                return Fix::run([story::line("create serviceaccount", name, namespace, &[])]);
            }
        };
    Fix::run([line]).but("you must give it the real values")
}

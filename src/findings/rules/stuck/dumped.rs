//! What a dump leaves open about a stuck workload, and the commands that would settle it.

use crate::{
    api::{Kind, Object},
    findings::{Certainty, Finding, Reason, RuleContext, story},
    workloads::pods_of,
};

/// Says what a dump leaves open about a `stuck` finding, and how to settle it.
pub fn qualify(cx: &RuleContext, finding: &mut Finding) {
    let Some(subject) = cx.store().get(finding.subject) else { return };
    let spec = subject.pod_spec();
    let claims = spec.into_iter().flat_map(|it| it.claims());
    let unseen = claims
        .filter_map(|name| cx.store().find(Kind::PersistentVolumeClaim, &subject.meta.namespace, name))
        .filter(|it| it.is_assumed());
    let unready = pods_of(cx.store(), subject.id).filter(|it| it.pod().is_some_and(|pod| !pod.status.ready));
    match finding.reason {
        Some(Reason::Volume) if finding.certainty == Certainty::Likely => {
            finding
                .why
                .push("the dump does not prove this: look for a Multi-Attach error among the pod's events".into());
            finding.check.extend(unseen.map(|claim| story::command("get", claim, &[])));
        }
        _ if finding.is_held => return,
        Some(Reason::Unknown) if finding.certainty == Certainty::Likely => {
            let crowded =
                spec.filter(|it| it.is_unsociable()).map(|_| "its anti-affinity or host port leaves it no node, ");
            finding.why.push("its pods are not in the dump, so the cause is not known".into());
            finding.why.push(format!("the usual causes: {}its image cannot be pulled, it crashes, its readiness probe fails, or no node has room",
                crowded.unwrap_or_default()
            ));
        }
        Some(Reason::Crash | Reason::NotReady) => {
            let flags: &[&str] = if finding.reason == Some(Reason::Crash) { &["--previous"] } else { &[] };
            let pod = unready.chain(subject.pod().map(|_| subject)).next();
            return finding.check.extend(pod.map(|pod| story::command("logs", pod, flags)));
        }
        Some(Reason::Creating | Reason::Unknown) => {}
        _ => return,
    }
    finding.check.insert(0, describe_pods(cx, subject));
}

/// The command that shows the events of a workload's unready pod, or failing that of all its pods.
pub fn describe_pods(cx: &RuleContext, subject: &Object) -> String {
    let is_unready =
        |it: &Object| it.is_active_pod() && !it.is_assumed() && it.pod().is_some_and(|pod| !pod.status.ready);
    match (pods_of(cx.store(), subject.id).find(|it| is_unready(it)), subject.selector()) {
        (None, Some(selector)) => {
            story::line("describe", "pods", &subject.meta.namespace, &["-l", &selector.to_string()])
        }
        (pod, _) => story::command("describe", pod.map_or(subject, |it| it), &[]),
    }
}

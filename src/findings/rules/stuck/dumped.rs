//! What a dump leaves open about a stuck workload, and the commands that would settle it.

use crate::{
    api::{Kind, Object},
    findings::{
        Certainty, Finding, Reason, RuleContext,
        container::{ContainerFault, Trouble},
        story,
    },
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
            let mut pods = unready.chain(subject.pod().map(|_| subject)).filter(|it| it.is_active_pod());
            let fault = pods.find_map(|it| Some((it, ContainerFault::of(cx.now, it.id, it.pod()?)?)));
            let Some((pod, fault)) = fault else { return finding.check.push(describe_pods(cx, subject)) };
            if may_be_killed_by_probe(pod, &fault) {
                finding.why.push(
                    "that exit code is what a kill leaves, so look for a failed liveness probe among the pod's events"
                        .into(),
                );
                finding.check.push(story::command("describe", pod, &[]));
            }
            return finding.check.push(story::logs(pod, fault.place, finding.reason == Some(Reason::Crash)));
        }
        Some(Reason::Creating | Reason::Unknown) => {}
        _ => return,
    }
    finding.check.insert(0, describe_pods(cx, subject));
}

/// Whether a container with a liveness probe was ended by SIGKILL or SIGTERM, and no Event says why.
fn may_be_killed_by_probe(pod: &Object, fault: &ContainerFault) -> bool {
    let Some((spec, status)) = pod.pod().and_then(|it| it.containers().nth(fault.place)) else { return false };
    let was_killed = status.last_exit().is_some_and(|it| [137, 143].contains(&it.exit_code));
    matches!(fault.kind, Trouble::Crash) && was_killed && spec.liveness_probe.is_some()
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

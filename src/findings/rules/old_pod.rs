//! `old-pod`: a pod of an old version that was created after the pod template had changed.

use std::collections::BTreeMap;

use crate::{
    api::{Id, Kind, Object},
    apiserver::{Entry, WriteKind},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, story},
    workloads::workload_of,
};

pub const RULE: Rule = Rule { code: Code::OldPod, severity: Severity::Note, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let server = cx.server();
    let (mut changes, mut findings) = (BTreeMap::<Id, &Entry>::new(), BTreeMap::new());
    for entry in cx.entries() {
        if entry.kind == WriteKind::Retemplated {
            changes.insert(entry.object, entry);
        }
        if entry.kind != WriteKind::Created || changes.is_empty() {
            continue;
        }
        let Some(pod) = server.known(entry.object).filter(|it| it.pod().is_some() && !it.is_deployer_pod()) else {
            continue;
        };
        let Some(workload) = workload_of(server, pod.id).filter(|it| it.rolls_out() && !findings.contains_key(&it.id))
        else {
            continue;
        };
        // In the same instant, a controller may simply not have heard of the change.
        let Some(change) = changes.get(&workload.id).filter(|it| it.time < entry.time) else { continue };
        if !server.journal().versions(change).is_some_and(|[old, new]| has_old_version(pod, old, new)) {
            continue;
        }
        let message = format!(
            "{} has the old version, although it {} after the pod template had changed",
            pod.short_path(),
            cx.tense("was created", "would be created")
        );
        let mut finding = RULE.finding(workload, message);
        finding.why = story::tell_chain(cx.now, entry);
        finding.why.push(String::from(match workload.built_in_kind() {
            Kind::StatefulSet => "a StatefulSet makes a pod below its partition from the old revision",
            Kind::DeploymentConfig => {
                "an old ReplicationController keeps its own template, and makes the pods that its count asks for"
            }
            _ => "an old ReplicaSet keeps its own template, and makes the pods that its count asks for",
        }));
        findings.insert(workload.id, finding);
    }
    findings.into_values().collect()
}

/// Admission may have changed a pod's spec, so its images count too.
fn has_old_version(pod: &Object, old: &Object, new: &Object) -> bool {
    let images = |it: &Object| it.pod_spec().map(|spec| spec.images());
    pod.pod_spec() != new.pod_spec()
        && (pod.pod_spec() == old.pod_spec() || images(pod) == images(old) && images(pod) != images(new))
}

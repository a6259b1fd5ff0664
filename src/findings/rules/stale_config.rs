//! `stale-config`: a ConfigMap or a Secret has changed, and the pods that read it were not restarted.
//!
//! A mounted file does change in a running pod, so that is only a note. A plan also finds keys that only linger.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{
    api::{NeededBy, Object, ObjectReference, PodSpec, ReferenceKind},
    apiserver::{Entry, WriteKind},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, context::pod_field, story},
    workloads::{Outcome, pods_of},
};

pub const RULE: Rule = Rule { code: Code::StaleConfig, severity: Severity::Warning, scope: Scope::Run, check };

pub const IN_PLAN: Rule = Rule { scope: Scope::Plan, check: lingering_keys, ..RULE };

/// The latest write that changed an object's data, and every key that has changed.
type Edit<'a> = (&'a Entry, BTreeSet<&'a str>);

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut edits: FxHashMap<(ReferenceKind, &str, &str), Edit> = FxHashMap::default();
    for entry in cx.server().journal().all().iter().filter(|it| cx.command_of(it).is_some() && !it.kind.is_deletion()) {
        let Some([old, new]) = cx.server().journal().versions(entry) else { continue };
        let Some(kind) = ReferenceKind::of(new.group_kind()) else { continue };
        for key in changed_keys(old, new) {
            let edit = edits.entry((kind, new.namespace(), new.name())).or_insert((entry, BTreeSet::new()));
            edit.0 = entry;
            edit.1.insert(key);
        }
    }
    let one = |workload: &Object| {
        let spec = workload.pod_spec()?;
        let references = ObjectReference::including_optional(spec.json());
        let stale = references.iter().filter_map(|reference| {
            let (entry, keys) = edits.get(&(reference.kind, workload.namespace(), reference.name.as_str()))?;
            let reads_all = || references.iter().all(|it| it.field != reference.field || it.key.is_none());
            let reads = reference.key.as_ref().map_or_else(reads_all, |key| keys.contains(key.as_str()));
            (reads && has_pod_from_before(cx, workload, entry)).then_some(reference)
        });
        let reference = stale.min_by_key(|it| is_refreshed(spec, it))?;
        Some(finding(cx, workload, reference, is_refreshed(spec, reference)))
    };
    let settled = cx
        .now
        .workloads()
        .filter(|(it, _)| !edits.is_empty() && it.rolls_out() && cx.outcome(it.id) == Outcome::Complete);
    settled.filter_map(|(workload, _)| one(workload)).collect()
}

fn changed_keys<'a>(old: &'a Object, new: &'a Object) -> impl Iterator<Item = &'a str> {
    ["data", "binaryData"].into_iter().flat_map(|field| {
        let (old, new) = (old.untyped(field), new.untyped(field));
        let keys = [old, new].into_iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys());
        keys.filter(|&key| old[key] != new[key]).map(String::as_str)
    })
}

fn has_pod_from_before(cx: &RuleContext, workload: &Object, edit: &Entry) -> bool {
    let mut pods = pods_of(cx.store(), workload.id).filter(|it| it.is_active_pod());
    pods.any(|pod| {
        cx.server()
            .history(pod.id)
            .all(|it| it.kind != WriteKind::Started && it.kind != WriteKind::Created || it.id < edit.id)
    })
}

/// Whether the kubelet updates what the pod sees. It does so for a volume, unless that is mounted with `subPath`.
fn is_refreshed(spec: &PodSpec, reference: &ObjectReference) -> bool {
    let NeededBy::Volume(volume) = &reference.needed_by else { return false };
    let containers = spec.json()["containers"].as_array().into_iter().flatten();
    let mut mounts =
        containers.filter_map(|it| it["volumeMounts"].as_array()).flatten().filter(|it| it["name"] == **volume);
    mounts.any(|it| it["subPath"].is_null() && it["subPathExpr"].is_null())
}

fn finding(cx: &RuleContext, workload: &Object, reference: &ObjectReference, is_refreshed: bool) -> Finding {
    let (changed, restarts) = (cx.tense("has changed", "would change"), cx.tense("was", "would be"));
    let message =
        format!("{} {changed}, but no pod of {} {restarts} restarted", reference.path(), workload.short_path());
    let mut finding = RULE.finding(workload, message);
    finding.why.push("the pod template is unchanged, so no rollout starts".into());
    finding.why.push(String::from(match reference.needed_by {
        _ if is_refreshed => {
            "the mounted files change within a minute or two, but the application must read them again"
        }
        NeededBy::Volume(_) => "a file that is mounted with subPath, or read by an init container, stays as it was",
        _ => "running pods keep the old values in their environment, and only later pods get the new ones",
    }));
    let has_reloader = workload.meta.annotations.iter().any(|(key, _)| key.contains("reloader.stakater.com/"));
    if has_reloader {
        finding.why.push("its annotations ask Reloader to restart it, which is not simulated".into());
    } else {
        finding
            .why
            .push("a checksum of the data in an annotation of the pod template makes each change roll out".into());
    }
    if is_refreshed || has_reloader {
        finding.severity = Severity::Note;
    }
    finding.blame(cx, workload.id, &pod_field(workload, &reference.field));
    let verb = if workload.deployment_config().is_some() { "rollout latest" } else { "rollout restart" };
    finding.fixes.push(Fix::run([story::command(verb, workload, &[])]));
    finding
}

/// Keys that pods read, and that are in the cluster although the planned manifest does not have them.
fn lingering_keys(cx: &RuleContext) -> Vec<Finding> {
    let one = |workload: &Object, reference: &ObjectReference| {
        let key = reference.key.as_deref()?;
        let holder = cx.store().find(reference.kind.group_kind(), workload.namespace(), &reference.name)?;
        let written = cx.origin(holder.id)?.json["stringData"].as_object()?;
        let is_planned = written.contains_key(key) || !cx.origin(holder.id)?.json["data"][key].is_null();
        if is_planned || holder.untyped("data")[key].is_null() {
            return None;
        }
        let (it, secret) = (workload.short_path(), reference.path());
        let mut finding = IN_PLAN
            .finding(workload, format!("{it} reads the key {key}, which the manifest of {secret} does not have"));
        finding
            .why
            .push("a key that is dropped from stringData stays in the Secret, so pods start with its old value".into());
        finding.why.push("on a fresh install the key is missing, and no pod starts".into());
        finding.blame(cx, workload.id, &pod_field(workload, &reference.field));
        Some(finding)
    };
    let first = |workload: &Object| workload.pod_spec()?.references.iter().find_map(|it| one(workload, it));
    cx.now.workloads().filter_map(|(workload, _)| first(workload)).collect()
}

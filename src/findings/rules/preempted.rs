//! `preempted`: pods that the scheduler deleted to make room for pods of higher priority.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{DISRUPTION_TARGET, Id, Kind, Object, PREEMPTED},
    apiserver::{Entry, Tag},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, context::pod_field, story},
    words::count,
    workloads::workload_of,
};

pub const IN_RUN: Rule = Rule { code: Code::Preempted, severity: Severity::Warning, scope: Scope::Run, check: in_run };
pub const IN_DUMP: Rule = Rule { scope: Scope::Dump, check: in_dump, ..IN_RUN };

const UNCHECKED: &str = "preemption deletes pods at once: neither maxUnavailable nor a disruption budget holds it back";

/// A pod's workload, or else the pod itself.
fn top<'a>(cx: &RuleContext<'a>, id: Id) -> Option<&'a Object> {
    workload_of(cx.server(), id).or_else(|| cx.server().known(id).map(|it| &**it))
}

fn pods_of(victim: &Object, pods: usize) -> String {
    if victim.pod().is_some() {
        victim.short_path()
    } else {
        format!("{} of {}", count(pods, "pod"), victim.short_path())
    }
}

/// Pods with a priority below zero are there to be preempted, such as those that hold spare room.
fn severity(cx: &RuleContext, victim: &Object) -> Severity {
    let priority = victim.pod_spec().and_then(|it| it.priority.or(cx.server().priority_of(&it.priority_class_name)));
    if priority.unwrap_or(0) < 0 { Severity::Note } else { Severity::Warning }
}

fn in_run(cx: &RuleContext) -> Vec<Finding> {
    let mut groups: BTreeMap<(Id, Id), Vec<&Entry>> = BTreeMap::new();
    for entry in cx.entries().iter().filter(|it| it.kind.is_deletion() && it.why.tag == Some(Tag::Preempted)) {
        if let Some((victim, preemptor)) = top(cx, entry.object).zip(entry.author.and_then(|id| top(cx, id))) {
            groups.entry((victim.id, preemptor.id)).or_default().push(entry);
        }
    }
    let one = |((victim, preemptor), entries): ((Id, Id), Vec<&Entry>)| {
        let (victim, preemptor) = (cx.server().known(victim)?, cx.server().known(preemptor)?);
        let is_own = victim.id == preemptor.id;
        let were = cx.tense(if entries.len() == 1 { "was" } else { "were" }, "would be");
        let by = if is_own { "its own new pods".into() } else { preemptor.short_path() };
        let mut finding =
            IN_RUN.finding(victim, format!("{} {were} preempted by {by}", pods_of(victim, entries.len())));
        finding.severity = severity(cx, victim);
        finding.why = vec![story::tell(cx.now, entries[0]), UNCHECKED.into()];
        if victim.pod().is_some() {
            finding.why.push("it has no controller, so nothing brings it back".into());
        }
        finding.why.push("the pods of a PriorityClass with preemptionPolicy: Never wait for room instead".into());
        finding.blame(cx, preemptor.id, &pod_field(preemptor, "priorityClassName"));
        if is_own && victim.limits().is_some() {
            finding.fixes.push(Fix::beforehand(victim, &[("maxSurge", "0"), ("maxUnavailable", "1")]));
        }
        Some(finding)
    };
    groups.into_iter().filter_map(one).collect()
}

/// A dump shows it in the condition of a pod that is still stopping, or in an Event.
fn in_dump(cx: &RuleContext) -> Vec<Finding> {
    let is_marked =
        |it: &Object| it.pod().is_some_and(|pod| pod.status.conditions.reason(DISRUPTION_TARGET) == PREEMPTED);
    let marked = cx.store().all(Kind::Pod).filter(|it| is_marked(it)).map(|it| (it.namespace(), it.name()));
    let events = cx.store().all(Kind::Other).filter(|it| it.kind() == "Event" && it.untyped("reason") == "Preempted");
    let reported = events.filter_map(|event| {
        let name = event.untyped("involvedObject")["name"].as_str().or(event.untyped("regarding")["name"].as_str());
        Some((event.namespace(), name?))
    });
    let mut groups: BTreeMap<Id, BTreeSet<&str>> = BTreeMap::new();
    for (namespace, name) in marked.chain(reported) {
        // A pod that has gone was named after its controller.
        let stem = name.rsplit_once('-').map_or(name, |(stem, _)| stem);
        let owner = || Kind::WORKLOADS.into_iter().find_map(|kind| cx.store().find(kind, namespace, stem));
        if let Some(victim) = cx.store().find(Kind::Pod, namespace, name).or_else(owner).and_then(|it| top(cx, it.id)) {
            groups.entry(victim.id).or_default().insert(name);
        }
    }
    let one = |(victim, pods): (Id, BTreeSet<&str>)| {
        let (victim, were) = (cx.store().get(victim)?, if pods.len() == 1 { "was" } else { "were" });
        let message = format!("{} {were} preempted by a pod of higher priority", pods_of(victim, pods.len()));
        let mut finding = IN_DUMP.finding(victim, message);
        finding.severity = severity(cx, victim);
        finding.why =
            vec![format!("the scheduler deleted pod/{} to make room on its node", pods.first()?), UNCHECKED.into()];
        finding.blame(cx, victim.id, &pod_field(victim, "priorityClassName"));
        finding.check.push(story::line("get", "events", victim.namespace(), &["--field-selector=reason=Preempted"]));
        Some(finding)
    };
    groups.into_iter().filter_map(one).collect()
}

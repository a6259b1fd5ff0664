//! `warning-event`: recent Warning Events in a dump. `diagnose` keeps only those that no other finding accounts for.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{Kind, Object},
    apiserver::Event,
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, condition},
    words::list,
    workloads::workload_of,
};

pub const RULE: Rule = Rule { code: Code::WarningEvent, severity: Severity::Note, scope: Scope::Dump, check };

const RECENT: Duration = Duration::from_mins(30);
/// An Event that has come this often, and still comes, is a warning.
const PERSISTENT: (i64, Duration) = (5, Duration::from_mins(5));

/// The objects of one workload that have Events of one reason, and the latest of those.
struct Group<'a> {
    subject: Option<&'a Object>,
    names: Vec<String>,
    latest: Event,
}

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for stored in cx.store().all(Kind::Other).filter(|it| it.kind() == "Event") {
        let Some((about, event)) = Event::read(stored).filter(|(_, it)| it.warning && cx.ago(it.last) < RECENT) else {
            continue;
        };
        let namesake = cx.store().find_in_any_group(about.kind, stored.namespace(), about.name);
        let object = namesake.filter(|it| about.uid.is_none_or(|uid| uid == it.meta.uid));
        // A pod that has been deleted often fails a probe or two on its way out.
        let has_gone =
            object.is_none() && about.kind == "Pod" && event.reason != "Evicted" && cx.store().count(Kind::Pod) > 0;
        if has_gone || object.is_some_and(|it| is_over(it, &event)) {
            continue;
        }
        let subject = object.map(|it| workload_of(cx.server(), it.id).unwrap_or(it));
        let key = (stored.namespace(), subject.map(|it| it.id), event.reason.clone());
        let group = groups.entry(key).or_insert_with(|| Group { subject, names: Vec::new(), latest: event.clone() });
        group.names.push(format!("{}/{}", about.kind.to_lowercase(), about.name));
        if event.last > group.latest.last {
            group.latest = event;
        }
    }
    groups.into_iter().map(|((namespace, ..), group)| finding(cx, namespace, group)).collect()
}

/// Whether the object has got well, or ended, since.
fn is_over(object: &Object, event: &Event) -> bool {
    match object.pod() {
        Some(pod) => !object.is_active_pod() || pod.status.ready && pod.status.ready_since >= event.last,
        None if let Some(claim) = object.claim() => claim.status.phase == "Bound",
        None if let Some(it) = object.autoscaler() => it.status.conditions.is_true("ScalingActive"),
        None if let Some(set) = object.replica_set() => set.status.replicas >= set.spec.replicas,
        None => object.conditions().is_some_and(|all| all.iter().any(|it| it.since > event.last)),
    }
}

fn finding(cx: &RuleContext, namespace: &str, Group { subject, mut names, latest }: Group) -> Finding {
    names.sort();
    names.dedup();
    let first = names[0].clone();
    let message = format!("Kubernetes has reported {} about {}", latest.reason, list(names));
    let mut finding = subject
        .map_or_else(|| RULE.finding_about(namespace, first, message.clone()), |it| RULE.finding(it, message.clone()));
    finding.why.push(condition::tell_event(cx, &latest));
    let is_pod = subject.is_some_and(|it| it.pod_spec().is_some());
    if latest.count >= PERSISTENT.0 && cx.ago(latest.last) < PERSISTENT.1 && !is_pod {
        finding.severity = Severity::Warning;
    }
    finding
}

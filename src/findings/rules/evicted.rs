//! `evicted`: pods in a dump that their kubelet has evicted or rejected. Old ones are only a note.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    api::{Kind, Object, Time, human_duration},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, story},
    words::{count, list},
    workloads::workload_of,
};

pub const RULE: Rule = Rule { code: Code::Evicted, severity: Severity::Warning, scope: Scope::Dump, check };

const LATELY: Duration = Duration::from_hours(6);

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    for object in cx.store().all(Kind::Pod) {
        // A pod that has run past its own activeDeadlineSeconds is no victim of its node.
        let reason = object.pod().filter(|it| it.is_finished()).and_then(|it| it.status.reason.as_deref());
        if let Some(reason) = reason.filter(|&it| it != "DeadlineExceeded") {
            groups
                .entry((workload_of(cx.server(), object.id).map_or(object.id, |it| it.id), reason))
                .or_default()
                .push(object);
        }
    }
    groups.into_iter().filter_map(|((id, reason), pods)| of(cx, cx.store().get(id)?, reason, &pods)).collect()
}

fn of(cx: &RuleContext, subject: &Object, reason: &str, pods: &[&Object]) -> Option<Finding> {
    let last = *pods.iter().max_by_key(|it| ended(it))?;
    let nodes: BTreeSet<String> = pods.iter().filter_map(|it| Some(format!("node/{}", it.pod()?.node))).collect();
    let which = if subject.pod().is_some() {
        subject.short_path()
    } else {
        format!("{} of {}", count(pods.len(), "pod"), subject.short_path())
    };
    let fate = if reason == "Evicted" { "evicted from".into() } else { format!("ended with {reason} on") };
    let (were, ago) = (if pods.len() == 1 { "was" } else { "were" }, cx.ago(ended(last)));
    let mut finding = RULE.finding(subject, format!("{which} {were} {fate} {}", list(nodes)));
    let message = cx.dumped_json(last).and_then(|it| it["status"]["message"].as_str()).unwrap_or(reason);
    finding.why.push(format!("{}, {} ago: {}", last.short_path(), human_duration(ago), message.trim()));
    finding.why.push(
        "the kubelet asks no disruption budget, and the failed pods stay listed until someone deletes them".into(),
    );
    finding.check.push(story::line("describe", &format!("node/{}", last.pod()?.node), "", &[]));
    if ago > LATELY {
        finding.severity = Severity::Note;
    }
    Some(finding)
}

fn ended(object: &Object) -> Time {
    let Some(status) = object.pod().map(|it| &it.status) else { return object.meta.created };
    let exits = status.containers.iter().filter_map(|it| it.terminated()?.finished_at);
    exits.chain(status.conditions.iter().map(|it| it.since)).fold(status.ready_since, Time::max)
}

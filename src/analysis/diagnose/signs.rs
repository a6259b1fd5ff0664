//! What a dump shows that running it forward does not.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{Kind, Object, human_duration},
    findings::{Code, Finding, RuleContext, story},
    words::{count, list},
    workloads::workload_of,
};

pub fn find(cx: &RuleContext) -> impl Iterator<Item = Finding> {
    [unseen_owners(cx), nodes_down(cx), restarting(cx)].into_iter().flatten()
}

/// An owner that was not dumped is not a missing owner, but nothing can be said about it.
fn unseen_owners(cx: &RuleContext) -> Vec<Finding> {
    let mut owners: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    for object in cx.store().everything().filter(|it| it.pod_spec().is_some()) {
        let Some(owner) = object.meta.controller().filter(|it| it.id.is_none() && Kind::named(&it.kind).is_workload())
        else {
            continue;
        };
        if cx.store().find(&owner.kind, &object.meta.namespace, &owner.name).is_none() {
            owners.entry((&object.meta.namespace, &owner.kind)).or_default().push(object);
        }
    }
    let one = |((namespace, kind), objects): ((&crate::api::Text, &crate::api::Text), Vec<&Object>)| {
        let name = |it: &&Object| Some(format!("{}/{}", kind.to_lowercase(), it.meta.controller()?.name));
        let names: std::collections::BTreeSet<String> = objects.iter().filter_map(name).collect();
        let check = names.first().map(|name| story::line("get", name, namespace, &["-o", "yaml"]));
        let (dependents, owners) = (list(objects.iter().map(|it| it.short_path())), list(names));
        let mut finding = Finding::new(
            Code::OwnerUnseen,
            objects[0],
            format!("{dependents}: controlled by {owners}, which the dump leaves out"),
        );
        finding
            .why
            .push("an owner is taken to exist, and what it would replace or undo is not simulated: dump it too".into());
        finding.why.push("if it is NotFound, the garbage collector is stalled, and these go when it recovers".into());
        Finding { check: check.into_iter().collect(), ..finding }
    };
    owners.into_iter().map(one).collect()
}

fn nodes_down(cx: &RuleContext) -> Vec<Finding> {
    let down = cx.store().all(Kind::Node).filter(|it| !it.is_assumed());
    let one = |node: &std::sync::Arc<Object>| {
        let ready = node.node().filter(|it| !it.is_ready())?.status.conditions.get("Ready")?;
        let lasted = human_duration(cx.now.start() - ready.since);
        let mut finding =
            Finding::new(Code::NodeDown, node, format!("{} has not been ready for {lasted}", node.short_path()));
        finding.why.push("no pod on it can start or finish stopping until it is back or deleted".into());
        finding.check.push(story::command("describe", node, &[]));
        Some(finding)
    };
    down.filter_map(one).collect()
}

/// Pods that are ready at this moment, and keep failing.
fn restarting(cx: &RuleContext) -> Vec<Finding> {
    const LATELY: Duration = Duration::from_secs(900);
    let mut by_workload = BTreeMap::new();
    for object in cx.store().all(Kind::Pod).filter(|it| it.is_active_pod()) {
        let Some(pod) = object.pod().filter(|it| it.status.ready && it.status.restarts > 2) else { continue };
        let Some((time, how)) = pod.last_failure().filter(|it| cx.now.start() - it.0 < LATELY) else { continue };
        let (restarts, ago) = (count(pod.status.restarts, "restart"), human_duration(cx.now.start() - time));
        let message = format!("{} is ready now, after {restarts}: {how}, {ago} ago", object.short_path());
        let mut finding = Finding::new(Code::Restarting, object, message);
        finding.why.push("the forecast takes it to stay up".into());
        finding.check.push(story::command("logs", object, &["--previous"]));
        by_workload.entry(workload_of(cx.server(), object.id).map_or(object.id, |it| it.id)).or_insert(finding);
    }
    by_workload.into_values().collect()
}

//! `left-behind`: an object that is still there although what made it is gone.
//!
//! It was orphaned, the garbage collector is stalled, or it is a Helm hook.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::{Kind, Object, annotation::*, human_duration},
    apiserver::{Entry, WriteKind},
    findings::{Certainty, Code, Finding, Fix, Reason, Rule, RuleContext, Scope, Severity, story},
    words::{count, list},
    workloads::pods_of,
};

pub const RULE: Rule = Rule { code: Code::LeftBehind, severity: Severity::Warning, scope: Scope::Run, check };

const NOT_THE_LIMIT: &str = "revisionHistoryLimit does not help: only a Deployment that still exists applies it";

/// Why an object is still there, and the owner that it has lost.
type Loss = (Reason, Certainty, String);

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut groups: BTreeMap<(&str, Loss), Vec<&Arc<Object>>> = BTreeMap::new();
    let kinds = Kind::WORKLOADS.into_iter().chain([Kind::Pod]);
    for object in kinds.flat_map(|kind| cx.store().all(kind)).filter(|it| !it.meta.is_deleting()) {
        let loss = if object.meta.controller().is_some() { dangling(cx, object) } else { ownerless(cx, object) };
        if let Some(loss) = loss {
            groups.entry((&object.meta.namespace, loss)).or_default().push(object);
        }
    }
    let standing = groups.into_iter().map(|((_, loss), objects)| finding(cx, loss, &objects));
    collected_late(cx).into_iter().chain(standing).collect()
}

/// Its owner is gone, and the reference is still there.
fn dangling(cx: &RuleContext, object: &Object) -> Option<Loss> {
    let (owner, store) = (object.meta.controller()?, cx.store());
    let name = || format!("{}/{}", owner.kind.to_lowercase(), owner.name);
    let Some(id) = owner.id else {
        let namesake = store.find(owner.group_kind(), &object.meta.namespace, &owner.name);
        return namesake.map(|_| (Reason::CollectorStalled, Certainty::Likely, name()));
    };
    let removal = cx.server().history(id).next().filter(|_| store.get(id).is_none())?;
    (removal.time < cx.now.cluster.now() || cx.now.cluster.is_settled()).then_some((
        Reason::CollectorStalled,
        Certainty::Proven,
        name(),
    ))
}

fn ownerless(cx: &RuleContext, object: &Object) -> Option<Loss> {
    let tools = &cx.now.tools;
    if let Some(release) = tools.release_of_hook(object.id) {
        let gone = !tools.has_release(&object.meta.namespace, release);
        return gone.then(|| (Reason::HelmHook, Certainty::Proven, format!("the Helm release {release}")));
    }
    if let Some(release) = released(cx, object) {
        let owner = cx.server().known(release.author?)?;
        return (cx.now.actor_of(release) == "garbage-collector")
            .then(|| (Reason::Orphaned, Certainty::Proven, owner.path()));
    }
    if !cx.is_dumped(object) || !object.meta.owner_references.is_empty() {
        return None;
    }
    let (labels, notes) = (&object.meta.labels, &object.meta.annotations);
    let is_over =
        object.job().is_some_and(|it| it.status.ending().is_some()) || object.pod().is_some_and(|it| it.is_finished());
    let loss = match object.built_in_kind() {
        _ if notes.has(HELM_HOOK) && !is_over && !shows_a_release(cx, object) => {
            return Some((Reason::HelmHook, Certainty::Likely, "a Helm release".into()));
        }
        Kind::ReplicaSet if notes.has(REVISION) && labels.has(TEMPLATE_HASH) => {
            let name = object.name().rsplit_once('-').map_or(object.name(), |(name, _)| name);
            (Reason::Orphaned, Certainty::Proven, format!("deployment/{name}"))
        }
        Kind::Pod if labels.has(TEMPLATE_HASH) && !object.meta.generate_name.is_empty() => (
            Reason::Orphaned,
            Certainty::Likely,
            format!("replicaset/{}", object.meta.generate_name.trim_end_matches('-')),
        ),
        _ => return None,
    };
    // One that is about to be adopted has lost nothing.
    cx.future().cluster.store().get(object.id).filter(|it| it.meta.owner_references.is_empty()).map(|_| loss)
}

fn released<'a>(cx: &RuleContext<'a>, object: &Object) -> Option<&'a Entry> {
    cx.server().history(object.id).find(|it| it.kind == WriteKind::Released)
}

fn shows_a_release(cx: &RuleContext, hook: &Object) -> bool {
    let members = Kind::WORKLOADS.into_iter().flat_map(|kind| cx.store().all(kind));
    members
        .filter(|it| it.meta.namespace == hook.meta.namespace)
        .any(|it| it.meta.annotations.has(HELM_RELEASE) && !it.meta.annotations.has(HELM_HOOK))
}

fn finding(cx: &RuleContext, (reason, certainty, owner): Loss, objects: &[&Arc<Object>]) -> Finding {
    let store = cx.store();
    let pods = |it: &Object| pods_of(store, it.id).filter(|pod| pod.is_active_pod()).cloned().collect::<Vec<_>>();
    let subject = objects.iter().max_by_key(|it| store.tally(it.id).active).unwrap_or(&objects[0]);
    let (names, running) =
        (list(objects.iter().map(|it| it.short_path())), objects.iter().map(|it| pods(it).len()).sum::<usize>());
    let with = if running > 0 { format!(", with {}", count(running, "pod")) } else { String::new() };
    let verb = if objects.len() == 1 { "is" } else { "are" };
    let mut finding = RULE.finding(
        subject,
        format!(
            "{owner} {} gone, but {names} {verb} still there{with}",
            if certainty == Certainty::Likely { "is likely" } else { "is" }
        ),
    );
    (finding.reason, finding.certainty) = (Some(reason), certainty);
    let look = story::command("get", subject, &["-o", "jsonpath={.metadata.ownerReferences}"]);
    let delete =
        |objects: &[&Arc<Object>]| Fix::run(objects.iter().take(20).map(|it| story::command("delete", it, &[])));
    match reason {
        Reason::HelmHook => {
            finding.why.push("it is a Helm hook, and `helm uninstall` does not delete hooks".into());
            finding.why.extend(subject.job().filter(|_| running > 0).map(|job| {
                let (failed, limit) = (job.status.failed, job.spec.backoff_limit);
                format!("each deleted pod is replaced and counts as a failure; the Job has had {failed}, and gives up above its backoffLimit of {limit}")
            }));
            finding.blame(cx, subject.id, "metadata.annotations.helm.sh/hook");
            let releases = story::line("list", "--all", &subject.meta.namespace, &[]).replacen("kubectl", "helm", 1);
            finding.check.extend((certainty == Certainty::Likely).then_some(releases));
            finding.fixes.extend(pods(subject).first().map(|pod| delete(&[pod])));
        }
        Reason::Orphaned => {
            let told = released(cx, subject).map(|entry| story::tell_chain(cx.now, entry));
            finding.why = told.unwrap_or(vec![format!("its name and labels show that {owner} made it, so that was likely deleted with `--cascade=orphan` or `--cascade=false`")]);
            finding.why.push(format!(
                "{} has no ownerReferences, so the garbage collector will never delete it",
                subject.short_path()
            ));
            finding.check.push(look);
        }
        _ => {
            finding
                .why
                .push("the garbage collector deletes what a deleted object owned, and it has not done so yet".into());
            finding.why.push("it was not orphaned: its ownerReferences still name the owner that is gone".into());
            let future = cx.future().cluster.server();
            let end = future.history(subject.id).find(|it| it.kind.is_deletion());
            finding.why.push(match end.filter(|_| certainty == Certainty::Proven) {
                Some(end) => format!(
                    "left alone, it goes when the collector recovers, in {}",
                    human_duration(end.time - cx.now.end_time())
                ),
                None => {
                    "it goes as soon as the collector works again: look at the log of kube-controller-manager".into()
                }
            });
            finding.check.push(look);
        }
    }
    if reason != Reason::HelmHook {
        finding.blame(cx, subject.id, "metadata.ownerReferences");
        let of_deployment = cx.server().lineage(subject.id).any(|it| it.built_in_kind() == Kind::ReplicaSet);
        finding.why.extend(of_deployment.then(|| NOT_THE_LIMIT.into()));
    }
    let stalled = reason == Reason::CollectorStalled;
    let below: Vec<_> = objects.iter().filter(|_| stalled).flat_map(|it| pods(it)).collect();
    finding.fixes.push(delete(&objects.iter().copied().chain(&below).collect::<Vec<_>>()));
    finding
}

/// What the collector has deleted by now, but long after its owner.
fn collected_late(cx: &RuleContext) -> Vec<Finding> {
    const LATE: std::time::Duration = std::time::Duration::from_secs(10);
    let server = cx.server();
    let mut groups: BTreeMap<_, (&Entry, Vec<&Entry>)> = BTreeMap::new();
    for entry in cx.entries().iter().filter(|it| it.kind.is_deletion() && cx.now.actor_of(it) == "garbage-collector") {
        let owner = server.known(entry.object).and_then(|it| it.meta.controller_id());
        let removal = owner
            .and_then(|id| server.history(id).next())
            .filter(|it| it.kind.is_final() && entry.time - it.time >= LATE);
        if let Some(removal) = removal {
            groups.entry(removal.id).or_insert((removal, Vec::new())).1.push(entry);
        }
    }
    let one = |(removal, late): (&Entry, Vec<&Entry>)| {
        let (owner, first) = (server.known(removal.object)?, late.first()?);
        let names = list(late.iter().filter_map(|it| server.known(it.object)).map(|it| it.short_path()));
        let message = format!(
            "{names} stayed for {} after {} was deleted",
            human_duration(first.time - removal.time),
            owner.path()
        );
        let mut finding = RULE.finding(server.known(first.object)?, message);
        finding.reason = Some(Reason::CollectorStalled);
        finding.why.push("the garbage collector was stalled, and deleted them when it recovered".into());
        finding.why.extend((owner.built_in_kind() == Kind::Deployment).then(|| NOT_THE_LIMIT.into()));
        Some(finding)
    };
    // In a trial that went on from a stalled cluster, the recovery is no harm done by the fix.
    groups.into_values().filter(|_| cx.since == 0).filter_map(one).collect()
}

//! What was done by hand, and undone by a controller.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Kind, Object, human_duration},
    apiserver::{Actor, Entry, WriteKind},
    findings::{Code, Finding, Fix, RuleContext, story},
    words::list,
    workloads::{Outcome, workload_of},
};

/// A write by hand, and the controller's answer.
type Pair<'a> = (&'a Entry, &'a Entry);

/// One finding for each workload, from its pairs.
fn by_workload(
    cx: &RuleContext,
    pairs: Vec<Pair>,
    finding: impl Fn(&Object, &[Pair]) -> Option<Finding>,
) -> Vec<Finding> {
    let mut groups: BTreeMap<Id, Vec<Pair>> = BTreeMap::new();
    for pair in pairs {
        workload_of(cx.server(), pair.1.object).into_iter().for_each(|it| groups.entry(it.id).or_default().push(pair));
    }
    groups.into_iter().filter_map(|(id, pairs)| finding(cx.server().known(id)?, &pairs)).collect()
}

fn path(cx: &RuleContext, id: Id) -> String {
    cx.server().known(id).map(|it| it.short_path()).unwrap_or_default()
}

pub fn reverted(cx: &RuleContext) -> Vec<Finding> {
    let (mut by_hand, mut pairs): (FxHashMap<Id, &Entry>, _) = (FxHashMap::default(), Vec::new());
    for entry in cx.entries().iter().filter(|it| matches!(it.kind, WriteKind::Scaled | WriteKind::Retemplated)) {
        let Actor::Step(step) = entry.actor else {
            pairs
                .extend(by_hand.remove(&entry.object).filter(|hand| undoes(cx, hand, entry)).map(|hand| (hand, entry)));
            continue;
        };
        // A file's replicas that an autoscaler corrects have a finding of their own.
        let from_file = !cx.now.command_of(step).manifests().is_empty() && entry.kind == WriteKind::Scaled;
        by_hand.remove(&entry.object);
        by_hand.extend((!from_file).then_some((entry.object, entry)));
    }
    by_workload(cx, pairs, |workload, pairs| {
        let &(hand, answer) = pairs.last()?;
        let (object, author) = (cx.server().known(hand.object)?, cx.server().known(answer.author?)?);
        let message = match hand.kind {
            WriteKind::Scaled => format!(
                "{} was scaled to {} by hand, and {} put it back to {}",
                object.short_path(),
                hand.replicas.1,
                author.short_path(),
                answer.replicas.1
            ),
            _ => format!("the image of {} was set by hand, and its image trigger put it back", object.short_path()),
        };
        let mut finding = Finding::new(Code::Reverted, object, message);
        finding.why = vec![story::tell(cx.now, hand), story::tell(cx.now, answer)];
        finding.why.extend(side_effect(cx, hand, answer));
        let (wanted, replicas) = (hand.replicas.1, |count: i32| format!("--replicas={count}"));
        if author.built_in_kind() == Kind::HorizontalPodAutoscaler {
            let limit = if wanted > answer.replicas.1 { "minReplicas" } else { "maxReplicas" };
            finding.blame(cx, author.id, &format!("spec.{limit}"));
            let patch = story::command(
                "patch",
                author,
                &["--type=merge", "-p", &format!(r#"{{"spec":{{"{limit}":{wanted}}}}}"#)],
            );
            finding.fixes.push(Fix::run([patch, story::command("scale", workload, &[&replicas(wanted)])]));
        } else if hand.kind == WriteKind::Scaled {
            finding.blame(cx, workload.id, "spec.replicas");
            // In mid-rollout the set was meant, and not the workload: emptying it by hand stops no rollout.
            let is_only = cx.now.metrics.get(workload.id)?.now.pods == i64::from(answer.replicas.1);
            let later = workload.replicas() == Some(wanted.into());
            let scale = (is_only || later).then(|| Fix::run([story::command("scale", workload, &[&replicas(wanted)])]));
            let what = if scale.is_some() { "the count, so scale that" } else { "the size of each of its sets" };
            finding.why.push(format!("{} decides {what}", workload.short_path()));
            finding.fixes.extend(scale);
        } else {
            finding.blame(cx, workload.id, "spec.triggers");
        }
        Some(finding)
    })
}

fn undoes(cx: &RuleContext, hand: &Entry, next: &Entry) -> bool {
    let direction = |entry: &Entry| (entry.replicas.1 - entry.replicas.0).signum();
    let author = next.author.and_then(|id| cx.server().known(id));
    match (hand.kind, next.kind) {
        (WriteKind::Scaled, WriteKind::Scaled) => {
            let answers = next.goal.entry == Some(hand.id)
                || author.is_some_and(|it| it.built_in_kind() == Kind::HorizontalPodAutoscaler);
            answers && direction(hand) == -direction(next)
        }
        (WriteKind::Retemplated, WriteKind::Retemplated) => {
            next.goal.entry == Some(hand.id) && cx.now.actor_of(next) == "image-trigger-controller"
        }
        _ => false,
    }
}

/// The pod that the set made, or deleted, before its size was put back.
fn side_effect(cx: &RuleContext, hand: &Entry, answer: &Entry) -> Option<String> {
    let later = cx.server().journal().since(hand.id.number());
    let acted = later
        .iter()
        .find(|it| it.goal.entry == Some(hand.id) && it.author == Some(hand.object) && it.object != hand.object)?;
    let pod = path(cx, acted.object);
    let deleted =
        later.iter().find(|it| it.object == acted.object && it.kind.is_deletion() && it.goal.entry == Some(answer.id));
    match (acted.kind, deleted) {
        (WriteKind::Created, Some(deleted)) => Some(format!(
            "{} obeyed both writes: it created {pod}, and deleted it {}",
            path(cx, hand.object),
            if deleted.time == acted.time {
                "at once".into()
            } else {
                format!("{} later", human_duration(deleted.time - acted.time))
            }
        )),
        _ => Some(format!("meanwhile {}", story::act(cx.now, acted))),
    }
}

pub fn recreated(cx: &RuleContext) -> Vec<Finding> {
    let server = cx.server();
    let kind = |entry: &Entry| server.known(entry.object).map(|it| it.built_in_kind());
    let answer = |entry| {
        let entry: &Entry = entry;
        let hand = server.journal().get(entry.goal.entry?)?;
        let Actor::Step(step) = hand.actor else { return None };
        // A drain evicts pods so that they are replaced.
        let deletes = hand.kind.is_deletion() && cx.now.command_of(step).verb() == "delete";
        (deletes && hand.id.number() > cx.since && kind(hand) == kind(entry)).then_some((hand, entry))
    };
    let created =
        cx.entries().iter().filter(|it| it.kind == WriteKind::Created && matches!(it.actor, Actor::Controller(_)));
    by_workload(cx, created.filter_map(answer).collect(), |workload, pairs| {
        let &(hand, answer) = pairs.last()?;
        let mut deleted: Vec<Id> = pairs.iter().map(|(hand, _)| hand.object).collect();
        deleted.dedup();
        let (were, them) = if deleted.len() == 1 { ("was", "it") } else { ("were", "them") };
        let (names, top) = (list(deleted.into_iter().map(|id| path(cx, id))), workload.short_path());
        let message = format!("{names} {were} deleted by hand, and {top} brought {them} back");
        let mut finding = Finding::new(Code::Recreated, workload, message);
        finding.short_message = format!("{} makes another", path(cx, answer.author?));
        let line: Vec<String> = server.lineage(hand.object).map(|it| it.short_path()).collect();
        finding.why = vec![
            story::tell(cx.now, answer),
            format!("the chain of control is {}: only a change to the last one lasts", line.join(" ← ")),
        ];
        let live = cx.store().get(workload.id).filter(|it| !it.meta.is_deleting());
        match live.map(|it| (it.built_in_kind(), cx.outcome(it.id))) {
            None | Some((Kind::Deployment, Outcome::Stuck)) => {}
            Some((Kind::Job | Kind::DaemonSet, _)) => {
                finding.fixes.push(Fix::run([story::command("delete", workload, &[])]))
            }
            Some(_) => {
                let fewer = format!("--replicas={}", (workload.replicas()? - 1).max(0));
                finding.fixes.push(Fix::run([story::command("scale", workload, &[&fewer])]));
            }
        }
        let field = match workload.built_in_kind() {
            Kind::Job => "spec.backoffLimit",
            Kind::DaemonSet => "spec.template",
            _ => "spec.replicas",
        };
        finding.blame(cx, workload.id, field);
        Some(finding)
    })
}

//! What was done by hand, and undone by a controller.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    analysis::{Code, Finding, Scene, advice::Remedy, story},
    api::{Id, Kind, Object, human_duration},
    engine::{Actor, Deed, Entry},
    scenario::workload_of,
};

/// A write by hand, and the controller's answer.
type Pair<'a> = (&'a Entry, &'a Entry);

/// One finding for each workload, from its pairs.
fn by_workload(scene: &Scene, pairs: Vec<Pair>, finding: impl Fn(&Object, &[Pair]) -> Option<Finding>) -> Vec<Finding> {
    let mut groups: BTreeMap<Id, Vec<Pair>> = BTreeMap::new();
    for pair in pairs {
        workload_of(scene.server(), pair.1.object)
            .into_iter()
            .for_each(|it| groups.entry(it.id).or_default().push(pair));
    }
    groups.into_iter().filter_map(|(id, pairs)| finding(scene.server().known(id)?, &pairs)).collect()
}

fn path(scene: &Scene, id: Id) -> String {
    scene.server().known(id).map(|it| it.short_path()).unwrap_or_default()
}

pub fn reverted(scene: &Scene) -> Vec<Finding> {
    let (mut by_hand, mut pairs): (FxHashMap<Id, &Entry>, _) = (FxHashMap::default(), Vec::new());
    for entry in scene.entries().iter().filter(|it| matches!(it.deed, Deed::Scaled | Deed::Retemplated)) {
        let Actor::Step(step) = entry.actor else {
            pairs.extend(
                by_hand.remove(&entry.object).filter(|hand| undoes(scene, hand, entry)).map(|hand| (hand, entry)),
            );
            continue;
        };
        // A file's replicas that an autoscaler corrects have a finding of their own.
        let from_file = !scene.now.command_of(step).manifests().is_empty() && entry.deed == Deed::Scaled;
        by_hand.remove(&entry.object);
        by_hand.extend((!from_file).then_some((entry.object, entry)));
    }
    by_workload(scene, pairs, |workload, pairs| {
        let &(hand, answer) = pairs.last()?;
        let (object, author) = (scene.server().known(hand.object)?, scene.server().known(answer.author?)?);
        let message = match hand.deed {
            Deed::Scaled => format!(
                "{} was scaled to {} by hand, and {} put it back to {}",
                object.short_path(),
                hand.replicas.1,
                author.short_path(),
                answer.replicas.1
            ),
            _ => format!("the image of {} was set by hand, and its image trigger put it back", object.short_path()),
        };
        let mut finding = Finding::new(Code::Reverted, object, message);
        finding.why = vec![story::tell(scene.now, hand), story::tell(scene.now, answer)];
        finding.why.extend(side_effect(scene, hand, answer));
        let (wanted, replicas) = (hand.replicas.1, |count: i32| format!("--replicas={count}"));
        if author.class() == Kind::Autoscaler {
            let limit = if wanted > answer.replicas.1 { "minReplicas" } else { "maxReplicas" };
            finding.blame(scene, author.id, &format!("spec.{limit}"));
            let patch = story::command(
                "patch",
                author,
                &["--type=merge", "-p", &format!(r#"{{"spec":{{"{limit}":{wanted}}}}}"#)],
            );
            finding.remedies.push(Remedy::run([patch, story::command("scale", workload, &[&replicas(wanted)])]));
        } else if hand.deed == Deed::Scaled {
            finding.blame(scene, workload.id, "spec.replicas");
            // In mid-rollout the set was meant, and not the workload: emptying it by hand stops no rollout.
            let is_only = scene.now.gauges.get(workload.id)?.now.pods == i64::from(answer.replicas.1);
            let later = workload.replicas() == Some(wanted.into());
            let scale =
                (is_only || later).then(|| Remedy::run([story::command("scale", workload, &[&replicas(wanted)])]));
            let what = if scale.is_some() { "the count, so scale that" } else { "the size of each of its sets" };
            finding.why.push(format!("{} decides {what}", workload.short_path()));
            finding.remedies.extend(scale);
        } else {
            finding.blame(scene, workload.id, "spec.triggers");
        }
        Some(finding)
    })
}

fn undoes(scene: &Scene, hand: &Entry, next: &Entry) -> bool {
    let direction = |entry: &Entry| (entry.replicas.1 - entry.replicas.0).signum();
    let author = next.author.and_then(|id| scene.server().known(id));
    match (hand.deed, next.deed) {
        (Deed::Scaled, Deed::Scaled) => {
            let answers = next.goal.entry == Some(hand.id) || author.is_some_and(|it| it.class() == Kind::Autoscaler);
            answers && direction(hand) == -direction(next)
        }
        (Deed::Retemplated, Deed::Retemplated) => {
            next.goal.entry == Some(hand.id) && scene.now.actor_of(next) == "image-trigger-controller"
        }
        _ => false,
    }
}

/// The pod that the set made, or deleted, before its size was put back.
fn side_effect(scene: &Scene, hand: &Entry, answer: &Entry) -> Option<String> {
    let later = scene.server().journal().since(hand.id.number());
    let acted = later
        .iter()
        .find(|it| it.goal.entry == Some(hand.id) && it.author == Some(hand.object) && it.object != hand.object)?;
    let pod = path(scene, acted.object);
    let deleted =
        later.iter().find(|it| it.object == acted.object && it.deed.is_deletion() && it.goal.entry == Some(answer.id));
    match (acted.deed, deleted) {
        (Deed::Created, Some(deleted)) => Some(format!(
            "{} obeyed both writes: it created {pod}, and deleted it {}",
            path(scene, hand.object),
            if deleted.time == acted.time {
                "at once".into()
            } else {
                format!("{} later", human_duration(deleted.time - acted.time))
            }
        )),
        _ => Some(format!("meanwhile {}", story::act(scene.now, acted))),
    }
}

pub fn recreated(scene: &Scene) -> Vec<Finding> {
    let server = scene.server();
    let kind = |entry: &Entry| server.known(entry.object).map(|it| it.class());
    let answer = |entry| {
        let entry: &Entry = entry;
        let hand = server.journal().get(entry.goal.entry?)?;
        let Actor::Step(step) = hand.actor else { return None };
        // A drain evicts pods so that they are replaced.
        let deletes = hand.deed.is_deletion() && scene.now.command_of(step).verb() == "delete";
        (deletes && hand.id.number() > scene.since && kind(hand) == kind(entry)).then_some((hand, entry))
    };
    let created =
        scene.entries().iter().filter(|it| it.deed == Deed::Created && matches!(it.actor, Actor::Controller(_)));
    by_workload(scene, created.filter_map(answer).collect(), |workload, pairs| {
        let &(hand, answer) = pairs.last()?;
        let mut deleted: Vec<Id> = pairs.iter().map(|(hand, _)| hand.object).collect();
        deleted.dedup();
        let (were, them) = if deleted.len() == 1 { ("was", "it") } else { ("were", "them") };
        let (names, top) = (story::list(deleted.into_iter().map(|id| path(scene, id))), workload.short_path());
        let message = format!("{names} {were} deleted by hand, and {top} brought {them} back");
        let mut finding = Finding::new(Code::Recreated, workload, message);
        finding.gist = format!("{} makes another", path(scene, answer.author?));
        let line: Vec<String> = server.lineage(hand.object).map(|it| it.short_path()).collect();
        finding.why = vec![
            story::tell(scene.now, answer),
            format!("the chain of control is {}: only a change to the last one lasts", line.join(" ← ")),
        ];
        let live = scene.store().get(workload.id).filter(|it| !it.meta.is_deleting());
        match live.map(|it| (it.class(), scene.outcome(it.id))) {
            None | Some((Kind::Deployment, crate::scenario::Outcome::Stuck)) => {}
            Some((Kind::Job | Kind::DaemonSet, _)) => {
                finding.remedies.push(Remedy::run([story::command("delete", workload, &[])]))
            }
            Some(_) => {
                let fewer = format!("--replicas={}", (workload.replicas()? - 1).max(0));
                finding.remedies.push(Remedy::run([story::command("scale", workload, &[&fewer])]));
            }
        }
        let field = match workload.class() {
            Kind::Job => "spec.backoffLimit",
            Kind::DaemonSet => "spec.template",
            _ => "spec.replicas",
        };
        finding.blame(scene, workload.id, field);
        Some(finding)
    })
}

//! `reverted`: a count or an image that was set by hand, and that a controller set back.

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Kind, human_duration},
    apiserver::{Actor, Entry, WriteKind},
    findings::{
        Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story,
        undone::{by_workload, path},
    },
};

pub const RULE: Rule = Rule { code: Code::Reverted, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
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
        let mut finding = RULE.finding(object, message);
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
            let (owner, set) = (workload.short_path(), path(cx, hand.object));
            let advice = if scale.is_some() { format!(", so scale {owner} instead") } else { String::new() };
            finding.why.push(format!("{owner} decides how many replicas {set} has{advice}"));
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
            "{} followed both changes: it created {pod}, and deleted it {}",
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

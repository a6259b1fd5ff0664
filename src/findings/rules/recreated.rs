//! `recreated`: an object that was deleted by hand, and that a controller created again.
use crate::{
    api::{Id, Kind},
    apiserver::{Actor, Entry, WriteKind},
    findings::{
        Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story,
        undone::{by_workload, path},
    },
    words::list,
    workloads::Outcome,
};

pub const RULE: Rule = Rule { code: Code::Recreated, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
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
        let mut finding = RULE.finding(workload, message);
        finding.short_message = format!("{} creates another", path(cx, answer.author?));
        let deleted = path(cx, hand.object);
        finding.why =
            vec![story::tell(cx.now, answer), format!("{top} manages {deleted}, so only a change to {top} lasts")];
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

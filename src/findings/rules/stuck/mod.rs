//! `stuck`: a rollout, a pod or a drain that never finishes if it is left alone.
//!
//! The reason says what blocks it. The fixes are those that an operator would try, the tempting wrong ones included.
use std::time::Duration;

use super::failed;
use crate::{
    api::{Kind, Object, Time},
    apiserver::{Store, WriteKind},
    findings::{
        Certainty, Code, Finding, Fix, Reason, Rule, RuleContext, Scope, Severity,
        blocker::{self, Blocked},
        story,
    },
    simulation::Simulation,
    words::list,
    workloads::{Counts, Outcome, is_current, pods_of, revisions, workload_of},
};

pub mod drain;
pub mod dumped;
mod fixes;
mod terminating;

pub const RULE: Rule = Rule { code: Code::Stuck, severity: Severity::Error, scope: Scope::Run, check };

pub fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (workload, _) in cx.now.workloads() {
        match cx.outcome(workload.id) {
            Outcome::Stuck if gives_up_at(cx, workload).is_none() => findings.push(stuck(cx, cx.future(), workload)),
            Outcome::Failed => findings.extend(stuck_until_it_failed(cx, workload)),
            _ => {}
        }
    }
    findings.extend(doomed(cx));
    let is_unready =
        |it: &Object| it.is_active_pod() && !it.is_deployer_pod() && it.pod().is_some_and(|pod| !pod.status.ready);
    for pod in cx.store().all(Kind::Pod).filter(|it| is_unready(it) && workload_of(cx.server(), it.id).is_none()) {
        if cx.future().cluster.store().get(pod.id).is_some_and(|it| is_unready(it)) {
            findings.push(stuck(cx, cx.future(), pod));
        }
    }
    findings.extend(drain::blocked(cx));
    findings
}

/// When the deployer of a DeploymentConfig that is stuck will end.
fn gives_up_at(cx: &RuleContext, workload: &Object) -> Option<Time> {
    let future =
        workload.deployment_config().filter(|_| cx.outcome(workload.id) == Outcome::Stuck).map(|_| cx.future())?;
    let rc = revisions(future.cluster.store(), workload).pop()?;
    let deployers = future.cluster.store().dependents(rc.id).filter(|it| it.is_deployer_pod());
    let ends =
        deployers.flat_map(|pod| future.cluster.server().history(pod.id)).filter(|it| it.kind == WriteKind::Finished);
    ends.map(|it| it.time).max().filter(|_| future.standing(workload.id) == Some(Outcome::Failed))
}

/// A DeploymentConfig that gives up deletes the pod that was stuck, so it is looked at just before.
fn doomed(cx: &RuleContext) -> Vec<Finding> {
    let mut all: Vec<_> = cx.now.workloads().filter_map(|(it, _)| Some((gives_up_at(cx, it)?, it))).collect();
    all.sort_by_key(|it| it.0);
    let mut ahead: Option<Simulation> = None;
    let one = |(time, workload): (Time, &std::sync::Arc<Object>)| {
        let ahead = ahead.get_or_insert_with(|| cx.now.clone());
        ahead.leave_alone();
        ahead.pause_at((time - Duration::from_secs(1)).max(ahead.cluster.now()));
        let mut finding = stuck(cx, ahead, workload);
        let when = story::after(time - cx.now.cluster.now());
        finding.why.push(format!("its deployer gives up{when}, and then goes back to the last good version"));
        finding
    };
    all.into_iter().map(one).collect()
}

/// A DeploymentConfig that has given up, and whose pods show why.
fn stuck_until_it_failed(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let (rc, why) = failed::rollout(cx, workload)?;
    let blocked = blocker::in_the_past(cx, &rc)?;
    let message =
        format!("the rollout of {} was stuck until it failed, because {}", workload.short_path(), blocked.clause);
    let mut finding = RULE.finding(workload, message);
    (finding.reason, finding.short_message) = (Some(blocked.blocker.reason()), blocked.text());
    finding.why.extend(blocked.detail.clone().into_iter().chain(why));
    if let Some(field) = blocked.field(workload) {
        finding.blame(cx, workload.id, &field);
    }
    if !matches!(blocked.blocker.reason(), Reason::Image | Reason::Crash | Reason::NodeSelector) {
        finding.fixes.push(Fix::change(cx, workload, &[("maxSurge", "0"), ("maxUnavailable", "1")]));
        finding.fixes.push(Fix::change(cx, workload, &[("strategy", "Recreate")]));
    }
    Some(finding)
}

fn stuck(cx: &RuleContext, future: &Simulation, subject: &Object) -> Finding {
    let (store, server) = (future.cluster.store(), future.cluster.server());
    let blocked = blocker::worst(cx, future, subject);
    let terminating = terminating::find(future, subject);
    let wait_of = |it: &Object| future.cluster.waits(it.id).next().map(|why| why.words(server));
    let waits = |it: &Object| Some(format!("{}: {}", it.short_path(), wait_of(it)?));
    let stopped =
        list(future.cluster.controllers().filter(|(_, faults)| faults.stopped).map(|(name, _)| name.to_string()));
    let stopping = || pods_of(store, subject.id).filter(|it| it.meta.is_deleting()).find_map(|it| waits(it));
    let obstacle = match (&blocked, &terminating) {
        (Some(blocked), _) => Some(blocked.clause.clone()),
        _ if !stopped.is_empty() => Some(format!("a fault has stopped {stopped}")),
        (None, Some(terminating)) => Some(terminating.clause.clone()),
        (None, None) => stopping(),
    };
    let cause = obstacle.clone().or_else(|| waits(subject)).unwrap_or("no controller has anything left to do".into());
    let (it, is, counts) =
        (subject.short_path(), cx.tense("is", "would be"), future.metrics.get(subject.id).map(|it| it.now));
    let message = match counts.filter(|it| it.wanted > 0) {
        Some(Counts { available, wanted, .. }) => {
            let stuck = if available >= wanted { "stuck in its rollout," } else { "stuck" };
            format!("{it} {is} {stuck} with {available} of {wanted} available, because {cause}")
        }
        None if subject.pod().is_some() => cause.clone(),
        None => format!("{it} {is} stuck, because {}", obstacle.or_else(|| wait_of(subject)).unwrap_or(cause.clone())),
    };
    let mut finding = RULE.finding(subject, message);
    finding.reason = Some(blocked.as_ref().map_or(Reason::Unknown, |it| it.blocker.reason()));
    finding.why.extend(blocked.as_ref().and_then(|it| it.detail.clone()));
    if counts.is_some_and(|it| it.available > 0) {
        finding.why.extend(waits(subject).filter(|it| *it != cause));
    }
    finding.short_message = blocked.as_ref().map_or(cause, Blocked::text);
    if let Some(blocked) = blocked {
        explain(cx, store, subject, &blocked, &mut finding);
    }
    if let Some(terminating) = terminating {
        terminating.add_to(cx, &mut finding);
    }
    let conditions = store.get(subject.id).and_then(|it| it.deployment()).map(|it| &it.status.conditions);
    if conditions.is_some_and(|it| it.reason("Progressing") == "ProgressDeadlineExceeded") {
        finding.why.push("a missed progress deadline only sets a condition, and Kubernetes does not roll back".into());
    }
    finding
}

fn explain(cx: &RuleContext, store: &Store, subject: &Object, blocked: &Blocked, finding: &mut Finding) {
    let is_old = |it: &Object| it.is_active_pod() && !it.is_deployer_pod() && !is_current(store, subject, it);
    let surges = subject.bounds().is_some_and(|it| it.surge > 0) && pods_of(store, subject.id).any(|it| is_old(it));
    let is_deadlock = surges && blocked.blocker.is_contention();
    if is_deadlock {
        let needed = match blocked.blocker.reason() {
            Reason::Volume => "a volume",
            Reason::HostPort => "a host port",
            Reason::Quota => "quota",
            _ => "a place",
        };
        finding.why.push(format!("this is a deadlock: the new pod needs {needed} that an old pod holds"));
    }
    if surges {
        finding.why.push("an old pod is not deleted until a new one is ready".into());
    }
    let surge_field = subject.strategy_fields().filter(|_| is_deadlock).map(|it| it.limit_field("maxSurge"));
    if let Some(field) = blocked.field(subject).or(surge_field) {
        finding.blame(cx, subject.id, &field);
    }
    if blocked.blocker.reason() == Reason::Capacity && cx.is_dumped(subject) {
        finding.why.push("a cluster autoscaler would add a node, but none is simulated".into());
    }
    if blocked.inferred {
        finding.certainty = Certainty::Likely;
    }
    finding.fixes = fixes::of(cx, subject, blocked, is_deadlock);
}

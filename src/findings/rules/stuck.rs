//! Rollouts and pods that cannot go on.

use std::time::Duration;

use super::{
    downtime::with_shared_volumes,
    obstacle::{self, Lingering, Obstacle},
    pod_field, strategy_field,
};
use crate::{
    api::{Container, Kind, Object, Quantity, Time},
    apiserver::{Store, WriteKind},
    findings::{Certainty, Code, Finding, Fix, Reason, RuleContext, story},
    simulation::Simulation,
    words::list,
    workloads::{Outcome, is_current, pods_of, revisions, workload_of},
};

pub fn find(cx: &RuleContext) -> Vec<Finding> {
    let stays_stuck = |it: &Object| cx.outcome(it.id) == Outcome::Stuck && gives_up_at(cx, it).is_none();
    let workloads = cx.now.workloads().filter(|(it, _)| stays_stuck(it)).map(|(it, _)| stuck(cx, cx.future(), it));
    let is_troubled =
        |it: &Object| it.is_active_pod() && !it.is_deployer_pod() && it.pod().is_some_and(|pod| !pod.status.ready);
    let lone = cx.store().all(Kind::Pod).filter(|it| is_troubled(it) && workload_of(cx.server(), it.id).is_none());
    let stays = lone.filter(|pod| cx.future().cluster.store().get(pod.id).is_some_and(|it| is_troubled(it)));
    workloads.chain(doomed(cx)).chain(stays.map(|pod| stuck(cx, cx.future(), pod))).collect()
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
        finding.why.push(format!("its deployer gives up{when}, and goes back to the last good version"));
        finding
    };
    all.into_iter().map(one).collect()
}

fn stuck(cx: &RuleContext, future: &Simulation, subject: &Object) -> Finding {
    let (store, server) = (future.cluster.store(), future.cluster.server());
    let obstacle = obstacle::worst(cx, future, subject);
    let waits = |it: &Object| {
        future.cluster.waits(it.id).map(|why| format!("{}: {}", it.short_path(), why.words(server))).next()
    };
    let stopped = future.cluster.controllers().filter(|(_, faults)| faults.stopped).map(|(name, _)| name.to_string());
    let lingering = obstacle::lingering(future, subject);
    let leaving = || {
        let stopping = || pods_of(store, subject.id).filter(|it| it.meta.is_deleting()).find_map(|it| waits(it));
        lingering.as_ref().map(|it| it.text.clone()).or_else(stopping)
    };
    let short_message = match (&obstacle, list(stopped)) {
        (Some(obstacle), _) => obstacle.text.clone(),
        (None, stopped) if !stopped.is_empty() => format!("a fault has stopped {stopped}"),
        (None, _) => leaving().or_else(|| waits(subject)).unwrap_or("no controller has anything left to do".into()),
    };
    let is = cx.tense("is", "would be");
    let message = match future.metrics.get(subject.id).map(|it| it.now).filter(|it| it.wanted > 0) {
        Some(it) => {
            format!(
                "{} {is} stuck with {} of {} available: {short_message}",
                subject.short_path(),
                it.available,
                it.wanted
            )
        }
        None if subject.pod().is_some() => short_message.clone(),
        None => format!("{} {is} stuck: {short_message}", subject.short_path()),
    };
    let mut finding = Finding::new(Code::Stuck, subject, message);
    finding.reason = Some(obstacle.as_ref().map_or(Reason::Unknown, |it| it.reason));
    let holds_back = future.metrics.get(subject.id).is_some_and(|it| it.now.available > 0);
    finding.why.extend(waits(subject).filter(|it| holds_back && *it != short_message));
    finding.short_message = short_message;
    if let Some(obstacle) = obstacle {
        explain(cx, store, subject, &obstacle, &mut finding);
    }
    lingering.into_iter().for_each(|it| release(cx, it, &mut finding));
    let conditions = store.get(subject.id).and_then(|it| it.deployment()).map(|it| &it.status.conditions);
    if conditions.is_some_and(|it| it.reason("Progressing") == "ProgressDeadlineExceeded") {
        finding.why.push("a missed progress deadline only sets a condition: nothing is stopped or rolled back".into());
    }
    finding
}

/// Adds a pod that never goes to a finding, with the ways to make it.
fn release(cx: &RuleContext, Lingering { pod, text, inferred }: Lingering, finding: &mut Finding) {
    finding.is_held = finding.short_message == text;
    finding.why.extend((!finding.is_held).then_some(text));
    if inferred {
        finding.certainty = Certainty::Likely;
        finding.why.push("the node is not in the dump, and is taken to be down since the pod is long overdue".into());
        finding.check.extend(pod.pod().map(|it| story::line("get", &format!("node/{}", it.node), "", &[])));
    }
    let fix = match pod.meta.finalizers.is_empty() {
        true => Fix::run([story::command("delete", &pod, &["--force", "--grace-period=0"])])
            .but("safe only if the node is really off, or two copies run"),
        false => {
            Fix::run([story::command("patch", &pod, &["--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#])])
                .but("skips the clean-up that the finalizer stands for")
        }
    };
    finding.fixes.extend(cx.store().get(pod.id).map(|_| fix));
}

fn explain(cx: &RuleContext, store: &Store, subject: &Object, obstacle: &Obstacle, finding: &mut Finding) {
    use crate::findings::Reason::*;
    let reason = obstacle.reason;
    let is_old = |it: &Object| it.is_active_pod() && !it.is_deployer_pod() && !is_current(store, subject, it);
    let rolls = subject.limits().is_some() || subject.built_in_kind() == Kind::StatefulSet;
    let mid_rollout = rolls && pods_of(store, subject.id).any(|it| is_old(it));
    let surges = mid_rollout && subject.bounds().is_some_and(|it| it.surge > 0);
    let unplaceable = obstacle.text.contains("not found") || obstacle.text.contains("must specify");
    let contested = surges && !unplaceable && matches!(reason, Volume | AntiAffinity | HostPort | Capacity | Quota);
    if contested {
        finding.why.push(
            "each waits for the other: the new pod for what an old one holds, the old one for the new to be ready"
                .into(),
        );
    } else if surges {
        finding.why.push("the extra pod is the new version, and an old one may go only when that is ready".into());
    }
    if let Some(field) = field(cx, subject, obstacle).or_else(|| contested.then(|| strategy_field(subject, "maxSurge")))
    {
        finding.blame(cx, subject.id, &field);
    }
    if reason == Capacity && cx.is_dumped(subject) {
        finding.why.push("a cluster autoscaler is not simulated, and would add a node".into());
    }
    if obstacle.inferred {
        finding.certainty = Certainty::Likely;
    }
    let live = cx.store().get(subject.id).map_or(subject, |it| it);
    let beforehand = cx.is_plan();
    let change = if beforehand { Fix::beforehand } else { Fix::patch };
    let pod = cx.store().get(obstacle.object.id).filter(|it| it.pod().is_some() && !it.is_assumed() && !beforehand);
    let deletion = || pod.filter(|it| it.id != subject.id).map(|pod| story::command("delete", pod, &[]));
    let fixes = &mut finding.fixes;
    fixes.extend(deletion().map(|line| Fix::run([line])));
    if contested {
        let one_down = subject.bounds().map_or(1, |it| it.max_unavailable() + 1).to_string();
        fixes.push(change(live, &[("maxSurge", "0"), ("maxUnavailable", &one_down)]));
    }
    if contested && reason == Volume && subject.built_in_kind() != Kind::DaemonSet {
        fixes.push(change(live, &[("strategy", "Recreate")]));
    }
    fixes.extend((reason == Volume && beforehand).then(|| with_shared_volumes(cx, subject, &[])).flatten());
    if beforehand {
        return;
    }
    fixes.extend((reason == Quota).then(|| raise_quota(cx, subject, &obstacle.text)).flatten());
    if subject.built_in_kind() == Kind::Job {
        fixes.push(Fix::run([story::command("delete", subject, &[])]).but("its work is not done"));
    } else if subject.built_in_kind() == Kind::DeploymentConfig {
        fixes.push(Fix::run([story::command("rollout cancel", subject, &[])]).but("back on the old version"));
    } else if rolls && revisions(cx.store(), subject).len() > 1 || subject.is_recreated() {
        let undo = || story::command("rollout undo", subject, &[]);
        let kept = subject.deployment().is_some_and(|it| it.spec.revision_history_limit == 0);
        let note = if kept {
            " (revisionHistoryLimit 0 drops the old ReplicaSet only once a rollout is complete)"
        } else {
            ""
        };
        fixes.push(Fix::run([undo()]).but(format!("back on the old version{note}")));
        if let Some(deletion) = deletion().filter(|_| subject.built_in_kind() == Kind::StatefulSet) {
            fixes.push(Fix::run([undo(), deletion]).but("back on the old version"));
        }
    }
}

/// The field of the pods' spec that meets the obstacle.
pub fn field(cx: &RuleContext, subject: &Object, obstacle: &Obstacle) -> Option<String> {
    let spec = subject.pod_spec()?;
    let container = |test: &dyn Fn(&Container) -> bool, name: &str| {
        Some(format!("containers[{}].{name}", spec.containers.iter().position(test)?))
    };
    let reported = cx.store().get(obstacle.object.id).and_then(|it| it.pod());
    let is_suspect = |own: &Container| reported.is_none_or(|pod| pod.suspects().any(|it| it.name == own.name));
    let name = match obstacle.reason {
        Reason::Crash if obstacle.text.contains("OOMKilled") => container(&is_suspect, "resources.limits.memory")?,
        Reason::Image if obstacle.text.contains("Init:") => "initContainers".into(),
        Reason::Image => container(&is_suspect, "image")?,
        Reason::NotReady => container(&|it| it.readiness_probe.is_some(), "readinessProbe")?,
        Reason::Quota if obstacle.text.contains("must specify") => {
            let named = obstacle.text.split(" for: ").nth(1)?.split([',', ';']).next()?;
            container(&|it| it.name == named, "resources")?
        }
        Reason::Capacity | Reason::Quota => container(&|it| !it.requests().0.is_empty(), "resources")?,
        Reason::HostPort if spec.host_network => "hostNetwork".into(),
        Reason::HostPort => container(&|it| it.ports.iter().any(|port| port.host_port > 0), "ports")?,
        Reason::Volume => {
            let attached =
                |it: &crate::api::PodVolume| it.disk().is_some() || it.source.contains_key("persistentVolumeClaim");
            format!("volumes[{}]", spec.volumes.iter().position(attached)?)
        }
        Reason::AntiAffinity if obstacle.text.contains("topology spread") => "topologySpreadConstraints".into(),
        Reason::AntiAffinity if obstacle.text.contains("anti-affinity") => "affinity.podAntiAffinity".into(),
        Reason::AntiAffinity => "affinity.podAffinity".into(),
        Reason::NodeSelector if !spec.node_selector.is_empty() => "nodeSelector".into(),
        Reason::NodeSelector if spec.affinity.node_affinity.required.is_some() => "affinity.nodeAffinity".into(),
        Reason::NodeSelector => "tolerations".into(),
        _ => return None,
    };
    Some(pod_field(subject, &name))
}

/// Room in the quota for one more pod, from a message such as `exceeded quota: q, requested: pods=1, used: …`.
fn raise_quota(cx: &RuleContext, subject: &Object, message: &str) -> Option<Fix> {
    let (name, rest) = message.split_once("exceeded quota: ")?.1.split_once(", requested: ")?;
    let quota = cx.store().find("ResourceQuota", &subject.meta.namespace, name)?;
    let raise = |pair: &str| {
        let (resource, amount) = pair.split_once('=')?;
        let more = quota.quota()?.spec.hard.of(resource).plus(amount.parse::<Quantity>().ok()?, 1);
        Some((resource.to_string(), more.to_string().into()))
    };
    let hard: serde_json::Map<_, _> = rest.split(", used").next()?.split(',').filter_map(raise).collect();
    let patch = serde_json::json!({"spec": {"hard": hard}}).to_string();
    Some(Fix::run([story::command("patch", quota, &["--type=merge", "-p", &patch])]))
}

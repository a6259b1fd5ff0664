//! `downtime`: a workload that wanted pods and had none ready.
//!
//! Under the Recreate strategy that is intended, and a lone database cannot avoid it. Those are only warnings.

use crate::{
    api::{Kind, Object, annotation::REVISION, human_duration},
    apiserver::{Entry, WriteKind},
    findings::{
        Certainty, Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story,
        surge::{surge_first, with_shared_volumes},
    },
    simulation::{Outage, WorkloadMetrics},
};

pub const RULE: Rule = Rule { code: Code::Downtime, severity: Severity::Error, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let serves = |workload: &Object| workload.built_in_kind() != Kind::Job;
    cx.now.workloads().filter(|(it, _)| serves(it)).filter_map(|(it, metrics)| of(cx, it, metrics)).collect()
}

fn of(cx: &RuleContext, workload: &Object, metrics: &WorkloadMetrics) -> Option<Finding> {
    let (server, end) = (cx.server(), cx.now.end_time());
    let length = |outage: &&Outage| outage.to.unwrap_or(end) - outage.from;
    let longest =
        metrics.outages.iter().rev().max_by_key(length).filter(|it| !length(it).is_zero() || it.to.is_none())?;
    let total = human_duration(metrics.downtime(end));
    let how_long = match (metrics.outages.last()?.to, metrics.outages.len()) {
        (None, _) if cx.future().metrics.get(workload.id)?.now.ready == 0 => "from then on".into(),
        (None, _) => format!("for {total} so far"),
        (_, 1) => format!("for {total}"),
        (_, times) => format!("for {total} in all, over {times} outages"),
    };
    let message = format!("{} {} no ready pod {how_long}", workload.short_path(), cx.tense("had", "would have"));
    let mut finding = RULE.finding(workload, message);
    let Some(cause) = longest.cause.and_then(|id| server.journal().get(id)) else { return Some(finding) };
    let chain = story::chain(server, cause);
    // A controller that works on the pod itself, such as the one for lost nodes, is not its owner.
    let author = cause.author.filter(|&author| author != cause.object);
    let by_owner = author.is_some_and(|author| server.lineage(author).any(|it| it.id == workload.id));
    let in_rollout = by_owner && cause.kind.is_deletion() && chain[0].kind != WriteKind::Scaled;
    finding.why =
        if cause.kind.is_deletion() { story::tell_chain(cx.now, cause) } else { vec![story::tell(cx.now, cause)] };
    if in_rollout && workload.is_recreated() {
        finding.severity = Severity::Warning;
        finding.why.push("the strategy is Recreate, so no pod runs between the old version and the new".into());
        finding.blame(cx, workload.id, &workload.strategy_fields()?.type_field());
        finding.fixes = surge_first(cx, workload, &[("strategy", "RollingUpdate"), ("maxUnavailable", "0")]);
    } else if in_rollout && workload.stateful_set().is_some() && is_singleton(workload) && longest.to.is_some() {
        finding.severity = Severity::Warning;
        finding.why.push(
            "a StatefulSet stops its only pod before it starts the new one, so this gap cannot be avoided".into(),
        );
        finding.blame(cx, workload.id, "spec.replicas");
    } else if in_rollout && workload.limits().is_some() {
        blame_floor(cx, workload, &mut finding);
        let has_exclusive_disk = with_shared_volumes(cx, workload, &[]).is_some();
        let is_meant = workload.bounds().is_some_and(|it| it.surge == 0);
        if is_meant && has_exclusive_disk && is_singleton(workload) && longest.to.is_some() {
            finding.severity = Severity::Warning;
            finding.why.push("its disk can be attached to only one node, so the old pod has to go first".into());
        }
    } else if let Some(lasted) = short_readiness(cx, cause) {
        finding
            .why
            .push(format!("the new pod was ready for only {lasted}s, but by then the old pods had been deleted"));
        finding.blame(cx, workload.id, "spec.minReadySeconds");
        finding.fixes = vec![Fix::beforehand(workload, &[("minReadySeconds", &(lasted * 2).max(1).to_string())])];
    } else if workload.replicas() == Some(1) {
        finding.why.push("with one replica, no other pod serves meanwhile".into());
        finding.blame(cx, workload.id, "spec.replicas");
        finding.fixes.extend(match cx.autoscaler_of(workload) {
            _ if is_singleton(workload) => None,
            Some(autoscaler) => Some(Fix::beforehand(autoscaler, &[("spec.minReplicas", "2")])),
            None => Some(Fix::beforehand(workload, &[("replicas", "2")])),
        });
    }
    Some(finding)
}

/// Whether a second pod would be no spare for its only one: it keeps data, has an identity, or must never run twice.
pub fn is_singleton(workload: &Object) -> bool {
    let has_disk = workload.pod_spec().is_some_and(|it| it.needs_attachment());
    workload.replicas() == Some(1) && (has_disk || workload.stateful_set().is_some() || workload.is_recreated())
}

/// A rolling update whose floor is zero.
fn blame_floor(cx: &RuleContext, workload: &Object, finding: &mut Finding) {
    let Some((bounds, (_, written))) = workload.bounds().zip(workload.limits()).filter(|it| it.0.min_available() <= 0)
    else {
        return;
    };
    let Some(field) = workload.strategy_fields().map(|it| it.limit_field("maxUnavailable")) else { return };
    let left_out =
        cx.origin(workload.id).filter(|it| it.json.pointer(&format!("/{}", field.replace('.', "/"))).is_none());
    let setting = match left_out {
        _ if bounds.both_zero => {
            "maxSurge and maxUnavailable both round to 0, so the controller uses a maxUnavailable of 1".into()
        }
        Some(manifest) => {
            format!("maxUnavailable is not set, and its default in {} is {written}", manifest.api_version())
        }
        None => format!("maxUnavailable is {written}"),
    };
    finding.why.push(setting);
    finding.why.push(match bounds.replicas {
        1 => "that allows the only pod to be deleted before a new one is ready".into(),
        replicas => format!("that allows all {replicas} pods to be deleted before a new one is ready"),
    });
    finding.blame(cx, workload.id, &field);
    let changes = [("maxSurge", "1"), ("maxUnavailable", "0")];
    finding.fixes = surge_first(cx, workload, &changes[usize::from(bounds.surge > 0)..]);
}

/// For how many seconds a pod was ready, if it was made in this run and soon turned unready by itself.
fn short_readiness(cx: &RuleContext, cause: &Entry) -> Option<u64> {
    let ready = cx.server().history(cause.object).find(|it| it.kind == WriteKind::Ready && it.id < cause.id)?;
    let by_itself = cause.kind == WriteKind::Unready && cx.now.actor_of(cause) == "kubelet";
    Some((cause.time - ready.time).as_secs()).filter(|&lasted| by_itself && lasted <= 300)
}

/// In a dump, a stuck workload that has no ready pod is down, unless it has never been up.
pub fn of_stuck(cx: &RuleContext, stuck: &Finding) -> Option<Finding> {
    let workload = cx.store().get(stuck.subject)?;
    let (counts, status) = (cx.now.counts_of(workload), &workload.deployment()?.status);
    let completed = status.conditions.reason("Progressing") == "NewReplicaSetAvailable";
    let down =
        counts.wanted > 0 && counts.ready == 0 && (completed || workload.meta.annotations.number(REVISION) > Some(1));
    let mut finding = down.then(|| RULE.finding(workload, format!("{} has no ready pod", workload.short_path())))?;
    finding.severity = if workload.is_recreated() { Severity::Warning } else { Severity::Error };
    finding.certainty = if completed { Certainty::Proven } else { Certainty::Likely };
    Some(finding)
}

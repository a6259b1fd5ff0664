//! Too few pods, and too many.

use serde_json::json;

use super::{pod_field, strategy_field};
use crate::{
    api::{Kind, Object, human_duration},
    apiserver::{Entry, WriteKind},
    findings::{Code, Finding, Fix, RuleContext, Severity, story},
    scenario::Setting,
    simulation::{Outage, WorkloadMetrics},
    words::{count, list},
};

pub fn find(cx: &RuleContext) -> Vec<Finding> {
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
        (None, _) if cx.future().metrics.get(workload.id)?.now.available == 0 => "from then on".into(),
        (None, _) => format!("for {total} so far"),
        (_, 1) => format!("for {total}"),
        (_, times) => format!("for {total}, in {times} spells"),
    };
    let message = format!("{} {} no available pod {how_long}", workload.short_path(), cx.tense("had", "would have"));
    let mut finding = Finding::new(Code::Downtime, workload, message);
    let Some(cause) = longest.cause.and_then(|id| server.journal().get(id)) else { return Some(finding) };
    let chain = story::chain(server, cause);
    let by_owner = cause.author.is_some_and(|author| server.lineage(author).any(|it| it.id == workload.id));
    let in_rollout = by_owner && cause.kind.is_deletion() && chain[0].kind != WriteKind::Scaled;
    finding.why =
        if cause.kind.is_deletion() { story::tell_chain(cx.now, cause) } else { vec![story::tell(cx.now, cause)] };
    if in_rollout && workload.is_recreated() {
        finding.severity = Severity::Warning;
        let rule = "Recreate stops every old pod before it starts a new one";
        finding.why.extend(finding.why.iter().all(|it| !it.ends_with(rule)).then(|| rule.into()));
        finding.blame(cx, workload.id, &strategy_field(workload, "type"));
        finding.fixes = surge_first(cx, workload, &[("strategy", "RollingUpdate"), ("maxUnavailable", "0")]);
    } else if in_rollout && workload.limits().is_some() {
        blame_floor(cx, workload, &mut finding);
    } else if let Some(lasted) = short_readiness(cx, cause) {
        finding.why.push(format!("it had been ready for only {lasted}s, which was enough to let the old pods go"));
        finding.blame(cx, workload.id, "spec.minReadySeconds");
        finding.fixes = vec![Fix::beforehand(workload, &[("minReadySeconds", &(lasted * 2).max(1).to_string())])];
    } else if workload.replicas() == Some(1) {
        finding.why.push("with one replica, no other pod serves meanwhile".into());
        finding.blame(cx, workload.id, "spec.replicas");
        finding.fixes = vec![Fix::beforehand(workload, &[("replicas", "2")])];
    }
    Some(finding)
}

/// A rolling update whose floor is zero.
fn blame_floor(cx: &RuleContext, workload: &Object, finding: &mut Finding) {
    let Some((bounds, (_, written))) = workload.bounds().zip(workload.limits()).filter(|it| it.0.min_available() <= 0)
    else {
        return;
    };
    let field = strategy_field(workload, "maxUnavailable");
    let left_out =
        cx.origin(workload.id).filter(|it| it.json.pointer(&format!("/{}", field.replace('.', "/"))).is_none());
    let setting = match left_out {
        _ if bounds.both_zero => "maxSurge and maxUnavailable both come to 0, which makes maxUnavailable 1".into(),
        Some(manifest) => {
            format!("maxUnavailable is not given, and {} defaults it to {written}", manifest.api_version())
        }
        None => format!("maxUnavailable is {written}"),
    };
    let (replicas, unavailable) = (bounds.replicas, bounds.max_unavailable());
    finding.why.push(format!("{setting}, so {replicas} − {unavailable} = 0 pods had to stay available"));
    finding.blame(cx, workload.id, &field);
    let changes = [("maxSurge", "1"), ("maxUnavailable", "0")];
    finding.fixes = surge_first(cx, workload, &changes[usize::from(bounds.surge > 0)..]);
}

/// Starting the new pod before the old one stops, and the same with volumes that both can have.
fn surge_first(cx: &RuleContext, workload: &Object, changes: &[(&str, &str)]) -> Vec<Fix> {
    let spare = workload.pod_spec().is_some_and(|it| it.is_unsociable());
    let plain = Fix::beforehand(workload, changes);
    let plain = if spare { plain.but("its pods cannot share a node, so it needs a spare one") } else { plain };
    [plain].into_iter().chain(with_shared_volumes(cx, workload, changes)).collect()
}

pub fn with_shared_volumes(cx: &RuleContext, workload: &Object, changes: &[(&str, &str)]) -> Option<Fix> {
    let spec = workload.pod_spec()?;
    let claims =
        spec.claims().filter_map(|name| cx.store().find("PersistentVolumeClaim", &workload.meta.namespace, name));
    let exclusive = claims.filter(|it| it.claim().is_some_and(|claim| claim.spec.is_exclusive()));
    let mut settings: Vec<Setting> =
        exclusive.flat_map(|claim| Setting::all(claim, &[("spec.accessModes", "[ReadWriteMany]")])).collect();
    for (index, volume) in
        spec.volumes.iter().enumerate().filter(|(_, it)| it.disk().is_some_and(|(_, shared)| !shared))
    {
        let shared = json!({"name": volume.name, "nfs": {"server": "files", "path": "/"}}).to_string();
        settings.extend(Setting::all(workload, &[(&pod_field(workload, &format!("volumes[{index}]")), &shared)]));
    }
    let label = changes.iter().map(|(name, value)| format!("{name}: {value}"));
    let label = list(label.chain(["a ReadWriteMany volume".into()]));
    let fix = |settings| Fix::set(label, settings);
    (!settings.is_empty()).then(|| {
        fix([Setting::all(workload, changes), settings].concat())
            .but("needs shared storage, and an application that can have two writers")
    })
}

/// For how many seconds a pod was ready, if it was made in this run and soon turned unready by itself.
fn short_readiness(cx: &RuleContext, cause: &Entry) -> Option<u64> {
    let ready = cx.server().history(cause.object).find(|it| it.kind == WriteKind::Ready && it.id < cause.id)?;
    let by_itself = cause.kind == WriteKind::Unready && cx.now.actor_of(cause) == "kubelet";
    Some((cause.time - ready.time).as_secs()).filter(|&lasted| by_itself && lasted <= 300)
}

pub fn over_surge(cx: &RuleContext) -> Vec<Finding> {
    let one = |workload: &Object, metrics: &WorkloadMetrics| {
        let (most, ceiling) = metrics.over_surge?;
        let cause = match most <= metrics.max_pods {
            true => "the limit is on what its controller believes that it has asked for, not on the pods",
            false => "terminating pods are not counted",
        };
        let message = format!(
            "{} {} {} at once, past replicas + maxSurge = {ceiling}, since {cause}",
            workload.short_path(),
            cx.tense("had", "would have"),
            count(most, "pod")
        );
        let mut finding = Finding::new(Code::OverSurge, workload, message);
        finding.blame(cx, workload.id, &strategy_field(workload, "maxSurge"));
        Some(finding)
    };
    cx.now.workloads().filter_map(|(workload, metrics)| one(workload, metrics)).collect()
}

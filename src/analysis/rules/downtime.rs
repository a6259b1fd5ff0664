//! Too few pods, and too many.

use serde_json::json;

use super::{pod_field, strategy_field};
use crate::{
    analysis::{Code, Finding, Scene, Severity, advice::Remedy, story},
    api::count,
    api::{Kind, Object, human_duration},
    engine::{Deed, Entry},
    scenario::{Gauge, Setting},
};

pub fn find(scene: &Scene) -> Vec<Finding> {
    let serves = |workload: &Object| workload.class() != Kind::Job;
    scene.now.workloads().filter(|(it, _)| serves(it)).filter_map(|(it, gauge)| of(scene, it, gauge)).collect()
}

fn of(scene: &Scene, workload: &Object, gauge: &Gauge) -> Option<Finding> {
    let (server, end) = (scene.server(), scene.now.end_time());
    let length = |outage: &&crate::scenario::Outage| outage.to.unwrap_or(end) - outage.from;
    let longest =
        gauge.outages.iter().rev().max_by_key(length).filter(|it| !length(it).is_zero() || it.to.is_none())?;
    let total = human_duration(gauge.downtime(end));
    let how_long = match (gauge.outages.last()?.to, gauge.outages.len()) {
        (None, _) if scene.future().gauges.get(workload.id)?.now.available == 0 => "from then on".into(),
        (None, _) => format!("for {total} so far"),
        (_, 1) => format!("for {total}"),
        (_, times) => format!("for {total}, in {times} spells"),
    };
    let message = format!("{} {} no available pod {how_long}", workload.short_path(), scene.tense("had", "would have"));
    let mut finding = Finding::new(Code::Downtime, workload, message);
    let Some(cause) = longest.cause.and_then(|id| server.journal().get(id)) else { return Some(finding) };
    let chain = story::chain(server, cause);
    let by_owner = cause.author.is_some_and(|author| server.lineage(author).any(|it| it.id == workload.id));
    let in_rollout = by_owner && cause.deed.is_deletion() && chain[0].deed != Deed::Scaled;
    finding.why = if cause.deed.is_deletion() {
        story::tell_chain(scene.now, cause)
    } else {
        vec![story::tell(scene.now, cause)]
    };
    if in_rollout && workload.is_recreated() {
        finding.severity = Severity::Warning;
        let rule = "Recreate stops every old pod before it starts a new one";
        finding.why.extend(finding.why.iter().all(|it| !it.ends_with(rule)).then(|| rule.into()));
        finding.blame(scene, workload.id, &strategy_field(workload, "type"));
        finding.remedies = surge_first(scene, workload, &[("strategy", "RollingUpdate"), ("maxUnavailable", "0")]);
    } else if in_rollout && workload.limits().is_some() {
        blame_floor(scene, workload, &mut finding);
    } else if let Some(lasted) = short_readiness(scene, cause) {
        finding.why.push(format!("it had been ready for only {lasted}s, which was enough to let the old pods go"));
        finding.blame(scene, workload.id, "spec.minReadySeconds");
        finding.remedies = vec![Remedy::beforehand(workload, &[("minReadySeconds", &(lasted * 2).max(1).to_string())])];
    } else if workload.replicas() == Some(1) {
        finding.why.push("with one replica, no other pod serves meanwhile".into());
        finding.blame(scene, workload.id, "spec.replicas");
        finding.remedies = vec![Remedy::beforehand(workload, &[("replicas", "2")])];
    }
    Some(finding)
}

/// A rolling update whose floor is zero.
fn blame_floor(scene: &Scene, workload: &Object, finding: &mut Finding) {
    let Some((bounds, (_, written))) = workload.bounds().zip(workload.limits()).filter(|it| it.0.min_available() <= 0)
    else {
        return;
    };
    let field = strategy_field(workload, "maxUnavailable");
    let left_out =
        scene.origin(workload.id).filter(|it| it.json.pointer(&format!("/{}", field.replace('.', "/"))).is_none());
    let setting = match left_out {
        _ if bounds.both_zero => "maxSurge and maxUnavailable both come to 0, which makes maxUnavailable 1".into(),
        Some(manifest) => {
            format!("maxUnavailable is not given, and {} defaults it to {written}", manifest.api_version())
        }
        None => format!("maxUnavailable is {written}"),
    };
    let (replicas, unavailable) = (bounds.replicas, bounds.max_unavailable());
    finding.why.push(format!("{setting}, so {replicas} − {unavailable} = 0 pods had to stay available"));
    finding.blame(scene, workload.id, &field);
    let changes = [("maxSurge", "1"), ("maxUnavailable", "0")];
    finding.remedies = surge_first(scene, workload, &changes[usize::from(bounds.surge > 0)..]);
}

/// Starting the new pod before the old one stops, and the same with volumes that both can have.
fn surge_first(scene: &Scene, workload: &Object, changes: &[(&str, &str)]) -> Vec<Remedy> {
    let spare = workload.pod_spec().is_some_and(|it| it.is_unsociable());
    let plain = Remedy::beforehand(workload, changes);
    let plain = if spare { plain.but("its pods cannot share a node, so it needs a spare one") } else { plain };
    [plain].into_iter().chain(with_shared_volumes(scene, workload, changes)).collect()
}

pub fn with_shared_volumes(scene: &Scene, workload: &Object, changes: &[(&str, &str)]) -> Option<Remedy> {
    let spec = workload.pod_spec()?;
    let claims =
        spec.claims().filter_map(|name| scene.store().find("PersistentVolumeClaim", &workload.meta.namespace, name));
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
    let label = story::list(label.chain(["a ReadWriteMany volume".into()]));
    let remedy = |settings| Remedy::set(label, settings);
    (!settings.is_empty()).then(|| {
        remedy([Setting::all(workload, changes), settings].concat())
            .but("needs shared storage, and an application that can have two writers")
    })
}

/// For how many seconds a pod was ready, if it was made in this run and soon turned unready by itself.
fn short_readiness(scene: &Scene, cause: &Entry) -> Option<u64> {
    let ready = scene.server().history(cause.object).find(|it| it.deed == Deed::Ready && it.id < cause.id)?;
    let by_itself = cause.deed == Deed::Unready && scene.now.actor_of(cause) == "kubelet";
    Some((cause.time - ready.time).as_secs()).filter(|&lasted| by_itself && lasted <= 300)
}

pub fn over_surge(scene: &Scene) -> Vec<Finding> {
    let one = |workload: &Object, gauge: &Gauge| {
        let (most, ceiling) = gauge.over_surge?;
        let cause = match most <= gauge.max_pods {
            true => "the limit is on what its controller believes that it has asked for, not on the pods",
            false => "terminating pods are not counted",
        };
        let message = format!(
            "{} {} {} at once, past replicas + maxSurge = {ceiling}, since {cause}",
            workload.short_path(),
            scene.tense("had", "would have"),
            count(most, "pod")
        );
        let mut finding = Finding::new(Code::OverSurge, workload, message);
        finding.blame(scene, workload.id, &strategy_field(workload, "maxSurge"));
        Some(finding)
    };
    scene.now.workloads().filter_map(|(workload, gauge)| one(workload, gauge)).collect()
}

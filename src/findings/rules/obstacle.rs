//! What keeps one pod from being ready, or a workload from making one.

use std::sync::Arc;

use crate::{
    api::{Containers, Object, Pod},
    apiserver::{Event, WriteKind},
    findings::{Reason, RuleContext},
    simulation::Simulation,
    workloads::{holders, pods_of},
};

pub struct Obstacle {
    pub reason: Reason,
    /// The pod, or the set that cannot create one.
    pub object: Arc<Object>,
    /// A clause that begins with the object.
    pub text: String,
    /// The cause is inferred from a dump, which does not show it.
    pub inferred: bool,
}

/// The worst obstacle of a workload or a lone pod, as `simulation` has it.
pub fn worst(cx: &RuleContext, simulation: &Simulation, subject: &Object) -> Option<Obstacle> {
    let store = simulation.cluster.store();
    let lone = store.get(subject.id).filter(|it| it.pod().is_some());
    // A deployer has the node selector of the pods that it deploys, and so may be the first to be stuck.
    let sets = holders(store, subject.id).filter(|it| it.rollout_config().is_some());
    let deployers = sets.flat_map(|rc| store.dependents(rc.id)).filter(|it| it.is_deployer_pod());
    let unplaced = deployers.filter(|it| it.pod().is_some_and(|pod| !pod.is_scheduled()));
    let pods = pods_of(store, subject.id).chain(lone).filter(|it| !it.is_deployer_pod());
    let pods = pods.chain(unplaced).filter(|it| it.is_active_pod());
    // A few pods speak for the rest of their set.
    let mut seen = std::collections::BTreeMap::new();
    let troubled = pods.filter(|it| it.pod().is_some_and(|pod| !pod.status.ready)).filter(|it| {
        let taken = seen.entry((it.meta.controller_id(), it.pod().is_some_and(Pod::is_scheduled))).or_insert(0);
        *taken += 1;
        *taken <= 20
    });
    let of_pods = troubled.filter_map(|pod| of_pod(cx, simulation, pod));
    let refusals = holders(store, subject.id).filter_map(|holder| refusal(simulation, holder));
    of_pods.chain(refusals).min_by_key(|it| it.reason)
}

/// A deleted pod that never goes, and what holds it.
pub struct Lingering {
    pub pod: Arc<Object>,
    pub text: String,
    /// Its node is only taken to be down.
    pub inferred: bool,
}

pub fn lingering(simulation: &Simulation, subject: &Object) -> Option<Lingering> {
    let store = simulation.cluster.store();
    let one = |pod: &Arc<Object>| {
        let node = store.find("Node", "", &pod.pod()?.node).filter(|it| it.node().is_some_and(|node| !node.is_ready()));
        let cause = match (node, &pod.meta.finalizers[..]) {
            (Some(node), _) => format!("{} is down, so no kubelet confirms that it has stopped", node.short_path()),
            (None, []) => return None,
            (None, finalizers) => format!("nothing removes its finalizer {}", finalizers.join(", ")),
        };
        let text = format!("{} stays Terminating: {cause}", pod.short_path());
        Some(Lingering { pod: pod.clone(), text, inferred: node.is_some_and(|it| it.is_assumed()) })
    };
    pods_of(store, subject.id).filter(|it| it.meta.is_deleting()).find_map(one)
}

/// The API server refuses the pods of a set.
fn refusal(simulation: &Simulation, holder: &Arc<Object>) -> Option<Obstacle> {
    let condition = holder.replica_set().and_then(|it| it.status.conditions.get("ReplicaFailure"));
    let mut waits = simulation.cluster.waits(holder.id).map(|why| why.words(simulation.cluster.server()));
    let message =
        condition.map(|it| it.message.to_string()).or_else(|| waits.find(|it| it.contains("is forbidden: ")))?;
    let cause = message.split_once("is forbidden: ").map_or(message.as_str(), |(_, cause)| cause);
    Some(Obstacle {
        reason: if cause.contains("quota") { Reason::Quota } else { Reason::Unknown },
        object: holder.clone(),
        text: format!("{} may not create a pod: {cause}", holder.short_path()),
        inferred: false,
    })
}

fn of_pod(cx: &RuleContext, simulation: &Simulation, object: &Arc<Object>) -> Option<Obstacle> {
    let (pod, server) = (object.pod()?, simulation.cluster.server());
    let waits = simulation.cluster.waits(object.id).map(|why| why.words(server)).next();
    let warning = |reasons: &[&str]| cx.warnings(object.id).iter().rfind(|it| reasons.contains(&it.reason.as_str()));
    let volume_event = warning(&["FailedAttachVolume", "FailedMount"]);
    // A dump has the real scheduler's verdict, which ours may have replaced.
    let given =
        cx.store().get(object.id).and_then(|it| it.pod()).filter(|it| !it.is_scheduled() && !pod.is_scheduled());
    let state = given.filter(|it| it.status.given.is_some()).unwrap_or(pod);
    let status = object.pod_status_column();
    // Only a dump has the kubelet's own words, and the simulated one may have written over them.
    let reported = cx.store().get(object.id).and_then(|it| it.pod()).unwrap_or(pod);
    let complaint = reported.complaint().map(|it| format!(": {it}"));
    let detail = complaint.clone().unwrap_or_default();
    let of_claim =
        |name| cx.warnings(cx.store().find("PersistentVolumeClaim", &object.meta.namespace, name)?.id).last();
    let (reason, text) = match (&state.status.containers, status.trim_start_matches("Init:"), waits) {
        (Containers::Unschedulable(message), ..) => {
            match (unschedulable(message), pod.spec.claims().find_map(of_claim)) {
                ((Reason::Volume, text), Some(event)) => {
                    (Reason::Volume, format!("{text}; its claim says: {}", event.message))
                }
                (verdict, _) => verdict,
            }
        }
        (_, "ImagePullBackOff" | "ErrImagePull" | "InvalidImageName" | "ErrImageNeverPull", _) => {
            (Reason::Image, format!("cannot pull its image {} ({status}){detail}", images(reported, &status)))
        }
        (_, "CrashLoopBackOff" | "Error" | "Completed" | "RunContainerError", _) => {
            (Reason::Crash, format!("keeps exiting ({status}){detail}"))
        }
        (.., Some(waits)) if pod.is_scheduled() && !pod.status.attached && waits.contains("tach") => {
            (Reason::Volume, format!("stays in {status}: {waits}"))
        }
        (.., Some(waits)) => (Reason::Unknown, format!("waits: {waits}")),
        (Containers::Running, ..) if pod.status.restarts > 2 => (Reason::Crash, format!("keeps exiting{detail}")),
        (Containers::Running, ..) => {
            (Reason::NotReady, format!("runs and is not ready{}", quote(warning(&["Unhealthy"]))))
        }
        _ if !pod.is_scheduled() => (Reason::Unknown, "has no node, and the scheduler has not looked at it".into()),
        _ if volume_event.is_some() => (Reason::Volume, format!("stays in {status}{}", quote(volume_event))),
        _ => (
            Reason::Creating,
            format!("stays in {status}{}", complaint.unwrap_or(quote(cx.warnings(object.id).last()))),
        ),
    };
    let dumped = cx.is_dumped(object);
    let inferred =
        object.is_assumed() || dumped && reason == Reason::Volume && pod.is_scheduled() && volume_event.is_none();
    let (reason, text) = match reason {
        Reason::NotReady | Reason::Creating if object.is_assumed() => (Reason::Unknown, "is not ready".into()),
        _ => (reason, text),
    };
    Some(Obstacle { reason, object: object.clone(), text: format!("{} {text}", object.short_path()), inferred })
}

fn quote(event: Option<&Event>) -> String {
    event.map(|event| format!(": {}", event.message.trim_end())).unwrap_or_default()
}

fn images(pod: &Pod, status: &str) -> String {
    let containers = if status.starts_with("Init:") { &pod.spec.init_containers } else { &pod.spec.containers };
    let suspects = pod.suspects().filter(|it| containers.iter().any(|own| own.name == it.name));
    suspects.map(|it| it.image.as_str()).collect::<Vec<_>>().join(" or ")
}

/// Reads the scheduler's message. Most clusters have nodes that are tainted on purpose, so taints explain least.
pub fn unschedulable(message: &str) -> (Reason, String) {
    const SIGNS: [(Reason, &[&str]); 5] = [
        (Reason::Volume, &["disk", "ersistentVolume", "persistentvolumeclaim", "volume"]),
        (Reason::AntiAffinity, &["anti-affinity", "pod affinity", "topology spread", "MatchInterPodAffinity"]),
        (Reason::HostPort, &["free ports", "PodFitsHostPorts"]),
        (Reason::Capacity, &["Insufficient", "Too many pods", "were unschedulable", "no nodes available"]),
        (Reason::NodeSelector, &["node affinity", "node selector", "taint", "MatchNodeSelector"]),
    ];
    let verdict =
        [" no new claims", " preemption:"].iter().fold(message, |text, tail| text.split(tail).next().unwrap_or(text));
    let signed =
        SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| verdict.replace("disk-pressure", "").contains(sign)));
    (signed.map_or(Reason::Unknown, |it| it.0), format!("fits on no node: {}", verdict.trim_end_matches('.')))
}

/// What held up the pods of a rollout that has since been given up, as their events tell it.
pub fn in_the_past(cx: &RuleContext, holder: &Object) -> Option<Obstacle> {
    let server = cx.server();
    let own = |it: &&Arc<Object>| it.id == holder.id || it.meta.controller_id() == Some(holder.id);
    let of = |object: &Arc<Object>| {
        let event = cx.warnings(object.id).last()?;
        let (reason, text) = match event.reason.as_str() {
            "FailedScheduling" => unschedulable(&event.message),
            "FailedAttachVolume" | "FailedMount" => (Reason::Volume, format!("has no volume: {}", event.message)),
            "FailedCreate" if event.message.contains("quota") => (Reason::Quota, event.message.clone()),
            "Failed" if object.pod().is_some() => (Reason::Image, format!("has no image: {}", event.message)),
            "BackOff" => (Reason::Crash, "keeps exiting".into()),
            _ => return None,
        };
        let served = server.history(object.id).any(|it| it.kind == WriteKind::Ready);
        let text = format!("{} {text}", object.short_path());
        (!served).then(|| Obstacle { reason, object: object.clone(), text, inferred: false })
    };
    server.ever().filter(own).filter_map(of).min_by_key(|it| it.reason)
}

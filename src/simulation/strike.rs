//! What each kind of fault does to a controller, a pod or a node.

use std::time::Duration;

use crate::{
    api::{Condition, Id, Kind, Object},
    apiserver::{Actor, Deletion, Propagation, Span, Subresource, why},
    runtime::{ActiveFaults, Cluster},
    scenario::{
        Reference,
        file::{Fault, FaultKind},
    },
    words::not_among,
};

/// The controllers that a name stands for. `-controller` may be left out, and `*` is all that create, place or delete objects from a cache.
pub fn controllers(cluster: &Cluster, name: &str) -> Result<Vec<&'static str>, String> {
    let all = || cluster.controllers().map(|(name, _)| name);
    let is_meant = |own: &&str| match name {
        "*" => !matches!(
            *own,
            "kubelet" | "deployer" | "endpointslice-controller" | "load-balancer" | "namespace-controller"
        ),
        "scheduler" => *own == "default-scheduler",
        _ => *own == name || own.strip_suffix("-controller") == Some(name) && all().all(|other| other != name),
    };
    let found: Vec<_> = all().filter(is_meant).collect();
    if found.is_empty() { Err(not_among("controller", name, all())) } else { Ok(found) }
}

/// Sets a controller's faults to the worst of the faults that hold now.
pub fn activate<'a>(faults: &mut ActiveFaults, given: impl Iterator<Item = &'a Fault>) {
    *faults = ActiveFaults { latency: faults.latency, ..ActiveFaults::default() };
    for fault in given {
        let delay: Span = fault.delay.unwrap_or_default().0;
        let raise = |chance: &mut u8, default: u8| *chance = fault.percent.unwrap_or(default).max(*chance);
        let lengthen =
            |own: &mut Span| *own = Span { least: own.least.max(delay.least), most: own.most.max(delay.most) };
        match fault.kind {
            FaultKind::Stop => faults.stopped = true,
            FaultKind::StaleCache => lengthen(&mut faults.staleness),
            FaultKind::Reorder => lengthen(&mut faults.reordering),
            FaultKind::MissedEvents => faults.watch_broken = true,
            FaultKind::Conflict => raise(&mut faults.conflicts, 100),
            FaultKind::WriteFailure => raise(&mut faults.failures, 100),
            FaultKind::LostReply => raise(&mut faults.lost_replies, 100),
            FaultKind::Restart => raise(&mut faults.restarts, 20),
            FaultKind::Flap | FaultKind::KillPod | FaultKind::NodeFailure => {}
        }
    }
}

/// After missed events a controller may wait for a pod that came and went. Its expectations expire after five
/// minutes, and only a resync wakes it then. The real one comes within a day, and this one sooner.
pub const RESYNC_AFTER: Duration = Duration::from_secs(301);

/// Lets a fault befall a pod or a node, and returns which, if there was one to hit.
pub fn strike(cluster: &mut Cluster, fault: &Fault) -> Option<Id> {
    let (server, kind) = (cluster.server(), if fault.kind == FaultKind::NodeFailure { Kind::Node } else { Kind::Pod });
    let named = match fault.object.as_deref() {
        Some(text) => Some(Reference::parse(text, fault.namespace.as_deref()).ok()?.find(server.store())?.id),
        None => None,
    };
    let is_open = |it: &Object| match fault.kind {
        FaultKind::NodeFailure => it.node().is_some_and(|node| node.is_up()),
        FaultKind::Flap => it.is_active_pod() && it.pod().is_some_and(|pod| pod.status.ready),
        _ => it.is_active_pod(),
    };
    let within = |it: &Object| named.is_none_or(|named| server.lineage(it.id).any(|above| above.id == named));
    let candidates: Vec<Id> = server.store().all(kind).filter(|it| is_open(it) && within(it)).map(|it| it.id).collect();
    let victim = *candidates.get(cluster.pick(candidates.len()))?;
    set_health(cluster, fault.kind, victim, false);
    Some(victim)
}

pub fn set_health(cluster: &mut Cluster, kind: FaultKind, victim: Id, healthy: bool) {
    let now = cluster.now();
    // The victim may have gone meanwhile, and then there is nothing to do.
    let _ = cluster.with_client(Actor::Fault, |client| match kind {
        FaultKind::KillPod => {
            client.why = why!("a fault killed it");
            client.delete(victim, Deletion { propagation: Some(Propagation::Background), grace: Some(0) })
        }
        FaultKind::Flap => {
            client.why = why!(if healthy {
                "its readiness probe passes again"
            } else {
                "a fault makes its readiness probe fail"
            });
            client.edit_subresource(Subresource::Status, victim, |it| {
                it.edit_pod(|pod| pod.set_probes_passing(healthy, now))
            })
        }
        _ => {
            client.why = why!(if healthy { "it reports again" } else { "a fault: it has stopped reporting" }).notable();
            client.edit_subresource(Subresource::Status, victim, |it| {
                it.edit_node(|node| {
                    node.status.silent_since = (!healthy).then_some(now);
                    if healthy {
                        node.status.conditions.set(Condition::new("Ready", true, "KubeletReady", "".into(), now));
                    }
                })
            })
        }
    });
}

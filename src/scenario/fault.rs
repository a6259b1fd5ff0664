//! `[[fault]]`: what goes wrong, to whom, from when and for how long.

use std::time::Duration;

use super::{
    compile::Mistake,
    expect::Reference,
    file::{Fault, FaultKind},
};
use crate::{
    api::{Condition, Containers, Id, Kind, Object, Truth, fields::not_among},
    engine::{Actor, Cluster, Deletion, Propagation, Span, Troubles, why},
};

impl FaultKind {
    pub(crate) const EACH: [Self; 11] = [
        Self::Stop,
        Self::StaleCache,
        Self::Reorder,
        Self::MissedEvents,
        Self::Conflict,
        Self::WriteFailure,
        Self::LostReply,
        Self::Restart,
        Self::Flap,
        Self::KillPod,
        Self::NodeFailure,
    ];

    /// Whether it befalls a controller, and not a pod or a node.
    pub(crate) fn hits_controller(self) -> bool {
        !matches!(self, Self::Flap | Self::KillPod | Self::NodeFailure)
    }

    pub(crate) fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|word| word.as_str().map(String::from)).unwrap_or_default()
    }
}

pub(super) fn check(fault: &Fault) -> Result<(), Mistake> {
    use FaultKind::*;
    let object = fault.object.as_deref().map(|text| Reference::parse(text, None)).transpose()?.map(|it| it.kind.kind);
    let (key, problem) = match fault.kind {
        kind if kind.hits_controller() && fault.controller.is_none() => ("kind", "needs a `controller`"),
        kind if kind.hits_controller() && object.is_some() => ("object", "befalls a controller, and takes no `object`"),
        kind if !kind.hits_controller() && fault.controller.is_some() => {
            ("controller", "befalls an `object`, and takes no `controller`")
        }
        StaleCache | Reorder if fault.delay.is_none() => ("kind", "needs a `delay`, such as \"2s\" or \"0s..5s\""),
        kind if fault.delay.is_some() && !matches!(kind, StaleCache | Reorder) => ("delay", "takes no `delay`"),
        kind if fault.percent.is_some() && !matches!(kind, Conflict | WriteFailure | LostReply | Restart) => {
            ("percent", "takes no `percent`")
        }
        _ if fault.percent > Some(100) => ("percent", "takes a `percent` of 100 at most"),
        NodeFailure if object.is_some_and(|kind| kind != Kind::Node) => {
            ("object", "befalls a node, such as \"node/node-1\"")
        }
        Flap | KillPod if object.is_some_and(|kind| kind != Kind::Pod && !kind.is_workload()) => {
            ("object", "befalls a pod, or one pod of a workload")
        }
        _ => return Ok(()),
    };
    Err((key, format!("a fault of the kind `{}` {problem}", fault.kind.name())))
}

/// The controllers that a name stands for. `-controller` may be left out, and `*` is all that read a cache.
pub fn controllers(cluster: &Cluster, name: &str) -> Result<Vec<&'static str>, String> {
    let all = || cluster.controllers().map(|(name, _)| name);
    let is_meant = |own: &&str| match name {
        "*" => !matches!(*own, "kubelet" | "deployer"),
        "scheduler" => *own == "default-scheduler",
        _ => *own == name || own.strip_suffix("-controller") == Some(name) && all().all(|other| other != name),
    };
    let found: Vec<_> = all().filter(is_meant).collect();
    if found.is_empty() { Err(not_among("controller", name, all())) } else { Ok(found) }
}

/// Sets a controller's troubles to the worst of the faults that hold now.
pub fn afflict<'a>(troubles: &mut Troubles, faults: impl Iterator<Item = &'a Fault>) {
    *troubles = Troubles { latency: troubles.latency, ..Troubles::default() };
    for fault in faults {
        let delay: Span = fault.delay.unwrap_or_default().0;
        let raise = |chance: &mut u8, default: u8| *chance = fault.percent.unwrap_or(default).max(*chance);
        let lengthen =
            |own: &mut Span| *own = Span { least: own.least.max(delay.least), most: own.most.max(delay.most) };
        match fault.kind {
            FaultKind::Stop => troubles.stopped = true,
            FaultKind::StaleCache => lengthen(&mut troubles.staleness),
            FaultKind::Reorder => lengthen(&mut troubles.reordering),
            FaultKind::MissedEvents => troubles.deaf = true,
            FaultKind::Conflict => raise(&mut troubles.conflicts, 100),
            FaultKind::WriteFailure => raise(&mut troubles.failures, 100),
            FaultKind::LostReply => raise(&mut troubles.lost_replies, 100),
            FaultKind::Restart => raise(&mut troubles.restarts, 20),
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
        FaultKind::NodeFailure => it.node().is_some_and(|node| node.is_ready()),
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
            client.edit(victim, |it| {
                it.edit_pod(|pod| pod.status.set_ready(healthy && pod.status.containers == Containers::Running, now))
            })
        }
        _ => {
            client.why = why!(if healthy { "it reports again" } else { "a fault: it has stopped reporting" }).notable();
            let (status, reason) =
                if healthy { (Truth::True, "KubeletReady") } else { (Truth::Unknown, "NodeStatusUnknown") };
            client.edit(victim, |it| {
                it.edit_node(|node| node.status.conditions.set(Condition::new("Ready", status, reason, "".into(), now)))
            })
        }
    });
}

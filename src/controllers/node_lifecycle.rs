//! What becomes of a node that stops reporting, and of the pods on a node that is tainted or deleted.
//!
//! Upstream these are the node lifecycle controller, the taint eviction controller and the pod garbage collector.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::{
    api::{
        ApiError, Body, Effect, Id, Kind, NOT_READY, Node, Object, Phase, Pod, PodSpec, Taint, Text, Time, Truth,
        UNREACHABLE, UNSCHEDULABLE, seconds, unless_gone,
    },
    apiserver::{Deletion, Named, why},
    runtime::{Change, Context, Controller, Queue},
};

/// How long a node may be silent (`--node-monitor-grace-period`).
const GRACE: Duration = Duration::from_secs(50);
/// What admission gives a pod that does not say how long it tolerates a dead node.
const DEFAULT_TOLERATION: Duration = Duration::from_secs(300);
/// How long a deleted node has to come back before its pods are removed.
const QUARANTINE: Duration = Duration::from_secs(40);

#[derive(Clone, Default)]
pub struct NodeLifecycle {
    /// By name.
    nodes: FxHashMap<Text, Standing>,
}

/// What a node means for its pods.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It evicts nothing. A node that a dump leaves out is taken to be so.
    Calm,
    /// It has had a NoExecute taint since then.
    Evicting(Time),
    Deleted(Time),
}

impl Controller for NodeLifecycle {
    fn name(&self) -> &'static str {
        "node-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Node", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        match &object.body {
            Body::Node(node) => self.observe_node(change, node, queue),
            Body::Pod(pod)
                if pod.is_scheduled()
                    && !change.removed
                    && change.alters(|it| it.pod().map(|pod| (pod.is_scheduled(), &pod.spec)))
                    && self.nodes.get(&pod.node) != Some(&Standing::Calm) =>
            {
                queue.wake(object.id);
            }
            _ => {}
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else { return Ok(()) };
        match &object.body {
            Body::Node(node) => sync_node(cx, object, node),
            Body::Pod(pod) => match self.standing(cx, &pod.node) {
                Standing::Calm => Ok(()),
                Standing::Evicting(since) => evict(cx, object, pod, since),
                Standing::Deleted(since) => collect(cx, object, pod, since),
            },
            _ => Ok(()),
        }
    }
}

impl NodeLifecycle {
    fn observe_node(&mut self, change: &Change, node: &Node, queue: &mut Queue) {
        let (object, now) = (change.object, queue.now);
        let standing = match self.nodes.get(object.name()) {
            _ if change.removed => Standing::Deleted(now),
            _ if evicting_taints(node).next().is_none() => Standing::Calm,
            Some(&evicting @ Standing::Evicting(_)) => evicting,
            _ => Standing::Evicting(now),
        };
        self.nodes.insert(object.meta.name.clone(), standing);
        if standing != Standing::Calm {
            queue.store.pods_on(object.name()).for_each(|(pod, _)| queue.wake(pod.id));
        }
        queue.wake(object.id);
    }

    /// A node that is not in memory may have been deleted before a restart.
    fn standing(&mut self, cx: &Context, name: &Text) -> Standing {
        *self.nodes.entry(name.clone()).or_insert_with(|| {
            let has_been = || cx.server().ever().any(|it| it.built_in_kind() == Kind::Node && it.meta.name == *name);
            let deleted = cx.server().store().find(Kind::Node, "", name).is_none() && has_been();
            if deleted { Standing::Deleted(cx.now()) } else { Standing::Calm }
        })
    }
}

/// Makes a node's taints say what its Ready condition and its cordon say (upstream: `monitorNodeHealth`).
fn sync_node(cx: &mut Context, object: &Object, node: &Node) -> Result<(), ApiError> {
    let has = |key: &str| node.spec.taints.iter().any(|taint| taint.key == key);
    let trouble = match node.status.conditions.get("Ready").map(|ready| (ready.status, ready.since)) {
        Some((Truth::Unknown, since)) if cx.now() < since + GRACE && !has(UNREACHABLE) => {
            cx.requeue_at(since + GRACE);
            None
        }
        Some((Truth::Unknown, _)) => Some(UNREACHABLE),
        Some((Truth::False, _)) => Some(NOT_READY),
        _ => None,
    };
    let troubles = trouble.into_iter().flat_map(|key| [(key, Effect::NoSchedule), (key, Effect::NoExecute)]);
    let wanted: Vec<_> =
        troubles.chain(node.spec.unschedulable.then_some((UNSCHEDULABLE, Effect::NoSchedule))).collect();
    let mut taints = node.spec.taints.clone();
    taints.retain(|it| {
        ![UNREACHABLE, NOT_READY, UNSCHEDULABLE].contains(&&*it.key) || wanted.contains(&(&it.key, it.effect))
    });
    for (key, effect) in wanted {
        if !taints.iter().any(|it| it.key == key && it.effect == effect) {
            taints.push(Taint { key: key.into(), effect, time_added: Some(cx.now().stored()), ..Taint::default() });
        }
    }
    if taints != node.spec.taints {
        let why = match trouble {
            Some(UNREACHABLE) => why!("its kubelet has not reported for {}", GRACE),
            Some(_) => why!("its kubelet reports that it is not ready"),
            None if has(UNREACHABLE) || has(NOT_READY) => why!("it is ready again"),
            None if node.spec.unschedulable => why!("it is cordoned"),
            None => why!("it is no longer cordoned"),
        };
        cx.put(object, why, |it| it.edit_node(|node| node.spec_mut().taints = taints))?;
        if trouble.is_some_and(|key| !has(key)) {
            cx.event(object.id, "NodeNotReady", why!("Node {} status is now: NodeNotReady", Named(object.id)));
        }
    }
    if trouble.is_some() { mark_pods_unready(cx, object) } else { Ok(()) }
}

/// Upstream: `MarkPodsNotReady`.
fn mark_pods_unready(cx: &mut Context, node: &Object) -> Result<(), ApiError> {
    let now = cx.now().stored();
    for (object, _) in cx.store().pods_on(node.name()).filter(|(_, pod)| pod.status.ready) {
        unless_gone(cx.patch(object.id, why!("{} is not ready", node.id), |it| {
            it.edit_pod(|pod| pod.status.set_ready(false, now));
        }))?;
        cx.warn(object.id, "NodeNotReady", why!("Node is not ready"));
    }
    Ok(())
}

/// Deletes a pod once it no longer tolerates a NoExecute taint. No budget is asked (upstream: `processPodOnNode`).
fn evict(cx: &mut Context, object: &Object, pod: &Pod, noticed: Time) -> Result<(), ApiError> {
    let Some(node) = cx.store().find(Kind::Node, "", &pod.node) else { return Ok(()) };
    if object.meta.is_deleting() {
        return Ok(());
    }
    let limits = node.node().into_iter().flat_map(evicting_taints).filter_map(|taint| {
        let patience = patience(&pod.spec, taint)?;
        Some((taint.time_added.unwrap_or(noticed).max(object.meta.created) + patience, patience, &taint.key))
    });
    let Some((due, patience, taint)) = limits.min() else { return Ok(()) };
    if cx.now() < due {
        cx.waits(why!("{} has the taint {}, which it tolerates for {}", node.id, taint, patience));
        cx.requeue_at(due);
        return Ok(());
    }
    let why = match patience {
        Duration::ZERO => why!("{} has the NoExecute taint {}, which it does not tolerate", node.id, taint),
        _ => why!("{} has the taint {}, which this pod tolerates for only {}", node.id, taint, patience),
    };
    cx.blame(node.id);
    let message = why!("Marking for deletion Pod {}/{}", &object.meta.namespace, Named(object.id));
    cx.event(object.id, "TaintManagerEviction", message);
    unless_gone(cx.remove(object.id, Deletion::default(), why)).map(drop)
}

/// How long a pod tolerates a NoExecute taint, unless that is for ever.
fn patience(spec: &PodSpec, taint: &Taint) -> Option<Duration> {
    match spec.toleration_of(taint) {
        Some(toleration) => toleration.toleration_seconds.map(seconds),
        None if taint.key == UNREACHABLE || taint.key == NOT_READY => Some(DEFAULT_TOLERATION),
        None => Some(Duration::ZERO),
    }
}

/// Fails and removes a pod whose node has been deleted, since no kubelet will (upstream: `gcOrphaned`).
fn collect(cx: &mut Context, object: &Object, pod: &Pod, deleted: Time) -> Result<(), ApiError> {
    if cx.now() < deleted + QUARANTINE {
        cx.waits(why!("node/{} was deleted; its pods are removed unless it returns within {}", &pod.node, QUARANTINE));
        cx.requeue_at(deleted + QUARANTINE);
        return Ok(());
    }
    let why = why!("node/{} no longer exists", &pod.node);
    let removed = unless_gone(cx.remove(object.id, Deletion { propagation: None, grace: Some(0) }, why.clone()))?;
    // A finalizer may hold it, for a Job to count it by its phase.
    if removed.is_some_and(|it| !it.meta.finalizers.is_empty()) && !pod.is_finished() {
        unless_gone(cx.patch(object.id, why, |it| {
            it.edit_pod(|pod| (pod.status.phase, pod.status.ready, pod.status.given) = (Phase::Failed, false, None));
        }))?;
    }
    Ok(())
}

fn evicting_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.taints.iter().filter(|taint| taint.effect == Effect::NoExecute)
}

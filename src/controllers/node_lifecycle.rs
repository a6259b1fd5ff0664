//! What becomes of a node that stops reporting, and of the pods on a node that is tainted or deleted.
//!
//! Upstream these are the node lifecycle controller, the taint eviction controller and the pod garbage collector.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::{
    api::{
        ApiError, Body, Condition, Effect, Id, Kind, NOT_READY, Node, Object, Phase, Pod, PodSpec, Taint, Text, Time,
        Truth, UNREACHABLE, UNSCHEDULABLE, seconds, unless_gone,
    },
    apiserver::{ApiServer, Deletion, Named, Tag, Why, why},
    runtime::{Change, Context, Controller, Queue},
};

/// How long a node may be silent (`--node-monitor-grace-period`).
const MONITOR_GRACE_PERIOD: Duration = Duration::from_secs(50);
/// The default `tolerationSeconds` for a node that is not ready or unreachable.
const DEFAULT_TOLERATION: Duration = Duration::from_secs(300);
/// How long a deleted node has to come back before its pods are removed.
const QUARANTINE: Duration = Duration::from_secs(40);
/// How often the pod garbage collector looks. A pod is taken to wait for a whole period.
const COLLECTOR_PERIOD: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct NodeLifecycle {
    /// By name.
    nodes: FxHashMap<Text, NodeState>,
    /// Since when each node has been both not ready and tainted as out of service.
    out_of_service: FxHashMap<Text, Time>,
}

/// What a node means for its pods.
#[derive(Clone, Copy, PartialEq)]
enum NodeState {
    /// It has no NoExecute taint. A node that is missing from a dump is assumed to be normal.
    Normal,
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
                    && change
                        .alters(|it| it.pod().map(|pod| (pod.is_scheduled(), &pod.spec, it.meta.is_deleting())))
                    && self.nodes.get(&pod.node) != Some(&NodeState::Normal) =>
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
            Body::Pod(pod) => match self.state(cx, &pod.node) {
                NodeState::Normal => Ok(()),
                _ if stranded(cx.server(), object).is_some() => {
                    // Its controller's template may change, or it may be deleted.
                    cx.requeue_periodically(QUARANTINE);
                    Ok(())
                }
                _ if let Some(&since) = self.out_of_service.get(&pod.node).filter(|_| object.meta.is_deleting()) => {
                    collect_terminating(cx, object, pod, since)
                }
                NodeState::Evicting(since) => evict(cx, object, pod, since),
                NodeState::Deleted(since) => collect(cx, object, pod, since),
            },
            _ => Ok(()),
        }
    }
}

impl NodeLifecycle {
    fn observe_node(&mut self, change: &Change, node: &Node, queue: &mut Queue) {
        let (object, now) = (change.object, queue.now);
        let state = match self.nodes.get(object.name()) {
            _ if change.removed => NodeState::Deleted(now),
            _ if evicting_taints(node).next().is_none() => NodeState::Normal,
            Some(&evicting @ NodeState::Evicting(_)) => evicting,
            _ => NodeState::Evicting(now),
        };
        self.nodes.insert(object.meta.name.clone(), state);
        if !change.removed && !node.is_ready() && node.is_out_of_service() {
            self.out_of_service.entry(object.meta.name.clone()).or_insert(now);
        } else {
            self.out_of_service.remove(object.name());
        }
        if state != NodeState::Normal {
            for (pod, _) in queue.store.pods_on(object.name()) {
                queue.wake(pod.id);
            }
        }
        queue.wake(object.id);
    }

    /// A node that is not in memory may have been deleted before a restart.
    fn state(&mut self, cx: &Context, name: &Text) -> NodeState {
        *self.nodes.entry(name.clone()).or_insert_with(|| {
            let deleted = is_deleted(cx.server(), name);
            if deleted { NodeState::Deleted(cx.now()) } else { NodeState::Normal }
        })
    }
}

fn is_deleted(server: &ApiServer, node: &str) -> bool {
    server.store().find(Kind::Node, "", node).is_none()
        && server.ever().any(|it| it.built_in_kind() == Kind::Node && it.name() == node)
}

/// Why a new pod cannot last, if its controller's `nodeName` has put it on a node that is gone or that evicts it.
///
/// A real cluster removes such a pod, makes another in the same place, and so on for ever. Here one pod stays pending
/// and stands for them all, so that the run can end. Neither this controller nor the kubelet touches it.
pub fn stranded(server: &ApiServer, object: &Object) -> Option<Why> {
    let pod = object.pod().filter(|pod| pod.status.phase == Phase::Pending && !object.meta.is_deleting())?;
    // A Job gives up by itself, and a DaemonSet makes no pod for such a node.
    let owner = server.store().controller_of(object).filter(|it| it.replicas().is_some())?;
    if owner.pod_spec()?.node_name != pod.node {
        return None;
    }
    let why = match server.store().find(Kind::Node, "", &pod.node) {
        None if is_deleted(server, &pod.node) => why!(
            "node/{} has been deleted, and nodeName bypasses the scheduler. A real cluster removes this pod and makes another for the same node, again and again",
            &pod.node
        ),
        None => return None,
        Some(node) => why!(
            "{} has the NoExecute taint {}, and nodeName bypasses the scheduler. A real cluster evicts this pod and makes another for the same node, again and again",
            node.id,
            &evicting_taints(node.node()?).find(|taint| toleration_period(&pod.spec, taint).is_some())?.key
        ),
    };
    Some(why.tagged(Tag::Stranded))
}

/// Notices a node that has been silent for too long, and makes a node's taints match its Ready condition and its cordon
/// (upstream: `monitorNodeHealth`).
fn sync_node(cx: &mut Context, object: &Object, node: &Node) -> Result<(), ApiError> {
    if let Some(since) = node.status.silent_since.filter(|_| node.is_ready()) {
        if cx.now() >= since + MONITOR_GRACE_PERIOD {
            let message = Text::new_static("Kubelet stopped posting node status.");
            let unknown = Condition::new("Ready", Truth::Unknown, "NodeStatusUnknown", message, cx.now());
            let why = why!("its kubelet has not reported for {}", MONITOR_GRACE_PERIOD);
            return cx.put_status(object, why, |it| it.edit_node(|node| node.status.conditions.set(unknown))).map(drop);
        }
        cx.requeue_at(since + MONITOR_GRACE_PERIOD);
    }
    let has = |key: &str| node.spec.taints.iter().any(|taint| taint.key == key);
    let health_taint = match node.status.conditions.get("Ready").map(|ready| ready.status) {
        Some(Truth::Unknown) => Some(UNREACHABLE),
        Some(Truth::False) => Some(NOT_READY),
        _ => None,
    };
    let health_taints = health_taint.into_iter().flat_map(|key| [(key, Effect::NoSchedule), (key, Effect::NoExecute)]);
    let wanted: Vec<_> =
        health_taints.chain(node.spec.unschedulable.then_some((UNSCHEDULABLE, Effect::NoSchedule))).collect();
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
        let why = match health_taint {
            Some(UNREACHABLE) => why!("its kubelet has not reported for {}", MONITOR_GRACE_PERIOD),
            Some(_) => why!("its kubelet reports that it is not ready"),
            None if has(UNREACHABLE) || has(NOT_READY) => why!("it is ready again"),
            None if node.spec.unschedulable => why!("it is cordoned"),
            None => why!("it is no longer cordoned"),
        };
        cx.put(object, why, |it| it.edit_node(|node| node.spec_mut().taints = taints))?;
        if health_taint.is_some_and(|key| !has(key)) {
            cx.event(object.id, "NodeNotReady", why!("Node {} status is now: NodeNotReady", Named(object.id)));
        }
    }
    if health_taint.is_some() { mark_pods_unready(cx, object) } else { Ok(()) }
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

/// Deletes a pod once it no longer tolerates a NoExecute taint. Disruption budgets do not apply (upstream: `processPodOnNode`).
fn evict(cx: &mut Context, object: &Object, pod: &Pod, noticed: Time) -> Result<(), ApiError> {
    let Some(node) = cx.store().find(Kind::Node, "", &pod.node) else { return Ok(()) };
    if object.meta.is_deleting() {
        return Ok(());
    }
    let limits = node.node().into_iter().flat_map(evicting_taints).filter_map(|taint| {
        let toleration_period = toleration_period(&pod.spec, taint)?;
        Some((
            taint.time_added.unwrap_or(noticed).max(object.meta.created) + toleration_period,
            toleration_period,
            &taint.key,
        ))
    });
    let Some((due, toleration_period, taint)) = limits.min() else { return Ok(()) };
    if cx.now() < due {
        cx.waits(why!("{} has the taint {}, which it tolerates for {}", node.id, taint, toleration_period));
        cx.requeue_at(due);
        return Ok(());
    }
    let why = match toleration_period {
        Duration::ZERO => why!("{} has the NoExecute taint {}, which it does not tolerate", node.id, taint),
        _ => why!("{} has the taint {}, which this pod tolerates for only {}", node.id, taint, toleration_period),
    };
    cx.blame(node.id);
    let message = why!("Marking for deletion Pod {}/{}", &object.meta.namespace, Named(object.id));
    cx.event(object.id, "TaintManagerEviction", message);
    let now = cx.now();
    unless_gone(cx.patch(object.id, why.clone(), |it| {
        it.edit_pod(|pod| {
            pod.status.set_disrupted("DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint", now)
        });
    }))?;
    unless_gone(cx.remove(object.id, Deletion::default(), why)).map(drop)
}

/// How long a pod tolerates a NoExecute taint. `None` means forever.
fn toleration_period(spec: &PodSpec, taint: &Taint) -> Option<Duration> {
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
    force_out(cx, object, pod, why!("node/{} no longer exists", &pod.node))
}

/// Removes a deleted pod from a node that is declared shut down (upstream: `gcTerminating`).
fn collect_terminating(cx: &mut Context, object: &Object, pod: &Pod, since: Time) -> Result<(), ApiError> {
    let due = object.meta.deletion_requested().unwrap_or(since).max(since) + COLLECTOR_PERIOD;
    if cx.now() < due {
        cx.waits(why!(
            "node/{} is out of service, so its deleted pods are removed within {}",
            &pod.node,
            COLLECTOR_PERIOD
        ));
        cx.requeue_at(due);
        return Ok(());
    }
    let why = why!("node/{} is not ready and has the out-of-service taint, so no kubelet needs to confirm", &pod.node);
    force_out(cx, object, pod, why)
}

fn force_out(cx: &mut Context, object: &Object, pod: &Pod, why: Why) -> Result<(), ApiError> {
    let (now, is_orphaned) = (cx.now(), cx.store().find(Kind::Node, "", &pod.node).is_none());
    let removed = unless_gone(cx.remove(object.id, Deletion { propagation: None, grace: Some(0) }, why.clone()))?;
    // A Job's finalizer may keep the pod, and the Job then needs its phase to count it.
    if removed.is_some_and(|it| !it.meta.finalizers.is_empty()) && !pod.is_finished() {
        unless_gone(cx.patch(object.id, why, |it| {
            it.edit_pod(|pod| {
                (pod.status.phase, pod.status.ready, pod.status.given) = (Phase::Failed, false, None);
                if is_orphaned {
                    pod.status.set_disrupted("DeletionByPodGC", "PodGC: node no longer exists", now);
                }
            });
        }))?;
    }
    Ok(())
}

pub fn evicting_taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.taints.iter().filter(|taint| taint.effect == Effect::NoExecute)
}

//! The kubelets of all nodes: they start, probe, restart and stop each pod's containers, and report what those do.
//!
//! `worker.rs` has the loop for one pod. A kubelet wakes only when something can change, so a healthy pod costs nothing.

mod application;
mod container;
mod explain;
mod prober;
mod start;
mod status;
mod stop;
mod worker;

use std::sync::Arc;

use worker::{PodSync, PodWorker};

use crate::{
    api::{ApiError, Id, Kind, Object, Pod},
    apiserver::{IdMap, why},
    controllers::node_lifecycle::{evicting_taints, stranded},
    environment::Environment,
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct Kubelet {
    environment: Arc<Environment>,
    workers: IdMap<Box<PodWorker>>,
    /// Whether any node has ever been down, deleted or evicting. Until then no pod's node needs looking up.
    has_seen_outage: bool,
}

impl Kubelet {
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self { environment: environment.clone(), workers: IdMap::default(), has_seen_outage: false }
    }
}

impl Controller for Kubelet {
    fn name(&self) -> &'static str {
        "kubelet"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Pod", "Node"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        if let Some(node) = object.node() {
            self.has_seen_outage |= !node.is_up() || change.removed || evicting_taints(node).next().is_some();
            if self.has_seen_outage
                && change.alters(|it| it.node().map(|node| evicting_taints(node).collect::<Vec<_>>()))
            {
                let unstarted =
                    queue.store.pods_on(object.name()).filter(|(pod, _)| self.workers.get(pod.id).is_none());
                unstarted.for_each(|(pod, _)| queue.wake(pod.id));
            }
            if change.before.and_then(Object::node).is_some_and(|before| before.is_up() != node.is_up()) {
                for (pod, _) in queue.store.pods_on(object.name()) {
                    self.workers.remove(pod.id);
                    queue.wake(pod.id);
                }
            }
        } else if change.removed {
            self.workers.remove(object.id);
        } else if object.pod().is_some_and(Pod::is_scheduled) && change.alters(what_it_acts_on) {
            queue.wake(object.id);
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        // A kubelet knows its own pods better than any cache does.
        let Some(object) = cx.server().store().get(key).cloned() else { return Ok(()) };
        let Some(pod) = object.pod().filter(|pod| pod.is_scheduled()) else { return Ok(()) };
        if self.has_seen_outage
            && let Some(why) = stranded(cx.server(), &object)
        {
            self.workers.remove(key);
            cx.waits(why);
            return Ok(());
        }
        let node = self.has_seen_outage.then(|| cx.server().store().find(Kind::Node, "", &pod.node)).flatten();
        if let Some(node) = node.filter(|it| it.node().is_some_and(|node| !node.is_up())).map(|node| node.id) {
            cx.end_processes(key);
            cx.waits(why!("{} is down, so no kubelet can start or stop it", node));
            return Ok(());
        }
        let environment = &self.environment;
        let worker = self.workers.get_or_insert_with(key, || Box::new(PodWorker::new(&object, pod, environment, cx)));
        PodSync { worker, object: &object, pod, environment, now: cx.now(), cx }.run()
    }
}

fn what_it_acts_on(object: &Object) -> Option<impl PartialEq> {
    let (pod, grace) = (object.pod()?, object.meta.deletion_grace_period_seconds);
    Some((pod.is_scheduled(), pod.status.attached, grace, pod.spec.digest(), pod.unmet_gate().is_some()))
}

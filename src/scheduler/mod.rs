//! The scheduler: it binds each pod to a node that passes every filter, or says why none does.

mod dumped;
mod failure;
mod filters;
mod node_cache;
mod pods_by_label;
mod search;
#[cfg(test)]
mod tests;
mod topology;
mod unschedulable;

use std::sync::Arc;

use self::{dumped::Verdicts, node_cache::NodeCache, search::Pick, unschedulable::UnschedulablePods};
use super::environment::Environment;
use crate::{
    api::{ApiError, Body, Id, Kind, Object, Pod, unless_gone},
    apiserver::{Named, why},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct Scheduler {
    environment: Arc<Environment>,
    node_cache: NodeCache,
    unschedulable: UnschedulablePods,
    verdicts: Verdicts,
}

impl Controller for Scheduler {
    fn name(&self) -> &'static str {
        "default-scheduler"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Pod", "Node", "PersistentVolumeClaim", "PersistentVolume"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        match &object.body {
            Body::Pod(pod) => return self.observe_pod(change, pod, queue),
            Body::Node(_) => {
                self.node_cache.set_node(&object.meta.name, queue.store.find(Kind::Node, "", object.name()));
                self.verdicts.lift();
            }
            _ => self.node_cache.forget_failure(),
        }
        self.unschedulable.wake_all(queue);
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key).filter(|it| is_pending(it) && !self.node_cache.has_pod(key)) else {
            return Ok(());
        };
        let Some(pod) = object.pod() else { return Ok(()) };
        if self.environment.has_other_schedulers
            && let Some(other) = pod.spec.json()["schedulerName"].as_str().filter(|&name| name != self.name())
        {
            cx.waits(why!("it waits for the scheduler {}", other.to_string()));
            return Ok(());
        }
        if !pod.spec.scheduling_gates.is_empty() {
            cx.waits(why!(
                "it is not scheduled until its {} scheduling {gate is|gates are} removed",
                pod.spec.scheduling_gates.len()
            ));
            return Ok(());
        }
        // The server binds a pod only once, whatever this cache says.
        if !cx.server().store().get(key).is_some_and(|it| is_pending(it)) {
            return Ok(());
        }
        let found =
            self.node_cache.search(object, &pod.spec, cx.store(), &self.environment, |options| cx.pick(options));
        match self.verdicts.refusal(object, pod, found.is_ok(), cx.store()).map_or(found, Err) {
            Ok(pick) => self.bind(cx, object, pick),
            Err(failure) => self.mark_unschedulable(cx, object, pod, &failure),
        }
    }
}

impl Scheduler {
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self {
            environment: environment.clone(),
            node_cache: NodeCache::new(environment.placement),
            unschedulable: UnschedulablePods::default(),
            verdicts: Verdicts::default(),
        }
    }

    fn observe_pod(&mut self, change: &Change, pod: &Pod, queue: &mut Queue) {
        let object = change.object;
        let standing = |it: &Object| it.pod().map(|pod| (pod.is_scheduled(), pod.is_finished(), it.meta.is_deleting()));
        let reshaped = change.alters(|it| (it.pod_spec(), &it.meta.labels));
        if !reshaped && !change.alters(standing) {
            return;
        }
        if let Some(next) = self.unschedulable.remove(object.id) {
            queue.wake(next);
        }
        if change.removed || pod.is_finished() {
            if self.node_cache.remove_pod(object.id) {
                self.unschedulable.wake_all(queue);
            }
        } else if pod.is_scheduled() {
            // An assumed pod is already counted. It is counted again only if it has changed since.
            if let Some(object) = queue.store.get(object.id) {
                self.node_cache.add_pod(object);
            }
            if reshaped && change.before.is_some() {
                self.unschedulable.wake_all(queue);
            } else {
                self.unschedulable.wake_dependent_on_other_pods(queue);
            }
        } else {
            queue.wake(object.id);
        }
    }

    /// Binds a pod, and counts it on its node without waiting to see that (upstream: `AssumePod`).
    fn bind(&mut self, cx: &mut Context, object: &Object, pick: Pick) -> Result<(), ApiError> {
        let written = cx.patch(object.id, why!("it fits on {}", pick.node).chosen(pick.choice, pick.tie), |it| {
            it.edit_pod(|pod| {
                pod.node = pick.name;
                (pod.status.unschedulable, pod.status.given) = (None, None);
            });
        });
        // If the reply was lost, the pod is still bound and uses room on its node.
        if let Some(bound) = cx.server().store().get(object.id) {
            self.node_cache.add_pod(bound);
        }
        written?;
        let (namespace, pod, node) = (&object.meta.namespace, Named(object.id), Named(pick.node));
        let message = match namespace.as_str() {
            "default" => why!("Successfully assigned default/{} to {}", pod, node),
            _ => why!("Successfully assigned {}/{} to {}", namespace, pod, node),
        };
        cx.event(object.id, "Scheduled", message);
        Ok(())
    }

    fn mark_unschedulable(
        &mut self,
        cx: &mut Context,
        object: &Object,
        pod: &Pod,
        failure: &failure::Failure,
    ) -> Result<(), ApiError> {
        let next = self.unschedulable.add(object, &pod.spec);
        let why = why!("no node can take it: {}", &failure.reasons);
        let verdict = Some(failure.error.clone());
        cx.waits(why.clone());
        cx.warn(object.id, "FailedScheduling", why!("{}", &failure.error.message));
        if pod.status.unschedulable != verdict {
            // The pods that are identical to this one need the same new message.
            if let Some(next) = next {
                cx.wake_after(next, Default::default());
            }
            unless_gone(cx.patch(object.id, why, |it| {
                it.edit_pod(|pod| (pod.status.unschedulable, pod.status.given) = (verdict, None));
            }))?;
        }
        Ok(())
    }
}

fn is_pending(object: &Object) -> bool {
    object.is_active_pod() && object.pod().is_some_and(|pod| !pod.is_scheduled())
}

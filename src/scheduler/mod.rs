//! The scheduler: it binds each pod to a node that passes every filter, or says why none does.
//!
//! A pod that fits nowhere may have pods of lower priority deleted to make room.

mod dumped;
mod failure;
mod filters;
mod node_cache;
mod nominations;
mod pods_by_label;
mod preemption;
mod search;
#[cfg(test)]
mod tests;
mod topology;
mod unschedulable;

use std::{sync::Arc, time::Duration};

use self::{
    dumped::Verdicts, failure::Failure, node_cache::NodeCache, nominations::Nominations, preemption::Candidate,
    search::Pick, unschedulable::UnschedulablePods,
};
use super::environment::Environment;
use crate::{
    api::{ApiError, Body, DISRUPTION_TARGET, Id, Kind, Object, PREEMPTED, Pod, PreemptionPolicy, Text, unless_gone},
    apiserver::{Deletion, Named, Store, Tag, why},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct Scheduler {
    environment: Arc<Environment>,
    node_cache: NodeCache,
    unschedulable: UnschedulablePods,
    nominations: Nominations,
    verdicts: Verdicts,
}

/// What one attempt to place a pod comes to.
enum Decision {
    Bind(Pick),
    Preempt(Failure, Candidate),
    /// Its victims on this node are still stopping.
    Wait(Failure, Text),
    Refuse(Failure),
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
        self.nominations.all().chain(self.unschedulable.all_to_retry()).for_each(|pod| queue.wake(pod));
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let is_assumed = |it: &Object| self.node_cache.has_pod(key) && !self.nominations.has(it);
        let Some(object) = cx.store().get(key).filter(|it| is_pending(it) && !is_assumed(it)) else {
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
        let nominated = self.nominations.remove(object, &mut self.node_cache);
        let outranked = self.nominations.below(pod.spec.priority());
        outranked.iter().for_each(|it| _ = self.node_cache.remove_pod(it.id));
        let decision = self.decide(cx, object, pod, nominated.as_ref());
        outranked.iter().for_each(|it| self.node_cache.add_pod(it));
        let keeps_its_room = match &decision {
            Decision::Bind(Pick { name, .. }) | Decision::Wait(_, name) => nominated.as_ref() == Some(name),
            _ => false,
        };
        if nominated.is_some() && !keeps_its_room {
            self.unschedulable.all_to_retry().into_iter().for_each(|pod| cx.wake_after(pod, Duration::ZERO));
        }
        match decision {
            Decision::Bind(pick) => self.bind(cx, object, pick),
            Decision::Preempt(failure, candidate) => {
                self.mark_unschedulable(cx, object, pod, &failure, Some(&candidate.node))?;
                for other in outranked.iter().filter(|it| it.pod().is_some_and(|pod| pod.node == candidate.node)) {
                    self.nominations.remove(other, &mut self.node_cache);
                    cx.wake_after(other.id, Duration::ZERO);
                }
                delete_victims(cx, object, pod, &candidate)
            }
            Decision::Wait(failure, node) => self.mark_unschedulable(cx, object, pod, &failure, Some(&node)),
            Decision::Refuse(failure) => self.mark_unschedulable(cx, object, pod, &failure, None),
        }
    }
}

impl Scheduler {
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self {
            environment: environment.clone(),
            node_cache: NodeCache::new(environment.placement),
            unschedulable: UnschedulablePods::default(),
            nominations: Nominations::default(),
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
        if (change.removed || !is_pending(object))
            && let Some(node) = self.nominations.remove(object, &mut self.node_cache)
        {
            self.wake_for_room_on(&node, queue);
        }
        if change.removed || pod.is_finished() {
            if self.node_cache.remove_pod(object.id) {
                self.wake_for_room_on(&pod.node, queue);
            }
        } else if pod.is_scheduled() {
            // An assumed pod is already counted. It is counted again only if it has changed since.
            if let Some(object) = queue.store.get(object.id) {
                self.node_cache.add_pod(object);
            }
            if reshaped && change.before.is_some() {
                self.wake_for_room_on(&pod.node, queue);
            } else {
                self.unschedulable.wake_dependent_on_other_pods(queue);
            }
        } else {
            // After a restart, and in a dump, only the pod's status tells of its nomination.
            if let Some(node) =
                pod.status.nominated_node.as_deref().filter(|_| change.before.is_none() && is_pending(object))
            {
                self.nominations.add(object, &node.into(), &mut self.node_cache);
            }
            queue.wake(object.id);
        }
    }

    fn wake_for_room_on(&self, node: &str, queue: &mut Queue) {
        self.nominations
            .after_departure_from(node)
            .chain(self.unschedulable.all_to_retry())
            .for_each(|pod| queue.wake(pod));
    }

    fn decide(&mut self, cx: &mut Context, object: &Arc<Object>, pod: &Pod, nominated: Option<&Text>) -> Decision {
        let (store, spec) = (cx.store(), &pod.spec);
        let found = match nominated.and_then(|node| self.node_cache.nominated(object, spec, store, node)) {
            Some(pick) => Ok(pick),
            None => self.node_cache.search(object, spec, store, &self.environment, |options| cx.pick(options)),
        };
        let failure = match self.verdicts.refusal(object, pod, found.is_ok(), store).map_or(found, Err) {
            Ok(pick) => return Decision::Bind(pick),
            Err(failure) => failure,
        };
        if spec.preemption_policy == Some(PreemptionPolicy::Never) {
            return Decision::Refuse(failure.without_preemption("not eligible due to preemptionPolicy=Never"));
        }
        if let Some(node) = nominated.filter(|node| has_victims_stopping(store, node, pod)) {
            let failure = failure.without_preemption("not eligible due to a terminating pod on the nominated node");
            return Decision::Wait(failure, node.clone());
        }
        if !failure.may_preempt
            || !self.node_cache.has_pod_below(spec.priority())
            || self.verdicts.rules_out_preemption(object)
        {
            return Decision::Refuse(failure);
        }
        // A pod that it has just bound can be a victim, although its informer has yet to hear of that.
        match self.node_cache.preempt(object, spec, cx.server().store()) {
            Ok(candidate) => Decision::Preempt(failure.with_victims(), candidate),
            Err(tally) => {
                let failure = failure.without_victims(self.node_cache.ranking.len(), tally);
                self.node_cache.last_failure = Some((object.clone(), failure.clone()));
                Decision::Refuse(failure)
            }
        }
    }

    /// Binds a pod, and counts it on its node without waiting to see that (upstream: `AssumePod`).
    fn bind(&mut self, cx: &mut Context, object: &Object, pick: Pick) -> Result<(), ApiError> {
        let written = cx.patch(object.id, why!("it fits on {}", pick.node).chosen(pick.choice, pick.tie), |it| {
            it.edit_pod(|pod| {
                pod.node = pick.name;
                (pod.status.unschedulable, pod.status.nominated_node, pod.status.given) = (None, None, None);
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
        failure: &Failure,
        nominated: Option<&Text>,
    ) -> Result<(), ApiError> {
        let (next, why) = if let Some(node) = nominated {
            self.nominations.add(object, node, &mut self.node_cache);
            let rule = "no node can take it: {}; it waits for pods of lower priority to stop";
            (self.unschedulable.remove(object.id), why!(rule, &failure.reasons))
        } else {
            (self.unschedulable.add(object, &pod.spec), why!("no node can take it: {}", &failure.reasons))
        };
        let nominated = nominated.map(|node| Arc::from(node.as_str()));
        let verdict = Some(failure.error.clone());
        cx.waits(why.clone());
        cx.warn(object.id, "FailedScheduling", why!("{}", &failure.error.message));
        if pod.status.unschedulable != verdict || pod.status.nominated_node != nominated {
            // The pods that are identical to this one need the same new message.
            if let Some(next) = next {
                cx.wake_after(next, Duration::ZERO);
            }
            unless_gone(cx.patch(object.id, why, |it| {
                it.edit_pod(|pod| {
                    (pod.status.unschedulable, pod.status.nominated_node, pod.status.given) = (verdict, nominated, None)
                });
            }))?;
        }
        Ok(())
    }
}

fn has_victims_stopping(store: &Store, node: &str, preemptor: &Pod) -> bool {
    store.pods_on(node).any(|(object, pod)| {
        object.meta.is_deleting()
            && !pod.is_finished()
            && pod.spec.priority() < preemptor.spec.priority()
            && pod.status.conditions.reason(DISRUPTION_TARGET) == PREEMPTED
    })
}

/// The victims are deleted and not evicted, so no budget can refuse (upstream: `prepareCandidate`).
fn delete_victims(cx: &mut Context, object: &Object, preemptor: &Pod, candidate: &Candidate) -> Result<(), ApiError> {
    const MESSAGE: &str = "default-scheduler: preempting to accommodate a higher priority pod";
    let now = cx.now();
    for victim in &candidate.victims {
        let id = victim.pod.id;
        let Some(own) = cx.server().store().get(id).filter(|it| it.is_active_pod()).and_then(|it| it.pod_spec()) else {
            continue;
        };
        let rule = "preempted for {}, which fits on no node and has priority {}; this pod has {}";
        let mut why = why!(rule, object.id, preemptor.spec.priority(), own.priority()).tagged(Tag::Preempted);
        if victim.breaks_budget {
            why = why.chosen("its disruption budget allows none, but that does not stop preemption", false);
        }
        cx.patch(id, why.clone(), |it| it.edit_pod(|pod| pod.status.set_disrupted(PREEMPTED, MESSAGE, now)))?;
        cx.remove(id, Deletion::default(), why)?;
        cx.event(id, "Preempted", why!("Preempted by pod {} on node {}", object.meta.uid.to_string(), &candidate.node));
    }
    Ok(())
}

fn is_pending(object: &Object) -> bool {
    object.is_active_pod() && object.pod().is_some_and(|pod| !pod.is_scheduled())
}

//! What sets readiness gates: a load balancer with `register_in`, or else a controller that is assumed to exist.

use std::sync::Arc;

use crate::{
    api::{ApiError, Condition, Id, Kind, Pod, Text, unless_gone},
    apiserver::why,
    environment::{ABANDONED_GATE, Environment, Traffic},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct LoadBalancer(pub Arc<Environment>);

impl Controller for LoadBalancer {
    fn name(&self) -> &'static str {
        "load-balancer"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if change
            .object
            .pod()
            .is_some_and(|pod| pod.unmet_gate().is_some() && pod.status.containers_ready_since.is_some())
        {
            queue.wake(change.object.id);
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key).filter(|it| it.is_active_pod()) else { return Ok(()) };
        let Some((pod, since)) = object.pod().and_then(|pod| Some((pod, pod.status.containers_ready_since?))) else {
            return Ok(());
        };
        let (environment, now) = (&self.0, cx.now());
        let selects = |it: &&Traffic| {
            let service = cx.store().find(Kind::Service, object.namespace(), &it.service).and_then(|it| it.service());
            it.namespace == object.namespace() && service.is_some_and(|it| it.spec.selects(&object.meta.labels))
        };
        let why = match environment.traffic.iter().filter(selects).filter_map(|it| it.register_in).max() {
            _ if now < environment.start => why!("it is ready at the start"),
            Some(register_in) if now < since + register_in => {
                cx.requeue_at(since + register_in);
                return Ok(());
            }
            Some(register_in) => why!("the load balancer has registered it, after {}", register_in),
            None if environment.is_complete || now - since > ABANDONED_GATE => return Ok(()),
            None => why!("its readiness gates are assumed to be set"),
        };
        // A gate that a step has set to False stays so.
        let gates = pod.spec.readiness_gates.iter().map(|it| &it.condition_type);
        let unset: Vec<&Text> = gates
            .filter(|it| {
                pod.status.given.is_some() && since < environment.start || pod.status.conditions.get(it).is_none()
            })
            .collect();
        if unset.is_empty() {
            return Ok(());
        }
        let set = |pod: &mut Pod| {
            for name in unset {
                pod.status
                    .conditions
                    .set(Condition { name: name.clone(), ..Condition::new("", true, "", Text::default(), now) });
            }
            pod.status.given = None;
        };
        unless_gone(cx.patch(key, why, |it| it.edit_pod(set))).map(drop)
    }
}

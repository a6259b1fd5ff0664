//! The Eviction API: a delete that asks the pod's disruption budget first.

use super::{Actor, ApiServer, Deletion, WriteResult, server::Cause, why};
use crate::api::{ApiError, FieldError, Id, Kind, Object, Phase, StatusReason};

impl ApiServer {
    pub fn evict(&mut self, id: Id, grace: Option<u32>, actor: Actor) -> WriteResult {
        let object = self.current(id)?.clone();
        if object.is_active_pod() && object.pod().is_some_and(|pod| pod.status.phase != Phase::Pending) {
            self.spend_budget(&object, actor)?;
        }
        if object.is_active_pod() {
            let (mut marked, now) = (Object::clone(&object), self.now);
            marked.edit_pod(|pod| pod.status.set_disrupted("EvictionByEvictionAPI", "Eviction API: evicting", now));
            self.update(marked, true, Cause::outside(actor, why!("it is about to be evicted")))?;
        }
        self.delete(id, Deletion { propagation: None, grace }, Cause::outside(actor, why!("evicted")))
    }

    fn spend_budget(&mut self, pod: &Object, actor: Actor) -> Result<(), ApiError> {
        let budgets: Vec<_> = self.store.all(Kind::PodDisruptionBudget).filter(|budget| budget.selects(pod)).collect();
        if budgets.len() > 1 {
            let message =
                "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
            return Err(ApiError::new(StatusReason::InternalError, message));
        }
        let Some((object, budget)) = budgets.first().and_then(|&object| Some((object, object.budget()?))) else {
            return Ok(());
        };
        let status = &budget.status;
        if pod.pod().is_some_and(|pod| !pod.status.ready) && budget.lets_unhealthy_pods_go() {
            return Ok(());
        }
        if status.observed_generation < object.meta.generation || status.disruptions_allowed <= 0 {
            let (name, needed, healthy) = (object.name(), status.desired_healthy, status.current_healthy);
            let problem =
                format!("The disruption budget {name} needs {needed} healthy pods and has {healthy} currently");
            let message = "Cannot evict pod as it would violate the pod's disruption budget.".into();
            let cause = FieldError { field: String::new(), problem };
            return Err(ApiError::about(StatusReason::TooManyRequests, message, vec![cause]));
        }
        // The server itself spends the allowance, so that requests at the same moment cannot overspend it.
        let mut spent = Object::clone(object);
        spent.edit_budget(|budget| {
            budget.status.disruptions_allowed -= 1;
            budget.status.disrupted_pods.insert(pod.meta.name.clone(), self.now.stored());
        });
        self.update(spent, true, Cause::outside(actor, why!("{} is being evicted", pod.id))).map(drop)
    }
}

//! A DeploymentConfig's counts and conditions.

use super::Sync;
use crate::{
    api::{ApiError, Condition, ConfigStatus, Object, RolloutPhase, Text, Time, Truth, text},
    apiserver::why,
};

impl Sync<'_, '_> {
    /// With `observed`, it also says that the present generation has been acted on (upstream: `updateStatus`).
    pub(super) fn write_status(&mut self, observed: bool, progress: Option<Condition>) -> Result<(), ApiError> {
        let Some(stored) = self.object.deployment_config().map(|config| &config.status) else { return Ok(()) };
        let (now, mut status) = (self.cx.now(), stored.clone());
        let sum = |count: fn(&crate::api::ReplicaSet) -> i64| {
            self.rcs.iter().filter_map(|rc| rc.replica_set()).map(count).sum::<i64>()
        };
        status.replicas = sum(|rc| rc.status.replicas);
        status.ready_replicas = sum(|rc| rc.status.ready_replicas);
        status.available_replicas = sum(|rc| rc.status.available_replicas);
        status.unavailable_replicas = (sum(|rc| rc.spec.replicas) - status.available_replicas).max(0);
        status.updated_replicas = self.latest().and_then(|rc| rc.replica_set()).map_or(0, |rc| rc.status.replicas);
        if observed {
            status.observed_generation = self.object.meta.generation;
        }
        let enough = status.available_replicas >= self.spec.bounds(self.spec.replicas).min_available().max(1);
        let message = if enough {
            "Deployment config has minimum availability."
        } else {
            "Deployment config does not have minimum availability."
        };
        status.conditions.set(Condition::new("Available", enough, "", Text::new_static(message), now));
        if let Some(rc) = self.latest() {
            follow_rollout(rc, stored, &mut status, now);
        }
        if let Some(condition) = progress {
            status.conditions.set(condition);
        }
        if status != *stored {
            let why = why!(
                "{} of its {} {pod|pods} updated, {} available",
                status.updated_replicas,
                status.replicas,
                status.available_replicas
            );
            self.cx.put_status(self.object, why, |object| {
                object.edit_deployment_config(|config| config.status = status)
            })?;
        }
        Ok(())
    }
}

/// Progressing follows the phase of the latest RC (upstream: `updateConditions`).
fn follow_rollout(rc: &Object, stored: &ConfigStatus, status: &mut ConfigStatus, now: Time) {
    let name = rc.name();
    let progressing = |truth: Truth, reason, what: &str| {
        Condition::new("Progressing", truth, reason, text!("replication controller \"{name}\" {what}"), now)
    };
    let advanced = status.updated_replicas > stored.updated_replicas
        || status.replicas - status.updated_replicas < stored.replicas - stored.updated_replicas;
    let conditions = &mut status.conditions;
    match rc.rollout_phase() {
        RolloutPhase::Pending => {
            conditions.set(progressing(Truth::Unknown, "", &format!("is waiting for pod \"{name}-deploy\" to run")))
        }
        RolloutPhase::Running if advanced => {
            conditions.refresh(progressing(Truth::True, "ReplicationControllerUpdated", "is progressing"))
        }
        RolloutPhase::New | RolloutPhase::Running => {}
        RolloutPhase::Complete => {
            conditions.set(progressing(Truth::True, "NewReplicationControllerAvailable", "successfully rolled out"))
        }
        RolloutPhase::Failed if rc.is_cancelled() => {
            let message = text!("rollout of replication controller \"{name}\" was cancelled");
            conditions.set(Condition::new("Progressing", false, "RolloutCancelled", message, now));
        }
        RolloutPhase::Failed => {
            conditions.set(progressing(Truth::False, "ProgressDeadlineExceeded", "has failed progressing"))
        }
    }
}

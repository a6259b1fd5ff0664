//! OpenShift's deployer: the controller that makes a deployer pod for each rollout, and the process in that pod.

mod pods;
mod process;
mod script;

use rustc_hash::FxHashMap;

use crate::{
    api::{ApiError, Id, Object, Phase, RolloutPhase, annotation::*, seconds, unless_gone},
    apiserver::{Deletion, Named, Why, why},
    runtime::{Change, Context, Controller, Queue},
};

pub use process::Deployers;

/// Sets an RC's rollout phase from the phase of its deployer pod.
#[derive(Clone, Default)]
pub struct DeployerController {
    /// How often in a row the deployer pod of a pending rollout was not found.
    misses: FxHashMap<Id, u32>,
}

/// The next phase, the reason for the timeline, and the `status-reason` annotation if there is one.
type Transition = Option<(RolloutPhase, Why, Option<&'static str>)>;

impl Controller for DeployerController {
    fn name(&self) -> &'static str {
        "deployer-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["ReplicationController", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        match change.object.pod() {
            None if change.object.meta.annotations.has(CONFIG_NAME) => queue.wake(change.object.id),
            None => {}
            Some(_) => {
                if let Some(rc) = pods::rc_of(change.object, queue.store) {
                    queue.wake(rc.id);
                }
            }
        }
    }

    /// Upstream: `DeploymentController.handle`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(rc) = cx.store().get(key).filter(|rc| !rc.meta.is_deleting()) else { return Ok(()) };
        let (phase, pod) = (rc.rollout_phase(), pods::find(cx.store(), rc, "deploy"));
        if rc.is_cancelled() && phase != RolloutPhase::Complete {
            for pod in cx.store().dependents(key).filter(|pod| pod.is_deployer_pod() && !pod.meta.is_deleting()) {
                unless_gone(cx.remove(pod.id, Deletion::default(), why!("the rollout of {} was cancelled", key)))?;
            }
        }
        let transition = match pod {
            _ if phase.has_ended() => None,
            Some(pod) => phase_of(pod),
            None if rc.is_cancelled() => {
                Some((RolloutPhase::Failed, why!("its rollout was cancelled").notable(), None))
            }
            None if phase == RolloutPhase::New => create_deployer_pod(cx, rc)?,
            None => self.handle_missing_pod(cx, rc)?,
        };
        let Some((next, why, reason)) = transition.filter(|(next, ..)| *next > phase) else { return Ok(()) };
        self.misses.remove(&key);
        cx.put(rc, why, |rc| set_phase(rc, next, reason))?;
        match (next, rc.meta.controller_id().filter(|_| rc.is_cancelled())) {
            (RolloutPhase::Failed, Some(config)) => {
                cx.event(
                    config,
                    "RolloutCancelled",
                    why!("Rollout for \"{}/{}\" cancelled", &rc.meta.namespace, Named(key)),
                );
            }
            (RolloutPhase::Complete, Some(config)) => {
                cx.warn(config, "FailedCancellation", why!("Succeeded before cancel recorded"))
            }
            _ => {}
        }
        Ok(())
    }
}

impl DeployerController {
    /// A deployer pod that has vanished fails the rollout: at once if it was running, else after 13 retries.
    fn handle_missing_pod(&mut self, cx: &mut Context, rc: &Object) -> Result<Transition, ApiError> {
        let misses = self.misses.entry(rc.id).or_default();
        *misses += 1;
        if rc.rollout_phase() == RolloutPhase::Pending && *misses <= 13
            || pods::find(cx.server().store(), rc, "deploy").is_some()
        {
            return Err(ApiError::not_found("pods", &format!("{}-deploy", rc.name())));
        }
        cx.warn(
            rc.meta.controller_id().unwrap_or(rc.id),
            "Failed",
            why!("Deployer pod \"{}-deploy\" has gone missing", Named(rc.id)),
        );
        Ok(Some((
            RolloutPhase::Failed,
            why!("its rollout failed: the deployer pod is gone").notable(),
            Some("deployer pod no longer exists"),
        )))
    }
}

fn phase_of(deployer: &Object) -> Transition {
    let (phase, why) = match deployer.pod()?.status.phase {
        Phase::Pending | Phase::Unknown => {
            (RolloutPhase::Pending, why!("its rollout waits for {} to run", deployer.id))
        }
        Phase::Running => (RolloutPhase::Running, why!("{} is running", deployer.id)),
        Phase::Succeeded => (RolloutPhase::Complete, why!("its rollout is complete: {} succeeded", deployer.id)),
        Phase::Failed => (RolloutPhase::Failed, why!("its rollout failed, because {} failed", deployer.id).notable()),
    };
    Some((phase, why, None))
}

fn create_deployer_pod(cx: &mut Context, rc: &Object) -> Result<Transition, ApiError> {
    let Some(spec) = rc.rollout_config() else { return Ok(None) };
    let (config, timeout) = (rc.meta.controller_id().unwrap_or(rc.id), spec.timeout_seconds());
    if cx.now() > rc.meta.created + seconds(timeout) {
        let rule = "Rollout for \"{}/{}\" failed to create deployer pod (timeoutSeconds: {}s)";
        cx.warn(config, "RolloutTimeout", why!(rule, &rc.meta.namespace, Named(rc.id), timeout));
        let why = why!("its rollout failed: no deployer pod could be created in {}s", timeout).notable();
        return Ok(Some((RolloutPhase::Failed, why, Some("unable to create deployer pod"))));
    }
    match pods::deployer(rc, spec).and_then(|pod| cx.post(pod, why!("it runs the rollout of {}", rc.id))) {
        Ok(pod) => Ok(phase_of(&pod)),
        Err(error) if error.is_already_exists() => Err(error),
        Err(error) => {
            cx.warn(config, "FailedCreate", why!("Error creating deployer pod: {}", error.to_string()));
            cx.waits(why!("the API server refuses its deployer pod: {}", &error));
            // Once the retries are used up, the next attempt is the resync after 10 minutes.
            cx.requeue_after(seconds(600));
            Err(error)
        }
    }
}

fn set_phase(rc: &mut Object, phase: RolloutPhase, reason: Option<&str>) {
    if phase.has_ended() && rc.rollout_config().is_some_and(|config| config.test) {
        rc.set_replicas(0);
    }
    let (deployer, annotations) = (format!("{}-deploy", rc.name()), &mut rc.meta.annotations);
    annotations.set(ROLLOUT_PHASE, phase.name());
    annotations.set(DEPLOYER_POD, deployer);
    if let Some(reason) = reason {
        annotations.set(ROLLOUT_REASON, reason);
    }
    if phase == RolloutPhase::Complete {
        if let Some(target) = annotations.number(ROLLOUT_TARGET) {
            annotations.set(ROLLOUT_REPLICAS, target.to_string());
        }
        for key in [ROLLOUT_TARGET, ROLLOUT_CANCELLED] {
            annotations.remove(key);
        }
    }
}

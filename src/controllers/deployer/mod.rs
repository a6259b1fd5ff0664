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

/// Copies the fate of an RC's deployer pod into the RC's phase.
#[derive(Clone, Default)]
pub struct DeployerController {
    /// How often in a row the deployer pod of a pending rollout was not found.
    misses: FxHashMap<Id, u32>,
}

/// A phase to move to, why, and the status reason to note with it, if any.
type Verdict = Option<(RolloutPhase, Why, Option<&'static str>)>;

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
            Some(_) => pods::rc_of(change.object, queue.store).into_iter().for_each(|rc| queue.wake(rc.id)),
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
        let verdict = match pod {
            _ if phase.has_ended() => None,
            Some(pod) => follow(pod),
            None if rc.is_cancelled() => {
                Some((RolloutPhase::Failed, why!("its rollout was cancelled").notable(), None))
            }
            None if phase == RolloutPhase::New => launch(cx, rc)?,
            None => self.miss(cx, rc)?,
        };
        let Some((next, why, reason)) = verdict.filter(|(next, ..)| *next > phase) else { return Ok(()) };
        self.misses.remove(&key);
        cx.put(rc, why, |rc| enter(rc, next, reason))?;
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
    fn miss(&mut self, cx: &mut Context, rc: &Object) -> Result<Verdict, ApiError> {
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

fn follow(deployer: &Object) -> Verdict {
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

fn launch(cx: &mut Context, rc: &Object) -> Result<Verdict, ApiError> {
    let Some(spec) = rc.rollout_config() else { return Ok(None) };
    let (config, timeout) = (rc.meta.controller_id().unwrap_or(rc.id), spec.timeout_seconds());
    if cx.now() > rc.meta.created + seconds(timeout) {
        let rule = "Rollout for \"{}/{}\" failed to create deployer pod (timeoutSeconds: {}s)";
        cx.warn(config, "RolloutTimeout", why!(rule, &rc.meta.namespace, Named(rc.id), timeout));
        let why = why!("its rollout failed: no deployer pod could be created in {}s", timeout).notable();
        return Ok(Some((RolloutPhase::Failed, why, Some("unable to create deployer pod"))));
    }
    match pods::deployer(rc, spec).and_then(|pod| cx.post(pod, why!("it runs the rollout of {}", rc.id))) {
        Ok(pod) => Ok(follow(&pod)),
        Err(error) if error.is_already_exists() => Err(error),
        Err(error) => {
            cx.warn(config, "FailedCreate", why!("Error creating deployer pod: {}", error.to_string()));
            cx.waits(why!("the API server refuses its deployer pod: {}", &error));
            // Past its retries it is next looked at by the 10-minute resync.
            cx.requeue_after(seconds(600));
            Err(error)
        }
    }
}

fn enter(rc: &mut Object, phase: RolloutPhase, reason: Option<&str>) {
    if phase.has_ended() && rc.rollout_config().is_some_and(|config| config.test) {
        rc.set_replicas(0);
    }
    let (deployer, notes) = (format!("{}-deploy", rc.name()), &mut rc.meta.annotations);
    notes.set(ROLLOUT_PHASE, phase.name());
    notes.set(DEPLOYER_POD, deployer);
    reason.into_iter().for_each(|reason| notes.set(ROLLOUT_REASON, reason));
    if phase == RolloutPhase::Complete {
        notes.number(ROLLOUT_TARGET).into_iter().for_each(|target| notes.set(ROLLOUT_REPLICAS, target.to_string()));
        [ROLLOUT_TARGET, ROLLOUT_CANCELLED].into_iter().for_each(|key| notes.remove(key));
    }
}

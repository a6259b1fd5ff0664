//! OpenShift's DeploymentConfig controller: it makes one RC for each version, and sizes the RCs between rollouts.

mod status;
mod version;

use std::sync::Arc;

use super::claiming::claim_where;
use crate::{
    api::{ApiError, ConfigSpec, Id, Kind, Object, RolloutPhase, StatusReason, annotation::*, unless_gone},
    apiserver::{Deletion, Named, Why, why},
    runtime::{Change, Context, Controller, Queue},
};

pub use version::new_rc;

#[derive(Clone)]
pub struct ConfigController;

impl Controller for ConfigController {
    fn name(&self) -> &'static str {
        "deploymentconfig-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["DeploymentConfig", "ReplicationController"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        if object.built_in_kind() == Kind::DeploymentConfig {
            queue.wake(object.id);
        } else if change.before.is_some()
            && let Some(name) = object.meta.annotations.get(CONFIG_NAME)
            && let Some(config) = queue.store.find(Kind::DeploymentConfig, &object.meta.namespace, name)
        {
            queue.wake(config.id);
        }
    }

    /// Upstream: `DeploymentConfigController.Handle`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else { return Ok(()) };
        let Some(config) = object.deployment_config() else { return Ok(()) };
        let named = |rc: &Object| {
            rc.meta.namespace == object.meta.namespace && rc.meta.labels.get(CONFIG_NAME) == Some(object.name())
        };
        let mut rcs = claim_where(cx, object, Kind::ReplicationController, named)?;
        rcs.sort_by_key(|rc| rc.rollout_version());
        let mut sync = Sync { cx, object, spec: &config.spec, version: config.status.latest_version, rcs };
        let latest = sync.latest().map(|rc| rc.rollout_phase());
        match () {
            () if sync.version == 0 && config.spec.triggers.is_empty() => {
                sync.wait(why!("it has no trigger, so no rollout starts until you run `oc rollout latest`"))
            }
            () if object.meta.is_deleting() => sync.write_status(true, None),
            () if config.spec.paused => {
                sync.prune().and_then(|()| sync.wait(why!("it is paused, so nothing is rolled out or scaled")))
            }
            () if sync.rcs.last().is_some_and(|rc| rc.rollout_version() > sync.version) => sync.next_version(None),
            () if latest.is_none() && sync.rcs.iter().any(|rc| !rc.rollout_phase().has_ended()) => sync.cancel_older(),
            () if sync.lacks_images() => {
                sync.wait(why!("its image trigger has no image yet: push one to the stream with `oc tag`"))
            }
            () if sync.fired_trigger().is_some() => sync.next_version(sync.fired_trigger()),
            () if latest.is_some_and(|phase| !phase.has_ended()) => sync.write_status(false, None),
            () if latest.is_some() => {
                sync.restore_sizes().and_then(|()| sync.prune()).and_then(|()| sync.write_status(true, None))
            }
            () if sync.version == 0 => sync.write_status(true, None),
            () => sync.create_rc(),
        }
    }
}

/// One sync of one DeploymentConfig.
struct Sync<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    object: &'a Object,
    spec: &'a Arc<ConfigSpec>,
    /// `status.latestVersion`.
    version: i64,
    /// Lowest version first.
    rcs: Vec<Arc<Object>>,
}

impl Sync<'_, '_> {
    fn latest(&self) -> Option<&Arc<Object>> {
        self.rcs.iter().find(|rc| rc.rollout_version() == self.version)
    }

    /// The index of the last RC whose rollout succeeded.
    fn active(&self) -> Option<usize> {
        self.rcs.iter().rposition(|rc| rc.rollout_phase() == RolloutPhase::Complete)
    }

    fn wait(&mut self, why: Why) -> Result<(), ApiError> {
        self.cx.waits(why);
        self.write_status(true, None)
    }

    /// A newer version cancels the rollouts that are running, and waits for them to end.
    fn cancel_older(&mut self) -> Result<(), ApiError> {
        let (id, version) = (self.object.id, self.version);
        for rc in self.rcs.iter().filter(|rc| !rc.rollout_phase().has_ended() && !rc.is_cancelled()) {
            self.cx.patch(
                rc.id,
                why!("its rollout is cancelled, because version {} replaces it", version).notable(),
                |rc| {
                    rc.meta.annotations.set(ROLLOUT_CANCELLED, "true");
                    rc.meta.annotations.set(ROLLOUT_REASON, "newer deployment was found running");
                },
            )?;
            self.cx.event(
                id,
                "DeploymentCancelled",
                why!("Cancelled deployment \"{}\" superceded by version {}", Named(rc.id), version),
            );
        }
        let waiting = why!("Deployment of version {} awaiting cancellation of older running deployments", version);
        self.cx.event(id, "DeploymentAwaitingCancellation", waiting);
        self.cx.waits(why!("version {} waits until the previous rollout is cancelled", version));
        Err(ApiError::new(StatusReason::Conflict, "found previous inflight deployment"))
    }

    /// Between rollouts the active RC has all the replicas and the others none (upstream: `reconcileDeployments`).
    ///
    /// This one rule carries out `oc scale dc`, reverts `oc scale rc`, and brings the old pods back after a failure.
    fn restore_sizes(&mut self) -> Result<(), ApiError> {
        let (id, active) = (self.object.id, self.active());
        let failed = self.latest().filter(|rc| rc.rollout_phase() == RolloutPhase::Failed).map(|rc| rc.id);
        for index in (0..self.rcs.len()).rev() {
            let rc = self.rcs[index].clone();
            let to = if Some(index) == active && !self.spec.test { self.spec.replicas } else { 0 };
            let Some(from) = rc.replicas().filter(|&from| from != to) else { continue };
            let why = match failed {
                _ if self.spec.test => why!("{} has `test: true`, so it keeps no pods", id),
                Some(failed) if failed == rc.id => {
                    why!("its rollout failed, and only the last successful version keeps pods")
                }
                _ if Some(index) != active => why!("{} runs only its last successful version", id),
                Some(failed) => why!(
                    "{} needs {} {pod|pods}; this is its last successful version, because {} failed",
                    id,
                    to,
                    failed
                ),
                None => why!("{} has replicas {}, and keeps its ReplicationController at that count", id, to),
            };
            self.rcs[index] = self.cx.patch(rc.id, why, |rc| rc.set_replicas(to))?;
            let message = why!("Scaled replication controller \"{}\" from {} to {}", Named(rc.id), from, to);
            self.cx.event(id, "ReplicationControllerScaled", message);
        }
        Ok(())
    }

    /// Upstream: `cleanupOldDeployments`.
    fn prune(&mut self) -> Result<(), ApiError> {
        let Some(limit) = self.spec.revision_history_limit else { return Ok(()) };
        let older = self.active().unwrap_or(self.rcs.iter().filter(|rc| rc.rollout_version() != self.version).count());
        for rc in self.rcs[..older.saturating_sub(limit as usize)].iter().filter(|rc| rc.replicas() == Some(0)) {
            let why = why!(
                "revisionHistoryLimit is {}, and its DeploymentConfig has {} old {version|versions}; the oldest empty ones are deleted",
                limit,
                older
            );
            unless_gone(self.cx.remove(rc.id, Deletion::default(), why))?;
        }
        Ok(())
    }
}

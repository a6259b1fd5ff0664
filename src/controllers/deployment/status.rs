//! A Deployment's counts, its conditions and its progress deadline.

use std::time::Duration;

use super::Sync;
use crate::{
    api::{ApiError, Condition, DeploymentStatus, Text, Truth, UNLIMITED, seconds, text},
    apiserver::{Tag, why},
};

const COMPLETE: &str = "NewReplicaSetAvailable";
const TIMED_OUT: &str = "ProgressDeadlineExceeded";
const PAUSED: &str = "DeploymentPaused";

impl Sync<'_, '_> {
    /// The stored status.
    pub(super) fn status(&self) -> DeploymentStatus {
        self.object.deployment().map(|deployment| deployment.status.clone()).unwrap_or_default()
    }

    pub(super) fn was_complete(&self) -> bool {
        self.object
            .deployment()
            .is_some_and(|it| it.status.is_complete(self.spec.replicas, self.object.meta.generation))
    }

    pub(super) fn has_deadline(&self) -> bool {
        self.spec.progress_deadline_seconds != UNLIMITED
    }

    pub(super) fn progressing(&self, status: impl Into<Truth>, reason: &'static str, message: Text) -> Condition {
        Condition::new("Progressing", status, reason, message, self.cx.now())
    }

    /// Pausing suspends the deadline, and resuming starts it afresh (upstream: `checkPausedConditions`).
    pub(super) fn note_pause(&mut self) -> Result<(), ApiError> {
        let reason = self.object.conditions().map_or("", |conditions| conditions.reason("Progressing"));
        if !self.has_deadline() || reason == TIMED_OUT || self.spec.paused == (reason == PAUSED) {
            return Ok(());
        }
        let (reason, message) = if self.spec.paused {
            (PAUSED, "Deployment is paused")
        } else {
            ("DeploymentResumed", "Deployment is resumed")
        };
        let mut status = self.status();
        status.conditions.set(self.progressing(Truth::Unknown, reason, message.into()));
        self.write(status)
    }

    /// The sums over its sets, and the Available condition (upstream: `calculateStatus`).
    fn counts(&self) -> DeploymentStatus {
        let DeploymentStatus { collision_count, conditions, .. } = self.status();
        let mut status = DeploymentStatus {
            observed_generation: self.object.meta.generation,
            collision_count,
            conditions,
            ..Default::default()
        };
        for (index, set) in self.sets.iter().enumerate().filter_map(|(index, set)| Some((index, set.replica_set()?))) {
            status.replicas += set.status.replicas;
            status.ready_replicas += set.status.ready_replicas;
            status.available_replicas += set.status.available_replicas;
            status.updated_replicas += if Some(index) == self.new { set.status.replicas } else { 0 };
        }
        status.unavailable_replicas = (self.requested() - status.available_replicas).max(0);
        let enough = status.available_replicas >= self.bounds.min_available();
        let (reason, message) = if enough {
            ("MinimumReplicasAvailable", "Deployment has minimum availability.")
        } else {
            ("MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
        };
        status.conditions.set(Condition::new("Available", enough, reason, Text::new_static(message), self.cx.now()));
        status
    }

    pub(super) fn write_counts(&mut self) -> Result<(), ApiError> {
        self.write(self.counts())
    }

    /// The counts, and with them Progressing, ReplicaFailure and the deadline's timer (upstream: `syncRolloutStatus`).
    pub(super) fn write_progress(&mut self) -> Result<(), ApiError> {
        let (stored, mut status) = (self.status(), self.counts());
        // After a finished rollout nothing times out, until there are pods of two versions again.
        let frozen = status.replicas == status.updated_replicas && stored.conditions.reason("Progressing") == COMPLETE;
        if !self.has_deadline() {
            status.conditions.remove("Progressing");
        } else if !frozen {
            self.judge_progress(&stored, &mut status);
        }
        let sets = self.new.map(|new| &self.sets[new]).into_iter().chain(&self.sets);
        match sets.filter_map(|set| set.conditions()?.get("ReplicaFailure")).next() {
            Some(failure) => status.conditions.set(Condition { updated: failure.since, ..failure.clone() }),
            None => status.conditions.remove("ReplicaFailure"),
        }
        if status == stored && !frozen {
            self.set_deadline_timer(&status);
        }
        self.write(status)
    }

    fn judge_progress(&self, stored: &DeploymentStatus, status: &mut DeploymentStatus) {
        let about = |what: &str| match self.new {
            Some(new) => text!("ReplicaSet \"{}\" {what}.", self.sets[new].name()),
            None => text!("Deployment \"{}\" {what}.", self.object.name()),
        };
        let progressed = status.updated_replicas > stored.updated_replicas
            || status.ready_replicas > stored.ready_replicas
            || status.available_replicas > stored.available_replicas
            || status.replicas - status.updated_replicas < stored.replicas - stored.updated_replicas;
        let last = status.conditions.get("Progressing").filter(|last| last.reason != COMPLETE);
        if status.is_complete(self.spec.replicas, self.object.meta.generation) {
            status.conditions.set(self.progressing(true, COMPLETE, about("has successfully progressed")));
        } else if progressed {
            status.conditions.refresh(self.progressing(true, "ReplicaSetUpdated", about("is progressing")));
        } else if last.is_some_and(|last| self.cx.now() >= last.updated + seconds(self.spec.progress_deadline_seconds))
        {
            status.conditions.set(self.progressing(false, TIMED_OUT, about("has timed out progressing")));
        }
    }

    /// The real timer is set one second late, except in the last second (upstream: `requeueStuckDeployment`).
    fn set_deadline_timer(&mut self, status: &DeploymentStatus) {
        const SECOND: Duration = Duration::from_secs(1);
        let Some(last) = status.conditions.get("Progressing").filter(|last| last.reason != TIMED_OUT) else { return };
        let left = last.updated + seconds(self.spec.progress_deadline_seconds) - self.cx.now();
        if !left.is_zero() && !self.was_complete() {
            self.cx.requeue_after(if left <= SECOND { left } else { left + SECOND });
        }
    }

    fn write(&mut self, status: DeploymentStatus) -> Result<(), ApiError> {
        let Some(stored) = self.object.deployment().map(|it| &it.status).filter(|stored| **stored != status) else {
            return Ok(());
        };
        let timed_out = |status: &DeploymentStatus| status.conditions.reason("Progressing") == TIMED_OUT;
        let why = if timed_out(&status) && !timed_out(stored) {
            why!(
                "ProgressDeadlineExceeded: no progress for {}s; the rollout is neither stopped nor rolled back",
                self.spec.progress_deadline_seconds
            )
            .notable()
            .tagged(Tag::DeadlineExceeded)
        } else {
            why!(
                "{} of its {} {pod|pods} updated, {} available",
                status.updated_replicas,
                status.replicas,
                status.available_replicas
            )
        };
        self.put_status(why, |object| object.edit_deployment(|it| it.status = status))
    }
}

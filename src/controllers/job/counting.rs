//! Counting each pod of a Job exactly once, even one that is deleted.
//!
//! A finished pod is first listed in `uncountedTerminatedPods`. Then it loses its finalizer, and then it is counted.

use std::sync::Arc;

use super::{
    ending, failure_policy,
    indexed::{self, Progress},
};
use crate::{
    api::{
        ApiError, Condition, FailureAction, Id, Job, JobStatus, Object, Phase, Replacement, annotation::JOB_TRACKING,
        unless_gone,
    },
    apiserver::{Store, Why, why},
    runtime::Context,
};

/// A Job's pods, as one sync finds them.
#[derive(Default)]
pub struct PodCounts {
    pub active: Vec<Arc<Object>>,
    pub terminating: i64,
    /// The finished pods that the status does not know of yet.
    pub newly_succeeded: Vec<Arc<Object>>,
    pub newly_failed: Vec<Arc<Object>>,
    /// The totals, with what the status already has.
    pub succeeded: i64,
    pub failed: i64,
    pub indexes: Option<Progress>,
    /// The pods that are listed in `uncountedTerminatedPods` and still have the finalizer.
    listed: Vec<Arc<Object>>,
    /// The pods that have the finalizer and have not finished.
    unfinished: Vec<Arc<Object>>,
}

impl PodCounts {
    pub fn take(cx: &Context, job: &Job, pods: Vec<Arc<Object>>) -> Self {
        let (mut counts, uncounted) = (Self::default(), &job.status.uncounted);
        // By default a deleted pod is a failure at once, even if it goes on to exit with 0.
        let deletion_fails = job.spec.pod_replacement_policy == Replacement::TerminatingOrFailed;
        for object in &pods {
            let Some(pod) = object.pod() else { continue };
            counts.terminating += i64::from(object.meta.is_deleting() && !pod.is_finished());
            if object.is_active_pod() {
                counts.active.push(object.clone());
            }
            // The cache may still show a finalizer that has been removed (upstream: `finalizerExpectations`).
            if !cx.server().store().get(object.id).is_some_and(|it| is_tracked(it)) {
                continue;
            }
            let uid = &object.meta.uid;
            match pod.status.phase {
                _ if uncounted.succeeded.contains(uid) || uncounted.failed.contains(uid) => &mut counts.listed,
                Phase::Succeeded => &mut counts.newly_succeeded,
                Phase::Failed => &mut counts.newly_failed,
                _ if deletion_fails && object.meta.is_deleting() => &mut counts.newly_failed,
                _ => &mut counts.unfinished,
            }
            .push(object.clone());
        }
        counts.indexes =
            job.spec.is_indexed().then(|| Progress::take(job, &pods, &counts.newly_succeeded, &counts.newly_failed));
        counts.succeeded = match &counts.indexes {
            Some(indexes) => indexes.succeeded.count(),
            None => job.status.succeeded + (uncounted.succeeded.len() + counts.newly_succeeded.len()) as i64,
        };
        let newly_failed = counts.newly_failed.iter().filter(|pod| counts_as_failure(job, pod)).count();
        counts.failed = job.status.failed + (uncounted.failed.len() + newly_failed) as i64;
        counts
    }

    /// Updates the counts after this sync has deleted an active pod.
    pub fn note_deletion(&mut self, pod: Id) {
        self.active.retain(|it| it.id != pod);
        self.terminating += 1;
    }
}

fn counts_as_failure(job: &Job, pod: &Object) -> bool {
    failure_policy::action(job, pod) != FailureAction::Ignore
        && (!job.spec.is_indexed() || indexed::index_of(job, pod).is_some())
}

pub fn is_tracked(pod: &Object) -> bool {
    pod.meta.has_finalizer(JOB_TRACKING)
}

/// Whether no Job is left to count a pod.
pub fn is_orphan(store: &Store, pod: &Object) -> bool {
    store.controller_of(pod).and_then(|it| it.job()).is_none_or(|job| job.status.ending().is_some())
}

/// Upstream: `syncOrphanPod`.
pub fn release_orphan(cx: &mut Context, pod: &Object) -> Result<(), ApiError> {
    if is_tracked(pod) && is_orphan(cx.server().store(), pod) {
        untrack(cx, pod.id, why!("no running Job needs to count it, so its tracking finalizer is removed"))?;
    }
    Ok(())
}

/// Gives the finalizer to running pods that lack it, such as those just adopted.
pub fn track(cx: &mut Context, job: &Object, pods: &[Arc<Object>]) -> Result<(), ApiError> {
    for pod in pods.iter().filter(|_| !job.meta.is_deleting()) {
        if cx.server().store().get(pod.id).is_some_and(|it| it.is_active_pod() && !is_tracked(it)) {
            cx.patch(
                pod.id,
                why!("{} must count it when it exits, so it gets the tracking finalizer", job.id),
                |it| it.meta.set_finalizer(JOB_TRACKING, true),
            )?;
        }
    }
    Ok(())
}

pub fn untrack(cx: &mut Context, pod: Id, why: Why) -> Result<(), ApiError> {
    unless_gone(cx.patch(pod, why, |it| it.meta.set_finalizer(JOB_TRACKING, false))).map(drop)
}

/// Writes the status, and removes the finalizer from the pods that it counts (upstream: `trackJobStatusAndRemoveFinalizers`).
pub fn record(
    cx: &mut Context,
    object: &Object,
    job: &Job,
    mut status: JobStatus,
    counts: &PodCounts,
    interim: Option<Condition>,
) -> Result<(), ApiError> {
    status.ready = counts.active.iter().filter(|it| it.pod().is_some_and(|pod| pod.status.ready)).count() as i64;
    status.terminating = counts.terminating;
    let is_over = interim.is_some() || object.meta.is_deleting();
    let abandoned = if is_over { &counts.unfinished[..] } else { &[] };
    let fail_with_it = if interim.as_ref().is_some_and(ending::is_failure) { abandoned } else { &[] };
    let mut newly_failed = counts.newly_failed.clone();
    if let Some(indexes) = &counts.indexes {
        newly_failed.retain(|pod| is_over || !indexes.holds_back(job, pod));
        (status.succeeded, status.completed_indexes) = (counts.succeeded, indexes.succeeded.clone());
        status.failed_indexes = job.spec.backoff_limit_per_index.map(|_| indexes.failed.clone());
    } else {
        status.uncounted.succeeded.extend(counts.newly_succeeded.iter().map(|it| it.meta.uid));
    }
    let failures = newly_failed.iter().chain(fail_with_it).filter(|pod| counts_as_failure(job, pod));
    status.uncounted.failed.extend(failures.map(|it| it.meta.uid));
    if let Some(interim) = &interim {
        status.conditions.set(interim.clone());
    }

    let mut listed = None;
    let done = [&counts.listed[..], &counts.newly_succeeded, &newly_failed, abandoned];
    if done.iter().any(|pods| !pods.is_empty()) {
        listed = Some(write(cx, object, &status)?);
        for pod in done.into_iter().flatten() {
            untrack(
                cx,
                pod.id,
                why!("{} no longer needs to count it, so its tracking finalizer is removed", object.id),
            )?;
        }
    }
    let uncounted = std::mem::take(&mut status.uncounted);
    status.succeeded += uncounted.succeeded.len() as i64;
    status.failed += uncounted.failed.len() as i64;

    let ending = interim.and_then(|interim| ending::conclude(cx, &interim, &mut status));
    let object = listed.as_deref().unwrap_or(object);
    if object.job().is_some_and(|job| job.status != status) {
        write(cx, object, &status)?;
    }
    if let Some(ending) = ending {
        ending::announce(cx, object.id, &ending);
    }
    Ok(())
}

fn write(cx: &mut Context, object: &Object, status: &JobStatus) -> Result<Arc<Object>, ApiError> {
    let why = why!("its pods: {} active, {} succeeded, {} failed", status.active, status.succeeded, status.failed);
    cx.put_status(object, why, |it| it.edit_job(|job| job.status = status.clone()))
}

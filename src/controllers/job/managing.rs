//! Creating and deleting a Job's pods.

use std::cmp::Reverse;

use super::{
    BATCH,
    back_off::BackOff,
    counting::{PodCounts, untrack},
};
use crate::{
    api::{ApiError, Condition, Id, Job, JobStatus, Object, Replacement, annotation::JOB_TRACKING},
    apiserver::{Why, why},
    controllers::{expectations::Expectations, pods},
    runtime::Context,
};

/// The most pods that one sync creates or deletes.
const BURST: i64 = 500;

/// Brings the number of active pods to what is wanted, and `status.active` with it (upstream: `manageJob`).
pub fn manage(
    cx: &mut Context,
    expectations: &mut Expectations,
    object: &Object,
    job: &Job,
    back_off: BackOff,
    counts: &mut PodCounts,
    status: &mut JobStatus,
) -> Result<(), ApiError> {
    let (id, active, wanted) = (object.id, status.active, wanted(job, counts));
    let not_replaced = if job.spec.pod_replacement_policy == Replacement::Failed { counts.terminating } else { 0 };
    let missing = wanted - active - not_replaced;
    expectations.reset(id, cx.now());
    if job.spec.suspend {
        cx.waits(why!("it is suspended"));
    }
    if active > wanted {
        let why = if job.spec.suspend {
            why!("{} is suspended", id)
        } else {
            why!("{} needs {} active {pod|pods} and has {}", id, wanted, active)
                .chosen("this pod had made the least progress", false)
        };
        let deleted = delete_extra_pods(cx, expectations, id, (active - wanted).min(BURST), &why, counts);
        status.active = counts.active.len() as i64;
        deleted
    } else if missing > 0 && cx.now() < back_off.ends() {
        let rule = "it waits {} before its next pod, because {} {pod|pods} failed in a row; backoffLimit is {}";
        cx.waits(why!(rule, back_off.length(), back_off.failures, job.spec.backoff_limit));
        cx.requeue_after((back_off.ends() - cx.now()).max(BATCH));
        // During a back-off the real controller reports 0, even if pods are still running.
        status.active = 0;
        Ok(())
    } else if missing > 0 {
        let why = match counts.failed {
            0 => why!("{} needs {} active {pod|pods} and has {}", id, wanted, active),
            failed => {
                let rule = "{} needs {} active {pod|pods} and has {}; {} {has|have} failed, and backoffLimit is {}";
                why!(rule, id, wanted, active, failed, job.spec.backoff_limit)
            }
        };
        let mut pod = pods::from_template(object, &job.spec.template);
        pod.meta.set_finalizer(JOB_TRACKING, true);
        let before = cx.server().store().tally(id).active;
        let created = pods::create(cx, expectations, id, missing.min(BURST), || (pod.clone(), why.clone()));
        status.active += cx.server().store().tally(id).active - before;
        created
    } else {
        if wanted > active {
            cx.waits(why!(
                "podReplacementPolicy is Failed, so it waits for {} terminating {pod|pods} to stop",
                not_replaced
            ));
        }
        Ok(())
    }
}

/// With `completions` unset, no pod is added after the first success.
fn wanted(job: &Job, counts: &PodCounts) -> i64 {
    match job.spec.completions {
        _ if job.spec.suspend => 0,
        Some(completions) => (completions - counts.succeeded).min(job.spec.parallelism).max(0),
        None if counts.succeeded > 0 => counts.active.len() as i64,
        None => job.spec.parallelism.max(0),
    }
}

/// Deletes the pods that have made the least progress (upstream: `ActivePods`).
/// Their finalizer is removed first, so they do not count as failures.
fn delete_extra_pods(
    cx: &mut Context,
    expectations: &mut Expectations,
    job: Id,
    count: i64,
    why: &Why,
    counts: &mut PodCounts,
) -> Result<(), ApiError> {
    counts.active.sort_by_key(|object| {
        object.pod().map(|pod| {
            let status = &pod.status;
            let ready = status.ready.then_some(Reverse(status.ready_since));
            (pod.is_scheduled(), status.phase, ready, Reverse(pod.most_restarts()), Reverse(object.meta.created))
        })
    });
    for pod in counts.active.iter().take(count as usize).map(|it| it.id).collect::<Vec<_>>() {
        untrack(cx, pod, why.clone())?;
        pods::delete(cx, expectations, job, pod, why.clone())?;
        counts.note_deletion(pod);
    }
    Ok(())
}

/// Deletes the active pods of a Job that is over (upstream: `deleteActivePods`).
pub fn stop_all(
    cx: &mut Context,
    expectations: &mut Expectations,
    object: &Object,
    interim: &Condition,
    counts: &mut PodCounts,
) -> Result<(), ApiError> {
    for pod in std::mem::take(&mut counts.active) {
        pods::delete(cx, expectations, object.id, pod.id, why!("{} has ended: {}", object.id, &interim.message))?;
        counts.terminating += 1;
    }
    Ok(())
}

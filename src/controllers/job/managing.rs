//! Creating and deleting a Job's pods.

use std::cmp::Reverse;

use super::{
    BATCH,
    back_off::BackOff,
    counting::{PodCounts, untrack},
    ending::has_restarted_too_often,
    indexed,
};
use crate::{
    api::{ApiError, Condition, Id, Job, JobStatus, Object, Replacement, Time, annotation::JOB_TRACKING},
    apiserver::{Why, why},
    controllers::{expectations::Expectations, pods},
    runtime::Context,
};

/// The most pods that one sync creates or deletes.
const BURST: i64 = 500;

/// A pod that has failed this often in a row is taken to go on failing.
const MANY_TRIES: i64 = 20;
/// About as many as fit in a week, at the longest back-off of 10 min.
const A_WEEK_OF_TRIES: i64 = 1000;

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
    let extra = extra_pods(id, job, wanted, counts);
    if !extra.is_empty() {
        let deleted = delete_extra_pods(cx, expectations, id, extra, counts);
        status.active = counts.active.len() as i64;
        deleted
    } else if missing > 0 && cx.now() < back_off.ends() && job.spec.backoff_limit_per_index.is_none() {
        wait_out(cx, job, back_off, counts, wanted);
        // During a back-off the real controller reports 0, even if pods are still running.
        status.active = 0;
        Ok(())
    } else if missing > 0 {
        create_pods(cx, expectations, object, job, missing.min(BURST), counts, status)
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

/// Waits for the end of the whole Job's back-off, and says why.
fn wait_out(cx: &mut Context, job: &Job, back_off: BackOff, counts: &PodCounts, wanted: i64) {
    let (failures, many) = (i64::from(back_off.failures), MANY_TRIES * wanted);
    let is_ignoring = failures - counts.failed >= many;
    let rule = if is_ignoring {
        "it waits {} before its next pod, because {} pods failed in a row; podFailurePolicy ignores them, so it never \
             reaches its backoffLimit of {}"
    } else {
        "it waits {} before its next pod, because {} {pod|pods} failed in a row; backoffLimit is {}"
    };
    cx.waits(why!(rule, back_off.length(), back_off.failures, job.spec.backoff_limit));
    let is_limit_far = failures >= many && job.spec.backoff_limit - counts.failed > A_WEEK_OF_TRIES * wanted;
    retry_at(cx, job, back_off.ends(), is_ignoring || is_limit_far);
}

/// Retries that lead nowhere should not keep a run going, unless a deadline will end them.
fn retry_at(cx: &mut Context, job: &Job, time: Time, leads_nowhere: bool) {
    let delay = (time - cx.now()).max(BATCH);
    if leads_nowhere && job.spec.active_deadline_seconds.is_none() {
        cx.requeue_periodically(delay);
    } else {
        cx.requeue_after(delay);
    }
}

fn create_pods(
    cx: &mut Context,
    expectations: &mut Expectations,
    object: &Object,
    job: &Job,
    missing: i64,
    counts: &PodCounts,
    status: &mut JobStatus,
) -> Result<(), ApiError> {
    let (id, active, wanted) = (object.id, status.active, wanted(job, counts));
    let why = match (counts.failed, job.spec.backoff_limit_per_index) {
        (0, _) => why!("{} needs {} active {pod|pods} and has {}", id, wanted, active),
        (failed, per_index) => {
            let (field, limit) =
                per_index.map_or(("backoffLimit", job.spec.backoff_limit), |it| ("backoffLimitPerIndex", it));
            why!(
                "{} needs {} active {pod|pods} and has {}; {} {has|have} failed, and {} is {}",
                id,
                wanted,
                active,
                failed,
                field,
                limit
            )
        }
    };
    let mut pod = pods::from_template(object, &job.spec.template);
    pod.meta.set_finalizer(JOB_TRACKING, true);
    let before = cx.server().store().tally(id).active;
    let created = if let Some(progress) = &counts.indexes {
        let (due, later): (Vec<i64>, Vec<i64>) =
            progress.pending(job, missing).into_iter().partition(|&index| progress.retry_time(index) <= Some(cx.now()));
        let next_retry = later.iter().filter_map(|&index| progress.retry_time(index)).min();
        if let Some(time) = next_retry.filter(|_| due.is_empty()) {
            cx.waits(why!("each of its {} pending {index waits|indexes wait} for a back-off of its own", later.len()));
            retry_at(cx, job, time, later.iter().all(|&index| progress.ignored_failures(index) >= MANY_TRIES));
            status.active = 0;
        }
        let mut indexes = due.iter();
        pods::create(cx, expectations, id, due.len() as i64, || {
            let mut pod = pod.clone();
            indexes.next().into_iter().for_each(|&index| progress.assign(object, job, index, &mut pod));
            (pod, why.clone())
        })
    } else {
        pods::create(cx, expectations, id, missing, || (pod.clone(), why.clone()))
    };
    status.active += cx.server().store().tally(id).active - before;
    created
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

/// The active pods to delete, each with its reason: those with no index of their own, and then those that have made the
/// least progress (upstream: `activePodsForRemoval`).
fn extra_pods(id: Id, job: &Job, wanted: i64, counts: &mut PodCounts) -> Vec<(Id, Why)> {
    let active = counts.active.len();
    if active as i64 <= wanted && !job.spec.is_indexed() {
        return Vec::new();
    }
    counts.active.sort_by_key(|object| {
        object.pod().map(|pod| {
            let status = &pod.status;
            let ready = status.ready.then_some(Reverse(status.ready_since));
            (pod.is_scheduled(), status.phase, ready, Reverse(pod.most_restarts()), Reverse(object.meta.created))
        })
    });
    let strays = if job.spec.is_indexed() { indexed::strays(job, &counts.active) } else { Vec::new() };
    let surplus = if job.spec.suspend {
        why!("{} is suspended", id)
    } else {
        why!("{} needs {} active {pod|pods} and has {}", id, wanted, active)
            .chosen("this pod had made the least progress", false)
    };
    let stray = why!("{} no longer has its index, or has another pod for it", id);
    let others = counts.active.iter().map(|it| it.id).filter(|pod| !strays.contains(pod));
    let all = strays.iter().map(|&pod| (pod, stray.clone())).chain(others.map(|pod| (pod, surplus.clone())));
    all.take(strays.len().max(active.saturating_sub(wanted as usize)).min(BURST as usize)).collect()
}

/// Their finalizer is removed first, so they do not count as failures.
fn delete_extra_pods(
    cx: &mut Context,
    expectations: &mut Expectations,
    job: Id,
    extra: Vec<(Id, Why)>,
    counts: &mut PodCounts,
) -> Result<(), ApiError> {
    for (pod, why) in extra {
        untrack(cx, pod, why.clone())?;
        pods::delete(cx, expectations, job, pod, why)?;
        counts.note_deletion(pod);
    }
    Ok(())
}

/// Deletes the active pods of a Job that is over (upstream: `deleteActivePods`).
pub fn stop_all(
    cx: &mut Context,
    expectations: &mut Expectations,
    object: &Object,
    job: &Job,
    interim: &Condition,
    counts: &mut PodCounts,
) -> Result<(), ApiError> {
    let why = if interim.reason == "BackoffLimitExceeded" && has_restarted_too_often(job, counts) {
        let rule = "{} has failed: under restartPolicy OnFailure each restart counts, and backoffLimit is {}";
        why!(rule, object.id, job.spec.backoff_limit)
    } else {
        why!("{} has ended: {}", object.id, &interim.message)
    };
    for pod in std::mem::take(&mut counts.active) {
        pods::delete(cx, expectations, object.id, pod.id, why.clone())?;
        counts.terminating += 1;
    }
    Ok(())
}

//! How a Job ends. It first gets an interim condition, `SuccessCriteriaMet` or `FailureTarget`.
//! `Complete` or `Failed` follows once no pod is terminating.

use super::{counting::PodCounts, failure_policy, indexed::Progress};
use crate::{
    api::{Condition, Id, Job, JobStatus, RestartPolicy, Text, seconds, text},
    apiserver::why,
    runtime::Context,
};

const SUCCESS: &str = "SuccessCriteriaMet";
const FAILURE: &str = "FailureTarget";

/// An interim condition that does not depend on this sync's work. The first that applies wins.
pub fn early_interim_condition(
    cx: &mut Context,
    job: &Job,
    status: &JobStatus,
    counts: &PodCounts,
) -> Option<Condition> {
    let now = cx.now();
    let failure = |reason, message| Some(Condition::new(FAILURE, true, reason, Text::new_static(message), now));
    if let Some(name) = [SUCCESS, FAILURE].into_iter().find(|name| status.conditions.is_true(name)) {
        return status.conditions.get(name).cloned();
    }
    if let Some(message) = counts.newly_failed.iter().find_map(|pod| failure_policy::fails_job(job, pod)) {
        return Some(Condition::new(FAILURE, true, "PodFailurePolicy", message, now));
    }
    if counts.failed > job.spec.backoff_limit || has_restarted_too_often(job, counts) {
        return failure("BackoffLimitExceeded", "Job has reached the specified backoff limit");
    }
    if let Some((start, allowed)) =
        status.start_time.filter(|_| !job.spec.suspend).zip(job.spec.active_deadline_seconds)
    {
        if now >= start + seconds(allowed) && !status.conditions.is_true("Suspended") {
            return failure("DeadlineExceeded", "Job was active longer than specified deadline");
        }
        cx.requeue_at(start + seconds(allowed));
    }
    let Progress { succeeded, failed, .. } = counts.indexes.as_ref()?;
    if job.spec.max_failed_indexes.is_some_and(|most| failed.count() > most) {
        return failure("MaxFailedIndexesExceeded", "Job has exceeded the specified maximal number of failed indexes");
    }
    if failed.count() > 0 && failed.count() + succeeded.count() >= job.spec.completions.unwrap_or(0) {
        return failure("FailedIndexes", "Job has failed indexes");
    }
    let rule = job.spec.success_policy.as_ref()?.rules.iter().position(|rule| rule.is_met(succeeded))?;
    Some(Condition::new(SUCCESS, true, "SuccessPolicy", text!("Matched rules at index {rule}"), now))
}

/// Under `OnFailure` the kubelet restarts a container in place, and the restarts count (upstream: `pastBackoffLimitOnFailure`).
pub fn has_restarted_too_often(job: &Job, counts: &PodCounts) -> bool {
    let restarts = counts
        .active
        .iter()
        .filter_map(|it| it.pod())
        .flat_map(|pod| pod.status.containers.iter())
        .map(|it| i64::from(it.restart_count));
    job.spec.template.spec.restart_policy == RestartPolicy::OnFailure
        && restarts.sum::<i64>() >= job.spec.backoff_limit.max(1)
}

/// With `completions` unset, one success is enough.
pub fn success(cx: &Context, job: &Job, status: &JobStatus, counts: &PodCounts) -> Option<Condition> {
    let message = Text::new_static("Reached expected number of succeeded pods");
    (status.active == 0 && counts.succeeded >= job.spec.completions.unwrap_or(1))
        .then(|| Condition::new(SUCCESS, true, "CompletionsReached", message, cx.now()))
}

pub fn is_failure(interim: &Condition) -> bool {
    interim.name == FAILURE
}

/// Adds `Complete` or `Failed`, if no pod is left to wait for (upstream: `enactJobFinished`).
pub fn conclude(cx: &mut Context, interim: &Condition, status: &mut JobStatus) -> Option<Condition> {
    if status.terminating > 0 {
        cx.waits(why!(
            "it has ended ({}), and waits for {} terminating {pod|pods}",
            &interim.reason,
            status.terminating
        ));
        return None;
    }
    let (name, now) = (if is_failure(interim) { "Failed" } else { "Complete" }, cx.now().stored());
    let ending = Condition { name: name.into(), since: now, updated: now, ..interim.clone() };
    status.completion_time = (!is_failure(interim)).then_some(now);
    status.conditions.set(ending.clone());
    Some(ending)
}

pub fn announce(cx: &mut Context, job: Id, ending: &Condition) {
    const REASONS: [&str; 4] = ["DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes"];
    if ending.name == "Complete" {
        cx.event(job, "Completed", why!("Job completed"));
    } else {
        let reason = REASONS.into_iter().find(|it| ending.reason == *it).unwrap_or("BackoffLimitExceeded");
        cx.warn(job, reason, why!("{}", &ending.message));
    }
}

/// Makes the `Suspended` condition follow the spec. Resuming starts the deadline afresh.
pub fn note_suspension(cx: &mut Context, id: Id, job: &Job, status: &mut JobStatus) {
    if job.spec.suspend == status.conditions.is_true("Suspended") {
        return;
    }
    let (event, reason, message) = if job.spec.suspend {
        ("Suspended", "JobSuspended", "Job suspended")
    } else {
        status.start_time = Some(cx.now().stored());
        ("Resumed", "JobResumed", "Job resumed")
    };
    status.conditions.set(Condition::new("Suspended", job.spec.suspend, reason, message.into(), cx.now()));
    cx.event(id, event, why!(message));
}

//! How a Job ends. It first gets an interim condition, `SuccessCriteriaMet` or `FailureTarget`.
//! `Complete` or `Failed` follows once no pod is terminating.

use super::counting::PodCounts;
use crate::{
    api::{Condition, Id, Job, JobStatus, RestartPolicy, Text, seconds},
    apiserver::why,
    runtime::Context,
};

const SUCCESS: &str = "SuccessCriteriaMet";
const FAILURE: &str = "FailureTarget";

/// An interim condition that does not depend on this sync's work: an existing one, the back-off limit, or the deadline.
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
    if counts.failed > job.spec.backoff_limit || has_restarted_too_often(job, counts) {
        return failure("BackoffLimitExceeded", "Job has reached the specified backoff limit");
    }
    let deadline = status.start_time.filter(|_| !job.spec.suspend)? + seconds(job.spec.active_deadline_seconds?);
    if now >= deadline && !status.conditions.is_true("Suspended") {
        return failure("DeadlineExceeded", "Job was active longer than specified deadline");
    }
    cx.requeue_at(deadline);
    None
}

/// Under `OnFailure` the kubelet restarts a container in place, and the restarts count (upstream: `pastBackoffLimitOnFailure`).
fn has_restarted_too_often(job: &Job, counts: &PodCounts) -> bool {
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
    match ending.reason.as_str() {
        _ if ending.name == "Complete" => cx.event(job, "Completed", why!("Job completed")),
        "DeadlineExceeded" => cx.warn(job, "DeadlineExceeded", why!("{}", &ending.message)),
        _ => cx.warn(job, "BackoffLimitExceeded", why!("{}", &ending.message)),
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

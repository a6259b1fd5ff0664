//! Which setting made a Job fail, and what became of its pods.

use super::{Finding, RuleContext};
use crate::{
    api::{DISRUPTION_TARGET, Job, Object, RestartPolicy},
    words::count,
};

pub fn explain(cx: &RuleContext, object: &Object, job: &Job, finding: &mut Finding) {
    let field = match job.status.conditions.reason("Failed") {
        "DeadlineExceeded" => "activeDeadlineSeconds",
        "PodFailurePolicy" => {
            finding
                .why
                .push("a FailJob rule of podFailurePolicy ends the Job at once, whatever backoffLimit allows".into());
            "podFailurePolicy"
        }
        reason @ ("FailedIndexes" | "MaxFailedIndexesExceeded") => {
            finding.why.extend(job.status.failed_indexes.as_ref().map(|it| format!("these indexes have failed: {it}")));
            if reason == "FailedIndexes" { "backoffLimitPerIndex" } else { "maxFailedIndexes" }
        }
        reason => {
            if reason == "BackoffLimitExceeded" {
                finding.why.extend(past_the_limit(cx, object, job));
            }
            "backoffLimit"
        }
    };
    match cx.store().controller_of(object).filter(|it| it.cron_job().is_some()) {
        Some(cron_job) => finding.blame(cx, cron_job.id, &format!("spec.jobTemplate.spec.{field}")),
        None => finding.blame(cx, object.id, &format!("spec.{field}")),
    }
}

fn past_the_limit(cx: &RuleContext, object: &Object, job: &Job) -> Vec<String> {
    let pods = cx.server().ever().filter(|it| it.meta.controller_id() == Some(object.id)).filter_map(|it| it.pod());
    let disrupted = pods.filter(|pod| pod.status.conditions.is_true(DISRUPTION_TARGET)).count();
    if disrupted > 0 && job.spec.pod_failure_policy.is_none() {
        vec![
            format!(
                "the cluster evicted or preempted {}, and each counts toward backoffLimit",
                count(disrupted, "pod")
            ),
            "a podFailurePolicy that ignores the condition DisruptionTarget leaves those out".into(),
        ]
    } else if job.spec.template.spec.restart_policy == RestartPolicy::OnFailure {
        vec![
            format!(
                "under restartPolicy OnFailure each restart counts toward backoffLimit, which is {}",
                job.spec.backoff_limit
            ),
            "the Job then deletes its pod, and the logs go with it; with restartPolicy: Never, failed pods are kept"
                .into(),
        ]
    } else {
        Vec::new()
    }
}

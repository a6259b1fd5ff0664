//! Jobs and CronJobs.

use super::{Fields, Fill, pod, template_labels};

pub fn job(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    if !spec.contains_key("parallelism") {
        spec.fill_absent("completions", 1);
    }
    spec.fill_absent("parallelism", 1);
    spec.fill_absent("backoffLimit", if spec.contains_key("backoffLimitPerIndex") { i32::MAX } else { 6 });
    spec.fill_absent("completionMode", "NonIndexed");
    spec.fill_absent("suspend", false);
    spec.fill_absent("manualSelector", false);
    let replacement = if spec.contains_key("podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
    spec.fill_absent("podReplacementPolicy", replacement);
    job_parts(spec);
    let labels = template_labels(spec)?;
    root.part("metadata")?.fill("labels", labels);
    Some(())
}

/// The template of a Job has a Job's own defaults filled in only when the Job is made.
pub fn cron_job(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill("concurrencyPolicy", "Allow");
    spec.fill_absent("suspend", false);
    spec.fill_absent("successfulJobsHistoryLimit", 3);
    spec.fill_absent("failedJobsHistoryLimit", 1);
    job_parts(spec.part("jobTemplate")?.part("spec")?)
}

fn job_parts(spec: &mut Fields) -> Option<()> {
    if let Some(policy) = spec.existing("podFailurePolicy") {
        for condition in policy.items("rules").flat_map(|rule| rule.items("onPodConditions")) {
            condition.fill("status", "True");
        }
    }
    pod::template(spec)
}

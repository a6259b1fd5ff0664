//! What a Job's `podFailurePolicy` makes of a failed pod (upstream: `matchPodFailurePolicy`).

use crate::api::{ExitCodes, FailureAction, FailureRule, Job, Object, Operator, Pod, Text, text};

/// The action of the first rule that the pod matches. With none, the failure counts.
pub fn action(job: &Job, pod: &Object) -> FailureAction {
    first_match(job, pod).map_or(FailureAction::Count, |(_, rule, _)| rule.action)
}

/// The message with which this pod fails its Job, if it does.
pub fn fails_job(job: &Job, pod: &Object) -> Option<Text> {
    let (place, _, what) = first_match(job, pod).filter(|(_, rule, _)| rule.action == FailureAction::FailJob)?;
    Some(text!("{what} matching FailJob rule at index {place}"))
}

/// The rule with its place, and what about the pod matches it.
fn first_match<'a>(job: &'a Job, object: &Object) -> Option<(usize, &'a FailureRule, String)> {
    let (rules, pod) = (&job.spec.pod_failure_policy.as_ref()?.rules, object.pod()?);
    let name = format!("{}/{}", object.namespace(), object.name());
    let matching = |rule: &FailureRule| match &rule.on_exit_codes {
        Some(codes) => {
            let (container, code) = matching_exit(codes, pod)?;
            Some(format!("Container {container} for pod {name} failed with exit code {code}"))
        }
        None => {
            let mut patterns = rule.on_pod_conditions.iter();
            let found =
                patterns.find(|it| pod.status.conditions.get(&it.name).map(|own| own.status) == Some(it.status));
            Some(format!("Pod {name} has condition {}", found?.name))
        }
    };
    rules.iter().enumerate().find_map(|(place, rule)| Some((place, rule, matching(rule)?)))
}

/// A container that exited with 0 never matches.
fn matching_exit<'a>(codes: &ExitCodes, pod: &'a Pod) -> Option<(&'a Text, i32)> {
    let statuses = pod.main_statuses().iter().chain(pod.init_statuses());
    let named = statuses.filter(|it| codes.container_name.as_ref().is_none_or(|name| *name == it.name));
    let mut exits = named.filter_map(|it| Some((&it.name, it.terminated()?.exit_code)));
    exits.find(|(_, code)| *code != 0 && codes.values.contains(code) == (codes.operator == Some(Operator::In)))
}

//! `restarting`: a pod that keeps being restarted, although its workload is not stuck.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{Kind, Object, Pod, human_duration},
    findings::{
        Code, Finding, Rule, RuleContext, Scope, Severity, condition,
        container::{ContainerFault, Trouble},
        story,
    },
    words::count,
    workloads::{Outcome, workload_of},
};

pub const IN_DUMP: Rule =
    Rule { code: Code::Restarting, severity: Severity::Warning, scope: Scope::Dump, check: in_dump };
pub const IN_RUN: Rule = Rule { scope: Scope::Run, check: in_run, ..IN_DUMP };

/// Pods that are ready at the moment of the dump, and have failed lately. A rare exit of no known cause is a note.
fn in_dump(cx: &RuleContext) -> Vec<Finding> {
    const LATELY: Duration = Duration::from_hours(1);
    const JUST_NOW: Duration = Duration::from_mins(15);
    first_of_each_workload(cx, |object, pod| {
        let restarted = pod.status.containers.iter().enumerate().filter(|(_, it)| it.restart_count > 0);
        let (place, status) = restarted.max_by_key(|(_, it)| it.last_state.as_ref().map(|it| it.finished_at))?;
        let exit = status.last_state.as_ref()?;
        let ago = Some(cx.ago(exit.finished_at?)).filter(|&it| pod.status.ready && it < LATELY)?;
        let fault = ContainerFault::of_last_exit(cx.now, object.id, place, status);
        let cause = match &fault.kind {
            Trouble::OutOfMemory => ", because it was OOMKilled".into(),
            Trouble::KilledBy { probe, .. } => format!(", because it failed its {} probe", probe.name()),
            _ => String::new(),
        };
        let (it, restarts) = (object.short_path(), count(status.restart_count, "restart"));
        let mut finding = IN_DUMP.finding(object, format!("{it} is ready now, but has had {restarts}{cause}"));
        if cause.is_empty() && (status.restart_count <= 2 || ago >= JUST_NOW) {
            finding.severity = Severity::Note;
        }
        finding.why.push(format!("{}, {} ago", status.describe_last_exit()?, human_duration(ago)));
        let failed_probe =
            cx.warnings(object.id).iter().rfind(|it| it.reason == "Unhealthy" && exit.killed_by.is_some());
        finding.why.extend(failed_probe.map(|it| condition::tell_event(cx, it)));
        finding.why.push("the forecast assumes that it stays up".into());
        let subject = workload_of(cx.server(), object.id).unwrap_or(object);
        if let Some(field) = fault.field(subject, pod) {
            finding.blame(cx, subject.id, &field);
        }
        finding.check.push(story::logs(object, place, true));
        Some(finding)
    })
}

fn in_run(cx: &RuleContext) -> Vec<Finding> {
    first_of_each_workload(cx, |object, pod| {
        let (place, status) = pod.status.containers.iter().enumerate().find(|(_, it)| it.restart_count > 1)?;
        let subject = workload_of(cx.server(), object.id).unwrap_or(object);
        let is_stuck =
            if subject.pod().is_some() { !pod.status.ready } else { cx.outcome(subject.id) == Outcome::Stuck };
        if cx.is_dumped(object) || is_stuck {
            return None;
        }
        let fault = ContainerFault::of_last_exit(cx.now, object.id, place, status);
        let (what, detail) = fault.describe(pod)?;
        let mut finding = IN_RUN.finding(subject, format!("{} {what}", object.short_path()));
        finding.why.extend(detail);
        finding.why.push(format!(
            "it {} {} by the end of the run",
            cx.tense("has had", "would have"),
            count(status.restart_count, "restart")
        ));
        if let Some(field) = fault.field(subject, pod) {
            finding.blame(cx, subject.id, &field);
        }
        finding.fixes.extend(fault.fix(cx, subject, pod));
        Some(finding)
    })
}

fn first_of_each_workload(cx: &RuleContext, check: impl Fn(&Object, &Pod) -> Option<Finding>) -> Vec<Finding> {
    let mut findings = BTreeMap::new();
    for object in cx.store().all(Kind::Pod).filter(|it| it.is_active_pod()) {
        let Some(pod) = object.pod().filter(|it| it.most_restarts() > 0) else { continue };
        let workload = workload_of(cx.server(), object.id).map_or(object.id, |it| it.id);
        if findings.get(&workload).is_none_or(|it: &Finding| it.severity == Severity::Note)
            && let Some(finding) = check(object, pod)
        {
            findings.insert(workload, finding);
        }
    }
    findings.into_values().collect()
}

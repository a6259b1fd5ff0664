//! `unhealthy`: a node, a volume or an object of any other kind whose own status reports trouble.
//!
//! Conditions have no common schema, so this goes by the names that controllers commonly give them.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{Condition, Kind, Object, Truth},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, condition, story},
    words::count,
};

pub const RULE: Rule = Rule { code: Code::Unhealthy, severity: Severity::Warning, scope: Scope::Dump, check };

/// The conditions that should be True.
const GOOD: [&str; 14] = [
    "Ready",
    "Available",
    "Healthy",
    "Synced",
    "Succeeded",
    "Established",
    "NamesAccepted",
    "Accepted",
    "Programmed",
    "ResolvedRefs",
    "Reconciled",
    "Released",
    "Admitted",
    "Valid",
];
/// How the conditions that should be False end.
const BAD: [&str; 13] = [
    "Degraded",
    "Failed",
    "Failure",
    "Failing",
    "Error",
    "Stalled",
    "Pressure",
    "Unavailable",
    "Unhealthy",
    "Problem",
    "Deadlock",
    "ReadonlyFilesystem",
    "InvalidSpec",
];
const BAD_PHASES: [&str; 5] = ["Degraded", "Failed", "Error", "Errored", "Lost"];
/// The phases of a controller that is still at work, or has been told to wait.
const BUSY_PHASES: [&str; 3] = ["Progressing", "Paused", "Suspended"];
/// An object that has not been ready for less than this may simply be starting.
const STARTING: Duration = Duration::from_secs(300);

fn check(cx: &RuleContext) -> Vec<Finding> {
    let kinds = [Kind::Node, Kind::PersistentVolume, Kind::PersistentVolumeClaim, Kind::Other];
    // A namespace has conditions only while it terminates, and `terminating` tells them.
    let objects = kinds.into_iter().flat_map(|kind| cx.store().all(kind)).filter(|it| !it.is_namespace());
    objects.filter_map(|object| of(cx, object, cx.dumped_json(object)?)).collect()
}

fn of(cx: &RuleContext, object: &Object, json: &Value) -> Option<Finding> {
    let status = &json["status"];
    // A Gateway API route has its conditions under each of its parents.
    let holders = [status].into_iter().chain(status["parents"].as_array().into_iter().flatten());
    let conditions =
        holders.filter_map(|it| it["conditions"].as_array()).flatten().filter_map(|it| Condition::deserialize(it).ok());
    let is_bad = |it: &Condition| BAD.iter().any(|ending| it.name.ends_with(ending)) && !it.name.starts_with("No");
    let (mut bad, mut unmet) = (Vec::new(), Vec::new());
    for condition in conditions {
        match condition.status {
            Truth::True if is_bad(&condition) => bad.push(condition),
            // `node-down` tells of a node that is not ready.
            Truth::False if GOOD.contains(&condition.name.as_str()) && object.node().is_none() => unmet.push(condition),
            _ => {}
        }
    }
    let phases =
        [&status["phase"], &status["state"], &status["health"]["status"]].map(|it| it.as_str().unwrap_or_default());
    let phase = phases.into_iter().find(|it| BAD_PHASES.iter().any(|bad| bad.eq_ignore_ascii_case(it)));
    let state = phase.map(|phase| format!("is {phase}")).or_else(|| {
        let first = bad.first().or(unmet.first())?;
        Some(format!("has {}={}", first.name, first.status))
    })?;
    let mut finding = RULE.finding(object, format!("{} {state}", object.short_path()));
    let message = [&status["message"], &status["health"]["message"]].into_iter().find_map(Value::as_str);
    finding.why.extend(message.filter(|it| !it.is_empty()).map(|it| format!("its status says: {it}")));
    finding.why.extend(bad.iter().chain(&unmet).take(3).map(|it| condition::tell(cx, it)));
    let event = cx.warnings(object.id).last();
    let is_news = |message: &str| finding.why.iter().all(|said| !said.contains(message.trim()));
    finding.why.extend(event.filter(|it| is_news(&it.message)).map(|it| condition::tell_event(cx, it)));
    if object.node().is_some() && bad.iter().any(|it| it.name.ends_with("Pressure")) {
        let pods = cx.store().pods_on(object.name()).filter(|it| it.0.is_active_pod()).count();
        finding.why.push(format!(
            "it takes no new pod, and its kubelet may evict pods; the dump has {} on it",
            count(pods, "pod")
        ));
    }
    let is_held = [&json["spec"]["suspend"], &json["spec"]["paused"]].contains(&&Value::Bool(true));
    let is_busy = phases.iter().any(|it| BUSY_PHASES.contains(it));
    let is_starting = unmet.iter().all(|it| cx.ago(it.since.max(object.meta.created)) < STARTING) && event.is_none();
    if phase.is_none() && bad.is_empty() && (is_held || is_busy || is_starting) {
        finding.severity = Severity::Note;
        finding.why.push("this may pass: it has only just changed, is paused, or is still being worked on".into());
    }
    finding.check.push(story::command("describe", object, &[]));
    Some(finding)
}

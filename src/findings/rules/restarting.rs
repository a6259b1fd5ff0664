//! `restarting`: a pod that is ready at this moment, and keeps failing.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::{Kind, human_duration},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, story},
    words::count,
    workloads::workload_of,
};

pub const RULE: Rule = Rule { code: Code::Restarting, severity: Severity::Warning, scope: Scope::Dump, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    const LATELY: Duration = Duration::from_secs(900);
    let mut by_workload = BTreeMap::new();
    for object in cx.store().all(Kind::Pod).filter(|it| it.is_active_pod()) {
        let Some(pod) = object.pod().filter(|it| it.status.ready && it.status.restarts > 2) else { continue };
        let Some((time, how)) = pod.last_failure().filter(|it| cx.now.start() - it.0 < LATELY) else { continue };
        let (restarts, ago) = (count(pod.status.restarts, "restart"), human_duration(cx.now.start() - time));
        let message = format!("{} is ready now, after {restarts}: {how}, {ago} ago", object.short_path());
        let mut finding = RULE.finding(object, message);
        finding.why.push("the forecast assumes that it stays up".into());
        finding.check.push(story::command("logs", object, &["--previous"]));
        by_workload.entry(workload_of(cx.server(), object.id).map_or(object.id, |it| it.id)).or_insert(finding);
    }
    by_workload.into_values().collect()
}

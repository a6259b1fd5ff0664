//! `helm-release`: a Helm release in a dump whose latest revision has failed, or was never finished.

use std::time::Duration;

use crate::{
    api::{Kind, StoredRelease, human_duration},
    findings::{Certainty, Code, Finding, Rule, RuleContext, Scope, Severity, story},
};

pub const RULE: Rule = Rule { code: Code::HelmRelease, severity: Severity::Warning, scope: Scope::Dump, check };

/// Helm's default timeout, which holds for its hooks and for its wait in turn.
const PATIENCE: Duration = Duration::from_mins(2 * 5);

fn check(cx: &RuleContext) -> Vec<Finding> {
    StoredRelease::all_among(cx.store().all(Kind::Other).map(|it| &**it)).iter().filter_map(|it| of(cx, it)).collect()
}

fn of(cx: &RuleContext, StoredRelease { namespace, name, revisions }: &StoredRelease) -> Option<Finding> {
    let is_good = |status: &str| ["deployed", "superseded"].contains(&status);
    let latest = revisions.last().filter(|it| !is_good(&it.status) && it.status != "uninstalled")?;
    let secret = cx.store().find_in_any_group("Secret", namespace, &latest.secret)?;
    let helm = |verb: &str, flags: &[&str]| story::line(verb, name, namespace, flags).replacen("kubectl", "helm", 1);
    let (number, status, age) = (latest.number, &latest.status, cx.ago(latest.created));
    let mut finding = RULE.finding(secret, format!("revision {number} of the Helm release {name} is {status}"));
    finding.check.push(helm("history", &[]));
    if status == "failed" {
        finding.why.push("Helm undoes nothing without --atomic, so what it had written by then is still there".into());
        return Some(finding);
    }
    finding.why.push("meanwhile Helm refuses each upgrade: another operation is in progress".into());
    if age < PATIENCE {
        (finding.severity, finding.certainty) = (Severity::Note, Certainty::Likely);
        finding.why.push(format!("it began only {} ago, so Helm may still be at work", human_duration(age)));
    } else {
        let good = revisions.iter().rfind(|it| is_good(&it.status));
        let way_out = good.map_or_else(|| helm("uninstall", &[]), |it| helm("rollback", &[&it.number.to_string()]));
        finding
            .why
            .push(format!("it began {} ago; if that Helm was killed, `{way_out}` clears it", human_duration(age)));
    }
    Some(finding)
}

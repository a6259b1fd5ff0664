//! `lost-requests`: requests to a Service that fail.
//!
//! Under the default traffic it is a note, unless the Service is left with no endpoint that works.

mod causes;
mod unreachable;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::findings::Certainty;
use crate::{
    api::{Id, Time, human_duration},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, Tried},
    math::traffic::Loss,
    scenario::Setting,
    simulation::ServiceTraffic,
    words::{count, list},
    workloads::workload_of,
};

pub const RULE: Rule = Rule { code: Code::LostRequests, severity: Severity::Error, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut findings = unreachable::check(cx);
    let mut unstated: BTreeMap<Vec<Loss>, Vec<ServiceTraffic>> = BTreeMap::new();
    for traffic in
        cx.now.traffic().filter(|it| it.failed_requests() > 0 || it.losses.ends_in_outage && !it.routes.is_empty())
    {
        if findings.iter().any(|it| it.subject == traffic.service.id) {
            continue;
        }
        let losses: Vec<Loss> = Loss::ALL.into_iter().filter(|&loss| traffic.failed(loss) > 0).collect();
        if answers_nothing(cx, &traffic) {
            findings.push(silent(cx, &traffic));
        } else if traffic.is_stated && !losses.is_empty() {
            let severity = if traffic.outage().is_zero() { Severity::Warning } else { Severity::Error };
            findings.push(Finding { severity, ..lost(cx, &[traffic]) });
        } else if losses.iter().any(|&it| it != Loss::NoEndpoint) {
            // Having no pod at all is `downtime`, or was meant.
            unstated.entry(losses).or_default().push(traffic);
        }
    }
    findings.extend(unstated.values().map(|group| Finding { severity: Severity::Note, ..lost(cx, group) }));
    findings
}

/// Whether it ends with ready endpoints, none of which will ever answer.
fn answers_nothing(cx: &RuleContext, traffic: &ServiceTraffic) -> bool {
    let lasting = || {
        traffic.routes.iter().filter(|(listing, route)| listing.until == Time::NEVER && route.during.end > i64::MAX / 4)
    };
    cx.store().get(traffic.service.id).is_some()
        && lasting().next().is_some()
        && lasting().all(|(_, it)| it.loss == Some(Loss::NotListening))
}

fn silent(cx: &RuleContext, traffic: &ServiceTraffic) -> Finding {
    let message = format!(
        "{} {} ready endpoints, but none of them answers",
        traffic.service.short_path(),
        cx.tense("has", "would have")
    );
    let mut finding = about(&[traffic], message);
    if let Some((listing, _)) = traffic.routes.last() {
        causes::not_listening(cx, traffic, listing).add_to(cx, &mut finding);
    }
    finding
}

fn about(group: &[&ServiceTraffic], message: String) -> Finding {
    let services = group.iter().map(|it| (it.service.meta.namespace.clone(), it.service.meta.name.clone())).collect();
    Finding { services, ..RULE.finding(&group[0].service, message) }
}

/// One finding for Services that lose requests in the same ways. The first speaks for all, and a fix is tried on all.
fn lost(cx: &RuleContext, group: &[ServiceTraffic]) -> Finding {
    let (first, names) = (&group[0], list(group.iter().map(|it| it.service.short_path())));
    let failed = count(group.iter().map(ServiceTraffic::failed_requests).sum::<u64>(), "request");
    let spells = || group.iter().flat_map(|it| &it.losses.spells).map(|it| &it.during);
    let time = |millis: Option<i64>| human_duration(Duration::from_millis(millis.unwrap_or(0) as u64));
    let (from, until) = (time(spells().map(|it| it.start).min()), time(spells().map(|it| it.end).max()));
    let message = format!("about {failed} to {names} {} between {from} and {until}", cx.tense("failed", "would fail"));
    let mut finding = about(&group.iter().collect::<Vec<_>>(), message);
    // The count rests on the model's inputs.
    finding.certainty = Certainty::Likely;
    let mut fixes: Vec<(String, Vec<Setting>)> = Vec::new();
    for loss in Loss::ALL.into_iter().filter(|&loss| first.failed(loss) > 0) {
        let mut explanations = group.iter().filter_map(|it| causes::explain(cx, it, loss));
        let Some(mut explanation) = explanations.next() else { continue };
        explanation.fix = merged(explanation.fix.into_iter().chain(explanations.filter_map(|it| it.fix)).collect());
        if first.failed(loss) < first.failed(Loss::NoEndpoint) {
            explanation.blame = None;
        }
        let lost: u64 = group.iter().map(|it| it.failed(loss)).sum();
        explanation.why[0] = format!("{} ({loss}): {}", count(lost, "request"), explanation.why[0]);
        fixes.extend(explanation.fix.clone());
        explanation.add_to(cx, &mut finding);
    }
    if fixes.len() > 1 {
        let (labels, settings): (Vec<_>, Vec<_>) = fixes.into_iter().unzip();
        finding.fixes.push(Fix::set(list(labels), settings.concat()));
    }
    finding
}

/// One fix that makes the changes of all.
fn merged(fixes: Vec<(String, Vec<Setting>)>) -> Option<(String, Vec<Setting>)> {
    let (labels, settings): (BTreeSet<String>, Vec<Vec<Setting>>) = fixes.into_iter().unzip();
    let first = labels.first()?;
    Some((
        if labels.len() == 1 { first.clone() } else { format!("{first}, fitted to each workload") },
        settings.concat(),
    ))
}

/// Says what a fix has made of the requests. `findings` are those of the run with the fix.
pub fn judge(tried: &mut Tried, finding: &Finding, after: &RuleContext, findings: &[Finding]) {
    let traffic: Vec<ServiceTraffic> =
        finding.services.iter().filter_map(|it| after.now.traffic_of(&it.0, &it.1)).collect();
    let pods = traffic.iter().flat_map(|it| &it.routes).map(|it| it.0.pod);
    let behind: BTreeSet<Id> = pods.filter_map(|pod| workload_of(after.server(), pod)).map(|it| it.id).collect();
    let is_harm = |it: &&Finding| match it.code {
        Code::Stuck => behind.contains(&it.subject),
        Code::LostRequests => {
            it.severity > Severity::Note && it.services.first().is_some_and(|it| finding.services.contains(it))
        }
        _ => false,
    };
    let failed: u64 = traffic.iter().map(ServiceTraffic::failed_requests).sum();
    let harm = findings.iter().rfind(is_harm).filter(|it| it.code == Code::Stuck || failed == 0);
    // What remains of a Service that was unreachable is the ordinary loss of a rollout.
    let was_unreachable = finding.short_message != finding.message;
    tried.works =
        harm.is_none() && (failed == 0 || was_unreachable && traffic.iter().all(|it| !it.losses.ends_in_outage));
    tried.result = match (harm, failed) {
        (Some(harm), _) => harm.short_message.clone(),
        (None, 0) => "no request fails".into(),
        (None, _) if tried.works => {
            format!("it has endpoints again, and about {} fail on the way", count(failed, "request"))
        }
        (None, _) => format!("about {} still fail", count(failed, "request")),
    };
}

//! `overlapping-runs`: a CronJob whose runs outlast its schedule, so that they pile up or are cut short.

use std::collections::BTreeMap;

use crate::{
    api::{ConcurrencyPolicy, Id, Kind, Object, Time, Uid, annotation::SCHEDULED_FOR, human_duration},
    apiserver::Tag,
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    words::count,
};

pub const RULE: Rule = Rule { code: Code::OverlappingRuns, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut runs: BTreeMap<Uid, Vec<&Object>> = BTreeMap::new();
    for job in cx.server().ever().filter(|it| it.built_in_kind() == Kind::Job && !is_made_by_hand(it)) {
        if let Some(owner) = job.meta.controller().filter(|owner| owner.kind == "CronJob") {
            runs.entry(owner.uid).or_default().push(job);
        }
    }
    if runs.is_empty() {
        return Vec::new();
    }
    runs.values().filter_map(|jobs| piled_up(cx, jobs)).chain(replaced(cx)).collect()
}

/// Before Kubernetes 1.28 a scheduled Job had no annotation either, and its name ends with its minute.
fn is_made_by_hand(job: &Object) -> bool {
    !job.meta.annotations.has(SCHEDULED_FOR)
        && job.name().rsplit('-').next().is_none_or(|it| it.parse::<u32>().is_err())
}

/// The most that ran at once in the part of the run that is judged.
fn most_at_once(cx: &RuleContext, jobs: &[&Object]) -> i64 {
    let from = cx.entries().first().filter(|_| cx.since > 0).map_or(cx.now.start(), |it| it.time);
    let mut edges: Vec<(Time, i64)> = Vec::new();
    for job in jobs {
        let ended = job.job().and_then(|it| it.status.ending()).map(|it| it.since).or(job.meta.deletion_timestamp);
        if ended.is_none_or(|time| time > from) {
            edges.extend([(job.meta.created, 1), (ended.unwrap_or(Time::NEVER), -1)]);
        }
    }
    edges.sort_unstable();
    let (mut running, mut most) = (0, 0);
    for (_, change) in edges {
        running += change;
        most = most.max(running);
    }
    most
}

fn piled_up(cx: &RuleContext, jobs: &[&Object]) -> Option<Finding> {
    let (most, last) = (Some(most_at_once(cx, jobs)).filter(|&most| most > 1)?, *jobs.last()?);
    let owner = last.meta.controller_id().and_then(|id| cx.server().known(id));
    let spec = owner.and_then(|it| it.cron_job()).map(|it| &it.spec);
    if spec.is_some_and(|it| it.concurrency_policy != ConcurrencyPolicy::Allow) {
        return None;
    }
    let (name, is_dumped) = (&last.meta.controller()?.name, cx.is_dumped(last));
    let message = format!("cronjob/{name} {} {most} Jobs running at once", if is_dumped { "has" } else { "had" });
    let mut finding = RULE.finding(owner.map_or(last, |it| it), message);
    if is_dumped && most == 2 {
        finding.severity = Severity::Note;
    }
    let ended = |job: &Object| job.job()?.status.ending().map(|it| it.since).or(job.meta.deletion_timestamp);
    let lasted = |job: &&&Object| ended(job).unwrap_or(cx.now.cluster.now()) - job.meta.created;
    let longest = jobs.iter().max_by_key(lasted)?;
    let verb = if ended(longest).is_some() { "took" } else { "has run for" };
    let schedule = spec.map(|it| format!(", and the schedule is \"{}\"", it.schedule)).unwrap_or_default();
    finding.why = vec![
        format!("{} {verb} {}{schedule}", longest.short_path(), human_duration(lasted(&longest))),
        "under concurrencyPolicy Allow, the default, a run starts although earlier ones have not ended".into(),
        "Forbid makes the next run wait, and Replace deletes the earlier one".into(),
    ];
    if let Some(owner) = owner {
        finding.blame(cx, owner.id, "spec.concurrencyPolicy");
        if !is_dumped {
            let fix = Fix::beforehand(owner, &[("spec.concurrencyPolicy", "Forbid")]);
            finding.fixes.push(fix.but("runs start late, and some are skipped"));
        }
    }
    Some(finding)
}

fn replaced(cx: &RuleContext) -> Vec<Finding> {
    let mut groups: BTreeMap<Id, Vec<_>> = BTreeMap::new();
    for entry in cx.entries().iter().filter(|it| it.kind.is_deletion() && it.why.tag == Some(Tag::Overrun)) {
        entry.author.into_iter().for_each(|cron_job| groups.entry(cron_job).or_default().push(entry));
    }
    let mut findings = Vec::new();
    for (cron_job, entries) in groups.iter().filter_map(|(&id, entries)| Some((cx.server().known(id)?, entries))) {
        let message = format!("{} deleted {} that had not ended", cron_job.short_path(), count(entries.len(), "Job"));
        let mut finding = RULE.finding(cron_job, message);
        finding.why = vec![
            story::tell(cx.now, entries[0]),
            "under Replace, a run that takes longer than the gap in the schedule never finishes".into(),
        ];
        finding.blame(cx, cron_job.id, "spec.concurrencyPolicy");
        let fix = Fix::beforehand(cron_job, &[("spec.concurrencyPolicy", "Forbid")]);
        finding.fixes.push(fix.but("runs start late, and some are skipped"));
        findings.push(finding);
    }
    findings
}

//! `missed-runs`: a CronJob that does not start its Jobs when they are due, or whose runs fail and leave nothing behind.

use std::time::Duration;

use rustc_hash::FxHashSet;

use crate::{
    api::{ConcurrencyPolicy, CronJob, Id, Kind, Object, Schedule, Time, human_duration},
    apiserver::Tag,
    findings::{Certainty, Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    words::count,
};

pub const IN_RUN: Rule = Rule { code: Code::MissedRuns, severity: Severity::Warning, scope: Scope::Run, check: in_run };
pub const IN_DUMP: Rule = Rule { scope: Scope::Dump, check: in_dump, ..IN_RUN };

/// The objects of a dump are not all listed in the same instant, so a run counts as missed only after this long.
const SLACK: Duration = Duration::from_secs(120);
const MOST_COUNTED: usize = 100;

/// A CronJob that is there now.
struct Subject<'a> {
    cx: &'a RuleContext<'a>,
    object: &'a Object,
    it: &'a CronJob,
    schedule: Schedule,
}

fn subjects<'a>(cx: &'a RuleContext<'a>) -> impl Iterator<Item = Subject<'a>> {
    cx.store().all(Kind::CronJob).filter(|it| !it.meta.is_deleting()).filter_map(move |object| {
        let it = object.cron_job()?;
        Some(Subject { cx, object, it, schedule: it.spec.parsed_schedule().ok()? })
    })
}

fn in_run(cx: &RuleContext) -> Vec<Finding> {
    if cx.store().count(Kind::CronJob) == 0 {
        return Vec::new();
    }
    let events = cx.server().recorded_events().iter().filter(|it| it.writes as usize >= cx.since);
    let delayed: FxHashSet<Id> = events.filter(|it| it.message.tag == Some(Tag::Overrun)).map(|it| it.object).collect();
    let one = |it: Subject| {
        let earlier = || (delayed.contains(&it.object.id) && !cx.is_dumped(it.object)).then(|| it.delayed_earlier());
        [it.cause().or_else(earlier), it.failed_unseen()]
    };
    subjects(cx).flat_map(one).flatten().collect()
}

fn in_dump(cx: &RuleContext) -> Vec<Finding> {
    subjects(cx).filter(|it| it.cause().is_none()).filter_map(|it| it.unexplained()).collect()
}

impl Subject<'_> {
    fn last_start(&self) -> Time {
        self.it.status.last_schedule_time.unwrap_or(self.object.meta.created)
    }

    /// How many times on the schedule have passed since the last run started. It stops counting after the hundredth.
    fn missed(&self) -> usize {
        let slack = if self.cx.is_dumped(self.object) { SLACK } else { Duration::ZERO };
        let end = self.cx.now.cluster.schedules_reached() - slack;
        let next = |time: &Time| self.schedule.next_after(*time).filter(|&next| next <= end);
        std::iter::successors(next(&self.last_start()), next).take(MOST_COUNTED + 1).count()
    }

    fn missed_in_words(&self) -> String {
        match self.missed() {
            ..=MOST_COUNTED => count(self.missed(), "run"),
            _ => format!("more than {MOST_COUNTED} runs"),
        }
    }

    fn finding(&self, what: &str, field: &str) -> Finding {
        let mut finding = IN_RUN.finding(self.object, format!("{} {what}", self.object.short_path()));
        finding.blame(self.cx, self.object.id, field);
        finding
    }

    /// What is known to keep it from starting a Job now.
    fn cause(&self) -> Option<Finding> {
        if self.it.spec.suspend {
            let mut finding = self.finding("is suspended, so it starts no Job", "spec.suspend");
            finding.severity = Severity::Note;
            if self.missed() > 0 && self.it.spec.starting_deadline_seconds.is_none() {
                let missed = self.missed_in_words();
                finding.why.push(format!("it has missed {missed}, and starts the latest as soon as it is resumed"));
            }
            return Some(finding);
        }
        if self.schedule.next_after(self.last_start()).is_none() {
            let what = format!("never starts a Job: no day fits its schedule \"{}\"", self.it.spec.schedule);
            return Some(self.finding(&what, "spec.schedule"));
        }
        if self.missed() == 0 { None } else { self.held_up().or_else(|| self.refused()) }
    }

    fn held_up(&self) -> Option<Finding> {
        let running =
            self.it.status.active.first().filter(|_| self.it.spec.concurrency_policy == ConcurrencyPolicy::Forbid)?;
        let job = self.cx.store().find(Kind::Job, self.object.namespace(), &running.name);
        if job.and_then(|it| it.job()).is_some_and(|it| it.status.ending().is_some()) {
            return None;
        }
        let what = format!("has not started {}, because job/{} has not ended", self.missed_in_words(), running.name);
        let mut finding = self.finding(&what, "spec.concurrencyPolicy");
        if self.missed() == 1 {
            finding.severity = Severity::Note;
        }
        let lasted = self.cx.now.cluster.now() - job.map_or(self.last_start(), |it| it.meta.created);
        finding.why = vec![
            format!(
                "that Job has run for {}, and the schedule is \"{}\"",
                human_duration(lasted),
                self.it.spec.schedule
            ),
            "under concurrencyPolicy Forbid no run starts until the last one has ended".into(),
        ];
        if !self.it.spec.job_template.spec.rest.contains_key("activeDeadlineSeconds") {
            finding.why.push("the Job has no activeDeadlineSeconds, so one run that hangs stops all later ones".into());
        }
        if let Some(job) = job.filter(|it| self.cx.is_dumped(it)) {
            finding.check.push(story::command("logs", job, &[]));
            finding.fixes.push(Fix::run([story::command("delete", job, &[])]).but("the work of that run is not done"));
        }
        Some(finding)
    }

    fn refused(&self) -> Option<Finding> {
        let event = self.cx.warnings(self.object.id).iter().rfind(|it| it.reason == "FailedCreate")?;
        let what = format!("has missed {}, because the API server refuses its Job", self.missed_in_words());
        let why = vec![event.message.clone()];
        (event.last > self.last_start()).then(|| Finding { why, ..self.finding(&what, "spec.jobTemplate") })
    }

    fn delayed_earlier(&self) -> Finding {
        let mut finding = self.finding("could not start every run on time", "spec.concurrencyPolicy");
        finding.severity = Severity::Note;
        finding.why = vec![
            "under concurrencyPolicy Forbid no run starts until the last one has ended".into(),
            match self.it.spec.starting_deadline_seconds {
                Some(deadline) => {
                    format!("a run that is more than {deadline}s late is skipped, by startingDeadlineSeconds")
                }
                None => "then the latest run that is due starts late, and any before it are skipped".into(),
            },
        ];
        finding
    }

    /// Runs are missing from a dump, and nothing in it says why.
    fn unexplained(&self) -> Option<Finding> {
        let (spec, missed) = (&self.it.spec, Some(self.missed()).filter(|&missed| missed > 0)?);
        let ago = human_duration(self.cx.now.start() - self.last_start());
        let what = format!("has started no Job for {ago}, and has missed {}", self.missed_in_words());
        let field =
            if spec.starting_deadline_seconds.is_some() { "spec.startingDeadlineSeconds" } else { "spec.schedule" };
        let mut finding = Finding { certainty: Certainty::Likely, ..self.finding(&what, field) };
        // Without a time zone, the schedule follows a clock that may be half a day from UTC.
        if missed == 1 && (spec.concurrency_policy == ConcurrencyPolicy::Forbid || spec.time_zone.is_none()) {
            finding.severity = Severity::Note;
        }
        let zone = spec.time_zone.as_deref().unwrap_or("UTC, unless the control plane has another time zone");
        finding.why.push(format!("its schedule is \"{}\" in {zone}", spec.schedule));
        finding.why.extend(self.cx.warnings(self.object.id).last().map(|it| format!("{}: {}", it.reason, it.message)));
        finding.why.push(match spec.starting_deadline_seconds {
            Some(deadline) => {
                format!("a run that cannot start within {deadline}s is skipped, by startingDeadlineSeconds")
            }
            None => "a working controller would start the latest at once, so it may be down or its Jobs refused".into(),
        });
        finding.check.push(story::command("describe", self.object, &[]));
        Some(finding)
    }

    /// The last run has not succeeded, and its Job has been deleted, so that no other finding tells of it.
    fn failed_unseen(&self) -> Option<Finding> {
        let (cx, CronJob { spec, status }) = (self.cx, self.it);
        let started = status
            .last_schedule_time
            .filter(|&it| status.active.is_empty() && Some(it) > status.last_successful_time)?;
        let is_last_run = |it: &Object| it.meta.controller_id() == Some(self.object.id) && it.meta.created >= started;
        if cx.store().controlled(self.object.id, Kind::Job).any(|it| is_last_run(it)) {
            return None;
        }
        let time_to_live = spec.job_template.spec.rest.get("ttlSecondsAfterFinished").and_then(|it| it.as_i64());
        let (cause, certainty) = match cx.server().ever().find(|it| is_last_run(it)).and_then(|it| it.job()) {
            Some(job) => (job.status.ending().filter(|it| it.name == "Failed")?.message.to_string(), Certainty::Proven),
            // A Job that goes at once may go before the controller has seen it succeed.
            None if time_to_live == Some(0) => return None,
            None => match status.last_successful_time {
                Some(time) => {
                    (format!("its last success was {} ago", human_duration(cx.now.start() - time)), Certainty::Likely)
                }
                None if spec.failed_jobs_history_limit == 0 => ("no run has ever succeeded".into(), Certainty::Likely),
                None => return None,
            },
        };
        let mut finding = self.finding("did not succeed in its last run", "spec.failedJobsHistoryLimit");
        (finding.code, finding.certainty, finding.why) = (Code::Failed, certainty, vec![cause]);
        if spec.failed_jobs_history_limit == 0 {
            finding
                .why
                .push("failedJobsHistoryLimit is 0, so a failed Job is deleted at once, with its pods and logs".into());
        } else if let Some(seconds) = time_to_live {
            finding.why.push(format!(
                "ttlSecondsAfterFinished deletes a Job {seconds}s after its end, with its pods and logs"
            ));
            finding.blame(cx, self.object.id, "spec.jobTemplate.spec.ttlSecondsAfterFinished");
        }
        finding.check.extend(cx.is_dumped(self.object).then(|| story::command("describe", self.object, &[])));
        Some(finding)
    }
}

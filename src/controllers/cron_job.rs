//! The CronJob controller: it starts a Job for the latest time that has passed, and deletes old Jobs.

use std::sync::Arc;

use crate::{
    api::{
        ApiError, ConcurrencyPolicy, CronJobSpec, CronJobStatus, Id, JobReference, Kind, Object, Schedule, Time,
        annotation::SCHEDULED_FOR, seconds, unless_gone,
    },
    apiserver::{Deletion, Named, Tag, Why, why},
    runtime::{Context, Controller},
};

pub const NAME: &str = "cronjob-controller";

/// Past this many missed times the controller warns. It starts the latest all the same.
const MANY_MISSED: u32 = 100;

#[derive(Clone)]
pub struct CronJobs;

impl Controller for CronJobs {
    fn name(&self) -> &'static str {
        NAME
    }

    fn watches(&self) -> &'static [&'static str] {
        &["CronJob", "Job"]
    }

    /// Upstream: `syncCronJob`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some((object, cron_job)) = cx.store().get(key).and_then(|it| Some((it, it.cron_job()?))) else {
            return Ok(());
        };
        let jobs = cx.store().controlled(key, Kind::Job).cloned().collect();
        let mut sync = Sync { cx, object, spec: &cron_job.spec, status: cron_job.status.clone(), jobs };
        sync.follow_jobs();
        let result = sync.trim_history().and_then(|()| sync.follow_schedule());
        let status = sync.status;
        if status != cron_job.status {
            let why = why!("it has {} active {Job|Jobs}", status.active.len());
            cx.put_status(object, why, |it| it.edit_cron_job(|it| it.status = status))?;
        }
        result
    }
}

/// One sync of one CronJob.
struct Sync<'a, 'cx> {
    cx: &'a mut Context<'cx>,
    object: &'a Object,
    spec: &'a CronJobSpec,
    status: CronJobStatus,
    jobs: Vec<Arc<Object>>,
}

impl Sync<'_, '_> {
    /// Takes the Jobs that have ended or gone off the active list. A Job that was made by hand is never on it.
    fn follow_jobs(&mut self) {
        let id = self.object.id;
        let lists = |status: &CronJobStatus, job: &Object| status.active.iter().any(|it| it.uid == job.meta.uid);
        for (object, job) in self.jobs.iter().filter_map(|it| Some((it, it.job()?))) {
            let is_listed = lists(&self.status, object);
            if let Some(ending) = job.status.ending() {
                self.status.last_successful_time = self.status.last_successful_time.max(job.status.completion_time);
                if is_listed {
                    self.status.active.retain(|it| it.uid != object.meta.uid);
                    let message = why!("Saw completed job: {}, condition: {}", Named(object.id), &ending.name);
                    self.cx.event(id, "SawCompletedJob", message);
                }
            } else if !is_listed && !self.live_status().is_some_and(|it| lists(it, object)) {
                let message = why!("Saw a job that the controller did not create or forgot: {}", Named(object.id));
                self.cx.warn(id, "UnexpectedJob", message);
            }
        }
        for listed in self.status.active.clone() {
            if self.live_job(&listed.name).is_none() && self.jobs.iter().all(|it| it.meta.uid != listed.uid) {
                self.cx.event(id, "MissingJob", why!("Active job went missing: {}", &listed.name));
                self.status.active.retain(|it| *it != listed);
            }
        }
    }

    fn live_status(&self) -> Option<&CronJobStatus> {
        Some(&self.cx.server().store().get(self.object.id)?.cron_job()?.status)
    }

    fn live_job(&self, name: &str) -> Option<Arc<Object>> {
        self.cx.server().store().find(Kind::Job, self.object.namespace(), name).cloned()
    }

    /// Upstream: `cleanupFinishedJobs`.
    fn trim_history(&mut self) -> Result<(), ApiError> {
        for (ending, field, limit) in [
            ("Complete", "successfulJobsHistoryLimit", self.spec.successful_jobs_history_limit),
            ("Failed", "failedJobsHistoryLimit", self.spec.failed_jobs_history_limit),
        ] {
            let mut ended = self.jobs.clone();
            ended.retain(|it| it.conditions().is_some_and(|it| it.is_true(ending)));
            ended.sort_by_key(|it| (it.job().and_then(|job| job.status.start_time), it.meta.name.clone()));
            for job in &ended[..ended.len().saturating_sub(limit.max(0) as usize)] {
                let rule = "{} has {} such {Job|Jobs}, and {} is {}, so the oldest is deleted";
                self.delete(job, why!(rule, self.object.id, ended.len(), field, limit))?;
            }
        }
        Ok(())
    }

    fn delete(&mut self, job: &Object, why: Why) -> Result<(), ApiError> {
        if unless_gone(self.cx.remove(job.id, Deletion::default(), why))?.is_some() {
            self.cx.event(self.object.id, "SuccessfulDelete", why!("Deleted job {}", Named(job.id)));
        }
        self.status.active.retain(|it| it.uid != job.meta.uid);
        Ok(())
    }

    fn follow_schedule(&mut self) -> Result<(), ApiError> {
        let id = self.object.id;
        if self.object.meta.is_deleting() {
            return Ok(());
        }
        if self.spec.suspend {
            self.cx.waits(why!("it is suspended"));
            return Ok(());
        }
        let schedule = match self.spec.parsed_schedule() {
            Ok(schedule) => schedule,
            Err(fault) => {
                let message = why!("unparseable schedule: \"{}\" : {}", &self.spec.schedule, fault);
                self.cx.warn(id, "UnparseableSchedule", message);
                return Ok(());
            }
        };
        let now = self.cx.schedules_reached();
        let last = self.status.last_schedule_time.unwrap_or(self.object.meta.created);
        let latest = latest_between(&schedule, last, now);
        if let Some(next) = schedule.next_after(latest.map_or(last, |(time, _)| time)) {
            self.cx.requeue_on_schedule(if next > now {
                next
            } else {
                schedule.next_after(now).unwrap_or(Time::NEVER)
            });
        }
        let earliest = self.spec.starting_deadline_seconds.map_or(last, |it| last.max(self.cx.now() - seconds(it)));
        let Some((due, missed)) = latest_between(&schedule, earliest, now) else { return Ok(()) };
        if missed > MANY_MISSED {
            let message =
                "too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check clock skew";
            self.cx.warn(id, "TooManyMissedTimes", why!(message));
        }
        self.start(due)
    }

    /// Starts the Job for one time on the schedule, if the concurrency policy lets it.
    fn start(&mut self, due: Time) -> Result<(), ApiError> {
        let (id, running) = (self.object.id, self.status.active.len());
        // The name tells the minute, so that no minute gets two Jobs.
        let name = format!("{}-{}", self.object.name(), due.millis() / 60_000);
        if self.status.active.iter().any(|it| it.name == name) {
            return Ok(());
        }
        match self.spec.concurrency_policy {
            ConcurrencyPolicy::Forbid if running > 0 => {
                let message = "Not starting job because prior execution is running and concurrency policy is Forbid";
                self.cx.event(id, "JobAlreadyActive", why!(message).tagged(Tag::Overrun));
                let rule = "a run is due, but job/{} has not ended, and concurrencyPolicy is Forbid";
                self.cx.waits(why!(rule, &self.status.active[0].name));
                return Ok(());
            }
            ConcurrencyPolicy::Replace => {
                for job in self.status.active.iter().filter_map(|it| self.live_job(&it.name)).collect::<Vec<_>>() {
                    let why = why!("the next run of {} is due, and its concurrencyPolicy is Replace", id);
                    self.delete(&job, why.tagged(Tag::Overrun))?;
                }
            }
            _ => {}
        }
        let job = match self.live_job(&name) {
            // An earlier sync made it, and its status was not written.
            Some(job) if job.meta.controller_id() == Some(id) => job,
            Some(_) => return Ok(()),
            None => self.create(&name, due)?,
        };
        self.status.active.push(JobReference::to(&job));
        self.status.last_schedule_time = Some(due);
        Ok(())
    }

    fn create(&mut self, name: &str, due: Time) -> Result<Arc<Object>, ApiError> {
        let (id, schedule, late) = (self.object.id, &self.spec.schedule, self.cx.now() - due);
        let why = match self.status.active.len() {
            0 if late.as_secs() > 0 => {
                why!("{} has the schedule \"{}\", and this run was due {} ago", id, schedule, late)
            }
            0 => why!("{} has the schedule \"{}\"", id, schedule),
            running => why!(
                "{} has the schedule \"{}\"; {} earlier {Job still runs|Jobs still run}, and concurrencyPolicy is Allow",
                id,
                schedule,
                running
            ),
        };
        let manifest = self.spec.job_template.manifest(self.object, name, (SCHEDULED_FOR, &due.to_string()));
        let created = self.cx.post_manifest(manifest, why);
        match &created {
            Ok(job) => self.cx.event(id, "SuccessfulCreate", why!("Created job {}", Named(job.id))),
            Err(error) => {
                self.cx.warn(id, "FailedCreate", why!("Error creating job: {}", error.to_string()));
                self.cx.waits(why!("the API server refuses its Job: {}", error));
            }
        }
        created
    }
}

/// The last time on a schedule that is after `earliest` and not after `now`, and about how many there are.
///
/// It takes the gap between the first two to be usual, and looks only at the last few (upstream: `mostRecentScheduleTime`).
fn latest_between(schedule: &Schedule, earliest: Time, now: Time) -> Option<(Time, u32)> {
    let next = |time: &Time| schedule.next_after(*time).filter(|&next| next <= now);
    let first = next(&earliest)?;
    let Some(second) = next(&first) else { return Some((first, 1)) };
    let gap = second - first;
    let gaps = u32::try_from((now - first).as_secs() / gap.as_secs().max(1)).ok()?;
    let latest = std::iter::successors(next(&(first + gap * gaps.saturating_sub(1))), next).last()?;
    Some((latest, gaps.saturating_add(1)))
}

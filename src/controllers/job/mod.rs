//! The Job controller: it runs pods until enough have succeeded, too many have failed, or time is up.
//!
//! It learns of its pods a second late, and counts each exactly once by holding it with a finalizer.

mod back_off;
mod counting;
mod ending;
mod failure_policy;
mod indexed;
mod managing;
mod time_to_live;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};

use self::{back_off::BackOff, counting::PodCounts};
use super::{
    claiming::{claim, possible_adopters},
    expectations::Expectations,
};
use crate::{
    api::{ApiError, Id, Job, Kind, Object},
    runtime::{Change, Context, Controller, Queue},
};

pub use self::time_to_live::TimeToLive;

/// Changes to pods and to a Job's status are gathered for this long (upstream: `SyncJobBatchPeriod`).
const BATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Jobs {
    expectations: Expectations,
    back_offs: FxHashMap<Id, BackOff>,
    /// For each Job, the pods that still run or have yet to be counted.
    uncounted_pods: FxHashMap<Id, BTreeSet<Id>>,
    /// The Jobs that may have a pod to adopt or release.
    needs_claiming: FxHashSet<Id>,
}

impl Controller for Jobs {
    fn name(&self) -> &'static str {
        "job-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Job", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        match change.object.built_in_kind() {
            Kind::Job => self.observe_job(change, queue),
            _ => self.observe_pod(change, queue),
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else { return Ok(()) };
        match object.job() {
            Some(job) if job.status.ending().is_none() => self.sync(cx, object, job),
            Some(_) => Ok(()),
            None => counting::release_orphan(cx, object),
        }
    }
}

impl Jobs {
    fn observe_job(&mut self, change: &Change, queue: &mut Queue) {
        let id = change.object.id;
        self.expectations.observe(change);
        if change.removed || change.object.job().is_some_and(|job| job.status.ending().is_some()) {
            self.back_offs.remove(&id);
            for pod in self.uncounted_pods.remove(&id).into_iter().flatten() {
                queue.wake(pod);
            }
        } else if change.alters(|it| it.meta.generation) {
            self.needs_claiming.insert(id);
            queue.wake(id);
        } else {
            queue.wake_after(id, BATCH);
        }
    }

    fn observe_pod(&mut self, change: &Change, queue: &mut Queue) {
        let (pod, tracked) = (change.object, counting::is_tracked(change.object));
        if !tracked && queue.store.count(Kind::Job) == 0 {
            return;
        }
        let job_of = |pod: &Object| pod.meta.controller().filter(|owner| owner.kind == "Job").and_then(|it| it.id);
        let (earlier, job) = (change.before.and_then(job_of), job_of(pod));
        if let Some(earlier) = earlier {
            self.uncounted_pods.entry(earlier).or_default().remove(&pod.id);
            queue.wake_after(earlier, BATCH);
        }
        if let Some(job) = job {
            self.expectations.observe(change);
            if !change.removed && (tracked || pod.pod().is_some_and(|pod| !pod.is_finished())) {
                self.uncounted_pods.entry(job).or_default().insert(pod.id);
            }
            if change.before.is_some_and(|before| before.meta.labels != pod.meta.labels) {
                self.needs_claiming.insert(job);
            }
            queue.wake_after(job, BATCH);
        }
        for adopter in possible_adopters(change, queue, Kind::Job) {
            self.needs_claiming.insert(adopter.id);
            queue.wake_after(adopter.id, BATCH);
        }
        if tracked && counting::is_orphan(queue.store, pod) {
            queue.wake(pod.id);
        }
    }

    /// Upstream: `syncJob`.
    fn sync(&mut self, cx: &mut Context, object: &Object, job: &Job) -> Result<(), ApiError> {
        // With a stale Job in the cache, its counters would make it run pods that are not needed.
        if cx.server().store().get(object.id).is_none_or(|it| it.meta.resource_version != object.meta.resource_version)
        {
            cx.requeue_after(BATCH);
            return Ok(());
        }
        let pods = self.pods(cx, object)?;
        let mut counts = PodCounts::take(cx, job, pods);
        let back_off = self.back_offs.get(&object.id).copied().unwrap_or_default().after(&counts);
        let mut status = job.status.clone();
        if !job.spec.suspend {
            status.start_time.get_or_insert(cx.now().stored());
        }
        status.active = counts.active.len() as i64;

        let mut interim = ending::early_interim_condition(cx, job, &status, &counts);
        let mut managed = Ok(());
        if let Some(interim) = &interim {
            managing::stop_all(cx, &mut self.expectations, object, job, interim, &mut counts)?;
            status.active = 0;
        } else {
            let manages = self.expectations.are_met(object.id, cx.now()) && !object.meta.is_deleting();
            if manages {
                managed = managing::manage(cx, &mut self.expectations, object, job, back_off, &mut counts, &mut status);
            }
            interim = ending::success(cx, job, &status, &counts);
            if manages && interim.is_none() {
                ending::note_suspension(cx, object.id, job, &mut status);
            }
        }
        counting::record(cx, object, job, status, &counts, interim)?;
        self.back_offs.insert(object.id, back_off);
        managed
    }

    fn pods(&mut self, cx: &mut Context, job: &Object) -> Result<Vec<Arc<Object>>, ApiError> {
        if self.needs_claiming.contains(&job.id) {
            let claimed = claim(cx, job, Kind::Pod)?;
            counting::track(cx, job, &claimed)?;
            self.needs_claiming.remove(&job.id);
            return Ok(claimed);
        }
        Ok(self
            .uncounted_pods
            .get(&job.id)
            .into_iter()
            .flatten()
            .filter_map(|&pod| cx.store().get(pod).cloned())
            .collect())
    }
}

//! What a controller can do during one reconcile. Every write takes its reason.

use std::{sync::Arc, time::Duration};

use super::{ActiveFaults, Process, ProcessLog, calendar::Calendar, trace::Attempt};
use crate::{
    api::{ApiError, Id, Object, StatusReason, Time},
    apiserver::{
        Actor, ApiServer, Cause, Deletion, EntryId, Goal, Payload, Purpose, RecordedEvent, Span, Store, Verb, Why,
        WriteResult, conflict,
    },
};

/// A controller's cache, its client and its timers, for the length of one reconcile.
pub struct Context<'a> {
    pub(super) store: &'a Store,
    pub(super) server: &'a mut ApiServer,
    pub(super) processes: &'a mut ProcessLog,
    pub(super) calendar: &'a mut Calendar,
    pub(super) name: &'static str,
    pub(super) actor: Actor,
    pub(super) key: Id,
    pub(super) trigger: Option<EntryId>,
    pub(super) faults: &'a ActiveFaults,
    pub(super) may_crash: bool,
    /// What its writes work toward, if not the goal of its key.
    pub(super) goal: Option<Goal>,
    pub(super) outcome: &'a mut Outcome,
}

/// What a reconcile leaves for the engine to do.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    pub timers: Vec<Requeue>,
    pub waits: Option<Why>,
    /// A fault killed the controller half-way.
    pub crashed: bool,
    /// Its writes, if it is traced.
    pub attempts: Option<Vec<Attempt>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Requeue {
    pub key: Id,
    pub delay: Duration,
    /// It is one of a series that has no end.
    pub periodic: bool,
}

impl<'a> Context<'a> {
    /// The controller's cache. It does not change during a reconcile, not even by the controller's own writes.
    pub(crate) fn store(&self) -> &'a Store {
        self.store
    }

    /// The API server, for the few reads that the real controllers make past their caches.
    pub(crate) fn server(&self) -> &ApiServer {
        self.server
    }

    pub(crate) fn now(&self) -> Time {
        self.server.now
    }

    pub(crate) fn requeue_at(&mut self, time: Time) {
        self.requeue_after(time - self.now());
    }

    /// The same for a time on a schedule. It does not keep a run going, and may never come.
    pub(crate) fn requeue_on_schedule(&mut self, time: Time) {
        if let Actor::Controller(worker) = self.actor {
            self.calendar.add(time, worker, self.key);
        }
    }

    /// The present, or the moment at which the run stopped following schedules.
    pub(crate) fn schedules_reached(&self) -> Time {
        self.calendar.reached(self.now())
    }

    /// Asks for another of this controller's keys to be reconciled.
    pub(crate) fn wake_after(&mut self, key: Id, delay: Duration) {
        self.outcome.timers.push(Requeue { key, delay, periodic: false });
    }

    /// Says what keeps this key from going on. It stands until the next reconcile, for `why` and findings to show.
    pub(crate) fn waits(&mut self, why: Why) {
        self.outcome.waits = Some(why);
    }

    /// Puts the following writes down to whoever last set the goal of another object.
    pub(crate) fn blame(&mut self, id: Id) {
        self.goal = Some(self.server.goal(id));
    }

    /// Puts the following writes down to whoever last changed this key's template.
    pub(crate) fn blame_template(&mut self) {
        self.goal = Some(self.server.disturbance(self.key).unwrap_or(self.server.template_goal(self.key)));
    }

    /// Goes back to the default: an outside change that is still unanswered, or else this key's goal.
    pub(crate) fn blame_key(&mut self) {
        self.goal = None;
    }

    /// Whether `a` was given its present goal after `b`.
    pub(crate) fn has_newer_goal(&self, a: Id, b: Id) -> bool {
        self.server.goal(a).entry > self.server.goal(b).entry
    }

    /// For a kubelet: says what a container's application does.
    pub(crate) fn report_process(&mut self, pod: Id, process: Process) {
        self.processes.report(pod, process);
    }

    /// For a kubelet: says that nothing of a pod runs any more.
    pub(crate) fn end_processes(&mut self, pod: Id) {
        self.processes.end(pod, self.now());
    }

    /// One of `0..options`, for a tie.
    pub(crate) fn pick(&mut self, options: usize) -> usize {
        self.server.chooser.pick(Purpose::Ties, options)
    }

    pub(crate) fn draw(&mut self, span: Span) -> Duration {
        self.server.chooser.within(Purpose::Timings, span)
    }

    pub(crate) fn event(&mut self, about: Id, reason: &'static str, message: Why) {
        self.record(about, false, reason, message);
    }

    pub(crate) fn warn(&mut self, about: Id, reason: &'static str, message: Why) {
        self.record(about, true, reason, message);
    }

    fn record(&mut self, object: Id, warning: bool, reason: &'static str, message: Why) {
        let recorded = RecordedEvent {
            time: self.now(),
            object,
            warning,
            reason,
            source: self.name,
            message,
            step: self.goal().step,
            writes: self.server.journal.len() as u32,
        };
        self.server.recorded_events.push(recorded);
    }

    /// Creates an object. With no name, it gets one from `generate_name`.
    pub(crate) fn post(&mut self, object: Object, why: Why) -> WriteResult {
        self.send(why, |server, cause| server.create(object, cause))
    }

    /// Creates an object that has yet to get its defaults.
    pub(crate) fn post_manifest(&mut self, manifest: serde_json::Value, why: Why) -> WriteResult {
        let request = Verb::Create(Payload::Json(manifest)).into();
        self.send(why, |server, cause| server.handle(request, cause).map(|response| response.object))
    }

    /// Writes a changed copy of what was read. It is refused if the object has changed since.
    pub(crate) fn put(&mut self, read: &Object, why: Why, edit: impl FnOnce(&mut Object)) -> WriteResult {
        self.put_part(read, false, why, edit)
    }

    /// The same through the status subresource, which leaves the generation alone.
    pub(crate) fn put_status(&mut self, read: &Object, why: Why, edit: impl FnOnce(&mut Object)) -> WriteResult {
        self.put_part(read, true, why, edit)
    }

    fn put_part(&mut self, read: &Object, status_only: bool, why: Why, edit: impl FnOnce(&mut Object)) -> WriteResult {
        let mut object = read.clone();
        edit(&mut object);
        if self.server.chooser.happens(self.faults.conflicts) {
            return Err(conflict(read));
        }
        self.send(why, |server, cause| server.update(object, status_only, cause))
    }

    /// Changes whatever version the server has, so it cannot conflict.
    pub(crate) fn patch(&mut self, id: Id, why: Why, edit: impl FnOnce(&mut Object)) -> WriteResult {
        let mut object = Object::clone(self.server.current(id)?);
        edit(&mut object);
        self.send(why, |server, cause| server.update(object, false, cause))
    }

    /// Deletes an object. That it has already gone is an error with the reason `NotFound`.
    pub(crate) fn remove(&mut self, id: Id, deletion: Deletion, why: Why) -> WriteResult {
        self.send(why, |server, cause| server.delete(id, deletion, cause))
    }

    fn goal(&self) -> Goal {
        self.goal.or_else(|| self.server.disturbance(self.key)).unwrap_or(self.server.goal(self.key))
    }

    /// Makes one request, through whatever faults this controller suffers.
    pub(super) fn send(
        &mut self,
        why: Why,
        request: impl FnOnce(&mut ApiServer, Cause) -> WriteResult,
    ) -> Result<Arc<Object>, ApiError> {
        let chooser = &mut self.server.chooser;
        self.outcome.crashed = self.outcome.crashed || self.may_crash && chooser.happens(self.faults.restarts);
        if self.outcome.crashed || chooser.happens(self.faults.failures) {
            return Err(ApiError::new(StatusReason::InternalError, "Internal error occurred: injected failure"));
        }
        let unanswered = chooser.happens(self.faults.lost_replies);
        let goal = self.goal();
        let written =
            request(self.server, Cause { actor: self.actor, author: Some(self.key), why, goal, trigger: self.trigger });
        if unanswered {
            Err(ApiError::new(StatusReason::Timeout, "Timeout: request did not complete within the allotted timeout"))
        } else {
            written
        }
    }
}

//! The work of one instant: what comes next, and one reconcile.

use super::{Choice, Cluster, Due, Sync, Work};
use crate::{
    api::StatusReason,
    apiserver::{Actor, Purpose, why},
    runtime::{
        Context, Timers,
        context::Requeue,
        trace::{Activity, Record, Unseen},
    },
};

impl Cluster {
    /// Whether nothing more happens at this instant.
    pub fn is_settled(&self) -> bool {
        self.due.is_empty() && self.queue.is_empty() && self.last.is_empty()
    }

    /// The different pieces of work that could come next, the default first. Empty while timers come first.
    pub fn choices(&self) -> Vec<Choice> {
        let mut choices: Vec<Choice> = Vec::new();
        for (place, work) in self.queue.iter().enumerate().filter(|_| self.due.is_empty()) {
            let (worker, key) = match *work {
                Work::Deliver(informer) => (self.informers[informer].reader, None),
                Work::Sync(worker, key) => (Some(worker), Some(key)),
            };
            let controller = worker.map(|worker| self.workers[usize::from(worker)].name);
            if key.is_some() || !choices.iter().any(|other| other.key.is_none() && other.controller == controller) {
                choices.push(Choice { controller, key, place });
            }
        }
        choices
    }

    /// Moves one of the present [choices](Self::choices) to the front of the queue.
    pub fn prefer(&mut self, choice: Choice) {
        if let Some(work) = self.queue.remove(choice.place) {
            self.queue.push_front(work);
        }
    }

    /// Does one piece of this instant's work. Returns false if there is none.
    pub fn work(&mut self) -> bool {
        if let Some(due) = self.due.pop_front() {
            self.take_effect(due);
            return true;
        }
        let place = if self.shuffled { self.server.chooser.pick(Purpose::Order, self.queue.len()) } else { 0 };
        match self.queue.swap_remove_front(place) {
            Some(Work::Deliver(informer)) => self.deliver(informer),
            Some(Work::Sync(index, key)) => {
                let worker = &mut self.workers[usize::from(index)];
                if worker.faults.stopped {
                    worker.held.push(key);
                } else {
                    let trigger = worker.waiting.remove(key).flatten();
                    self.sync(Sync { worker: index, key, trigger });
                }
            }
            None => match self.last.pop_front() {
                Some(sync) => self.enqueue(sync),
                None => return false,
            },
        }
        true
    }

    fn take_effect(&mut self, due: Due) {
        match due {
            Due::Arrival(informer) => self.queue.push_back(Work::Deliver(informer)),
            Due::Sync(sync) => {
                let worker = &self.workers[usize::from(sync.worker)];
                match worker.options.timers {
                    Timers::First if !worker.faults.stopped => self.sync(sync),
                    Timers::Last => self.last.push_back(sync),
                    _ => self.enqueue(sync),
                }
            }
        }
    }

    pub(super) fn enqueue(&mut self, Sync { worker, key, trigger }: Sync) {
        let waiting = &mut self.workers[usize::from(worker)].waiting;
        match waiting.get(key) {
            None => self.queue.push_back(Work::Sync(worker, key)),
            // News from others explains a sync better than the echo of the controller's own write.
            Some(first) => {
                let entry = first.and_then(|id| self.server.journal.get(id));
                if entry.is_some_and(|entry| entry.actor != Actor::Controller(worker)) {
                    return;
                }
            }
        }
        waiting.insert(key, trigger);
    }

    fn sync(&mut self, sync: Sync) {
        let worker = &mut self.workers[usize::from(sync.worker)];
        let mut outcome = std::mem::take(&mut self.outcome);
        let cache = &self.informers[worker.informer].store;
        let unseen = worker.is_traced.then(|| Unseen::all(&self.server, cache, |object| worker.watches(object)));
        outcome.attempts = worker.is_traced.then(Vec::new);
        worker.reconciles += 1;
        let mut context = Context {
            may_crash: worker.may_restart(self.server.now),
            store: cache,
            server: &mut self.server,
            processes: &mut self.processes,
            calendar: &mut self.calendar,
            name: worker.name,
            actor: Actor::Controller(sync.worker),
            key: sync.key,
            trigger: sync.trigger,
            faults: &worker.faults,
            goal: None,
            outcome: &mut outcome,
        };
        let result = worker.controller.reconcile(sync.key, &mut context);
        if let Some(trace) = &mut self.trace
            && let Some((unseen, writes)) = unseen.zip(outcome.attempts.take())
        {
            let activity = Activity::Reconcile { key: sync.key, trigger: sync.trigger, error: result.clone().err() };
            trace.push(Record { unseen, writes, ..Record::new(self.server.now, worker.name, activity) });
        }
        match result {
            Ok(()) => worker.succeeded(sync.key),
            Err(error) => {
                // A refusal may last for ever; a conflict or a fault passes.
                let periodic = worker.options.retries.is_none()
                    && matches!(
                        error.status_reason(),
                        StatusReason::Forbidden | StatusReason::AlreadyExists | StatusReason::Invalid
                    );
                outcome.timers.extend(worker.back_off(sync.key, self.server.now).map(|delay| Requeue {
                    key: sync.key,
                    delay,
                    periodic,
                }));
                if worker.dropped.contains(&sync.key) && !worker.is_retrying(sync.key) {
                    let rule = "{} has run out of retries, and does nothing until something changes: {}";
                    outcome.waits.get_or_insert(why!(rule, worker.name, error.to_string()));
                }
                worker.failed(sync.key, error);
            }
        }
        worker.effort +=
            u64::from(!self.server.outbox.is_empty() || outcome.timers.iter().any(|timer| !timer.periodic));
        match outcome.waits.take() {
            Some(why) => drop(worker.waits.insert(sync.key, why)),
            None => drop(worker.waits.remove(sync.key)),
        }
        self.publish();
        if std::mem::take(&mut outcome.crashed) {
            outcome.timers.clear();
            self.restart(sync.worker);
        }
        for Requeue { key, delay, periodic } in outcome.timers.drain(..) {
            self.schedule(Sync { key, ..sync }, delay, periodic);
        }
        self.outcome = outcome;
    }

    /// Starts a controller afresh. As the real ones do, it fills its cache before it does any work.
    fn restart(&mut self, index: u8) {
        let worker = &mut self.workers[usize::from(index)];
        worker.restart(self.server.now);
        if let Some(trace) = self.trace.as_mut().filter(|_| worker.is_traced) {
            trace.push(Record::new(self.server.now, worker.name, Activity::Killed));
        }
        std::mem::take(&mut worker.timers).values().for_each(|&slot| self.timer_queue.cancel(slot));
        let informer = worker.informer;
        (self.informers[informer].store, self.informers[informer].audiences) = Default::default();
        self.relist(informer, true);
        while !self.informers[informer].arrived.is_empty() {
            self.deliver(informer);
        }
    }
}

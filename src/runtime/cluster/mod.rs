//! A whole control plane as a value: clone it, and the copy runs on from there.

mod inspect;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{
    ActiveFaults, Change, Context, Controller, ProcessLog, Queue, QueueOptions, Timers,
    calendar::Calendar,
    context::{Outcome, Requeue},
    informer::Informer,
    timer_queue::TimerQueue,
    trace::{Activity, Record, Trace, Unseen},
    worker::Worker,
};
use crate::{
    api::{Id, Kind, Object, StatusReason, Time, Version},
    apiserver::{Actor, ApiServer, Client, EntryId, Presence, Purpose, Store, Why, Write, why},
};

#[derive(Clone)]
pub struct Cluster {
    server: ApiServer,
    processes: ProcessLog,
    workers: Vec<Worker>,
    informers: Vec<Informer>,
    timer_queue: TimerQueue<Timer>,
    calendar: Calendar,
    /// Timers of this instant, which take effect before the queue moves.
    due: VecDeque<Due>,
    /// One queue for deliveries and syncs alike. No controller has priority.
    queue: VecDeque<Work>,
    /// Syncs that wait for the queue to be empty.
    last: VecDeque<Sync>,
    /// Take work in an order that the seed draws, and not first in, first out.
    pub shuffled: bool,
    /// Every write, for a subscriber to take, if there is one.
    pub tap: Option<Vec<Write>>,
    /// What the controllers under test have seen and done, if that is being kept.
    pub trace: Option<Trace>,
    /// Kept between calls only to save allocations.
    wakes: Vec<(Id, Duration)>,
    outcome: Outcome,
}

#[derive(Clone, Copy, Debug)]
struct Sync {
    worker: u8,
    key: Id,
    trigger: Option<EntryId>,
}

#[derive(Clone, Debug)]
enum Timer {
    Sync(Sync),
    Arrival { informer: usize, connection: u32, write: Write },
}

#[derive(Clone, Copy, Debug)]
enum Due {
    Sync(Sync),
    Arrival(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Work {
    /// The next write that has arrived on a informer. Whatever the order of work, a informer's writes keep theirs.
    Deliver(usize),
    Sync(u8, Id),
}

/// A piece of work that could come next: a sync of one controller and key, or else a delivery to a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// For a delivery, the controller whose own cache it goes to, or `None` for the shared one.
    pub controller: Option<&'static str>,
    pub key: Option<Id>,
    place: usize,
}

impl Cluster {
    pub fn new(seed: u64, start: Time) -> Self {
        Self {
            server: ApiServer::new(seed, start),
            processes: ProcessLog::default(),
            workers: Vec::new(),
            informers: vec![Informer::default()],
            timer_queue: TimerQueue::new(),
            calendar: Calendar::default(),
            due: VecDeque::new(),
            queue: VecDeque::new(),
            last: VecDeque::new(),
            shuffled: false,
            tap: None,
            trace: None,
            wakes: Vec::new(),
            outcome: Outcome::default(),
        }
    }

    /// Adds a controller, in the place of any other of its name. Do so before the first write.
    pub fn add(&mut self, controller: impl Controller, options: QueueOptions) {
        let worker = Worker::new(controller, options);
        match self.workers.iter_mut().find(|other| other.name == worker.name) {
            Some(other) => *other = worker,
            None => self.workers.push(worker),
        }
    }

    pub fn server(&self) -> &ApiServer {
        &self.server
    }

    /// Serves the API versions of this release of Kubernetes, and no retired ones.
    pub fn serve_version(&mut self, version: Version) {
        self.server.registry.version = Some(version);
    }

    pub fn processes(&self) -> &ProcessLog {
        &self.processes
    }

    /// What decides whether an object that a pod needs, and that is not stored, is missing.
    pub fn presence_mut(&mut self) -> &mut Presence {
        &mut self.server.presence
    }

    pub fn store(&self) -> &Store {
        &self.server.store
    }

    pub fn now(&self) -> Time {
        self.server.now
    }

    pub fn controllers(&self) -> impl Iterator<Item = (&'static str, &ActiveFaults)> {
        self.workers.iter().map(|worker| (worker.name, &worker.faults))
    }

    pub fn actor_name(&self, actor: Actor) -> &'static str {
        match actor {
            Actor::Start => "start",
            Actor::Step(_) => "user",
            Actor::Fault => "fault",
            Actor::Controller(worker) => self.workers[usize::from(worker)].name,
        }
    }

    /// What the controllers of an object say that it waits for.
    pub fn waits(&self, id: Id) -> impl Iterator<Item = &Why> {
        self.workers.iter().filter_map(move |worker| worker.waits.get(id))
    }

    /// Makes requests from outside the control plane.
    pub fn with_client<T>(&mut self, actor: Actor, requests: impl FnOnce(&mut Client) -> T) -> T {
        let result = requests(&mut Client {
            server: &mut self.server,
            actor,
            author: None,
            why: why!(""),
            field_manager: Default::default(),
            dry_run: false,
        });
        self.publish();
        result
    }

    /// One of `0..options`, for a fault that picks its victim.
    pub fn pick(&mut self, options: usize) -> usize {
        self.server.chooser.pick(Purpose::Faults, options)
    }

    /// Clears the journal and events after warm-up, so that writes made during setup are not reported.
    pub fn begin(&mut self) {
        self.server.forget();
        self.server.last_activity = self.server.now;
        self.workers.iter_mut().for_each(|worker| worker.reconciles = 0);
    }

    /// Keeps a trace of this controller from now on.
    pub fn start_tracing(&mut self, name: &str) {
        self.trace.get_or_insert_default();
        self.workers.iter_mut().filter(|worker| worker.name == name).for_each(|worker| worker.is_traced = true);
    }

    /// Drops the journal, the events and the pods that have gone.
    pub fn forget(&mut self) {
        self.server.forget();
        self.processes.keep_only(|pod| self.server.store.get(pod).is_some());
    }

    pub fn forget_all_but(&mut self, writes: usize) {
        self.server.forget_all_but(writes);
    }

    /// Changes what is wrong with a controller, if there is one of this name.
    pub fn inject_fault(&mut self, name: &str, change: impl FnOnce(&mut ActiveFaults)) {
        let Some(index) = self.workers.iter().position(|worker| worker.name == name) else { return };
        let worker = &mut self.workers[index];
        let was_broken = worker.faults.watch_broken;
        change(&mut worker.faults);
        if worker.informer == 0 && worker.faults.needs_own_informer() {
            worker.informer = self.informers.len();
            let mut own = self.informers[0].clone();
            own.reader = Some(index as u8);
            self.queue.extend(own.arrived.iter().map(|_| Work::Deliver(worker.informer)));
            self.informers.push(own);
            self.informers.iter_mut().for_each(|informer| informer.audiences = Default::default());
        }
        if !worker.faults.stopped {
            self.queue.extend(worker.held.drain(..).map(|key| Work::Sync(index as u8, key)));
        }
        if was_broken && !worker.faults.watch_broken {
            let informer = worker.informer;
            self.relist(informer, false);
        }
    }

    /// Shows a controller every object again, as its informers do every few hours.
    pub fn resync(&mut self, name: &str) {
        if let Some(informer) =
            self.workers.iter().find(|worker| worker.name == name && worker.informer != 0).map(|it| it.informer)
        {
            self.relist(informer, true);
        }
    }

    fn relist(&mut self, informer: usize, resync: bool) {
        let server = &self.server;
        let write = |object: &Arc<Object>, removed| {
            let entry = server.history(object.id).next().map_or(server.journal.next_id(), |entry| entry.id);
            Write { entry, object: object.clone(), removed }
        };
        self.informers[informer].relist(&server.store, resync, write);
        self.queue.extend(self.informers[informer].arrived.iter().map(|_| Work::Deliver(informer)));
    }

    /// Lets every cache catch up before any controller works, as when a control plane starts.
    pub fn fill_caches(&mut self) {
        for informer in 0..self.informers.len() {
            while !self.informers[informer].arrived.is_empty() {
                self.deliver(informer);
            }
        }
        self.queue.retain(|work| matches!(work, Work::Sync(..)));
    }

    /// Whether nothing more happens at this instant.
    pub fn is_settled(&self) -> bool {
        self.due.is_empty() && self.queue.is_empty() && self.last.is_empty()
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timer_queue.next_time().into_iter().chain(self.calendar.next_time()).min()
    }

    /// The present, or the moment at which the run stopped following schedules.
    pub fn schedules_reached(&self) -> Time {
        self.calendar.reached(self.server.now)
    }

    /// Lets CronJobs fall due, or keeps them from it so that a run can end.
    pub fn follow_schedules(&mut self, follows: bool) {
        self.calendar.set_running(follows, self.server.now);
    }

    /// If every timer belongs to something that goes on for ever: whether all their periods are shorter than `lull`.
    pub fn only_periodic(&self, lull: Duration) -> Option<bool> {
        self.timer_queue.only_periodic(lull)
    }

    /// When something was last created, deleted or given another spec.
    pub fn last_activity(&self) -> Time {
        self.server.last_activity
    }

    /// Moves the clock, at most to the next timer. The cluster must have settled.
    pub fn advance(&mut self, to: Time) {
        self.leap(to.min(self.next_timer().unwrap_or(to)));
    }

    /// Moves the clock, and lets the timers that it passes run late.
    pub fn leap(&mut self, to: Time) {
        self.server.now = to.max(self.now());
        while let Some(timer) = self.timer_queue.pop_due(self.server.now) {
            match timer {
                Timer::Sync(sync) => {
                    self.workers[usize::from(sync.worker)].timers.remove(sync.key);
                    self.due.push_back(Due::Sync(sync));
                }
                Timer::Arrival { informer, connection, write } if connection == self.informers[informer].connection => {
                    self.informers[informer].arrived.push_back(write);
                    self.due.push_back(Due::Arrival(informer));
                }
                Timer::Arrival { .. } => {}
            }
        }
        while let Some((worker, key)) = self.calendar.pop_due(self.server.now) {
            self.due.push_back(Due::Sync(Sync { worker, key, trigger: None }));
        }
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

    fn enqueue(&mut self, Sync { worker, key, trigger }: Sync) {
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

    fn schedule(&mut self, sync: Sync, delay: Duration, periodic: bool) {
        let time = self.server.now + delay;
        if time == self.server.now {
            return self.enqueue(sync);
        }
        let timers = &mut self.workers[usize::from(sync.worker)].timers;
        if timers.get(sync.key).is_none_or(|&(set_for, _)| time < set_for) {
            let slot = self.timer_queue.add(time, Timer::Sync(sync), periodic.then_some(delay));
            if let Some(replaced) = timers.insert(sync.key, slot) {
                self.timer_queue.cancel(replaced);
            }
        }
    }

    fn deliver(&mut self, informer: usize) {
        let Some(Write { entry, object, removed }) = self.informers[informer].arrived.pop_front() else { return };
        let before = self.informers[informer].store.put(object.id, (!removed).then_some(&object));
        let (change, kind) = (Change { before: before.as_deref(), object: &object, removed }, object.built_in_kind());
        let mut wakes = std::mem::take(&mut self.wakes);
        let audience = self.take_audience(informer, kind, before.is_none() || removed);
        for &index in &audience {
            let worker = &mut self.workers[usize::from(index)];
            if kind == Kind::Other && !worker.watches(&object) {
                continue;
            }
            if removed {
                worker.waits.remove(object.id);
                worker.timers.remove(object.id).into_iter().for_each(|slot| self.timer_queue.cancel(slot));
            }
            let mut queue = Queue { store: &self.informers[informer].store, now: self.server.now, wakes: &mut wakes };
            worker.controller.observe(&change, &mut queue);
            for &(key, delay) in &wakes {
                self.schedule(Sync { worker: index, key, trigger: Some(entry) }, delay, false);
            }
            wakes.clear();
        }
        (self.wakes, self.informers[informer].audiences[kind as usize]) = (wakes, Some(audience));
    }

    /// The controllers on a informer that listen to a kind. The first of a kind to come, or the last to go, changes that.
    fn take_audience(&mut self, informer: usize, kind: Kind, came_or_went: bool) -> Vec<u8> {
        let Informer { store, audiences, .. } = &mut self.informers[informer];
        if came_or_went && store.count(kind) <= 1 {
            *audiences = Default::default();
        }
        audiences[kind as usize].take().unwrap_or_else(|| {
            let listens = |worker: &Worker| worker.informer == informer && worker.listens_to(kind, store);
            (0..).zip(&self.workers).filter(|(_, worker)| listens(worker)).map(|(index, _)| index).collect()
        })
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

    /// Sends the latest writes down every watch.
    fn publish(&mut self) {
        for write in self.server.outbox.drain(..) {
            for (index, informer) in self.informers.iter_mut().enumerate() {
                let (now, faults) = (self.server.now, informer.reader.map(|it| &self.workers[usize::from(it)].faults));
                let arrival = match faults {
                    Some(faults) if faults.watch_broken => continue,
                    Some(faults) => {
                        informer.arrival(write.object.built_in_kind(), now, faults, &mut self.server.chooser)
                    }
                    None => now,
                };
                if arrival > now {
                    self.timer_queue.add(
                        arrival,
                        Timer::Arrival { informer: index, connection: informer.connection, write: write.clone() },
                        None,
                    );
                } else {
                    informer.arrived.push_back(write.clone());
                    self.queue.push_back(Work::Deliver(index));
                }
            }
            self.tap.iter_mut().for_each(|tap| tap.push(write.clone()));
        }
    }
}

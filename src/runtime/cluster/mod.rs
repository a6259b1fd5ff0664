//! A whole control plane as a value: clone it, and the copy runs on from there.

mod clock;
mod inspect;
mod watches;
mod work;

use std::{collections::VecDeque, time::Duration};

use super::{
    ActiveFaults, Controller, ProcessLog, QueueOptions, calendar::Calendar, context::Outcome, informer::Informer,
    timer_queue::TimerQueue, trace::Trace, worker::Worker,
};
use crate::{
    api::{Id, Time, Version},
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
}

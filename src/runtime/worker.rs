//! One running controller: its work queue, its back-off and the faults that it suffers.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Controller, controller::Boxed, timer_queue::Slot};
use crate::{
    api::{ApiError, Id, Kind, Object, Time},
    apiserver::{EntryId, IdMap, Span, Store, Why},
};

/// Where in an instant a controller's timers take effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timers {
    /// The sync joins the queue.
    #[default]
    Queued,
    /// The sync runs before any in the queue: what the kubelet reports has already happened.
    First,
    /// The sync runs once the queue is empty, as a process does that polls on a clock of its own.
    Last,
}

/// How a controller's queue behaves.
#[derive(Clone, Copy, Debug)]
pub struct QueueOptions {
    pub timers: Timers,
    /// The wait after one failed sync. It doubles with each further one.
    pub first_retry: Duration,
    pub longest_retry: Duration,
    /// After this many retries a key is dropped until something wakes it.
    pub retries: Option<u32>,
    /// While its cache holds nothing of the kind that it reconciles, it is shown no change to any other.
    pub skip_while_idle: bool,
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self {
            timers: Timers::Queued,
            first_retry: Duration::from_millis(5),
            longest_retry: Duration::from_secs(1000),
            retries: None,
            skip_while_idle: false,
        }
    }
}

/// What is wrong with a controller now. Chances are percentages, drawn for each write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ActiveFaults {
    /// It sees every change this late.
    pub latency: Span,
    /// The same, on top, as a fault.
    pub staleness: Span,
    /// The same again, and changes of different kinds may overtake each other.
    pub reordering: Span,
    /// It does no work; its keys wait.
    pub stopped: bool,
    /// Its watch is broken. When that ends it lists everything afresh.
    pub watch_broken: bool,
    pub conflicts: u8,
    pub failures: u8,
    /// The write happens, and is reported as failed.
    pub lost_replies: u8,
    /// It dies just before the write, and starts again with nothing in memory.
    pub restarts: u8,
}

impl ActiveFaults {
    pub(super) fn needs_own_informer(&self) -> bool {
        self.watch_broken
            || self.restarts > 0
            || [self.latency, self.staleness, self.reordering] != [Span::default(); 3]
    }
}

#[derive(Clone)]
pub(super) struct Worker {
    pub name: &'static str,
    pub controller: Box<dyn Boxed>,
    pub pristine: Box<dyn Boxed>,
    pub options: QueueOptions,
    pub faults: ActiveFaults,
    pub informer: usize,
    /// The keys in the queue, each with the write that woke it.
    pub waiting: IdMap<Option<EntryId>>,
    /// Keys whose turn came while it was stopped.
    pub held: Vec<Id>,
    pub timers: IdMap<Slot>,
    /// What each key said that it waits for.
    pub waits: IdMap<Why>,
    /// How many of its reconciles have written, failed or asked for another that is not periodic.
    pub effort: u64,
    /// How many reconciles it has done since the start of the run.
    pub reconciles: u64,
    /// Its reconciles go into the cluster's trace.
    pub is_traced: bool,
    pub last_error: Option<(Id, ApiError)>,
    pub has_had_conflict: bool,
    /// The keys that it has given up on, until something wakes them.
    pub dropped: FxHashSet<Id>,
    failures: FxHashMap<Id, u32>,
    /// When its bucket of retries is full again.
    bucket_full_at: Time,
    /// When it last restarted, and how often in that instant.
    restarted: (Time, u8),
    pub watched: &'static [&'static str],
    watched_kinds: u32,
    /// The kind that it reconciles, if it [skip_while_idle](QueueOptions::skip_while_idle).
    alarm: Option<Kind>,
}

impl Worker {
    pub fn new(controller: impl Controller, options: QueueOptions) -> Self {
        let watched = controller.watches();
        Self {
            name: controller.name(),
            pristine: Box::new(controller.clone()),
            controller: Box::new(controller),
            options,
            faults: ActiveFaults::default(),
            informer: 0,
            waiting: IdMap::default(),
            held: Vec::new(),
            timers: IdMap::default(),
            waits: IdMap::default(),
            effort: 0,
            reconciles: 0,
            is_traced: false,
            last_error: None,
            has_had_conflict: false,
            dropped: FxHashSet::default(),
            failures: FxHashMap::default(),
            bucket_full_at: Time::default(),
            restarted: Default::default(),
            watched,
            alarm: watched.first().filter(|_| options.skip_while_idle).map(|kind| Kind::named(kind)),
            watched_kinds: watched
                .iter()
                .fold(0, |bits, &kind| bits | if kind == "*" { !0 } else { 1 << Kind::named(kind) as u32 }),
        }
    }

    /// Whether some changes of this kind are for it, given what its cache holds.
    pub fn listens_to(&self, kind: Kind, cache: &Store) -> bool {
        self.watched_kinds & 1 << kind as u32 != 0 && self.alarm.is_none_or(|own| own == kind || cache.count(own) > 0)
    }

    /// Tells apart the kinds that [`Kind::Other`] lumps together.
    pub fn watches(&self, object: &Object) -> bool {
        self.watched.iter().any(|&kind| kind == "*" || kind == object.kind())
    }

    pub fn succeeded(&mut self, key: Id) {
        if self.last_error.is_some() {
            self.failures.remove(&key);
            self.dropped.remove(&key);
        }
    }

    pub fn failed(&mut self, key: Id, error: ApiError) {
        self.has_had_conflict |= error.is_conflict();
        self.last_error = Some((key, error));
    }

    pub fn is_retrying(&self, key: Id) -> bool {
        self.failures.contains_key(&key)
    }

    /// How many failures in a row its keys have had between them.
    pub fn retries(&self) -> u32 {
        self.failures.values().sum()
    }

    /// How long until a key whose sync failed is tried again, if it is (upstream: `DefaultControllerRateLimiter`).
    pub fn back_off(&mut self, key: Id, now: Time) -> Option<Duration> {
        const BURST: u32 = 100;
        const REFILL: Duration = Duration::from_millis(100);
        let failures = self.failures.entry(key).or_default();
        if self.options.retries.is_some_and(|retries| *failures >= retries) {
            self.failures.remove(&key);
            self.dropped.insert(key);
            return None;
        }
        let doubled = self.options.first_retry.saturating_mul(1 << (*failures).min(30)).min(self.options.longest_retry);
        *failures += 1;
        self.bucket_full_at = self.bucket_full_at.max(now) + REFILL;
        Some(doubled.max(self.bucket_full_at - (now + BURST * REFILL)))
    }

    /// A restart takes no time, so without a bound a controller could restart for ever within one instant.
    pub fn may_restart(&self, now: Time) -> bool {
        const MOST_IN_AN_INSTANT: u8 = 10;
        self.restarted != (now, MOST_IN_AN_INSTANT)
    }

    pub fn restart(&mut self, now: Time) {
        self.restarted = (now, if self.restarted.0 == now { self.restarted.1 + 1 } else { 1 });
        self.controller = self.pristine.clone();
        self.failures.clear();
    }
}

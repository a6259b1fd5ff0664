//! What lies between the server and an operator under test: the faults that it suffers, and the signs that it is at work.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::{Duration, Instant},
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    selection::Selection,
    watch_cache::{Cursor, Version, WatchCache},
};
use crate::{
    api::{ApiError, StatusReason, Text, Time},
    apiserver::{
        Actor, ApiServer, Chooser,
        rest::{Method, Target, Write},
    },
    runtime::{
        ActiveFaults, Informer,
        trace::{Activity, Record, Trace, Unseen},
    },
    simulation::extensions::OPERATOR,
};

/// A restart takes no simulated time, so without a bound it could go on for ever.
const MOST_KILLS_IN_AN_INSTANT: u8 = 2;
/// No retry is waited for that is due later than this.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

pub struct Link {
    pub actor: Actor,
    pub faults: ActiveFaults,
    /// A fault has befallen this process, so it may rightly have exited.
    pub has_suffered: bool,
    /// A fault has decided that the process dies. Until it has, none of its writes happens.
    pub must_die: bool,
    pub has_connected: bool,
    /// When it last did or was told something new, on the real clock.
    pub last_activity: Instant,
    /// How many requests it has made again since then.
    pub repeats: u32,
    /// How many of its writes have changed something, other than an Event or a Lease.
    pub changes: usize,
    /// The changes that are on their way to it: when each arrives, its version and its kind.
    arrivals: BTreeSet<(Time, u64, Text)>,
    /// The versions of those that have arrived, and that wait for their [turn](Self::take_turn).
    pub held: BTreeSet<u64>,
    /// How often its watches have been broken. One that is older than the last time ends with 410.
    pub breaks: u32,
    /// How often it has been killed. The watches of an earlier process may seem open for a while.
    pub deaths: u32,
    pub trace: Trace,
    /// Its watches. One that has ended stays until another takes its place.
    subscriptions: Vec<Rc<Subscription>>,
    /// The requests since it was last told something. To repeat one is to retry or to poll, which may never end.
    requests: FxHashSet<String>,
    /// For each write that failed when it was last tried: when that was, and how long after the try before.
    failing: FxHashMap<String, (Instant, Duration)>,
    kills: (Time, u8),
    informer: Informer,
    /// Its own, since the number of requests is not the same in every run, and must not change the cluster's draws.
    chooser: Chooser,
}

/// What one watch is about, and how far it has come. The watch has a clone for as long as it is open.
pub struct Subscription {
    pub target: Target,
    pub selection: Selection,
    pub cursor: Cursor,
    /// [`Link::breaks`] and [`Link::deaths`] at its start.
    pub breaks: u32,
    pub deaths: u32,
}

fn is_open(subscription: &Rc<Subscription>) -> bool {
    Rc::strong_count(subscription) > 1
}

/// What becomes of a write.
pub enum Fate {
    Answered,
    Refused(ApiError),
    /// It happens, and this is the reply.
    Unanswered(ApiError),
}

impl Link {
    pub fn new(actor: Actor, seed: u64) -> Self {
        Self {
            actor,
            faults: ActiveFaults::default(),
            has_suffered: false,
            must_die: false,
            has_connected: false,
            last_activity: Instant::now(),
            repeats: 0,
            changes: 0,
            arrivals: BTreeSet::new(),
            held: BTreeSet::new(),
            breaks: 0,
            deaths: 0,
            trace: Trace::default(),
            subscriptions: Vec::new(),
            requests: FxHashSet::default(),
            failing: FxHashMap::default(),
            kills: Default::default(),
            informer: Informer::default(),
            chooser: Chooser::new(seed),
        }
    }

    /// A new process takes the place of the last one.
    pub fn reconnect(&mut self, now: Time) {
        (self.has_connected, self.has_suffered, self.must_die) = (false, false, false);
        self.failing.clear();
        self.stir();
        self.note(now, Activity::Started);
    }

    pub fn note(&mut self, now: Time, activity: Activity) {
        self.trace.push(Record::new(now, OPERATOR, activity));
    }

    pub fn subscribe(&mut self, subscription: Subscription) -> Rc<Subscription> {
        let is_replaced = |it: &Rc<Subscription>| !is_open(it) && it.target.path() == subscription.target.path();
        if let Some(place) = self.subscriptions.iter().position(is_replaced) {
            self.subscriptions.remove(place);
        }
        let subscription = Rc::new(subscription);
        self.subscriptions.push(subscription.clone());
        subscription
    }

    pub fn has_watches(&self) -> bool {
        self.subscriptions.iter().any(is_open)
    }

    /// Whether a watch has ended, and no other has taken its place yet.
    pub fn misses_a_watch(&self) -> bool {
        !self.subscriptions.iter().all(is_open)
    }

    pub fn forget_ended_watches(&mut self) {
        self.subscriptions.retain(is_open);
    }

    /// A list brings the cache of a watch that has ended up to date.
    pub fn note_list(&mut self, target: &Target, found: usize, version: u64, now: Time) {
        for ended in self.subscriptions.iter().filter(|it| !is_open(it) && it.target.path() == target.path()) {
            ended.cursor.set(version);
        }
        self.note(now, Activity::Listed { resource: target.resource.plural.to_string(), found });
    }

    /// The objects that have changed in a way that its watches have yet to tell it.
    pub fn unseen(&self, cache: &mut WatchCache, server: &ApiServer) -> Vec<Unseen> {
        let mut seen = BTreeMap::new();
        for watch in self.subscriptions.iter().filter(|it| !it.target.resource.is_event()) {
            for change in cache.of(&watch.target.resource).since(watch.cursor.get()).into_iter().flatten() {
                let before = change.before.as_ref().filter(|it| watch.selection.matches(it));
                if before.is_some() || watch.selection.matches(&change.after) {
                    seen.entry(change.after.object.id).or_insert(before.map(|it| it.number()));
                }
            }
        }
        seen.into_iter().filter_map(|(object, version)| Unseen::of(server, object, version)).collect()
    }

    /// Whether it is under no fault. It may have a latency.
    pub fn is_healthy(&self) -> bool {
        self.faults == ActiveFaults { latency: self.faults.latency, ..ActiveFaults::default() }
    }

    /// Whether it has yet to hear of some change, or to get some write done.
    pub fn is_behind(&self) -> bool {
        let is_cut_off = self.faults.stopped || self.faults.watch_broken || self.misses_a_watch();
        is_cut_off || !self.arrivals.is_empty() || !self.failing.is_empty()
    }

    pub fn stir(&mut self) {
        (self.last_activity, self.repeats) = (Instant::now(), 0);
        self.requests.clear();
    }

    pub fn hear(&mut self, method: &str, path: &str) {
        self.has_connected = true;
        if path.contains("/leases") || !self.requests.insert(format!("{method} {path}")) {
            self.repeats += 1;
        } else {
            (self.last_activity, self.repeats) = (Instant::now(), 0);
        }
    }

    /// Follows which writes it can be expected to try again.
    pub fn note_answer(&mut self, subject: &str, error: Option<&ApiError>) {
        let last = self.failing.remove(subject);
        if error.is_some_and(|it| !it.is_not_found() && !it.is_already_exists()) {
            self.failing.insert(subject.into(), (Instant::now(), last.map_or(Duration::ZERO, |it| it.0.elapsed())));
        }
    }

    /// How long from now a retry may still take. Libraries double the wait after each failure, and add some jitter.
    pub fn back_off(&self) -> Duration {
        let left = |(at, gap): &(Instant, Duration)| (*gap * 3).min(LONGEST_BACK_OFF).saturating_sub(at.elapsed());
        self.failing.values().map(left).max().unwrap_or_default()
    }

    /// When a change that is made now reaches the operator.
    pub fn arrival(&mut self, version: &Version, now: Time) -> Time {
        let time = self.informer.arrival(version.object.built_in_kind(), now, &self.faults, &mut self.chooser);
        self.arrivals.insert((time, version.number(), version.object.kind().into()));
        time
    }

    pub fn next_arrival(&self) -> Option<Time> {
        self.arrivals.first().map(|it| it.0)
    }

    /// Lets the oldest changes through that have arrived, as long as they are of one kind. Returns whether there are any.
    ///
    /// Two watches that sent at once would race inside the operator, and a failure would not repeat.
    pub fn take_turn(&mut self, now: Time) -> bool {
        let Some((.., kind)) = self.arrivals.first().filter(|it| it.0 <= now).cloned() else { return false };
        while self.arrivals.first().is_some_and(|it| it.0 <= now && it.2 == kind) {
            self.arrivals.pop_first();
        }
        self.held = self.arrivals.iter().take_while(|it| it.0 <= now).map(|it| it.1).collect();
        true
    }

    /// What has arrived while the operator was at work has needed no turn.
    pub fn forget_sent(&mut self, now: Time) {
        self.arrivals.retain(|it| it.0 > now || self.held.contains(&it.1));
    }

    /// The same faults as a built-in controller's writes meet, in the same order.
    pub fn fate_of(&mut self, write: &Write, now: Time) -> Fate {
        let has_version = write.method == Method::Put || write.body["metadata"]["resourceVersion"].is_string();
        let kills = if self.kills.0 == now { self.kills.1 } else { 0 };
        if !self.must_die && kills < MOST_KILLS_IN_AN_INSTANT && self.chooser.happens(self.faults.restarts) {
            (self.must_die, self.kills) = (true, (now, kills + 1));
        }
        let fate = if self.must_die || self.chooser.happens(self.faults.failures) {
            Fate::Refused(ApiError::new(StatusReason::InternalError, "Internal error occurred: injected failure"))
        } else if has_version && write.method != Method::Post && self.chooser.happens(self.faults.conflicts) {
            let (resource, name) = (write.target.resource.qualified(), &write.target.name);
            let message = format!(
                "Operation cannot be fulfilled on {resource} {name:?}: the object has been modified; \
                 please apply your changes to the latest version and try again"
            );
            Fate::Refused(ApiError::new(StatusReason::Conflict, message).concerning(resource, name.as_str()))
        } else if self.chooser.happens(self.faults.lost_replies) {
            let message = "Timeout: request did not complete within the allotted timeout";
            Fate::Unanswered(ApiError::new(StatusReason::Timeout, message))
        } else {
            return Fate::Answered;
        };
        self.has_suffered = true;
        fate
    }
}

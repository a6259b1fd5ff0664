//! What lies between the server and an operator under test: the faults that it suffers, and the signs that it is at work.

use std::{collections::BTreeSet, rc::Rc, time::Instant};

use rustc_hash::FxHashSet;

use crate::{
    api::{ApiError, Kind, StatusReason, Time},
    apiserver::{
        Actor, Chooser,
        rest::{Method, Write},
    },
    runtime::{ActiveFaults, Informer},
};

/// A restart takes no simulated time, so without a bound it could go on for ever.
const MOST_KILLS_IN_AN_INSTANT: u8 = 2;

pub struct Link {
    pub actor: Actor,
    pub faults: ActiveFaults,
    /// A fault has befallen this process, so it may rightly have exited.
    pub has_suffered: bool,
    /// A fault has decided that the process dies. Until it has, none of its writes happens.
    pub must_die: bool,
    pub has_connected: bool,
    /// When it last did something new, on the real clock.
    pub last_activity: Instant,
    /// When changes that it follows reach it.
    pub arrivals: BTreeSet<Time>,
    /// How often its watches have been broken. One that is older than the last time ends with 410.
    pub breaks: u32,
    /// Each open watch has a clone.
    pub watches: Rc<()>,
    /// The requests since it was last told something. To repeat one is to retry or to poll, which may never end.
    requests: FxHashSet<String>,
    kills: (Time, u8),
    informer: Informer,
    /// Its own, since the number of requests is not the same in every run, and must not change the cluster's draws.
    chooser: Chooser,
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
            arrivals: BTreeSet::new(),
            breaks: 0,
            watches: Rc::default(),
            requests: FxHashSet::default(),
            kills: Default::default(),
            informer: Informer::default(),
            chooser: Chooser::new(seed),
        }
    }

    pub fn open_watches(&self) -> usize {
        Rc::strong_count(&self.watches) - 1
    }

    pub fn stir(&mut self) {
        self.last_activity = Instant::now();
        self.requests.clear();
    }

    pub fn hear(&mut self, method: &str, path: &str) {
        self.has_connected = true;
        if self.requests.insert(format!("{method} {path}")) {
            self.last_activity = Instant::now();
        }
    }

    /// When a change that is made now reaches the operator.
    pub fn arrival(&mut self, kind: Kind, now: Time) -> Time {
        let time = self.informer.arrival(kind, now, &self.faults, &mut self.chooser);
        self.arrivals.insert(time);
        time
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

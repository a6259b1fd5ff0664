//! The promises that controllers keep, checked by reading the journal as it grows.
//!
//! The real controllers do not keep the naive versions, so each has a precondition, stated where it is checked.

mod ledger;
mod rest;
mod rollout;

use ledger::Ledger;
use rest::Rest;
use rollout::Rollouts;

use super::{End, Failure, Simulation, file::FaultKind, own::Mood};
use crate::{api::fields::not_among, engine::Entry};

/// What `invariant` is set to in order to check them all.
pub const ALL: &str = "all";

macro_rules! properties {
    ($($name:ident $word:literal $mood:ident $promise:literal,)*) => {
        /// A built-in property.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Invariant { $($name),* }

        impl Invariant {
            pub const EACH: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                [$($word),*][self as usize]
            }

            pub fn mood(self) -> Mood {
                [$(Mood::$mood),*][self as usize]
            }

            pub fn promise(self) -> &'static str {
                [$($promise),*][self as usize]
            }
        }
    };
}

properties! {
    SurgeBound "surge-bound" Always "a rollout asks for no more than replicas + maxSurge pods",
    AvailabilityFloor "availability-floor" Always "a rollout keeps replicas − maxUnavailable pods available",
    RecreateNoOverlap "recreate-no-overlap" Always "Recreate starts no new pod while an old one runs",
    NoSurplus "no-surplus" Always "a ReplicaSet or RC creates no more pods than it was asked for",
    OneController "one-controller" Always "no controller takes an object from another",
    RevisionsRise "revisions-rise" Always "no controller lowers a revision",
    NoFight "no-fight" Eventually "no two writers undo each other for ever",
    Convergence "convergence" Eventually "the cluster comes to rest once steps and faults have stopped",
    NoStall "no-stall" Eventually "at rest, nothing has stopped that could go on",
    SurgeUsed "surge-used" Sometimes "a rollout asks for all of its surge",
    FloorReached "floor-reached" Sometimes "a rollout goes down to its floor",
    Rollover "rollover" Sometimes "three versions of a workload are wanted at once",
    ScaledInRollout "scaled-in-rollout" Sometimes "a workload is scaled in mid-rollout",
    DeadlineExceeded "deadline-exceeded" Sometimes "a Deployment misses its progress deadline",
    Adoption "adoption" Sometimes "a controller adopts an object",
    Conflict "conflict" Sometimes "a reconcile fails with a conflict",
    Downtime "downtime" Sometimes "a workload has no available pod",
}

/// A set of invariants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Set(u32);

impl Set {
    pub const EVERY: Self = Self(!0);

    /// What an `[[expect]]` means by a name.
    pub fn named(name: &str) -> Result<Self, String> {
        let known = || Invariant::EACH.iter().filter(|it| it.mood() != Mood::Sometimes);
        let one = known().find(|it| it.name() == name).map(|&it| Self(1 << it as u32));
        let unknown = || not_among("invariant", name, known().map(|it| it.name()).chain([ALL]));
        one.or((name == ALL).then_some(Self::EVERY)).ok_or_else(unknown)
    }

    pub fn has(self, invariant: Invariant) -> bool {
        self.0 & 1 << invariant as u32 != 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn add(&mut self, invariant: Invariant) {
        self.0 |= 1 << invariant as u32;
    }
}

/// What the invariants have found so far.
#[derive(Clone, Default)]
struct Verdicts {
    /// Those whose precondition has held at a moment that put them to the test, and the "sometimes" ones reached.
    met: Set,
    broken: Vec<(Invariant, String)>,
}

impl Verdicts {
    fn judge(&mut self, invariant: Invariant, breach: Option<String>) {
        self.met.add(invariant);
        self.broken.extend(breach.map(|seen| (invariant, seen)));
    }

    fn reach_if(&mut self, situation: Invariant, reached: bool) {
        if reached {
            self.met.add(situation);
        }
    }
}

/// Follows one run, for the built-in invariants and for the user's closures.
#[derive(Clone)]
pub struct Monitor {
    /// The built-in ones that are asked for and have not failed yet.
    standing: Set,
    verdicts: Verdicts,
    rollouts: Rollouts,
    ledger: Ledger,
    rest: Rest,
    /// For each closure, whether it has failed, or as a "sometimes" has been reached.
    decided: Vec<bool>,
}

/// A point in a run at which the monitor has something to look at.
#[derive(Clone, Copy)]
pub enum Moment {
    Start,
    /// There are writes after this many.
    Written(usize),
    /// A step has started, or a fault has begun or ended.
    Stirred,
    Worked,
    End,
}

impl Monitor {
    /// None if the scenario asks for nothing to be checked.
    pub fn of(simulation: &Simulation) -> Option<Box<Self>> {
        let standing = simulation.plan.expectations.iter().fold(Set::default(), |set, it| set.and(it.invariants()));
        let decided = vec![false; simulation.plan.folder.own.properties.len()];
        (standing != Set::default() || !decided.is_empty()).then(|| {
            let (ledger, rest) = (Ledger::new(simulation.cluster.store()), Rest::new(simulation));
            Box::new(Self {
                standing,
                decided,
                ledger,
                rest,
                verdicts: Verdicts::default(),
                rollouts: Rollouts::default(),
            })
        })
    }

    pub fn met(&self) -> Set {
        self.verdicts.met
    }

    /// For each closure, whether it has failed, or as a "sometimes" has been reached.
    pub fn decided(&self) -> &[bool] {
        &self.decided
    }

    /// Hashes what decides which invariants apply from here on.
    pub fn fingerprint(&self, hasher: &mut impl std::hash::Hasher) {
        self.rollouts.fingerprint(hasher);
    }

    fn look(&mut self, simulation: &Simulation, moment: Moment) {
        let (server, verdicts) = (simulation.cluster.server(), &mut self.verdicts);
        match moment {
            Moment::Start => {}
            Moment::Written(before) => {
                let writes = server.journal().since(before).iter();
                for (entry, object) in writes.filter_map(|entry: &Entry| Some((entry, server.known(entry.object)?))) {
                    self.rollouts.read(simulation, entry, object, verdicts);
                    self.ledger.read(simulation, entry, object, verdicts);
                }
            }
            Moment::Stirred => {
                self.rest = Rest::new(simulation);
                self.ledger.forgive_handovers();
            }
            Moment::Worked => self.rest.watch(simulation, verdicts),
            Moment::End => rest::conclude(simulation, verdicts),
        }
    }
}

impl Simulation {
    pub(super) fn monitor(&mut self, moment: Moment) {
        let Some(mut monitor) = self.monitor.take() else { return };
        monitor.look(self, moment);
        for (invariant, seen) in monitor.verdicts.broken.drain(..) {
            if monitor.standing.has(invariant) {
                monitor.standing.0 &= !(1 << invariant as u32);
                self.fail(invariant.name(), format!("the invariant {} is broken: {seen}", invariant.name()));
                if matches!(invariant, Invariant::NoFight | Invariant::Convergence) {
                    self.end = Some(End::Restless);
                }
            }
        }
        if !monitor.decided.is_empty() && !matches!(moment, Moment::Stirred | Moment::Worked) {
            self.ask_closures(&mut monitor.decided, matches!(moment, Moment::End));
        }
        self.monitor = Some(monitor);
    }

    fn ask_closures(&mut self, decided: &mut [bool], at_end: bool) {
        let plan = self.plan.clone();
        for (property, decided) in plan.folder.own.properties.iter().zip(decided).filter(|(_, decided)| !**decided) {
            let complaint = match property.mood {
                Mood::Sometimes => {
                    *decided = (property.holds)(self);
                    continue;
                }
                Mood::Always => "should always hold, and does not",
                Mood::Eventually if at_end => "should hold in the end, and does not",
                Mood::Eventually => continue,
            };
            *decided = !(property.holds)(self);
            if *decided {
                self.fail(&property.name, format!("{:?} {complaint}", property.name));
            }
        }
    }

    fn fail(&mut self, property: &str, message: String) {
        let time = self.end_time() - self.start();
        self.failures.push(Failure { time, expectation: None, property: Some(property.into()), message });
    }

    /// The faults that a controller has suffered so far.
    fn suffered<'a>(&'a self, controller: &'a str) -> impl Iterator<Item = &'a super::file::Fault> {
        let begun = self.fault_log.iter().filter(move |it| it.began && self.sufferers(it.fault).contains(&controller));
        begun.map(|it| &self.plan.file.fault[it.fault])
    }

    /// Whether a controller may rightly have lost count of its pods: a reply was lost, so that it took a write for
    /// failed, or its cache has been so far behind that its expectations expired.
    fn may_have_lost_count(&self, controller: &str) -> bool {
        const EXPIRY: std::time::Duration = std::time::Duration::from_secs(300);
        let lag = |fault: &super::file::Fault| match fault.kind {
            FaultKind::LostReply => EXPIRY,
            FaultKind::MissedEvents => fault.lasts.map_or(EXPIRY, |lasts| lasts.get()),
            _ => fault.delay.unwrap_or_default().0.most,
        };
        let latency = self.cluster.controllers().filter(|it| it.0 == controller).map(|it| it.1.latency.most);
        self.suffered(controller).map(lag).chain(latency).map(|lag| lag.min(EXPIRY)).sum::<std::time::Duration>()
            >= EXPIRY
    }
}

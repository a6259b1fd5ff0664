//! The promises that controllers keep, checked by reading the journal as it grows.
//!
//! The real controllers do not keep the naive versions, so each has a precondition, stated where it is checked.

mod ledger;
mod rest;
mod rollout;

use ledger::Ledger;
use rest::Rest;
pub use rest::left_terminating;
use rollout::Rollouts;

use super::{End, Failure, Simulation};
use crate::{
    apiserver::Entry,
    scenario::{
        file::{Fault, FaultKind},
        invariant::{Invariant, InvariantSet, PropertyKind},
    },
};

/// What the invariants have found so far.
#[derive(Clone, Default)]
struct Verdicts {
    /// Those whose precondition has held at a moment that put them to the test, and the "sometimes" ones reached.
    met: InvariantSet,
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
    standing: InvariantSet,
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
        let mut standing =
            simulation.compiled.expectations.iter().fold(InvariantSet::default(), |set, it| set.and(it.invariants()));
        // Nothing else would end the run of an operator that never comes to rest.
        if simulation.extensions.operator.is_some() {
            [Invariant::NoFight, Invariant::Convergence, Invariant::NoneTerminating]
                .into_iter()
                .for_each(|it| standing.add(it));
        }
        let decided = vec![false; simulation.extensions.properties.len()];
        (standing != InvariantSet::default() || !decided.is_empty()).then(|| {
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

    pub fn met(&self) -> InvariantSet {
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
                    self.rest.read(simulation, entry, object, verdicts);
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
                monitor.standing.remove(invariant);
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
        let extensions = self.extensions.clone();
        for (property, decided) in extensions.properties.iter().zip(decided).filter(|(_, decided)| !**decided) {
            let complaint = match property.kind {
                PropertyKind::Sometimes => {
                    *decided = (property.test)(self).is_ok();
                    continue;
                }
                PropertyKind::Always => "should always hold, and does not",
                PropertyKind::Eventually if at_end => "should hold in the end, and does not",
                PropertyKind::Eventually => continue,
            };
            if let Err(detail) = (property.test)(self) {
                let colon = if detail.is_empty() { "" } else { ": " };
                self.fail(&property.name, format!("{:?} {complaint}{colon}{detail}", property.name));
                *decided = true;
            }
        }
    }

    fn fail(&mut self, property: &str, message: String) {
        let time = self.end_time() - self.start();
        self.failures.push(Failure { time, expectation: None, property: Some(property.into()), message });
    }

    /// The faults that a controller has suffered so far.
    fn suffered<'a>(&'a self, controller: &'a str) -> impl Iterator<Item = &'a Fault> {
        let begun =
            self.fault_log.iter().filter(move |it| it.began && self.fault_targets(it.fault).contains(&controller));
        begun.map(|it| &self.compiled.file.fault[it.fault])
    }

    /// Whether a controller may rightly have lost count of its pods: a reply was lost, so that it took a write for
    /// failed, or its cache has been so far behind that its expectations expired.
    fn may_have_lost_count(&self, controller: &str) -> bool {
        const EXPIRY: std::time::Duration = std::time::Duration::from_secs(300);
        let controller = self.in_place_of(controller);
        let lag = |fault: &Fault| match fault.kind {
            FaultKind::LostReply => EXPIRY,
            FaultKind::MissedEvents => fault.lasts.map_or(EXPIRY, |lasts| lasts.get()),
            _ => fault.delay.unwrap_or_default().0.most,
        };
        let latency = self.cluster.controllers().filter(|it| it.0 == controller).map(|it| it.1.latency.most);
        self.suffered(controller).map(lag).chain(latency).map(|lag| lag.min(EXPIRY)).sum::<std::time::Duration>()
            >= EXPIRY
    }
}

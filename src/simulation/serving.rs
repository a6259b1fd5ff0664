//! A run that has no end, and whose steps are requests from outside.

use std::{collections::hash_map::Entry, sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::{End, Scenario, Simulation};
use crate::{
    api::{ApiError, Id, Time},
    apiserver::Actor,
    clients::Command,
    runtime::{Cluster, Context, Controller},
    scenario::Step,
};

/// The steps that stand for requests, by their lines. Requests with the same line share one, so that a million writes to
/// the same objects need no more memory than the first few.
#[derive(Default)]
pub struct RequestSteps(FxHashMap<String, u32>);

impl RequestSteps {
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// Holds the place of a controller that is turned off, or that runs in another process.
#[derive(Clone)]
pub struct Absent(pub &'static str);

impl Controller for Absent {
    fn name(&self) -> &'static str {
        self.0
    }

    fn watches(&self) -> &'static [&'static str] {
        &[]
    }

    fn reconcile(&mut self, _: Id, _: &mut Context) -> Result<(), ApiError> {
        Ok(())
    }
}

/// Stores the four namespaces that every cluster has, and any that objects are in although nobody created it.
pub(super) fn declare_namespaces(cluster: &mut Cluster) {
    cluster.with_client(Actor::Start, |client| {
        for namespace in client.server.implied_namespaces() {
            client.declare_namespace(namespace);
        }
    });
}

impl Scenario {
    /// The same scenario with more controllers turned off.
    pub(crate) fn without(mut self, controllers: &[String]) -> Self {
        // Nothing reads this when a scenario is compiled.
        Arc::make_mut(&mut self.compiled).file.cluster.without.extend_from_slice(controllers);
        self
    }
}

impl Simulation {
    /// Who a request's writes are put down to: a step that never runs, and that has this line.
    pub(crate) fn actor_for(&mut self, known: &mut RequestSteps, line: String) -> Actor {
        let step = match known.0.entry(line) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let (at, command) = (self.elapsed(), Command::standing_for(entry.key()));
                Arc::make_mut(&mut self.steps).push(Step {
                    at,
                    command,
                    fails: false,
                    every: Duration::ZERO,
                    count: 0,
                });
                *entry.insert(self.steps.len() as u32)
            }
        };
        Actor::Step(step)
    }

    /// When something next happens by itself.
    pub(crate) fn next_time(&self) -> Option<Time> {
        let alarms = self.unfinished().filter_map(|run| run.task.alarm());
        alarms.chain(self.actions.first().map(|(time, _)| *time)).chain(self.cluster.next_timer()).min()
    }

    /// Lets this instant settle, and then the next one in which something happens, or else `time` if that is sooner.
    pub(crate) fn run_instant(&mut self, time: Time) {
        self.limits.start_afresh();
        let now = self.cluster.now();
        let next = if self.cluster.is_settled() { self.next_time().map_or(time, |next| next.min(time)) } else { now };
        self.pause_at(next.max(now));
    }

    /// The limit that has stopped the controllers, if one has.
    pub(crate) fn limit(&self) -> Option<&str> {
        if let Some(End::Limit(limit)) = &self.end { Some(limit) } else { None }
    }

    /// Drops all but the latest writes, with the events and the figures that went with them.
    pub(crate) fn forget_all_but(&mut self, writes: usize) {
        self.cluster.forget_all_but(writes);
        self.metrics.forget();
    }
}

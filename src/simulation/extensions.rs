//! What a user adds to a scenario in code: controllers, and properties as closures.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Action, Scenario, Simulation, serving::Absent};
use crate::{
    api::{Id, Time},
    apiserver::{Actor, WriteKind},
    manifest::Error,
    runtime::{Cluster, Controller, QueueOptions},
    scenario::invariant::PropertyKind,
};

#[derive(Clone, Default)]
pub struct Extensions {
    pub controllers: Vec<UserController>,
    pub properties: Vec<Property>,
    /// Takes the place of [`Simulation::step`] when one of the controllers is another program.
    pub operator: Option<OperatorDriver>,
}

/// The name of the controller that is another program.
pub const OPERATOR: &str = "operator";

/// Runs a simulation that has just started, together with that program.
pub type OperatorDriver = Arc<dyn Fn(Simulation, Extent) -> Result<Simulation, Error> + Send + Sync>;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    ToEnd,
    ToFirstViolation,
}

#[derive(Clone)]
pub struct UserController {
    pub name: &'static str,
    /// It has fields, so it may remember something from one reconcile to the next.
    pub has_memory: bool,
    pub install: Arc<dyn Fn(&mut Cluster) + Send + Sync>,
}

#[derive(Clone)]
pub struct Property {
    pub name: String,
    pub kind: PropertyKind,
    pub test: Arc<Test>,
}

/// Its error says what is wrong, and may be empty.
type Test = dyn Fn(&Simulation) -> Result<(), String> + Send + Sync;

impl Extensions {
    /// How many reconciles of these controllers have written, failed or asked for another.
    pub fn effort(&self, cluster: &Cluster) -> u64 {
        self.controllers.iter().map(|controller| cluster.effort_of(controller.name)).sum()
    }

    /// The name of the one among these controllers that this is.
    pub fn controller_named(&self, cluster: &Cluster, actor: Actor) -> Option<&'static str> {
        let name = cluster.actor_name(actor);
        (matches!(actor, Actor::Controller(_)) && self.controllers.iter().any(|it| it.name == name)).then_some(name)
    }

    /// The objects that the journal shows these controllers to have created.
    pub fn creations(&self, cluster: &Cluster) -> Vec<(&'static str, Id)> {
        let entries = if self.controllers.is_empty() { &[] } else { cluster.server().journal().all() };
        let creates = entries.iter().filter(|entry| entry.kind == WriteKind::Created);
        creates.filter_map(|entry| Some((self.controller_named(cluster, entry.actor)?, entry.object))).collect()
    }
}

/// The [effort](Extensions::effort) after which controllers count as never settling, where this many pods are wanted.
pub fn most_effort(pods: i64) -> u64 {
    5_000 + 100 * pods.max(0) as u64
}

impl Scenario {
    /// Adds a controller. One with the [name](Controller::name) of a built-in controller takes that one's place.
    #[must_use]
    pub fn with_controller<C: Controller>(mut self, controller: C) -> Self {
        let (name, shared) = (controller.name(), Mutex::new(controller));
        let install = Arc::new(move |cluster: &mut Cluster| {
            cluster.add(shared.lock().unwrap_or_else(PoisonError::into_inner).clone(), QueueOptions::default());
        });
        let controllers = &mut Arc::make_mut(&mut self.extensions).controllers;
        controllers.retain(|other| other.name != name);
        controllers.push(UserController { name, has_memory: size_of::<C>() > 0, install });
        self
    }

    /// Demands that something holds at the start, and after every reconcile or command that writes.
    #[must_use]
    pub fn always(self, name: &str, holds: impl Fn(&Simulation) -> bool + Send + Sync + 'static) -> Self {
        self.with_condition(name, PropertyKind::Always, holds)
    }

    /// The same as [`always`](Self::always), with an error that says what is wrong, such as which object offends.
    #[must_use]
    pub fn always_ok(
        self,
        name: &str,
        test: impl Fn(&Simulation) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.with_property(name, PropertyKind::Always, Arc::new(test))
    }

    /// Demands that something holds when the run has ended, which in a [`Check`](crate::Check) is at rest.
    #[must_use]
    pub fn eventually(self, name: &str, holds: impl Fn(&Simulation) -> bool + Send + Sync + 'static) -> Self {
        self.with_condition(name, PropertyKind::Eventually, holds)
    }

    /// The same as [`eventually`](Self::eventually), with an error that says what is wrong.
    #[must_use]
    pub fn eventually_ok(
        self,
        name: &str,
        test: impl Fn(&Simulation) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.with_property(name, PropertyKind::Eventually, Arc::new(test))
    }

    /// Asks whether some run of a [`Check`](crate::Check) reaches a state. That none does is
    /// [reported](crate::Report::unreached), and is no failure.
    #[must_use]
    pub fn sometimes(self, name: &str, holds: impl Fn(&Simulation) -> bool + Send + Sync + 'static) -> Self {
        self.with_condition(name, PropertyKind::Sometimes, holds)
    }

    /// Adds a controller that is another program. In the simulation it has only a name, so that it can suffer faults.
    pub(crate) fn with_operator(self, driver: OperatorDriver) -> Self {
        let mut scenario = self.with_controller(Absent(OPERATOR));
        Arc::make_mut(&mut scenario.extensions).operator = Some(driver);
        scenario
    }

    fn with_condition(
        self,
        name: &str,
        kind: PropertyKind,
        holds: impl Fn(&Simulation) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with_property(name, kind, Arc::new(move |run| if holds(run) { Ok(()) } else { Err(String::new()) }))
    }

    fn with_property(mut self, name: &str, kind: PropertyKind, test: Arc<Test>) -> Self {
        Arc::make_mut(&mut self.extensions).properties.push(Property { name: name.into(), kind, test });
        self
    }
}

impl Simulation {
    pub(crate) fn seed(&self) -> u64 {
        self.seed
    }

    /// Keeps a trace of the user's controllers from now on. An operator that is another program always has one.
    pub(crate) fn start_tracing(&mut self) {
        self.extensions.controllers.iter().for_each(|it| self.cluster.start_tracing(it.name));
    }

    /// Who does the work of a built-in controller: the operator, if that controller has been turned off for it.
    pub(super) fn in_place_of<'a>(&self, controller: &'a str) -> &'a str {
        let is_replaced = self.extensions.operator.is_some() && self.cluster.watched_by(controller).is_empty();
        if is_replaced { OPERATOR } else { controller }
    }

    /// Keeps the clock from passing this time without a stop, and the run from ending before it.
    pub(crate) fn stop_at(&mut self, time: Time) {
        self.actions.insert((time, Action::Pause));
    }
}

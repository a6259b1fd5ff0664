//! What a user adds to a scenario in code: controllers, and properties as closures.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Action, Scenario, Simulation, serving::Absent};
use crate::{
    api::Time,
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
    pub holds: Arc<dyn Fn(&Simulation) -> bool + Send + Sync>,
}

impl Extensions {
    /// How many reconciles of these controllers have written, failed or asked for another.
    pub fn effort(&self, cluster: &Cluster) -> u64 {
        self.controllers.iter().map(|controller| cluster.effort_of(controller.name)).sum()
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
        self.with_property(Property { name: name.into(), kind: PropertyKind::Always, holds: Arc::new(holds) })
    }

    /// Demands that something holds when the run has ended, which in a [`Check`](crate::Check) is at rest.
    #[must_use]
    pub fn eventually(self, name: &str, holds: impl Fn(&Simulation) -> bool + Send + Sync + 'static) -> Self {
        self.with_property(Property { name: name.into(), kind: PropertyKind::Eventually, holds: Arc::new(holds) })
    }

    /// Asks whether some run of a [`Check`](crate::Check) reaches a state. That none does is
    /// [reported](crate::Report::unreached), and is no failure.
    #[must_use]
    pub fn sometimes(self, name: &str, holds: impl Fn(&Simulation) -> bool + Send + Sync + 'static) -> Self {
        self.with_property(Property { name: name.into(), kind: PropertyKind::Sometimes, holds: Arc::new(holds) })
    }

    /// Adds a controller that is another program. In the simulation it has only a name, so that it can suffer faults.
    pub(crate) fn with_operator(self, driver: OperatorDriver) -> Self {
        let mut scenario = self.with_controller(Absent(OPERATOR));
        Arc::make_mut(&mut scenario.extensions).operator = Some(driver);
        scenario
    }

    fn with_property(mut self, property: Property) -> Self {
        Arc::make_mut(&mut self.extensions).properties.push(property);
        self
    }
}

impl Simulation {
    pub(crate) fn seed(&self) -> u64 {
        self.seed
    }

    /// Keeps the clock from passing this time without a stop, and the run from ending before it.
    pub(crate) fn stop_at(&mut self, time: Time) {
        self.actions.insert((time, Action::Pause));
    }
}

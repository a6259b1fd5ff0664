//! A deterministic simulator of Kubernetes and OpenShift rollouts.

mod analysis;
mod api;
mod check;
#[cfg(feature = "cli")]
mod cli;
mod clients;
mod controllers;
mod engine;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod math;
mod report;
mod scenario;

pub use api::{ApiError, Id, Object, source::Error};
#[cfg(feature = "proptest")]
pub use check::strategies;
pub use check::{Check, Counterexample, Report, Search};
#[cfg(feature = "cli")]
pub use cli::main;
pub use engine::{Change, Context, Controller, Objects, Queue};
pub use math::Amount;
pub use scenario::{Builder, Counts, Failure, Outcome, Rollout, Scenario, Simulation, Workload, file::FaultKind};

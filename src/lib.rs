//! A deterministic simulator of Kubernetes and OpenShift rollouts.
//!
//! Write a [`Scenario`], add a [`Controller`] and properties of your own, and then [run](Scenario::run) it once or
//! [`Check`] it under many schedules and faults.
//!
//! ```
//! use std::time::Duration;
//!
//! use rollsim::{Check, Scenario, Workload};
//!
//! let scenario = Scenario::builder()
//!     .workload(Workload::deployment("web", "web:1").replicas(4))
//!     .step(Duration::from_secs(5), "kubectl set image deployment/web web=web:2")
//!     .build()?
//!     .always("three serve", |run| run.counts("deployment/web").is_some_and(|it| it.available >= 3));
//! Check::new(&scenario).seeds(20).assert();
//! # Ok::<(), rollsim::Error>(())
//! ```
//!
//! The feature `cli` builds the program, `proptest` adds the module `strategies`, and `serve` adds `Server`, which puts a
//! simulation behind the real Kubernetes API. All three are on by default.
//! The API has types of `serde` 1, `serde_json` 1 and `proptest` 1 in it.
#![warn(missing_docs)]
// Much of the crate has no user but the program.
#![cfg_attr(not(all(unix, feature = "cli", feature = "serve")), allow(dead_code, unused_imports))]

mod analysis;
mod api;
mod apiserver;
mod check;
#[cfg(feature = "cli")]
mod cli;
mod clients;
mod controllers;
mod course;
mod environment;
mod findings;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod kubelet;
mod manifest;
mod math;
#[cfg_attr(not(feature = "playground"), allow(dead_code))]
mod playground;
mod report;
mod runtime;
mod scenario;
mod scheduler;
#[cfg(feature = "serve")]
mod serve;
mod shell;
mod simulation;
mod snapshot;
mod words;
mod workloads;

pub use api::{ApiError, Id, Object};
#[cfg(feature = "proptest")]
pub use check::strategies;
pub use check::{Check, Counterexample, Report, Search};
#[cfg(feature = "cli")]
pub use cli::main;
pub use manifest::Error;
pub use math::Amount;
#[cfg(feature = "playground")]
#[doc(hidden)]
pub use playground::Playground;
pub use runtime::{Change, Context, Controller, Objects, Queue};
pub use scenario::file::FaultKind;
#[cfg(feature = "serve")]
pub use serve::Server;
pub use simulation::{Builder, Failure, Rollout, Scenario, Simulation, Workload};
pub use workloads::{Counts, Outcome};

#[cfg(all(doctest, feature = "proptest"))]
#[doc = include_str!("../docs/property-testing.md")]
struct PropertyTesting;

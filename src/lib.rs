//! A deterministic simulator of Kubernetes and OpenShift rollouts.
#![allow(dead_code, unused_imports)]

mod api;
#[cfg(feature = "cli")]
mod cli;
mod clients;
mod controllers;
mod engine;
mod math;
mod report;
mod scenario;

pub use api::source::Error;
#[cfg(feature = "cli")]
pub use cli::main;
pub use scenario::{Failure, Scenario, Simulation};

//! The control plane's controllers, one module for each real one.

mod claiming;
pub mod environment;
mod expectations;
mod neighbours;
mod pods;
mod scheduler;
mod volumes;

//! The arithmetic of rollouts, as pure functions that return their working with their result.
//!
//! The controllers call these and `rollsim math` prints them, so the lesson cannot drift from the simulation.

mod amount;
mod bounds;
pub mod proportional;
pub mod rolling;
pub mod traffic;
#[cfg(test)]
pub mod upstream_tables;
pub mod waves;

pub use amount::{Amount, Rounding};
pub use bounds::Bounds;

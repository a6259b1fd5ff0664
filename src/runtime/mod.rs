//! What controllers run on: a clock, informers, work queues and timers.

mod calendar;
mod cluster;
mod context;
mod controller;
mod informer;
pub mod label_index;
mod objects;
mod process;
mod timer_queue;
pub mod trace;
mod user_context;
mod worker;

pub use cluster::{Choice, Cluster};
pub use context::Context;
pub use controller::{Change, Controller, Queue};
#[cfg(feature = "serve")]
pub use informer::Informer;
pub use objects::Objects;
pub use process::{Answer, Process, ProcessLog};
pub use worker::{ActiveFaults, QueueOptions, Timers};

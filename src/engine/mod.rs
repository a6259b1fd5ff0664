//! The machinery that every controller runs on: a clock, an API server, watches, work queues and a journal.
//!
//! Nothing here knows what a rollout is.

mod admission;
mod agenda;
mod chooser;
mod client;
mod cluster;
mod context;
mod controller;
mod events;
mod eviction;
mod feed;
mod ids;
mod journal;
mod objects;
mod quota;
mod requests;
mod server;
mod view;
mod why;
mod worker;

pub use chooser::{Chooser, Purpose, Span};
pub use client::Client;
pub use cluster::{Choice, Cluster};
pub use context::Context;
pub use controller::{Change, Controller, Queue};
pub use events::{Correlator, Event};
pub use ids::{IdMap, IdSet};
pub use journal::{Actor, Deed, Entry, EntryId, Journal};
pub use objects::Objects;
pub use server::{Deletion, Propagation, Server, Write};
pub use view::View;
pub(crate) use why::why;
pub use why::{Named, Why};
pub use worker::{Timers, Troubles, Tuning};

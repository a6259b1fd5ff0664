//! The API server: it checks each request, stores the object, and puts the write in the journal with its cause.
//!
//! Nothing here knows what a rollout is.

mod admission;
mod chooser;
mod client;
mod decode;
mod defaults;
mod events;
mod eviction;
pub mod fields;
mod handle;
mod ids;
mod journal;
pub mod patch;
mod registry;
mod request;
mod server;
mod store;
#[cfg(test)]
mod tests;
pub mod validation;
mod why;

pub use chooser::{Chooser, Purpose, Span};
pub use client::Client;
pub use decode::{decode, edit_pod_spec};
pub use events::{Correlator, Event, RecordedEvent};
pub use ids::{IdMap, IdSet};
pub use journal::{Actor, Entry, EntryId, Goal, Journal, WriteKind};
pub use registry::{Registry, ResourceDef};
pub use request::{FieldValidation, Patch, Payload, Request, Response, Subresource, Verb};
pub use server::{ApiServer, Cause, Deletion, Propagation, Write, WriteResult, conflict};
pub use store::Store;
pub(crate) use why::why;
pub use why::{Named, Tag, Why};

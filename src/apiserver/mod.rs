//! The API server: it checks each request, stores the object, and puts the write in the journal with its cause.
//!
//! Nothing here knows what a rollout is.

mod admission;
mod chooser;
mod client;
pub mod custom;
mod decode;
mod defaults;
mod events;
mod eviction;
pub mod fields;
mod handle;
mod ids;
mod journal;
mod managed_fields;
mod namespace;
pub mod patch;
mod read;
mod registry;
mod request;
pub mod rest;
mod scale;
mod server;
mod store;
#[cfg(test)]
mod tests;
pub mod validation;
mod why;

pub use admission::presence::{Existence, Presence};
pub use chooser::{Chooser, Purpose, Span};
pub use client::Client;
pub use decode::{decode, decode_and_check, edit_pod_spec, normalize};
pub use events::{Correlator, Event, RecordedEvent};
pub use ids::{IdMap, IdSet};
pub use journal::{Actor, Entry, EntryId, Goal, Journal, WriteKind};
pub use managed_fields::{BEFORE_FIRST_APPLY, CONTROLLER_MANAGER, KUBECTL};
pub use namespace::{NAMESPACE, NAMESPACE_FINALIZER};
pub use registry::{Registry, ResourceDef};
pub use request::{FieldValidation, Options, Patch, Payload, Request, Response, Subresource, Verb};
pub use server::{ApiServer, Cause, Deletion, Propagation, Write, WriteResult, conflict};
pub use store::Store;
pub(crate) use why::why;
pub use why::{ContainerImage, ContainerName, Named, Tag, Why};

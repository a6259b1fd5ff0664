//! Kubernetes' REST conventions: from a method, a path, parameters and a body to a [request](super::Request).
//!
//! There is no HTTP here. `serve` puts that in front, and a `curl` step replays a saved write without it.

mod conversion;
mod options;
mod query;
mod resource;
mod target;
mod write;

pub use conversion::{EVENT_FIELDS, NEW_EVENTS};
pub use options::invalid_options;
pub use query::Query;
pub use resource::{EVENT, Resource, is_event};
pub use target::{Target, method_not_allowed, no_such_resource, segments};
pub use write::{APPLY_PATCH, Method, PATCH_TYPES, Write, Written, deleted, title};

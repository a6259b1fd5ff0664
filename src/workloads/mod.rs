//! What differs between the kinds of workload: their revisions, their strategies, and when they are complete.

mod counts;
mod family;
mod outcome;
pub mod roles;
mod size;

pub use counts::Counts;
pub use family::{holders, pods_of, workload_of};
pub use outcome::Outcome;
pub use roles::{by_role, is_current, revision_of, revisions};
pub use size::{MAX_PODS, check_size};

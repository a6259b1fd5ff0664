//! What differs between the kinds of workload. Each kind has a file that implements the trait in `kind.rs`.

mod counts;
mod daemon_set;
mod deployment;
mod deployment_config;
mod family;
mod job;
mod kind;
mod object;
mod outcome;
mod replica_set;
mod revision;
pub mod roles;
mod size;
mod stateful_set;

pub use counts::Counts;
pub use family::{holders, pods_of, workload_of};
pub use object::{is_current, revisions, strategy_fields};
pub use outcome::Outcome;
pub use revision::revision_of;
pub use roles::by_role;
pub use size::{MAX_PODS, asked_of, check_size};

//! The types of Kubernetes objects, by API group, and their JSON.

pub mod annotation;
mod apps;
mod autoscaling;
mod batch;
pub mod catalog;
mod condition;
mod core;
mod cron_job;
mod denial;
mod difference;
mod error;
mod field_set;
mod indexes;
mod json;
mod labels;
mod list;
mod managed_fields;
mod meta;
mod object;
mod openshift;
mod policy;
mod quantity;
mod reading;
mod release;
mod resource;
mod schedule;
mod secret;
mod time;
mod version;

pub use self::core::*;

pub use apps::*;
pub use autoscaling::*;
pub use batch::*;
pub use catalog::{GroupKind, Kind};
pub use condition::{Condition, Conditions, Truth};
pub use cron_job::*;
pub use denial::{Denial, DenialCause, QuotaExceeded};
pub use difference::Difference;
pub use error::{ApiError, FieldError, StatusReason, unless_gone};
pub use field_set::{FieldSet, Step};
pub use indexes::Indexes;
pub use json::strip_nulls;
pub use labels::{Labels, Operator, Requirement, Selector};
pub use list::List;
pub use managed_fields::{FieldConflict, ManagedFields, ManagedFieldsEntry, Manager, Operation, WriteNote};
pub use meta::{Id, Meta, OwnerRef, Uid};
pub use object::{Body, Object, Untyped};
pub use openshift::*;
pub use policy::*;
pub use quantity::{Quantity, Resources};
pub use release::{StoredRelease, StoredRevision};
pub use resource::{Resource, Rest, is_zero};
pub use schedule::{Schedule, time_zone};
pub use secret::{HIDDEN, StandIns, hide_secret, is_secret};
pub use time::{Time, human_age, human_duration, parse_duration, seconds};
pub use version::Version;

/// A string that is cheap to copy.
pub type Text = smol_str::SmolStr;
pub use smol_str::format_smolstr as text;

//! Kubernetes objects: their types, the server's defaults and validation, and reading and writing them.

pub mod annotation;
pub mod catalog;
mod condition;
mod defaults;
mod error;
pub mod fields;
pub mod folder;
mod json;
mod labels;
mod list;
pub mod manifest;
mod meta;
mod neighbours;
mod object;
mod openshift;
mod parameters;
pub mod patch;
mod pod;
mod pod_given;
mod pod_spec;
mod quantity;
mod reading;
pub mod source;
pub mod template;
mod time;
pub mod validation;
mod words;
mod workloads;
pub mod yaml;

pub use catalog::Kind;
pub use condition::{Condition, Conditions, Truth};
pub use error::{ApiError, FieldError};
pub use json::{hide_secret, strip_nulls};
pub use labels::{Labels, Operator, Requirement, Selector};
pub use list::List;
pub use meta::{Id, Meta, OwnerRef, Uid};
pub use neighbours::*;
pub use object::{Body, Object, Resource};
pub use openshift::*;
pub use parameters::process_templates;
pub use pod::{Containers, Phase, Pod, PodStatus};
pub use pod_spec::*;
pub use quantity::{Quantity, Resources};
pub use time::{Time, human_age, human_duration, parse_duration, seconds};
pub use words::count;
pub use workloads::*;

/// A string that is cheap to copy.
pub type Text = smol_str::SmolStr;
pub use smol_str::format_smolstr as text;

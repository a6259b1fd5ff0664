//! The core group.

mod claim;
mod config;
mod container;
mod environment;
mod limit_range;
mod placement;
mod pod;
mod quota;
mod resources;
mod security;
mod service;
mod volume;

pub use claim::{claim_spec, claim_update};
pub use config::{config_map, data_update, secret, secret_update};
pub use container::port_or_name;
pub use limit_range::limit_range;
pub use placement::node;
pub use pod::{containers, flat_selected_template, pod, pod_update, replication_controller, runs_for_ever, template};
pub use quota::{quota, quota_update};
pub use resources::container_resource_name;
pub use service::{service, service_update};

use super::{apps, field, formats, meta};

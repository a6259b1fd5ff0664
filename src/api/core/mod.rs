//! The core group: pods, Services, nodes, volumes and quotas.

mod container;
mod container_status;
mod limit_range;
mod node;
mod pod;
mod pod_columns;
mod pod_json;
mod pod_spec;
mod quota;
mod reference;
mod scheduling;
mod service;
mod template;
mod volume;

pub use container::*;
pub use container_status::*;
pub use limit_range::*;
pub use node::*;
pub use pod::*;
pub use pod_spec::*;
pub use quota::*;
pub use reference::*;
pub use scheduling::*;
pub use service::*;
pub use template::*;
pub use volume::*;

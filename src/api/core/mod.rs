//! The core group: pods, nodes, volumes and quotas.

mod node;
mod pod;
mod pod_given;
mod pod_spec;
mod quota;
mod scheduling;
mod template;
mod volume;

pub use node::*;
pub use pod::*;
pub use pod_spec::*;
pub use quota::*;
pub use scheduling::*;
pub use template::*;
pub use volume::*;

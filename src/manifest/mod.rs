//! Reading the files that users bring: YAML and JSON, folders and OpenShift Templates. Each object keeps its line.

mod files;
mod folder;
mod objects;
mod source;
mod template;
pub mod yaml;

pub use files::Files;
pub use folder::{Pick, is_manifest_name};
pub use objects::{Manifest, parse, require_rendered};
pub use source::{Error, Origin, Source};
pub use template::process_templates;

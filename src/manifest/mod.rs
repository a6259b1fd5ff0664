//! Reading the files that users bring: YAML and JSON, folders and OpenShift Templates. Each object keeps its line.

mod files;
mod folder;
mod mistaken;
mod objects;
mod source;
mod template;
pub mod yaml;

pub use files::{Files, holds_objects};
pub use folder::{Found, Pick, is_manifest_name};
pub use mistaken::require_rendered;
pub use objects::{Manifest, parse};
pub use source::{Error, Origin, Source};
pub use template::process_templates;

//! What a run looks like from outside: text, JSON and pictures.

pub mod check;
pub mod check_json;
pub mod diagnosis;
pub mod lesson;
pub mod markdown;
pub mod math;
mod ownership;
pub mod page;
pub mod plan;
#[cfg(feature = "cli")]
pub mod plot;
pub mod replay;
pub mod sarif;
pub mod style;
pub mod summary;
pub mod text;
pub mod timeline;
pub mod trace;
pub mod versus;
pub mod watch;
pub mod why;
pub mod wrap;

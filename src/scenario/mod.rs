//! The scenario file: its format, `--set`, and compiling it into something that can be run.

mod built_in;
mod compile;
mod expect;
mod fault;
pub mod file;
mod files;
pub mod invariant;
mod mistake;
mod nodes;
mod secrets;
mod setting;
mod short_form;
mod start;
mod subjects;
mod written;

pub use built_in::{built_in_text, built_ins};
pub use compile::{CompiledScenario, Step};
pub use expect::{Claim, Expectation, Figure, Reference};
pub use files::{Planned, ScenarioFiles, ScenarioInputs};
pub use mistake::error_in;
pub use nodes::MAX_NODES;
pub use setting::Setting;
pub use start::admit;
pub use subjects::Subjects;

//! What can be wrong with a run, and what might mend it. `rules/` has one file for each code.

mod context;
mod finding;
mod fix;
pub mod rules;
pub mod story;

pub use context::RuleContext;
pub use finding::{Certainty, Code, Field, Finding, Reason, Severity, Tried};
pub use fix::{Action, Fix};

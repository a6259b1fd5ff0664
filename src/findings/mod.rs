//! What can be wrong with a run, and what might mend it. `rules/` has one file for each code.

mod blocker;
mod condition;
mod container;
mod context;
mod finding;
mod fix;
mod job_failure;
mod rename;
mod rule;
pub mod rules;
pub mod story;
mod surge;
mod undone;

pub use context::RuleContext;
pub use finding::{Certainty, Code, Field, Finding, Reason, Severity, Tried};
pub use fix::{Action, Fix};

pub use rule::{Rule, Scope};

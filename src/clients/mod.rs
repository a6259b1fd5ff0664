//! kubectl, oc and helm: a command line in, API calls and the tool's own output out.
//!
//! A [`Command`] is parsed once and can be started any number of times. Starting it gives a [`Task`], which has either
//! ended or waits, as a state machine, for the cluster to move. Each verb is a struct of flags that is an `Action`.

mod apply;
mod call;
mod columns;
mod command;
mod delete;
mod describe;
mod drain;
mod generate;
mod get;
mod helm;
mod jsonpath;
mod line;
mod marks;
mod openshift;
mod patch;
mod roles;
mod rollout;
mod rollout_status;
mod set;
mod submit;
mod targets;
mod task;
mod wait;

pub use command::{Command, Files, How, showable, verbs};
pub use roles::{by_role, is_current, revisions};
pub use task::{Task, Tools};

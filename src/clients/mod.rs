//! kubectl, oc and helm: a command line in, API calls and the tool's own output out.
//!
//! A [`Command`] is parsed once and can be started any number of times. Starting it gives a [`Task`], which has either
//! ended or waits, as a state machine, for the cluster to move. Each verb is a struct of flags that is an `Action`.

mod action;
mod argocd;
mod call;
mod command;
mod curl;
mod helm;
mod help;
pub mod jsonpath;
mod kubectl;
mod line;
mod oc;
mod secret_words;
mod submit;
mod task;
mod writing;

pub use command::{Command, How, verbs};
pub use line::{is_unfinished, split_words};
pub use secret_words::{body_with_stand_ins, showable, with_stand_ins};
pub use task::{Task, Tools};
pub use writing::{CLIENT_SIDE_APPLY, EDIT};
#[cfg(feature = "serve")]
pub use {curl::Curl, kubectl::columns};

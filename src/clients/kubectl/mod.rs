//! kubectl's verbs. Each is a struct of flags that implements `Action`.

pub mod apply;
pub mod columns;
mod created;
pub mod delete;
pub mod describe;
pub mod diff;
pub mod drain;
pub mod events;
pub mod explain;
pub mod generate;
pub mod get;
pub mod label;
pub mod logs;
pub mod patch;
pub mod rollout;
pub mod rollout_status;
mod server_side;
pub mod set;
pub mod taint;
pub mod targets;
pub mod wait;
mod watch;

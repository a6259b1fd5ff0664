//! Files as people really have them, the values of Secrets, and work that must not be lost.
#![cfg(all(unix, feature = "cli"))]

mod folder;
mod growth;
mod lost_work;
mod pinned;
mod reading;
mod secrets;
mod text;

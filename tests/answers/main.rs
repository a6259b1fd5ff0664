//! The answers that an operator gets: findings, advice, `why`, `plan` and `diagnose`.
#![cfg(feature = "cli")]

mod answer;
mod causes;
mod cluster;
mod containers;
mod diagnose;
mod evidence;
mod explanations;
mod formats;
mod input;
mod messages;
mod pipeline;
mod plan;
mod plan_sync;
#[path = "../program/mod.rs"]
mod program;
mod questions;
mod random_dumps;
mod release;
mod scenarios;
mod timeline;
mod traffic;
mod troubles;
mod upstream;
mod why;

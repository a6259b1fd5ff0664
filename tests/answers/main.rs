//! The answers that an operator gets: findings, advice, `why`, `plan` and `diagnose`.

mod answer;
mod diagnose;
mod formats;
mod input;
mod plan;
#[path = "../program/mod.rs"]
mod program;
mod questions;
mod random_dumps;
mod troubles;
mod why;

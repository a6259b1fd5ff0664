//! Property testing, through the public library and through `rollsim check`.
#![cfg(all(feature = "cli", feature = "proptest"))]

mod backups;
mod command;
mod everyday;
mod false_alarms;
mod library;
mod planted;
#[path = "../program/mod.rs"]
mod program;
mod surface;

use std::time::Duration;

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Values without end, and the same ones in every test run.
fn samples<T>(strategy: impl Strategy<Value = T>) -> impl Iterator<Item = T> {
    let mut runner = TestRunner::deterministic();
    std::iter::repeat_with(move || strategy.new_tree(&mut runner).unwrap().current())
}

//! What a release promises keeps working: its library, flags, JSON fields, finding codes and saved files.
//!
//! Each release has a folder here. A line in it changes only when a wrong result is corrected.
//!
//! To pin a new release, make its folder with a `commands.txt` and the files that it saved. Then run
//! `PIN_RELEASE=FOLDER cargo test --test released`.
#![cfg(all(feature = "cli", feature = "proptest"))]

mod interface;
mod library;
#[path = "../program/mod.rs"]
mod program;
mod saved;

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

fn files(pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let found: Vec<_> = glob::glob(&format!("{root}/tests/released/{pattern}")).unwrap().map(Result::unwrap).collect();
    assert!(!found.is_empty(), "no {pattern}");
    found
}

/// What a release's file holds. If that release is being pinned, the file is first written with `current`.
fn pinned(path: &Path, current: &str) -> String {
    if env::var_os("PIN_RELEASE").is_some_and(|name| path.parent().unwrap().ends_with(name)) {
        fs::write(path, current).unwrap();
    }
    fs::read_to_string(path).unwrap()
}

/// Asserts that every line of a release's file is among the current lines. There may be more today.
#[track_caller]
fn assert_kept(path: &Path, current: &BTreeSet<String>) {
    let released = pinned(path, &current.iter().map(|line| format!("{line}\n")).collect::<String>());
    let lost: Vec<_> = released.lines().filter(|line| !current.contains(*line)).collect();
    assert!(lost.is_empty(), "{} has lines that no longer hold:\n{}", path.display(), lost.join("\n"));
}

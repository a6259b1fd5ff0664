//! Files that `check --save` and the shell's `save` wrote still replay to the same result.

use std::{fmt::Write, fs};

use rollsim::Scenario;
use serde_json::Value;

use crate::{files, pinned, program::rollsim};

const FIGURES: [&str; 9] = [
    "kind",
    "name",
    "outcome",
    "replicas",
    "available",
    "minAvailable",
    "maxPods",
    "downtimeSeconds",
    "durationSeconds",
];

/// The exit code, what failed and when, each workload's figures, and when each pod came and went.
fn result(scenario: &str) -> String {
    let run = rollsim("simulate - --output json", scenario);
    let mut result = format!("exit {}\n", run.code);
    for failure in Scenario::from_toml(scenario).unwrap().run().unwrap().failures() {
        writeln!(result, "{:?} {} fails", failure.time(), failure.property().unwrap_or("an expectation")).unwrap();
    }
    let summary: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    for workload in summary["workloads"].as_array().unwrap() {
        writeln!(result, "{}", FIGURES.map(|name| format!("{name}={}", workload[name])).join(" ")).unwrap();
    }
    for line in rollsim("simulate - --output watch", scenario).stdout.lines() {
        let change: Value = serde_json::from_str(line).unwrap();
        if change["object"]["kind"] == "Pod" && change["type"] != "MODIFIED" {
            writeln!(result, "{} {} {}", change["time"], change["type"], change["object"]["metadata"]["name"]).unwrap();
        }
    }
    result.replace('"', "")
}

#[test]
fn saved_files_replay_to_the_same_result() {
    for path in files("*/saved-*.toml") {
        let current = result(&fs::read_to_string(&path).unwrap());
        assert_eq!(current, pinned(&path.with_extension("txt"), &current), "{}", path.display());
    }
}

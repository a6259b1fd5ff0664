//! Every scenario that was played on a real kubelet takes its pods and Services through the recorded states.
#![cfg(feature = "cli")]

mod recording;
mod timeline;

use std::{fs, path::Path, process::Command};

use recording::Recording;
use timeline::Timeline;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kubelet/cases");

fn differences(path: &Path, flags: &[&str]) -> Vec<String> {
    let scenario: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
    let until = seconds(scenario["until"].as_str().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    let output = command.arg("simulate").arg(path).args(["--output", "watch"]).args(flags).output().unwrap();
    assert!(output.status.code().is_some_and(|code| code < 2), "{}", String::from_utf8_lossy(&output.stderr));
    let steps = scenario["step"].as_array().unwrap().len();
    let timeline = Timeline::of(&String::from_utf8(output.stdout).unwrap(), until, steps);
    Recording::parse(&fs::read_to_string(path.with_extension("real.txt")).unwrap()).differences(&timeline, until)
}

/// Reads a time such as `2m30s`.
fn seconds(text: &str) -> f64 {
    let parts = text.split_inclusive(['m', 's']).map(|part| part.split_at(part.len() - 1));
    parts.map(|(count, unit)| count.parse::<f64>().unwrap() * if unit == "m" { 60.0 } else { 1.0 }).sum()
}

#[test]
fn every_recording_matches() {
    let paths = fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().unwrap() == "toml").collect();
    assert!(cases.len() >= 20);
    let each = cases
        .iter()
        .flat_map(|path| differences(path, &[]).into_iter().map(move |it| format!("{}: {it}", path.display())));
    let found: Vec<String> = each.collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_pod_that_starts_late_does_not_match() {
    let found = differences(&Path::new(CASES).join("no-probe.toml"), &["--set", "image.web:1.pulls_in=12s"]);
    assert!(found.iter().any(|it| it.starts_with("pod/web-*")), "{found:?}");
}

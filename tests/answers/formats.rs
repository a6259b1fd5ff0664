//! Scenario files of every version open, whole.

use serde_json::Value;

use crate::program::rollsim;

const VERSION_1: &str = include_str!("formats/version-1.toml");

#[test]
fn a_file_of_version_1_runs_and_meets_its_expectations() {
    assert!(rollsim("simulate -", VERSION_1).ok().contains("deployment/web"));
}

#[test]
fn the_kept_file_has_every_key_of_the_schema() {
    let schema: Value = serde_json::from_str(&rollsim("schema", "").ok()).unwrap();
    let tables = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    let keys: Vec<&String> = tables.filter_map(|it| it["properties"].as_object()).flat_map(|it| it.keys()).collect();
    let has = |key: &str| {
        [format!("\n{key} = "), format!("[{key}]")].iter().any(|form| format!("\n{VERSION_1}").contains(form))
    };
    assert!(keys.len() > 70 && keys.iter().all(|key| has(key)), "{:?}", keys.iter().find(|key| !has(key)));
}

#[test]
fn a_newer_version_is_refused_as_such() {
    let run = rollsim("simulate -", "version = 2\nunheard_of = 1");
    assert!(run.code == 2 && run.stderr.contains("version 1 only"), "{}", run.stderr);
}

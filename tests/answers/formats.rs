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
    let file = serde_json::to_value(VERSION_1.parse::<toml::Table>().unwrap()).unwrap();
    let entries = |table: &Value| table.as_array().cloned().unwrap_or(vec![table.clone()]);
    let mut keys = 0;
    for (name, about) in schema["properties"].as_object().unwrap() {
        assert!(!file[name].is_null(), "{name}");
        // A DeploymentConfig has the keys of a Deployment.
        let own = entries(&file[if name == "deployment_config" { "deployment" } else { name }]);
        let table =
            about["$ref"].as_str().or(about["items"]["$ref"].as_str()).map(|it| schema.pointer(&it[1..]).unwrap());
        for key in table.iter().flat_map(|table| table["properties"].as_object().unwrap().keys()) {
            assert!(own.iter().any(|entry| !entry[key].is_null()), "{name}.{key}");
            keys += 1;
        }
    }
    assert!(keys > 70, "{keys}");
}

#[test]
fn a_newer_version_is_refused_as_such() {
    let run = rollsim("simulate -", "version = 2\nunheard_of = 1");
    assert!(run.code == 2 && run.stderr.contains("version 1 only"), "{}", run.stderr);
}

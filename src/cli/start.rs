//! What `shell` and `serve` start from: a scenario, a dump or manifests.

use std::path::Path;

use crate::{
    manifest::{Error, Source, is_manifest_name},
    scenario::ScenarioInputs,
    simulation::Scenario,
};

/// A scenario, or one that starts from the objects in a file or a folder.
pub fn read(path: &Path) -> Result<Scenario, Error> {
    let name = path.to_string_lossy();
    if path.is_dir() && Scenario::built_in(&name).is_err() || path.is_file() && is_manifest_name(&name) {
        return Scenario::of_dump(&name, Default::default());
    }
    if name.ends_with(".toml") || path.is_dir() || !(path.exists() || path == "-") {
        return Scenario::find(path);
    }
    let source = Source::read(path)?;
    if !source.looks_like_manifests() {
        Scenario::read(source, ScenarioInputs::beside(path))
    } else if path.is_file() {
        Scenario::of_dump(&name, Default::default())
    } else {
        // A pipe cannot be read twice.
        Scenario::of_dump("input.yaml", [("input.yaml".into(), source.text)].into())
    }
}

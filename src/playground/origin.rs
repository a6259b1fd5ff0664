//! What a session starts from.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    analysis::{diagnose, plan},
    course,
    manifest::{Error, Found, Manifest, Source, process_templates, yaml},
    report,
    scenario::{MAX_NODES, ScenarioInputs, file::File},
    simulation::{Scenario, Simulation},
};

/// Files by their names.
pub type Texts = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Origin {
    Sandbox,
    BuiltIn {
        name: String,
    },
    /// The task of the lesson with this name.
    Task {
        name: String,
    },
    Scenario {
        name: String,
        text: String,
    },
    Plan {
        files: Texts,
        from: Texts,
        nodes: Option<usize>,
    },
    Dump {
        files: Texts,
    },
}

impl Origin {
    pub fn scenario(&self) -> Result<Scenario, Error> {
        let read = |name: &str, text: &str| Scenario::read(Source::new(name, text), ScenarioInputs::default());
        match self {
            Self::Sandbox => read("sandbox", include_str!("sandbox.toml")),
            Self::BuiltIn { name } => Scenario::built_in(name),
            Self::Task { name } => course::lesson(name)?.task.scenario(),
            Self::Scenario { name, text } => read(name, text),
            Self::Plan { files, from, nodes } => {
                Ok(plan::scenario_of(request(files, from, *nodes, &mut Vec::new())?)?.0)
            }
            Self::Dump { files } => {
                let inputs = ScenarioInputs { all_dumped: true, ..ScenarioInputs::default() };
                Scenario::compile(starting_from(files.clone()), None, inputs)
            }
        }
    }

    /// What `plan` or `diagnose` prints as JSON, and the parts of a plan that read best in the command line's words.
    pub fn analyse(&self) -> Result<Value, Error> {
        let mut notes = Vec::new();
        match self {
            Self::Plan { files, from, nodes } => {
                let mut plan = plan::plan(request(files, from, *nodes, &mut notes)?)?;
                plan.notes.splice(..0, notes);
                let lines = |text: String| text.lines().map(String::from).collect::<Vec<_>>();
                let lists = [
                    ("What changes", [lines(report::plan::no_change(&plan)), report::plan::changes(&plan)].concat()),
                    ("Room", lines(report::plan::room(&plan))),
                    ("If the new version never gets ready", report::plan::results_if_never_ready(&plan)),
                ];
                Ok(json!({"summary": plan, "lists": lists}))
            }
            Self::Dump { files } => {
                let mut diagnosis = diagnose(objects(files, &mut notes)?, None, Vec::new())?;
                diagnosis.summary.notes.splice(..0, notes);
                Ok(json!({"summary": diagnosis, "lists": []}))
            }
            _ => Err(Error::new("only manifests and dumps can be analysed")),
        }
    }
}

/// A scenario that starts from the objects in these files.
pub fn starting_from(files: Texts) -> File {
    let mut file = File::default();
    file.start.files = files.keys().cloned().collect();
    File { files, ..file }
}

fn request(files: &Texts, from: &Texts, nodes: Option<usize>, notes: &mut Vec<String>) -> Result<plan::Request, Error> {
    if nodes.is_some_and(|nodes| !(1..=MAX_NODES).contains(&nodes)) {
        return Err(Error::new(format!("the number of nodes must be from 1 to {MAX_NODES}")));
    }
    let manifests = objects(files, notes)?;
    let from = (!from.is_empty()).then(|| objects(from, notes)).transpose()?;
    Ok(plan::Request { from, nodes, ..plan::Request::of(manifests) })
}

fn objects(files: &Texts, notes: &mut Vec<String>) -> Result<Vec<Manifest>, Error> {
    let mut all = Vec::new();
    for (name, text) in files {
        let mut found = Found::of(vec![(String::new(), Arc::new(Source::new(name, text)))]);
        all.extend(process_templates(found.manifests(notes)?, &[])?);
    }
    if all.is_empty() {
        let names: Vec<&str> = files.keys().map(String::as_str).collect();
        return Err(Error::new(format!("there is no Kubernetes object in {}", names.join(", "))));
    }
    Ok(all)
}

/// The files for the page's editor: the scenario's own, or else one with the objects that it starts from.
pub fn manifests(simulation: &Simulation) -> Texts {
    let compiled = &simulation.compiled;
    let mut files = if compiled.inputs.all_dumped { Texts::new() } else { compiled.file.files.clone() };
    // The shell's copies of files that were edited between two commands.
    files.retain(|name, _| !name.starts_with("step-"));
    if compiled.file.start.files.is_empty() || files.is_empty() {
        let running = || compiled.start.running.iter().map(|(_, manifest)| manifest).collect();
        let objects: Vec<&Manifest> =
            compiled.inputs.planned.as_ref().map_or_else(running, |it| it.manifests.iter().collect());
        let documents: Vec<String> = objects.iter().map(|it| yaml::write(&it.json)).collect();
        files.entry("cluster.yaml".into()).or_insert(documents.join("---\n"));
    }
    files
}

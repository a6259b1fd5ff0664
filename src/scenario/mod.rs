//! Scenarios: the TOML format, and running one.

mod builder;
mod compile;
mod counts;
mod dump;
mod expect;
mod fault;
pub mod file;
mod files;
mod gauge;
pub mod invariants;
mod limits;
mod nodes;
mod outcome;
pub mod own;
mod query;
mod session;
mod setting;
mod short_form;
mod simulation;
mod start;
mod steps;
mod written;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

pub use builder::{Builder, Rollout, Workload};
pub use counts::Counts;
pub use expect::{Expectation, Failure};
pub use files::{Folder, Planned};
pub use gauge::{Gauge, Outage, workload_of};
pub use limits::MAX_PODS;
pub use nodes::MAX_NODES;
pub use outcome::Outcome;
pub use session::Session;
pub use setting::Setting;
pub use simulation::{End, Simulation};
pub use start::admit;
pub use steps::{Run, Step};

use crate::{
    api::{
        fields::nearest,
        source::{Error, Source},
    },
    controllers::environment::Environment,
};

/// A situation to simulate: what exists, how images behave, what is done when, and what should then hold.
#[derive(Clone)]
pub struct Scenario {
    pub(crate) plan: Arc<Plan>,
    pub(crate) seed: u64,
}

/// A scenario with every file read and every line parsed, ready to be run many times.
#[derive(Clone)]
pub struct Plan {
    pub file: file::File,
    /// The text that it was read from, if any, for the lines in messages.
    pub source: Option<Arc<Source>>,
    pub folder: Folder,
    /// The files that were read from the folder.
    pub borrowed: BTreeMap<String, Arc<Source>>,
    pub environment: Arc<Environment>,
    pub start: start::Start,
    pub steps: Vec<Step>,
    pub expectations: Vec<Expectation>,
    pub until: Option<Duration>,
}

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

impl Scenario {
    /// Reads a scenario file. Files that it names are looked for beside it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let source = Source::read(path)?;
        if source.text.trim().is_empty() {
            return Err(Error::new(format!(
                "{} is empty: `rollsim scenarios NAME` prints one to start from",
                source.name
            )));
        }
        Self::read(source, Folder::beside(path))
    }

    /// Reads a scenario from its TOML text. Files that it names are looked for in the current folder.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::read(Source::new("scenario", text), Folder::beside(Path::new("")))
    }

    /// One of the scenarios that `rollsim scenarios` lists.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        Self::read(Source::new(name, built_in_text(name)?), Folder::default())
    }

    /// The same scenario with another seed, which draws names, ties and ranges.
    #[must_use]
    pub fn with_seed(&self, seed: u64) -> Self {
        Self { plan: self.plan.clone(), seed }
    }

    /// A file if there is one of this name, or else a built-in scenario.
    pub(crate) fn find(name: &Path) -> Result<Self, Error> {
        let word = name.to_str().filter(|word| *word != "-" && !word.contains(['.', '/']) && !name.is_file());
        word.map_or_else(|| Self::load(name), Self::built_in)
    }

    pub(crate) fn read(source: Source, folder: Folder) -> Result<Self, Error> {
        let file = file::File::parse(&source)?;
        Self::compile(file, Some(Arc::new(source)), folder)
    }

    /// The same scenario with its file changed.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut file::File)) -> Result<Self, Error> {
        let mut file = self.plan.file.clone();
        edit(&mut file);
        Ok(Self::compile(file, self.plan.source.clone(), self.plan.folder.clone())?.with_seed(self.seed))
    }

    /// What to call it in a title.
    pub(crate) fn title(&self) -> &str {
        self.plan
            .file
            .name
            .as_deref()
            .or(self.plan.source.as_ref().map(|source| source.name.as_str()))
            .unwrap_or("scenario")
    }
}

/// The names and texts of the built-in scenarios.
pub fn built_ins() -> impl Iterator<Item = (&'static str, &'static str)> {
    BUILT_IN.iter().copied()
}

pub fn built_in_text(name: &str) -> Result<&'static str, Error> {
    built_ins().find(|(own, _)| *own == name).map(|(_, text)| text).ok_or_else(|| {
        let hint = nearest(name, built_ins().map(|(name, _)| name)).map(|meant| format!(" Did you mean {meant}?"));
        Error::new(format!(
            "{name:?} is neither a file nor a built-in scenario.{} `rollsim scenarios` lists them.",
            hint.unwrap_or_default()
        ))
    })
}

//! A scenario, ready to be run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::extensions::Extensions;
use crate::{
    manifest::{Error, Source},
    scenario::{CompiledScenario, ScenarioInputs, Setting, built_in_text, file::File},
};

/// A situation to simulate: what exists, how images behave, what is done when, and what should then hold.
#[derive(Clone)]
pub struct Scenario {
    pub(crate) compiled: Arc<CompiledScenario>,
    pub(crate) extensions: Arc<Extensions>,
    pub(crate) seed: u64,
}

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
        Self::read(source, ScenarioInputs::beside(path))
    }

    /// Reads a scenario from its TOML text. Files that it names are looked for in the current folder.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Self::read(Source::new("scenario", text), ScenarioInputs::beside(Path::new("")))
    }

    /// One of the scenarios that `rollsim scenarios` lists.
    pub fn built_in(name: &str) -> Result<Self, Error> {
        Self::read(Source::new(name, built_in_text(name)?), ScenarioInputs::default())
    }

    /// The same scenario with another seed, which draws names, ties and ranges.
    #[must_use]
    pub fn with_seed(&self, seed: u64) -> Self {
        Self { seed, ..self.clone() }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.compiled.source.as_ref().is_some_and(|it| it.path.is_none() && built_in_text(&it.name).is_ok())
    }

    /// A file if there is one of this name, or else a built-in scenario.
    pub(crate) fn find(name: &Path) -> Result<Self, Error> {
        let word = name.to_str().filter(|word| *word != "-" && !word.contains(['.', '/']) && !name.is_file());
        word.map_or_else(|| Self::load(name), Self::built_in)
    }

    /// A cluster that starts as a dump or manifests say. `path` is looked for in `files`, then in the current folder.
    pub(crate) fn of_dump(path: &str, files: BTreeMap<String, String>) -> Result<Self, Error> {
        let mut file = File { files, ..File::default() };
        file.start.files.push(path.into());
        Self::compile(file, None, ScenarioInputs::beside(Path::new("")))
    }

    pub(crate) fn read(source: Source, folder: ScenarioInputs) -> Result<Self, Error> {
        let file = File::parse(&source)?;
        Self::compile(file, Some(Arc::new(source)), folder)
    }

    pub(crate) fn compile(file: File, source: Option<Arc<Source>>, inputs: ScenarioInputs) -> Result<Self, Error> {
        let seed = file.seed.unwrap_or(0);
        let compiled = Arc::new(CompiledScenario::new(file, source, inputs)?);
        Ok(Self { compiled, extensions: Arc::default(), seed })
    }

    /// Another scenario with the controllers and properties of this one.
    pub(crate) fn recompile(
        &self,
        file: File,
        source: Option<Arc<Source>>,
        inputs: ScenarioInputs,
    ) -> Result<Self, Error> {
        Ok(Self { extensions: self.extensions.clone(), ..Self::compile(file, source, inputs)? })
    }

    /// The same scenario with its file changed.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut File)) -> Result<Self, Error> {
        let mut file = self.compiled.file.clone();
        edit(&mut file);
        Ok(self.recompile(file, self.compiled.source.clone(), self.compiled.inputs.clone())?.with_seed(self.seed))
    }

    /// What to call it in a title.
    pub(crate) fn title(&self) -> &str {
        self.compiled
            .file
            .name
            .as_deref()
            .or(self.compiled.source.as_ref().map(|source| source.name.as_str()))
            .unwrap_or("scenario")
    }

    /// The files on disk that it was read from: its own first, if it has one.
    pub(crate) fn files_read(&self) -> Vec<PathBuf> {
        let sources = self.compiled.source.iter().chain(self.compiled.borrowed.values());
        sources.filter_map(|source| source.path.clone()).collect()
    }

    /// The same scenario with some settings changed.
    pub(crate) fn with_settings(&self, settings: &[Setting]) -> Result<Self, Error> {
        if settings.is_empty() {
            return Ok(self.clone());
        }
        let (mut file, mut folder) = (self.compiled.file.clone(), self.compiled.inputs.clone());
        for setting in settings {
            if setting.is_for_objects() {
                folder.settings.push(setting.clone())
            } else {
                file = setting.apply_to_file(&file)?
            }
        }
        let seed = if file.seed == self.compiled.file.seed { self.seed } else { file.seed.unwrap_or(0) };
        Ok(self.recompile(file, self.compiled.source.clone(), folder)?.with_seed(seed))
    }
}

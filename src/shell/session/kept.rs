//! Copies of the files that commands have read, so that a saved session needs nothing beside it.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, sync::Arc};

use crate::{
    clients::{Command, split_words},
    manifest::{Error, Files, Manifest, Pick, Source},
    scenario::{ScenarioFiles, ScenarioInputs, Setting},
};

/// One request for a file or a folder, and the names and texts that it gave.
#[derive(Clone, PartialEq)]
struct Reading {
    path: String,
    pick: Pick,
    found: Vec<(String, String)>,
}

/// Reads from the first files that has a path, and remembers what it found.
pub struct Reader<'a> {
    places: Vec<ScenarioFiles<'a>>,
    readings: RefCell<Vec<Reading>>,
}

impl<'a> Reader<'a> {
    pub fn new(files: &BTreeMap<String, String>, folders: &'a [ScenarioInputs]) -> Self {
        let places = folders.iter().map(|folder| ScenarioFiles::new(files, None, folder)).collect();
        Self { places, readings: RefCell::default() }
    }

    /// The files on disk that it has read.
    pub fn paths(&self) -> Vec<PathBuf> {
        let sources = self.places.iter().flat_map(|place| place.borrowed.borrow().clone().into_values());
        sources.filter_map(|source| source.path.clone()).collect()
    }

    /// What it has passed over.
    pub fn notes(&self) -> Vec<String> {
        self.places.iter().flat_map(|place| place.notes.take()).collect()
    }
}

impl Files for Reader<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        let mut attempts = self.places.iter().map(|files| files.read(path, pick));
        let first = attempts.next().unwrap_or(Ok(Vec::new()));
        let sources = first.or_else(|error| attempts.find(Result::is_ok).unwrap_or(Err(error)))?;
        let mut found: Vec<_> =
            sources.iter().map(|(name, it)| (name.clone(), it.text.replace("\r\n", "\n"))).collect();
        found.sort();
        self.readings.borrow_mut().push(Reading { path: path.into(), pick, found });
        Ok(sources)
    }

    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        self.places.first().map_or(Ok(Vec::new()), |place| place.manifests(source))
    }
}

/// Files whose manifests get the scenario's `set`, as they will in a replay.
struct Adjusted<'a>(&'a dyn Files, &'a [Setting]);

impl Files for Adjusted<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        self.0.read(path, pick)
    }

    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        let mut manifests = self.0.manifests(source)?;
        for manifest in &mut manifests {
            self.1.iter().try_for_each(|setting| setting.apply_to(manifest).map(drop))?;
        }
        Ok(manifests)
    }
}

#[derive(Clone, Default)]
pub struct Kept {
    /// A scenario's `[files]`.
    pub files: BTreeMap<String, String>,
    readings: Vec<Reading>,
}

impl Kept {
    pub fn starting_with(files: BTreeMap<String, String>) -> Self {
        Self { files, readings: Vec::new() }
    }

    /// The same with what a reader has read under a prefix, unless that would change what any command has read.
    pub fn with(&self, reader: &Reader, prefix: &str) -> Option<Self> {
        let mut kept = self.clone();
        for reading in reader.readings.borrow().iter() {
            let path = format!("{prefix}{}", reading.path);
            for (name, text) in &reading.found {
                let key = if name.is_empty() { path.clone() } else { format!("{}/{name}", path.trim_end_matches('/')) };
                kept.files.insert(key, text.clone());
            }
            kept.readings.push(Reading { path, ..reading.clone() });
        }
        let nowhere = [ScenarioInputs::default()];
        let check = Reader::new(&kept.files, &nowhere);
        kept.readings.iter().try_for_each(|it| check.read(&it.path, it.pick).map(drop)).ok()?;
        let agrees = *check.readings.borrow() == kept.readings;
        agrees.then_some(kept)
    }

    /// Keeps the files of a line, and returns the line and the command as a replay will have them.
    ///
    /// A file that has been edited since an earlier command read it goes into a folder named for this step.
    pub fn admit(
        self: &mut Arc<Self>,
        line: &str,
        reader: &Reader,
        step: usize,
        settings: &[Setting],
    ) -> Result<(String, Command), Error> {
        let command = Command::parse(line, &Adjusted(reader, settings))?;
        if reader.readings.borrow().iter().all(|reading| self.readings.contains(reading)) {
            return Ok((line.into(), command));
        }
        let (kept, line) = self
            .with(reader, "")
            .map(|kept| (kept, line.into()))
            .or_else(|| {
                let prefix = format!("step-{step}/");
                self.with(reader, &prefix).zip(redirected(line, &reader.readings.borrow(), &prefix))
            })
            .ok_or_else(|| {
                Error::new("cannot keep a copy of what this command reads: name a file, or a folder that holds some")
            })?;
        let command = Command::parse(
            &line,
            &Adjusted(&ScenarioFiles::new(&kept.files, None, &ScenarioInputs::default()), settings),
        )?;
        *self = Arc::new(kept);
        Ok((line, command))
    }
}

/// The line with a prefix before each path. Of several words that could be it, the last is: a release precedes its chart.
fn redirected(line: &str, readings: &[Reading], prefix: &str) -> Option<String> {
    let mut words = split_words(line).ok()?;
    for Reading { path, .. } in readings {
        let place = |word: &str| {
            let before = word.strip_suffix(path.as_str())?;
            (["", "-f"].contains(&before) || before.ends_with('=')).then_some(before.len())
        };
        let word = words.iter_mut().rfind(|word| place(word).is_some())?;
        word.insert_str(place(word)?, prefix);
    }
    shlex::try_join(words.iter().map(String::as_str)).ok()
}

//! Finding the files that a scenario names: in its `[files]`, or else beside it.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::Setting;
use crate::{
    clients::How,
    manifest::{Error, Files, Found, Manifest, Pick, Source, parse},
};

/// What a scenario brings with it from outside its own text.
#[derive(Clone, Default)]
pub struct ScenarioInputs {
    /// Where other files are. A built-in scenario has no such place.
    pub path: Option<PathBuf>,
    /// For `plan`: what is applied at the start.
    pub planned: Option<Planned>,
    /// Objects that exist at the start, beside those of `[start]`.
    pub manifests: Vec<Manifest>,
    /// They are a dump, whether or not they look like one.
    pub all_dumped: bool,
    /// Changes to make to every manifest that is read.
    pub settings: Vec<Setting>,
    /// How long the pods of Jobs run, where no rule says. By default for ever.
    pub tasks_run_for: Option<std::time::Duration>,
}

#[derive(Clone)]
pub struct Planned {
    pub manifests: Vec<Manifest>,
    pub how: How,
    /// The workloads of the starting state were given, so settings leave them alone.
    pub has_old: bool,
    /// How many nodes to assume. By default enough.
    pub nodes: Option<usize>,
    /// Over how many zones they are spread. By default each is one.
    pub zones: Option<usize>,
}

impl Files for ScenarioInputs {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        ScenarioFiles::new(&BTreeMap::new(), None, self).read(path, pick)
    }
}

impl ScenarioInputs {
    pub fn beside(scenario: &Path) -> Self {
        Self { path: Some(scenario.parent().unwrap_or(Path::new("")).into()), ..Self::default() }
    }
}

/// A scenario's own files in front of its folder.
pub struct ScenarioFiles<'a> {
    inline: BTreeMap<String, Arc<Source>>,
    inputs: &'a ScenarioInputs,
    /// What has been read from the folder, by the name that it would have in `[files]`.
    pub borrowed: RefCell<BTreeMap<String, Arc<Source>>>,
    /// What has been passed over in the folders and files that were read.
    pub notes: RefCell<Vec<String>>,
}

/// A path as `[files]` knows it.
pub(super) fn tidy(path: &str) -> String {
    path.split('/').filter(|part| !part.is_empty() && *part != ".").collect::<Vec<_>>().join("/")
}

impl<'a> ScenarioFiles<'a> {
    pub fn new(files: &BTreeMap<String, String>, scenario: Option<&Source>, inputs: &'a ScenarioInputs) -> Self {
        let source = |(name, text): (&String, &String)| {
            let mut source = Source::new(name, text.replace("\r\n", "\n").replace("\n\u{feff}", "\n"));
            let place = |scenario: &Source| {
                Some((scenario.name.clone(), scenario.line_of(scenario.text.find(&source.text)?) - 1))
            };
            source.within = scenario.and_then(place);
            (tidy(name), Arc::new(source))
        };
        Self {
            inline: files.iter().map(source).collect(),
            inputs,
            borrowed: RefCell::default(),
            notes: RefCell::default(),
        }
    }

    fn find(&self, path: &str, pick: Pick) -> Result<Found, Error> {
        let wanted = tidy(path);
        if let Some(source) = self.inline.get(&wanted) {
            return Ok(Found::of(vec![(String::new(), source.clone())]));
        }
        let prefix = if wanted.is_empty() { wanted } else { wanted + "/" };
        let inside = (self.inline.range(prefix.clone()..))
            .map_while(|(name, source)| Some((name.strip_prefix(&prefix)?.to_string(), source.clone())));
        let inside: Vec<_> = inside.filter(|(name, _)| pick.takes(name)).collect();
        match &self.inputs.path {
            _ if !inside.is_empty() => Ok(Found::of(inside)),
            _ if path == "-" => Err(Error::new("a step has no standard input: put the text in [files] and name that")),
            Some(folder) => {
                let found = pick.under(&folder.join(path))?;
                let named = found.files.iter().map(|(name, source)| (tidy(&format!("{path}/{name}")), source.clone()));
                self.borrowed.borrow_mut().extend(named);
                Ok(found)
            }
            None => Err(Error::new(format!("there is no file {path:?} in [files]"))),
        }
    }

    /// The objects in a file or a folder of `[start]`. `blame` places the error of a path that cannot be read.
    pub(super) fn objects(&self, path: &str, blame: impl FnOnce(Error) -> Error) -> Result<Vec<Manifest>, Error> {
        let (mut found, notes) = (self.find(path, Pick::Manifests).map_err(blame)?, &mut *self.notes.borrow_mut());
        let manifests = found.manifests(notes)?;
        notes.extend(found.omissions(path));
        Ok(manifests)
    }
}

impl Files for ScenarioFiles<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        let found = self.find(path, pick)?;
        if matches!(pick, Pick::Manifests | Pick::TopManifests) {
            self.notes.borrow_mut().extend(found.omissions(path));
        }
        Ok(found.files)
    }

    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        parse(source, &mut self.notes.borrow_mut())
    }
}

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
    manifest::{Error, Files, Manifest, Pick, Source},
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
}

fn tidy(path: &str) -> String {
    path.split('/').filter(|part| !part.is_empty() && *part != ".").collect::<Vec<_>>().join("/")
}

impl<'a> ScenarioFiles<'a> {
    pub fn new(files: &BTreeMap<String, String>, scenario: Option<&Source>, inputs: &'a ScenarioInputs) -> Self {
        let source = |(name, text): (&String, &String)| {
            let mut source = Source::new(name, text.replace("\r\n", "\n"));
            let place = |scenario: &Source| {
                Some((scenario.name.clone(), scenario.line_of(scenario.text.find(&source.text)?) - 1))
            };
            source.within = scenario.and_then(place);
            (tidy(name), Arc::new(source))
        };
        Self { inline: files.iter().map(source).collect(), inputs, borrowed: RefCell::default() }
    }

    fn borrow(&self, name: String, source: &Arc<Source>, pick: Pick) {
        let mut borrowed = self.borrowed.borrow_mut();
        let kept = borrowed.entry(name).or_insert_with(|| source.clone());
        if pick == Pick::Secrets {
            *kept = Arc::new(Source::new(&source.name, "(hidden)"));
        }
    }
}

impl Files for ScenarioFiles<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        let wanted = tidy(path);
        if let Some(source) = self.inline.get(&wanted) {
            return Ok(vec![(String::new(), source.clone())]);
        }
        let prefix = if wanted.is_empty() { wanted } else { wanted + "/" };
        let inside = self
            .inline
            .iter()
            .filter_map(|(name, source)| Some((name.strip_prefix(&prefix)?.to_string(), source.clone())));
        let inside: Vec<_> = inside.filter(|(name, _)| pick.takes(name)).collect();
        match &self.inputs.path {
            _ if !inside.is_empty() => Ok(inside),
            _ if path == "-" => Err(Error::new("a step has no standard input: put the text in [files] and name that")),
            Some(folder) => {
                let read = |(name, file): (String, PathBuf)| {
                    let source = Arc::new(Source::read(&file)?);
                    self.borrow(tidy(&format!("{path}/{name}")), &source, pick);
                    Ok((name, source))
                };
                pick.under(&folder.join(path))?.into_iter().map(read).collect()
            }
            None => Err(Error::new(format!("there is no file {path:?} in [files]"))),
        }
    }
}

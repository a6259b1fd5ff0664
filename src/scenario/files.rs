//! Finding the files that a scenario names: in its `[files]`, or else beside it.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use super::{Scenario, Setting, file::File};
use crate::{
    api::{
        hide_secret,
        manifest::{Manifest, is_manifest_name},
        source::{Error, Source},
        yaml,
    },
    clients::{Files, How},
};

/// What a scenario brings with it from outside its own text.
#[derive(Clone, Default)]
pub struct Folder {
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
    pub own: super::own::Own,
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

impl Files for Folder {
    fn read(&self, path: &str, recursive: bool) -> Result<Vec<(String, Arc<Source>)>, Error> {
        Shelf::new(&BTreeMap::new(), None, self).read(path, recursive)
    }
}

impl Folder {
    pub fn beside(scenario: &Path) -> Self {
        Self { path: Some(scenario.parent().unwrap_or(Path::new("")).into()), ..Self::default() }
    }
}

impl Scenario {
    /// Its file, with the files that it reads from its folder written into it. The values of their Secrets stay behind.
    pub(crate) fn self_contained(&self) -> File {
        let mut file = self.file_with_seed();
        for (name, source) in &self.plan.borrowed {
            let mut documents = yaml::documents(&source.text).unwrap_or_default();
            let text = match documents.iter_mut().map(hide_secrets).sum() {
                0 => source.text.clone(),
                _ => documents.iter().map(yaml::write).collect::<Vec<_>>().join("---\n"),
            };
            file.files.insert(name.clone(), text);
        }
        file
    }
}

/// Looks into lists and templates too, and returns how many it has found.
fn hide_secrets(json: &mut Value) -> usize {
    match json {
        Value::Object(fields) if fields.get("kind").is_some_and(|kind| kind == "Secret") => {
            hide_secret(json);
            1
        }
        Value::Object(fields) if fields.get("kind").is_some_and(|kind| kind == "SecretList") => {
            fields.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten().map(hide_secret).count()
        }
        Value::Object(fields) => fields.values_mut().map(hide_secrets).sum(),
        Value::Array(items) => items.iter_mut().map(hide_secrets).sum(),
        _ => 0,
    }
}

/// A scenario's own files in front of its folder.
pub struct Shelf<'a> {
    inline: BTreeMap<String, Arc<Source>>,
    folder: &'a Folder,
    /// What has been read from the folder, by the name that it would have in `[files]`.
    pub borrowed: RefCell<BTreeMap<String, Arc<Source>>>,
}

fn tidy(path: &str) -> String {
    path.split('/').filter(|part| !part.is_empty() && *part != ".").collect::<Vec<_>>().join("/")
}

impl<'a> Shelf<'a> {
    pub fn new(files: &BTreeMap<String, String>, scenario: Option<&Source>, folder: &'a Folder) -> Self {
        let source = |(name, text): (&String, &String)| {
            let mut source = Source::new(name, text.replace("\r\n", "\n"));
            let place = |scenario: &Source| {
                Some((scenario.name.clone(), scenario.line_of(scenario.text.find(&source.text)?) - 1))
            };
            source.within = scenario.and_then(place);
            (tidy(name), Arc::new(source))
        };
        Self { inline: files.iter().map(source).collect(), folder, borrowed: RefCell::default() }
    }
}

impl Files for Shelf<'_> {
    fn read(&self, path: &str, recursive: bool) -> Result<Vec<(String, Arc<Source>)>, Error> {
        let wanted = tidy(path);
        if let Some(source) = self.inline.get(&wanted) {
            return Ok(vec![(String::new(), source.clone())]);
        }
        let listed = |name: &str| recursive || !name.contains('/') && is_manifest_name(name);
        let prefix = if wanted.is_empty() { wanted } else { wanted + "/" };
        let inside = self
            .inline
            .iter()
            .filter_map(|(name, source)| Some((name.strip_prefix(&prefix)?.to_string(), source.clone())));
        let inside: Vec<_> = inside.filter(|(name, _)| listed(name)).collect();
        match &self.folder.path {
            _ if !inside.is_empty() => Ok(inside),
            _ if path == "-" => Err(Error::new("a step has no standard input: put the text in [files] and name that")),
            Some(folder) => {
                let mut found = Vec::new();
                from_disk(&folder.join(path), String::new(), &listed, &mut found)?;
                let named = found.iter().map(|(name, source)| (tidy(&format!("{path}/{name}")), source.clone()));
                self.borrowed.borrow_mut().extend(named);
                Ok(found)
            }
            None => Err(Error::new(format!("there is no file {path:?} in [files]"))),
        }
    }
}

fn from_disk(
    path: &Path,
    name: String,
    listed: &dyn Fn(&str) -> bool,
    found: &mut Vec<(String, Arc<Source>)>,
) -> Result<(), Error> {
    if !path.is_dir() {
        // A chart may hold pictures and archives, which nothing reads.
        let matters = [".yaml", ".yml", ".json", ".tpl"].iter().any(|ending| name.ends_with(ending));
        if name.is_empty() || listed(&name) && matters {
            found.push((name, Arc::new(Source::read(path)?)));
        }
        return Ok(());
    }
    let entries =
        std::fs::read_dir(path).map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    for part in names.iter().filter(|part| !part.starts_with('.')) {
        let (path, name) = (path.join(part), tidy(&format!("{name}/{part}")));
        if !path.is_dir() || listed(&format!("{name}/")) && !path.is_symlink() {
            from_disk(&path, name, listed, found)?;
        }
    }
    Ok(())
}

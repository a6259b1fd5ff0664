//! Finding the files that a folder stands for.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::source::{Error, Source};
use crate::words::count;

/// Which of a folder's files are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    /// Those that hold manifests, at any depth.
    Manifests,
    /// The same in the folder itself, as `kubectl -f` reads it.
    TopManifests,
    /// What Helm reads of a chart, which may also hold values, pictures and archives.
    Chart,
    /// Every file in the folder itself, as `--from-file` reads it.
    Data,
    /// The same for a Secret.
    Secrets,
    /// The one file of `--patch-file`.
    Patch,
}

impl Pick {
    /// `name` is a file's path within the folder.
    pub fn takes(self, name: &str) -> bool {
        match self {
            _ if name.contains('/') && !self.is_deep() => false,
            Self::Manifests | Self::TopManifests | Self::Patch => is_manifest_name(name),
            Self::Chart => {
                let is_rendered = name.split('/').any(|part| part == "templates" || part == "crds");
                name == "Chart.yaml" || is_rendered && (is_manifest_name(name) || name.ends_with(".tpl"))
            }
            Self::Data | Self::Secrets => true,
        }
    }

    fn is_deep(self) -> bool {
        matches!(self, Self::Manifests | Self::Chart)
    }

    /// Reads a file, or a folder's files in the order of their names. Links are followed.
    pub fn under(self, path: &Path) -> Result<Found, Error> {
        if !path.is_dir() {
            return Ok(Found::of(vec![(String::new(), Arc::new(Source::read(path)?))]));
        }
        let mut found = Found::default();
        self.walk(path, "", &mut BTreeSet::new(), &mut found)?;
        Ok(found)
    }

    /// `seen` has the real paths of the folders that have been entered, since a link may lead back to one.
    fn walk(self, folder: &Path, prefix: &str, seen: &mut BTreeSet<PathBuf>, found: &mut Found) -> Result<(), Error> {
        let unreadable = |error: io::Error| Error::new(format!("cannot read {}: {error}", folder.display()));
        if !seen.insert(folder.canonicalize().map_err(unreadable)?) {
            found.pass_over(prefix.into(), "read already, by another path");
            return Ok(());
        }
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(unreadable)?;
        paths.sort();
        for path in paths {
            let own = path.file_name().unwrap_or_default().to_string_lossy();
            let name = format!("{prefix}{own}{}", if path.is_dir() { "/" } else { "" });
            if own.starts_with('.') && !matches!(self, Self::Data | Self::Secrets) {
                found.pass_over(name, "hidden");
            } else if path.is_dir() && self.is_deep() {
                self.walk(&path, &name, seen, found)?;
            } else if path.is_dir() {
                found.pass_over(name, "a folder, which takes -R");
            } else if !path.is_file() {
                found.pass_over(name, if path.exists() { "no regular file" } else { "a broken link" });
            } else if self.takes(&name) {
                found.files.push((name, Arc::new(Source::read(&path)?)));
            } else {
                found.pass_over(name, "the name does not end in .yaml, .yml or .json");
            }
        }
        Ok(())
    }
}

pub fn is_manifest_name(name: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending))
}

/// The files that a path stands for.
#[derive(Default)]
pub struct Found {
    /// Each with its path within the folder, or with "" if the path was a file.
    pub files: Vec<(String, Arc<Source>)>,
    /// The rest of the folder, by the reason.
    passed_over: BTreeMap<&'static str, Vec<String>>,
}

impl Found {
    pub fn of(files: Vec<(String, Arc<Source>)>) -> Self {
        Self { files, ..Self::default() }
    }

    pub(super) fn pass_over(&mut self, name: String, reason: &'static str) {
        self.passed_over.entry(reason).or_default().push(name);
    }

    /// Says what was read of a folder, and what was not.
    pub fn account(&self, folder: &str) -> Vec<String> {
        if self.files.iter().any(|(within, _)| within.is_empty()) {
            return Vec::new();
        }
        let read: Vec<String> = self.files.iter().map(|(within, _)| within.clone()).collect();
        let mut notes = Vec::new();
        if !read.is_empty() {
            notes.push(format!("read {} in {folder}: {}", count(read.len(), "file"), some_of(&read)));
        }
        notes.extend(self.omissions(folder));
        notes
    }

    /// Says only what was not read.
    pub fn omissions(&self, folder: &str) -> Vec<String> {
        let note =
            |(reason, names): (_, &Vec<String>)| format!("passed over in {folder} ({reason}): {}", some_of(names));
        self.passed_over.iter().map(note).collect()
    }
}

fn some_of(names: &[String]) -> String {
    const MOST: usize = 20;
    match names.split_at_checked(MOST) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

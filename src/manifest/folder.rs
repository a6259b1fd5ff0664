//! Finding the files that a folder stands for.

use std::path::{Path, PathBuf};

use super::source::Error;

/// Which of a folder's files are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    /// Those that hold manifests, at any depth.
    Manifests,
    /// The same in the folder itself, as `kubectl -f` reads it.
    TopManifests,
    /// What Helm reads of a chart, which may also hold pictures and archives.
    Chart,
    /// Every file in the folder itself, as `--from-file` reads it.
    Data,
    /// The same for a Secret.
    Secrets,
}

impl Pick {
    /// `name` is a file's path within the folder.
    pub fn takes(self, name: &str) -> bool {
        match self {
            _ if name.contains('/') && !self.is_deep() => false,
            Self::Manifests | Self::TopManifests => is_manifest_name(name),
            Self::Chart => is_manifest_name(name) || name.ends_with(".tpl"),
            Self::Data | Self::Secrets => true,
        }
    }

    fn is_deep(self) -> bool {
        matches!(self, Self::Manifests | Self::Chart)
    }

    /// A folder's files in the order of their names, each with its path within it; or else the path itself, with none.
    pub fn under(self, path: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
        if !path.is_dir() {
            return Ok(vec![(String::new(), path.into())]);
        }
        let entries =
            path.read_dir().map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let mut files = Vec::new();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if path.is_dir() && self.is_deep() && !name.starts_with('.') && !path.is_symlink() {
                files.extend(self.under(&path)?.into_iter().map(|(within, file)| (format!("{name}/{within}"), file)));
            } else if path.is_file() && self.takes(&name) {
                files.push((name, path));
            }
        }
        Ok(files)
    }
}

pub fn is_manifest_name(name: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending))
}

//! Putting a kubeconfig on disk without harming another.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use tempfile::NamedTempFile;

use super::credentials::KUBECONFIG_HEADING;
use crate::manifest::Error;

/// Writes it whole or not at all, and for its owner's eyes only. It replaces no file but an empty one, or an earlier
/// server's.
pub fn write_kubeconfig(path: &Path, text: &str) -> Result<(), Error> {
    let write = || {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        let usual_folder = std::env::home_dir().and_then(|home| home.join(".kube").canonicalize().ok());
        if Some(&folder) == usual_folder.as_ref() && path.ends_with("config") {
            return Err(io::Error::other("that is where kubectl looks for your real clusters: give another file"));
        }
        let is_ours = |old: Vec<u8>| old.is_empty() || old.starts_with(KUBECONFIG_HEADING.as_bytes());
        if path.exists() && !(path.is_file() && is_ours(fs::read(&path)?)) {
            return Err(io::Error::other("it exists, and rollsim did not write it: give another file"));
        }
        // A temporary file is made with mode 600.
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| Error::new(format!("cannot write the kubeconfig {}: {error}", path.display())))
}

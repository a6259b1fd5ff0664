//! Reading the files, folders and standard input that `plan` and `diagnose` are given.

use std::path::PathBuf;

use super::{output::Streams, progress};
use crate::{
    api::Text,
    manifest::{Error, Manifest, Pick, process_templates},
};

/// Every object in them, with OpenShift Templates processed. It is an error if there is none.
///
/// `note` is told what was read and what was passed over.
pub fn read(
    paths: &[PathBuf],
    parameters: &[(Text, Text)],
    note: &mut dyn FnMut(&String),
) -> Result<Vec<Manifest>, Error> {
    let (mut all, mut names) = (Vec::new(), Vec::new());
    for path in paths {
        let name = if path.as_os_str() == "-" { "standard input".into() } else { path.display().to_string() };
        let (mut found, mut notes) = (Pick::Manifests.under(path)?, Vec::new());
        let manifests = progress::during("reading", || found.manifests(&mut notes))?;
        found.account(&name).iter().chain(&notes).for_each(&mut *note);
        all.extend(process_templates(manifests, parameters)?);
        names.push(name);
    }
    if all.is_empty() {
        Err(Error::new(format!("there is no Kubernetes object in {}", names.join(", "))))
    } else {
        Ok(all)
    }
}

/// Prints each note at once, and keeps it for the answer too.
pub fn noting(streams: &Streams, kept: &mut Vec<String>) -> impl FnMut(&String) {
    |note| {
        streams.note(note);
        kept.push(note.clone());
    }
}

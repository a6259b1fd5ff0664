//! Where the files that a command names come from.

use std::sync::Arc;

use super::{Error, Manifest, Pick, Source, parse};

/// Where the files that a command names come from.
pub trait Files {
    /// The file at `path`; or for a folder the files picked, sorted, each with its path within it ("" for a plain file).
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error>;

    /// The objects in a file that has been read.
    fn manifests(&self, source: Arc<Source>) -> Result<Vec<Manifest>, Error> {
        parse(source)
    }
}

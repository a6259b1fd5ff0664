//! Writing files without losing any.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use same_file::Handle;

use crate::manifest::Error;

/// Refuses to write over a file that has been read, whatever link or path leads to it. Standard input counts as read.
pub fn require_not_input(output: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    let Some(target) = regular_file(output) else { return Ok(()) };
    let input = match inputs.iter().find(|input| regular_file(input).as_ref() == Some(&target)) {
        Some(input) => input.display().to_string(),
        None if Handle::stdin().is_ok_and(|input| input == target) => "standard input".into(),
        None => return Ok(()),
    };
    Err(Error::new(format!(
        "writing {} would overwrite {input}, which is an input: choose another file",
        output.display()
    )))
}

/// Only such a file is opened to see which it is, since to open a pipe may wait for ever.
fn regular_file(path: &Path) -> Option<Handle> {
    Handle::from_path(Some(path).filter(|path| path.is_file())?).ok()
}

/// Writes a file whole or not at all, so that a failure leaves an existing one as it was.
///
/// A stream that is open already, such as `/dev/stdout`, is added to.
pub fn write_file(path: &Path, content: &[u8]) -> Result<(), Error> {
    let file = regular_file(path);
    let written = if file.is_some() && file == Handle::stdout().ok() {
        io::stdout().write_all(content).and_then(|()| io::stdout().flush())
    } else if file.is_some() && file == Handle::stderr().ok() {
        io::stderr().write_all(content)
    } else if path.starts_with("/dev/fd") || file.is_none() && path.symlink_metadata().is_ok() {
        File::options().append(true).create(true).open(path).and_then(|mut stream| stream.write_all(content))
    } else {
        replace(&path.canonicalize().unwrap_or_else(|_| path.into()), content)
    };
    written.map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
}

/// The new file has the permissions of the old one, from before it has any content.
fn replace(target: &Path, content: &[u8]) -> io::Result<()> {
    let old = if target.exists() { Some(File::options().append(true).open(target)?.metadata()?) } else { None };
    let draft = target.with_extension(format!("{}.part", std::process::id()));
    let mut file = File::create_new(&draft)?;
    let mut write = || {
        if let Some(old) = &old {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(content)?;
        fs::rename(&draft, target)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}

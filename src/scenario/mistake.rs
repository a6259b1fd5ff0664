//! Errors about one key of a scenario file.

use std::{fmt, sync::Arc};

use crate::manifest::{Error, Source};

/// The key at fault, and what is wrong with it.
pub type Mistake = (&'static str, String);

/// The bytes of one key of one entry of a list, or failing that of the entry or the table.
fn locate(source: &Source, table: &str, index: usize, key: &str) -> Option<std::ops::Range<usize>> {
    let document = toml::de::DeTable::parse(&source.text).ok()?;
    let whole = document.get_ref().get(table)?;
    let entry = whole.get_ref().get(index).unwrap_or(whole);
    Some(entry.get_ref().get(key).unwrap_or(entry).span())
}

/// An error about one key of one entry of a list.
pub fn error_in(
    source: Option<&Arc<Source>>,
    table: &str,
    index: usize,
    key: &str,
    message: impl fmt::Display,
) -> Error {
    match source.and_then(|source| Some((source, locate(source, table, index, key)?))) {
        Some((source, span)) => source.error_at(span, message),
        None => Error::new(format!("{table} {}: {message}", index + 1)),
    }
}

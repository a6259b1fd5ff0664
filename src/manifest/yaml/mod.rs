//! The one door to the YAML library: documents as JSON values, and the lines of their fields.

mod bounded;
mod broken;
mod outline;

use std::{borrow::Cow, collections::BTreeSet};

use bounded::{Bounded, Tally, tallied};
pub use broken::Broken;
pub use outline::{Outline, outlines};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options};

/// As kubectl reads: YAML 1.1's octals and booleans. [`Bounded`] settles two equal keys.
fn options() -> Options {
    let mut options = Options::default();
    options.legacy_octal_numbers = true;
    options.with_snippet = false;
    options.duplicate_keys = DuplicateKeyPolicy::PassThrough;
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    if let Some(budget) = &mut options.budget {
        budget.max_documents = 1_000_000;
        budget.max_nodes = 20_000_000;
        budget.max_events = 40_000_000;
        budget.max_total_scalar_bytes = 256 << 20;
        budget.enforce_alias_anchor_ratio = false;
    }
    options
}

/// kubectl takes a comment with no space before it, as in `"info"# or debug`, and the library does not. So each such
/// comment gets its space, for as long as reading the text again is cheap.
fn parse<T: DeserializeOwned>(text: &str) -> (Result<Vec<T>, serde_saphyr::Error>, Tally) {
    const MOST_BYTES_READ_AGAIN: usize = 8 << 20;
    let (mut text, mut read_again) = (Cow::Borrowed(text), 0);
    loop {
        let (parsed, tally) = tallied(|| serde_saphyr::from_multiple_with_options(&text, options()));
        read_again += text.len();
        match parsed.as_ref().err().and_then(|error| broken::tight_comment(error, &text)) {
            Some(at) if read_again <= MOST_BYTES_READ_AGAIN => text.to_mut().insert(at, ' '),
            _ => return (parsed, tally),
        }
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().strip_prefix(['{', '[']).is_some_and(|rest| rest.trim_start().starts_with(['"', '{']))
}

/// What a file holds.
pub struct Contents {
    /// The documents of a YAML file, or the values of a JSON stream. Empty ones are left out.
    pub documents: Vec<Value>,
    /// The keys that have lost a value to a later, equal key.
    pub repeated: BTreeSet<String>,
}

pub fn read(text: &str) -> Result<Contents, Broken> {
    let contents = |all: Vec<Bounded>, tally: Tally| Contents {
        documents: all.into_iter().map(|it| it.0).collect(),
        repeated: tally.repeated,
    };
    let as_yaml = || match parse(text) {
        (Ok(all), tally) => Ok(contents(all, tally)),
        (Err(error), tally) => Err(Broken::in_yaml(&error, &tally)),
    };
    if !is_json(text) {
        return as_yaml();
    }
    match tallied(|| serde_json::Deserializer::from_str(text).into_iter().collect()) {
        (Ok(all), tally) => Ok(contents(all, tally)),
        // YAML in flow style begins as JSON does.
        (Err(error), tally) if error.is_syntax() => as_yaml().map_err(|_| Broken::in_json(&error, &tally)),
        (Err(error), tally) => Err(Broken::in_json(&error, &tally)),
    }
}

pub fn documents(text: &str) -> Result<Vec<Value>, Broken> {
    read(text).map(|contents| contents.documents)
}

/// A value as `kubectl -o yaml` prints it.
pub fn write(json: &Value) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(json, options).unwrap_or_default()
}

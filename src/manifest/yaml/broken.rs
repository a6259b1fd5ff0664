//! Why a text cannot be read.

use serde_saphyr::{
    Error, ExternalMessageSource, MessageFormatter, UserMessageFormatter, budget::BudgetBreach,
    granit_parser::ErrorKind,
};

use super::bounded::Tally;

/// The JSON library stops below this many maps and lists.
const DEEPEST_JSON: u32 = 127;

const TOO_DEEP: &str = "this file is nested past the limit of 64 levels in YAML, or 128 in JSON";
const TOO_MANY_ALIASES: &str =
    "this file is past the limit of 50000 aliases and 10000 merge keys, which may stand for 1000000 values";

/// A parse error and its line.
pub struct Broken {
    pub line: usize,
    pub message: String,
    /// It has too many maps or values, and nothing else is known to be wrong.
    pub is_too_large: bool,
}

impl Broken {
    pub(super) fn in_yaml(error: &Error, tally: &Tally) -> Self {
        let line = error.location().map_or(1, |location| location.line() as usize);
        let message = tally.excess().map_or_else(|| cause(error.without_snippet()), too_large);
        Self { line, message, is_too_large: tally.excess().is_some() }
    }

    pub(super) fn in_json(error: &serde_json::Error, tally: &Tally) -> Self {
        let message = match tally.excess() {
            Some(limit) => too_large(limit),
            None if tally.depth >= DEEPEST_JSON => TOO_DEEP.into(),
            None => format!("this is not valid YAML or JSON: {error}"),
        };
        Self { line: error.line(), message, is_too_large: tally.excess().is_some() }
    }
}

fn too_large(limit: String) -> String {
    format!("this file is too large: {limit}")
}

fn cause(error: &Error) -> String {
    use BudgetBreach::{Aliases, Anchors, Depth, MergeKeys, RecordedAnchorBytes, RecordedAnchorEvents};
    let words = || UserMessageFormatter.format_message(error).into_owned();
    match (error, syntax_error(error)) {
        (Error::AliasError { error, .. }, _) => cause(error),
        (Error::Budget { breach: Depth { .. }, .. }, _) | (_, Some(ErrorKind::RecursionLimitExceeded)) => {
            TOO_DEEP.into()
        }
        (
            Error::AliasReplayLimitExceeded { .. }
            | Error::AliasReplayStackDepthExceeded { .. }
            | Error::Budget {
                breach:
                    Aliases { .. }
                    | Anchors { .. }
                    | MergeKeys { .. }
                    | RecordedAnchorBytes { .. }
                    | RecordedAnchorEvents { .. },
                ..
            },
            _,
        ) => TOO_MANY_ALIASES.into(),
        (Error::Budget { .. }, _) => too_large(words()),
        (_, Some(ErrorKind::CommentNotSeparated)) => {
            "put a space before the `#` of this comment: YAML requires one, although kubectl does not".into()
        }
        _ => format!("this is not valid YAML or JSON: {}", words()),
    }
}

fn syntax_error(error: &Error) -> Option<&ErrorKind> {
    let Error::ExternalMessage { source, .. } = error else { return None };
    if let ExternalMessageSource::Parser(error) = &**source { Some(error.kind()) } else { None }
}

/// The offset of the `#` that the error is about, if it is for a comment with no space before it.
pub(super) fn tight_comment(error: &Error, text: &str) -> Option<usize> {
    if !matches!(syntax_error(error.without_snippet()), Some(ErrorKind::CommentNotSeparated)) {
        return None;
    }
    let (offset, sign) = text.char_indices().nth(error.location()?.span().offset() as usize)?;
    (sign == '#').then_some(offset)
}

//! A session as the page keeps it and as a link holds it. Old links must keep opening, so fields may only be added.

use serde::{Deserialize, Serialize};

use super::origin::{Origin, Texts};
use crate::{manifest::Error, scenario::Setting, shell::PROGRAMS, simulation::Scenario};

/// The last state at this time in which at most so many writes have been made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub millis: u64,
    pub writes: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub origin: Origin,
    /// As `--set` takes them.
    #[serde(default)]
    pub settings: Vec<String>,
    #[serde(default)]
    pub entries: Vec<Entry>,
}

/// One line that was typed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub at: Moment,
    pub line: String,
    /// The editor's files that it names.
    #[serde(skip_serializing_if = "Texts::is_empty")]
    pub files: Texts,
    /// For `kubectl edit`, the text that was saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited: Option<String>,
    /// Where the session was afterwards.
    pub end: Moment,
}

impl Log {
    pub fn scenario(&self) -> Result<Scenario, Error> {
        let settings: Result<Vec<Setting>, _> = self.settings.iter().map(|it| it.parse()).collect();
        self.origin.scenario()?.with_settings(&settings.map_err(Error::new)?)
    }

    /// Drops the lines that had not ended by then. A command that had begun stays, but no longer moves the clock.
    pub fn go_back_to(&mut self, moment: Moment) {
        while let Some(mut last) = self.entries.pop_if(|last| last.end > moment) {
            let (before, command) = split_command(&last.line);
            if last.at < moment && command.is_some() {
                if before.is_empty() && last.edited.is_none() {
                    (last.line, last.end) = (format!("step {}", command.unwrap_or_default()), last.at);
                }
                return self.entries.push(last);
            }
        }
    }
}

/// The `step ` that may begin a line, and the command that follows, with `k` written out.
pub fn split_command(line: &str) -> (&'static str, Option<String>) {
    match line.trim().split_once(char::is_whitespace) {
        Some(("step", rest)) => ("step ", split_command(rest).1),
        Some(("k", rest)) => ("", Some(format!("kubectl {rest}"))),
        Some((verb, _)) if PROGRAMS.contains(&verb) => ("", Some(line.trim().into())),
        _ => ("", None),
    }
}

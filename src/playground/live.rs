//! A shell that has been given the lines of a log.

use std::{path::PathBuf, time::Duration};

use super::{
    log::{Entry, Log, Moment},
    origin::Origin,
};
use crate::{
    course,
    manifest::Error,
    report::{
        style::{Tone, printable_error, printable_lines},
        wrap::{prose, wrap},
    },
    shell::{Draft, Frontend, Session, Shell},
    simulation::{Scenario, Simulation},
};

pub struct Live {
    pub log: Log,
    pub shell: Shell<Screen>,
}

impl Live {
    pub fn of(mut log: Log) -> Result<Self, Error> {
        let shell = match &log.origin {
            Origin::Task { name } => Shell::for_task(&course::lesson(name)?.task, Screen::default(), true)?,
            _ => Shell::new(Session::new(log.scenario()?)?, Screen::default(), true),
        };
        let entries = std::mem::take(&mut log.entries);
        let mut live = Self { log, shell };
        for entry in &entries {
            live.go_to(entry.at);
            live.perform(entry);
        }
        live.log.entries = entries;
        Ok(live)
    }

    pub fn simulation(&self) -> &Simulation {
        self.shell.simulation()
    }

    /// The scenario that has each command of the session as a step.
    pub fn scenario(&self) -> Scenario {
        let Simulation { compiled, extensions, seed, .. } = self.simulation();
        Scenario { compiled: compiled.clone(), extensions: extensions.clone(), seed: *seed }
    }

    pub fn now(&self) -> Moment {
        let simulation = self.simulation();
        Moment { millis: simulation.elapsed().as_millis() as u64, writes: simulation.cluster.server().journal().len() }
    }

    pub fn go_to(&mut self, moment: Moment) {
        if moment > self.now() {
            self.shell.go_to(Duration::from_millis(moment.millis), moment.writes);
        }
    }

    /// Runs a line now, and adds it to the log. Returns the text that is still to be edited, if the line asks for that.
    pub fn enter(&mut self, mut entry: Entry) -> Option<Draft> {
        entry.at = self.now();
        let draft = self.perform(&entry);
        entry.end = self.now();
        self.log.entries.push(entry);
        draft
    }

    fn perform(&mut self, entry: &Entry) -> Option<Draft> {
        let is_saveable = self.log.settings.is_empty() && !matches!(self.log.origin, Origin::Plan { .. });
        if !is_saveable && entry.line.split_whitespace().next() == Some("save") {
            self.shell.frontend.error(Error::new("no scenario file can hold a plan or a fix's settings: share a link"));
            return None;
        }
        entry.files.iter().for_each(|(name, text)| self.shell.put_file(name, text));
        if self.shell.take(&entry.line).is_break() {
            self.shell.frontend.note("this shell stays open: choose a scenario to start again");
        }
        self.shell.finish();
        let draft = self.shell.take_draft()?;
        let is_done = entry.edited.as_ref().is_some_and(|edited| self.shell.finish_edit(&draft, edited));
        (!is_done).then_some(draft)
    }

    /// What has been printed since the last call, with ANSI colours.
    pub fn take_output(&mut self, columns: usize) -> String {
        wrap(&std::mem::take(&mut self.shell.frontend.text), Some(columns))
    }
}

#[derive(Default)]
pub struct Screen {
    text: String,
    /// The name and the text of a scenario, for the page to offer as a download.
    pub saved: Option<(String, String)>,
}

impl Frontend for Screen {
    fn print(&mut self, text: &str) -> Result<(), Error> {
        self.text += text;
        Ok(())
    }

    fn complain(&mut self, text: &str) {
        self.text += &printable_lines(text);
    }

    fn note(&mut self, note: &str) {
        self.text += &format!("{}: {}\n", Tone::Blue.paint("note"), prose(printable_error(note)));
    }

    fn error(&mut self, error: Error) {
        self.text += &format!("{}: {}\n", Tone::Red.paint("error"), prose(printable_error(&error.to_string())));
    }

    fn save(&mut self, name: &str, scenario: &str, _: &[PathBuf]) -> Result<(), Error> {
        self.saved = Some((name.into(), scenario.into()));
        Ok(())
    }
}

//! The shell: a line in, text out. It has no terminal and no disk of its own: a [`Frontend`] gives it those.

mod clock;
mod commands;
mod completion;
mod curl;
mod edit;
mod frontend;
mod lesson;
mod session;
mod verbs;

use std::{ops::ControlFlow, time::Duration};

pub use completion::Completion;
pub use edit::Draft;
pub use frontend::{CLEAR_SCREEN, Frontend};
use lesson::Attempt;
use session::Bookmark;
pub use session::Session;
pub use verbs::{PROGRAMS, names};

use crate::{
    api::human_duration,
    clients,
    manifest::Error,
    report::{style::Tone, timeline::Cursor},
    simulation::{Simulation, take_interrupt},
    words::count,
};

/// Why no further line should be given.
#[derive(Clone, Copy)]
pub enum Stop {
    Exit,
    /// Ctrl-C has abandoned this line. The shell can go on, but not with lines that were pasted after it.
    Interrupted,
}

pub struct Shell<F> {
    session: Session,
    /// Where the session was before each line that changed it, and the line.
    past: Vec<(Bookmark, String)>,
    /// The lines so far of a command that goes on in the next.
    unfinished: String,
    pub frontend: F,
    /// Nobody has seen the lines being typed, so each is printed after its prompt.
    echoes: bool,
    shown: Cursor,
    notes_shown: usize,
    requests_sent: usize,
    /// The time at which it last said that the cluster waits for the clock, and the last command.
    reminded: (Option<Duration>, String),
    /// What the last line has opened for editing.
    draft: Option<Draft>,
    attempt: Option<Attempt>,
}

impl<F: Frontend> Shell<F> {
    pub fn new(session: Session, frontend: F, echoes: bool) -> Self {
        let (past, unfinished, shown, notes_shown, requests_sent, reminded, draft, attempt) = Default::default();
        Self {
            session,
            past,
            unfinished,
            frontend,
            echoes,
            shown,
            notes_shown,
            requests_sent,
            reminded,
            draft,
            attempt,
        }
    }

    pub fn simulation(&self) -> &Simulation {
        &self.session.simulation
    }

    pub fn prompt(&self) -> String {
        if self.unfinished.is_empty() {
            format!("{}> ", human_duration(self.simulation().elapsed()))
        } else {
            "> ".into()
        }
    }

    pub fn greet(&mut self) {
        let look = match self.simulation().workloads().next() {
            Some(_) => "`kubectl get all` shows what is there.",
            None => "The cluster is empty: try `kubectl create deployment web --image=web:1 --replicas=3`.",
        };
        let coming = match self.simulation().steps.len() {
            0 => String::new(),
            steps => format!(" The scenario's own {} will run as the clock moves.", count(steps, "step")),
        };
        self.frontend
            .note("type kubectl, oc and helm commands, or `help`. The clock stands still until you `wait` or `step`.");
        self.frontend.note(&format!("{look}{coming}"));
    }

    /// Takes one line of input. A command that is not finished waits for the next.
    pub fn take(&mut self, line: &str) -> ControlFlow<Stop> {
        let text = std::mem::take(&mut self.unfinished) + line.trim_start_matches('\u{feff}').trim_end();
        if !text.trim_start().starts_with('#') && clients::is_unfinished(&text) {
            self.unfinished = text + "\n";
            return ControlFlow::Continue(());
        }
        self.perform(text.trim())
    }

    /// The input has ended, so a command that was to go on is complete.
    pub fn finish(&mut self) {
        let text = std::mem::take(&mut self.unfinished);
        let _ = self.perform(text.trim());
    }

    pub fn drop_unfinished(&mut self) {
        self.unfinished.clear();
    }

    /// A file that later commands read in place of any other of this name.
    pub fn put_file(&mut self, name: &str, text: &str) {
        self.session.put_file(name, text);
    }

    /// Does what a line says.
    fn perform(&mut self, line: &str) -> ControlFlow<Stop> {
        let (verb, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(verb, rest)| (verb, rest.trim()));
        match verb {
            "exit" | "quit" => return ControlFlow::Break(Stop::Exit),
            "k" => return self.perform(format!("kubectl {rest}").trim_end()),
            _ if line.is_empty() || line.starts_with('#') => return ControlFlow::Continue(()),
            _ => {}
        }
        let line_shown = showable(line, verb);
        let echo = if self.echoes { Tone::Bold.paint(self.prompt() + &line_shown) + "\n" } else { String::new() };
        self.draft = None;
        self.undoably(line_shown, |shell| shell.frontend.print(&echo).and_then(|()| shell.obey(line, verb, rest)))
    }

    /// Does the work of one line, which `undo` can take back. If it goes wrong, or is interrupted, it changes nothing.
    fn undoably(&mut self, line: String, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> ControlFlow<Stop> {
        let state = |it: &Simulation| (it.elapsed(), it.cluster.server().journal().len(), it.unfinished().len());
        let (before, state_before, shown) = (self.session.bookmark(), state(self.simulation()), self.shown);
        take_interrupt();
        let done = work(self);
        let was_interrupted = take_interrupt();
        match done {
            Err(error) => {
                self.session.go_back(before);
                self.shown = shown;
                let abandoned =
                    || Error::new("interrupted: the cluster and the clock are as they were before this line");
                self.frontend.error(if was_interrupted { abandoned() } else { error });
            }
            Ok(()) if self.session.is_past(&before) && state_before != state(self.simulation()) => {
                self.past.push((before, line));
            }
            Ok(()) => {}
        }
        let notes = &self.session.simulation.tools.notes;
        notes.iter().skip(std::mem::replace(&mut self.notes_shown, notes.len())).for_each(|it| self.frontend.note(it));
        if was_interrupted { ControlFlow::Break(Stop::Interrupted) } else { ControlFlow::Continue(()) }
    }
}

/// A line without the values of a Secret.
fn showable(line: &str, verb: &str) -> String {
    match verb {
        "step" => format!("step {}", clients::showable(line[verb.len()..].trim_start())).trim_end().into(),
        _ if verbs::names(true).any(|own| own == verb) => line.into(),
        _ => clients::showable(line),
    }
}

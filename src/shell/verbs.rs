//! What each line of the shell does.

use std::{ops::ControlFlow, time::Duration};

use super::{Frontend, Session, session::Bookmark};
use crate::{
    analysis::{Summary, why},
    api::{human_duration, parse_duration},
    clients,
    manifest::Error,
    report::{
        self,
        style::{Tone, table},
        text,
        timeline::{self, Cursor, Mark},
    },
    simulation::{Run, Simulation, is_interrupted, take_interrupt},
    words::{count, nearest},
};

pub const PROGRAMS: [&str; 3] = ["kubectl", "oc", "helm"];

const VERBS: [(&str, &str); 11] = [
    ("wait DURATION", "Move the clock, as in `wait 30s`"),
    ("run", "Move the clock until nothing more happens"),
    ("step [N]", "Advance to the next controller decision, or by N decisions"),
    ("step COMMAND", "Run a command, and stop before anything reacts to it"),
    ("why OBJECT", "Explain what happened to an object, as in `why pod/web@newest`"),
    ("curl SERVICE", "Send one request, and see which pod answers or how it fails"),
    ("summary", "Show the figures and findings so far"),
    ("undo", "Take back the last line that changed the cluster or moved the clock"),
    ("save FILE", "Write a scenario that replays this session"),
    ("help", "Show this list"),
    ("exit", "Leave the shell (or press Ctrl-D)"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    VERBS.iter().filter_map(|(usage, _)| usage.split(' ').next())
}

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
}

impl<F: Frontend> Shell<F> {
    pub fn new(session: Session, frontend: F, echoes: bool) -> Self {
        let (past, unfinished) = Default::default();
        Self { session, past, unfinished, frontend, echoes, shown: Cursor::default(), notes_shown: 0, requests_sent: 0 }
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

    /// Does what a line says. A line that goes wrong, or is interrupted, changes nothing.
    fn perform(&mut self, line: &str) -> ControlFlow<Stop> {
        let (verb, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(verb, rest)| (verb, rest.trim()));
        match verb {
            "exit" | "quit" => return ControlFlow::Break(Stop::Exit),
            "k" => return self.perform(&format!("kubectl {rest}")),
            _ if line.is_empty() || line.starts_with('#') => return ControlFlow::Continue(()),
            _ => {}
        }
        let state = |it: &Simulation| (it.elapsed(), it.cluster.server().journal().len(), it.unfinished().len());
        let (before, state_before, shown) = (self.session.bookmark(), state(self.simulation()), self.shown);
        let line_shown = showable(line, verb);
        let echo = if self.echoes { Tone::Bold.paint(self.prompt() + &line_shown) + "\n" } else { String::new() };
        take_interrupt();
        let done = self.frontend.print(&echo).and_then(|()| self.obey(line, verb, rest));
        let was_interrupted = take_interrupt();
        match done {
            Err(error) => {
                self.session.go_back(before);
                self.shown = shown;
                let abandoned =
                    || Error::new("interrupted: the cluster and the clock are as they were before this line");
                self.frontend.error(if was_interrupted { abandoned() } else { error });
            }
            Ok(()) if verb != "undo" && state_before != state(self.simulation()) => {
                self.past.push((before, line_shown))
            }
            Ok(()) => {}
        }
        let notes = &self.session.simulation.tools.notes;
        notes.iter().skip(std::mem::replace(&mut self.notes_shown, notes.len())).for_each(|it| self.frontend.note(it));
        if was_interrupted { ControlFlow::Break(Stop::Interrupted) } else { ControlFlow::Continue(()) }
    }

    fn obey(&mut self, line: &str, verb: &str, rest: &str) -> Result<(), Error> {
        match (verb, rest) {
            _ if PROGRAMS.contains(&verb) => self.command(line, true),
            ("step", "") => self.step(1),
            ("step", _) if rest.starts_with(char::is_alphabetic) => self.command(rest, false),
            ("step", _) => self.step(rest.parse().map_err(|_| usage(verb))?),
            ("run", "") => {
                self.session.run_to_rest()?;
                self.show(None).map(|()| self.frontend.note("nothing more happens"))
            }
            ("wait" | "sleep", _) if !rest.is_empty() => {
                self.session.wait(parse_duration(rest).map_err(Error::new)?);
                self.show(None)
            }
            ("why", _) if !rest.is_empty() => {
                let id = why::find(self.simulation(), &rest.split_whitespace().collect::<Vec<_>>().join("/"))?;
                self.frontend.print(&report::why::text(&why::explain(self.simulation(), id)))
            }
            ("curl", _) if !rest.is_empty() && !rest.contains(' ') => {
                let answer = super::curl::request(self.simulation(), rest, self.requests_sent)?;
                self.requests_sent += 1;
                self.frontend.print(&(Tone::Plain.paint(answer) + "\n"))
            }
            ("summary", "") => {
                let summary = Summary::of(self.simulation());
                unless_interrupted().and_then(|()| self.frontend.print(&report::summary::text(&summary)))
            }
            ("undo", "") => self.undo(),
            ("save", _) => match shlex::split(rest).as_deref() {
                Some([path]) => self.save(path),
                _ => Err(usage(verb)),
            },
            ("help" | "?", _) => {
                let commands =
                    ("kubectl, oc, helm", "Run a command (`k` is kubectl). If it waits, the clock moves until it ends");
                let rows: Vec<_> = [commands].iter().chain(&VERBS).map(|it| vec![it.0.into(), it.1.into()]).collect();
                self.frontend.print(&format!("{}\n{}", table(&rows), text::legend(Mark::ALL)))
            }
            _ => Err(usage(verb)),
        }
    }

    fn command(&mut self, line: &str, to_its_end: bool) -> Result<(), Error> {
        if let Some(run) = self.session.peek(line)? {
            return self.answer(&run);
        }
        self.session.wait(Duration::ZERO);
        self.show(None)?;
        let place = self.session.enter(line)?;
        if to_its_end && self.session.run_until(|it| it.runs[place].ended.is_some()) {
            self.session.wait(Duration::ZERO);
        }
        let run = self.simulation().runs[place].clone();
        if !to_its_end && run.ended.is_none() {
            return self.show(None);
        }
        // What a command prints comes before the controllers' decisions, unless it has waited for them.
        if run.ended.is_some_and(|(time, _)| time == run.started) {
            self.simulation().within_limits().and_then(|()| self.answer(&run))?;
            return self.show(Some(&run));
        }
        self.show(Some(&run)).and_then(|()| self.answer(&run))?;
        if run.ended.is_none() {
            let what = run.task.waits_for().map(|what| format!(" for {what}")).unwrap_or_default();
            self.frontend.note(&format!("nothing more happens, so the command keeps waiting{what} in the background"));
        }
        Ok(())
    }

    fn answer(&mut self, run: &Run) -> Result<(), Error> {
        // JSONPath prints no newline, and the prompt would overwrite its line.
        let lines: String = run.task.stdout.lines().map(|line| Tone::Plain.paint(line) + "\n").collect();
        self.frontend.print(&lines)?;
        self.frontend.complain(&run.task.stderr);
        Ok(())
    }

    fn step(&mut self, decisions: u32) -> Result<(), Error> {
        let (mut seen, mut made) = (self.shown, 0);
        let has_decided = |simulation: &Simulation| {
            let before = std::mem::replace(&mut seen, Cursor::of(simulation));
            made += u32::from(before != seen && !timeline::since(simulation, before).is_empty());
            made >= decisions
        };
        let has_ended = !self.session.run_until(has_decided);
        self.show(None)?;
        if has_ended {
            self.frontend.note("nothing more happens");
        }
        Ok(())
    }

    /// Prints the decisions that have not been shown, without the lines of a command that speaks for itself.
    fn show(&mut self, typed: Option<&Run>) -> Result<(), Error> {
        let simulation = &self.session.simulation;
        simulation.within_limits()?;
        let mut lines = timeline::since(simulation, std::mem::replace(&mut self.shown, Cursor::of(simulation)));
        lines
            .retain(|line| !matches!(line.mark, Mark::Command | Mark::Reply) || line.step != typed.map(|run| run.step));
        self.frontend.print(&text::rows(simulation, &lines))
    }

    fn undo(&mut self) -> Result<(), Error> {
        let (before, line) = self.past.pop().ok_or_else(|| Error::new("there is nothing to undo"))?;
        self.session.go_back(before);
        self.shown = Cursor::of(self.simulation());
        self.frontend.note(&format!("took back `{line}`"));
        Ok(())
    }

    fn save(&mut self, path: &str) -> Result<(), Error> {
        let mut file = self.session.to_file();
        unless_interrupted()?;
        let hidden = if file.hide_secrets() { ", with stand-ins for the values of Secrets" } else { "" };
        self.frontend.save(path, &file.to_toml(), &self.session.files_read())?;
        self.frontend.note(&format!("saved {} to {path}{hidden}", count(file.step.len(), "step")));
        Ok(())
    }
}

/// An interrupt cuts every run short, so what was worked out from such runs is wrong.
fn unless_interrupted() -> Result<(), Error> {
    if is_interrupted() { Err(Error::new("interrupted")) } else { Ok(()) }
}

/// A line without the values of a Secret.
fn showable(line: &str, verb: &str) -> String {
    match verb {
        "step" => format!("step {}", clients::showable(line[verb.len()..].trim_start())).trim_end().into(),
        _ if names().any(|own| own == verb) => line.into(),
        _ => clients::showable(line),
    }
}

fn usage(verb: &str) -> Error {
    // `NAME=VALUE` may come before a command, and may be a password.
    let verb = verb.split('=').next().unwrap_or_default();
    let forms: Vec<_> = VERBS.iter().filter(|it| it.0.split(' ').next() == Some(verb)).map(|it| it.0).collect();
    Error::new(match nearest(verb, names().chain(PROGRAMS)) {
        _ if !forms.is_empty() => format!("write it as `{}`", forms.join("` or `")),
        _ if clients::verbs("kubectl").any(|it| it.split(' ').next() == Some(verb)) => {
            format!("unknown command `{verb}`: did you mean `kubectl {verb}`?")
        }
        Some(meant) => format!("unknown command `{verb}`: did you mean `{meant}`?"),
        None => format!("unknown command `{verb}`: `help` lists them"),
    })
}

//! What each line of the shell does.

use std::{collections::VecDeque, ops::ControlFlow, time::Duration};

use super::{Frontend, Session};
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
    simulation::{Run, Simulation},
    words::{count, nearest},
};

pub const PROGRAMS: [&str; 3] = ["kubectl", "oc", "helm"];

const VERBS: [(&str, &str); 10] = [
    ("wait DURATION", "Move the clock, as in `wait 30s`"),
    ("run", "Move the clock until nothing more happens"),
    ("step [N]", "Advance to the next controller decision, or by N decisions"),
    ("step COMMAND", "Run a command, and stop before anything reacts to it"),
    ("why OBJECT", "Explain what happened to an object, as in `why pod/web@newest`"),
    ("summary", "Show the figures and findings so far"),
    ("undo", "Take back the last line that changed the cluster or moved the clock"),
    ("save FILE", "Write a scenario that replays this session"),
    ("help", "Show this list"),
    ("exit", "Leave the shell (or press Ctrl-D)"),
];

/// How many lines can be taken back. Each keeps a copy of the cluster.
const UNDOS: usize = 100;

pub fn names() -> impl Iterator<Item = &'static str> {
    VERBS.iter().filter_map(|(usage, _)| usage.split(' ').next())
}

pub struct Shell<F> {
    session: Session,
    /// The session before each line that changed it, and the line.
    past: VecDeque<(Session, String)>,

    frontend: F,
    /// Nobody has seen the lines being typed, so each is printed after its prompt.
    echoes: bool,
    shown: Cursor,
    notes_shown: usize,
}

impl<F: Frontend> Shell<F> {
    pub fn new(session: Session, frontend: F, echoes: bool) -> Self {
        Self { session, past: VecDeque::new(), frontend, echoes, shown: Cursor::default(), notes_shown: 0 }
    }

    pub fn simulation(&self) -> &Simulation {
        &self.session.simulation
    }

    pub fn prompt(&self) -> String {
        format!("{}> ", human_duration(self.simulation().elapsed()))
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
        self.frontend.note(&format!(
            "type kubectl, oc and helm commands, or `help`. The clock stands still until you `wait` or `step`.\n{look}{coming}"
        ));
    }

    /// Does what a line says. A line that goes wrong changes nothing.
    pub fn take(&mut self, line: &str) -> ControlFlow<()> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let (verb, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(verb, rest)| (verb, rest.trim()));
        match verb {
            "exit" | "quit" => return ControlFlow::Break(()),
            "k" => return self.take(&format!("kubectl {rest}")),
            _ if line.is_empty() || line.starts_with('#') => return ControlFlow::Continue(()),
            _ => {}
        }
        let (before, shown, line_shown) = (self.session.clone(), self.shown, showable(line));
        let echo = if self.echoes { Tone::Bold.paint(self.prompt() + &line_shown) + "\n" } else { String::new() };
        let done = self.frontend.print(&echo).and_then(|()| self.obey(line, verb, rest));
        let state = |it: &Simulation| (it.elapsed(), it.cluster.server().journal().len(), it.unfinished().count());
        match done {
            Err(error) => {
                (self.session, self.shown) = (before, shown);
                self.frontend.error(error);
            }
            Ok(()) if verb != "undo" && state(&before.simulation) != state(self.simulation()) => {
                self.past.drain(..self.past.len().saturating_sub(UNDOS - 1));
                self.past.push_back((before, line_shown));
            }
            Ok(()) => {}
        }
        let notes = &self.session.simulation.tools.notes;
        notes.iter().skip(std::mem::replace(&mut self.notes_shown, notes.len())).for_each(|it| self.frontend.note(it));
        ControlFlow::Continue(())
    }

    fn obey(&mut self, line: &str, verb: &str, rest: &str) -> Result<(), Error> {
        match (verb, rest) {
            _ if PROGRAMS.contains(&verb) => self.command(line, true),
            ("step", "") => self.step(1),
            ("step", _) if rest.starts_with(char::is_alphabetic) => self.command(rest, false),
            ("step", _) => self.step(rest.parse().map_err(|_| usage(verb))?),
            ("run", "") => {
                self.session.run_until(|_| false);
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
            ("summary", "") => self.frontend.print(&report::summary::text(&Summary::of(self.simulation()))),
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
        let (session, line) = self.past.pop_back().ok_or_else(|| Error::new("there is nothing to undo"))?;
        (self.shown, self.session) = (Cursor::of(&session.simulation), session);
        self.frontend.note(&format!("took back `{line}`"));
        Ok(())
    }

    fn save(&mut self, path: &str) -> Result<(), Error> {
        self.frontend.save(path, &self.session.to_toml())?;
        let steps = count(self.simulation().steps.len(), "step");
        self.frontend.note(&format!("saved {steps} to {path}"));
        Ok(())
    }
}

/// A line without the values of a Secret.
fn showable(line: &str) -> String {
    let command = line.strip_prefix("step ").unwrap_or(line);
    line[..line.len() - command.len()].to_string() + &clients::showable(command)
}

fn usage(verb: &str) -> Error {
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

//! What each line of the shell does.

use super::{Frontend, Shell, lesson};
use crate::{
    analysis::{Summary, why},
    api::parse_duration,
    clients,
    manifest::Error,
    report::{
        self,
        style::{Tone, table},
        text,
        timeline::{self, Cursor, Mark},
    },
    simulation::{Run, Simulation, is_interrupted},
    words::{count, nearest},
};

pub const PROGRAMS: [&str; 3] = ["kubectl", "oc", "helm"];

const VERBS: [(&str, &str); 12] = [
    ("wait DURATION", "Move the clock, as in `wait 30s`"),
    ("run", "Move the clock until nothing more happens"),
    ("step [N]", "Advance to the next controller decision, or by N decisions"),
    ("step COMMAND", "Run a command, and stop before anything reacts to it"),
    ("why OBJECT", "Explain what happened to an object, as in `why pod/web@newest`"),
    ("curl SERVICE", "Send one request, and see which pod answers or how it fails"),
    ("summary", "Show the figures and findings so far"),
    ("undo", "Take back the last line that changed the cluster or moved the clock"),
    ("save FILE", "Write a scenario that replays this session"),
    ("clear", "Clear the screen"),
    ("help", "Show this list"),
    ("exit", "Leave the shell (or press Ctrl-D)"),
];

/// The shell's own verbs, each with what it does.
fn verbs(has_task: bool) -> impl Iterator<Item = (&'static str, &'static str)> {
    lesson::VERBS.into_iter().filter(move |_| has_task).chain(VERBS)
}

pub fn names(has_task: bool) -> impl Iterator<Item = &'static str> {
    verbs(has_task).filter_map(|(usage, _)| usage.split(' ').next())
}

impl<F: Frontend> Shell<F> {
    pub(super) fn obey(&mut self, line: &str, verb: &str, rest: &str) -> Result<(), Error> {
        let has_task = self.attempt.is_some();
        let usage = |verb| usage(verb, has_task);
        match (verb, rest) {
            _ if PROGRAMS.contains(&verb) => self.command(line, true),
            ("help", _) if PROGRAMS.contains(&rest.split(' ').next().unwrap_or_default()) => {
                self.command(&format!("{rest} --help"), true)
            }
            ("help" | "?" | "--help" | "-h", _) => self.help(),
            (_, "--help" | "-h") if names(has_task).any(|it| it == verb) => self.help(),
            (_, "") if has_task && lesson::VERBS.iter().any(|it| it.0 == verb) => self.obey_in_task(verb),
            ("clear", "") => self.frontend.clear(),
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
            _ => Err(usage(verb)),
        }
    }

    fn help(&mut self) -> Result<(), Error> {
        let commands = [
            ("kubectl, oc, helm", "Run a command (`k` is kubectl). If it waits, the clock moves until it ends"),
            ("kubectl --help", "List the commands that are simulated"),
        ];
        let all = commands.into_iter().chain(verbs(self.attempt.is_some()));
        let rows: Vec<_> = all.map(|it| vec![it.0.into(), it.1.into()]).collect();
        self.frontend.print(&format!("{}\n{}", table(&rows), text::legend(Mark::ALL)))
    }

    pub(super) fn step(&mut self, decisions: u32) -> Result<(), Error> {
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
    pub(super) fn show(&mut self, typed: Option<&Run>) -> Result<(), Error> {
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
pub(super) fn unless_interrupted() -> Result<(), Error> {
    if is_interrupted() { Err(Error::new("interrupted")) } else { Ok(()) }
}

fn usage(verb: &str, has_task: bool) -> Error {
    // `NAME=VALUE` may come before a command, and may be a password.
    let verb = verb.split('=').next().unwrap_or_default();
    let forms: Vec<_> = verbs(has_task).filter(|it| it.0.split(' ').next() == Some(verb)).map(|it| it.0).collect();
    Error::new(match nearest(verb, names(has_task).chain(PROGRAMS)) {
        _ if !forms.is_empty() => format!("write it as `{}`", forms.join("` or `")),
        _ if clients::verbs("kubectl").any(|it| it.split(' ').next() == Some(verb)) => {
            format!("unknown command `{verb}`: did you mean `kubectl {verb}`?")
        }
        Some(meant) => format!("unknown command `{verb}`: did you mean `{meant}`?"),
        None => format!("unknown command `{verb}`: `help` lists them"),
    })
}

//! `rollsim shell`: reading lines, from a terminal or a pipe.

mod completion;
mod editor;

use std::{
    io::{self, BufRead, IsTerminal, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use rustyline::{CompletionType, Config, Editor, error::ReadlineError, history::DefaultHistory};

use super::{
    output::{Exit, Outcome, Streams, catch_interrupts, unless_closed},
    saving::{require_not_input, write_file},
};
use crate::{
    api::Time,
    manifest::Error,
    shell::{CLEAR_SCREEN, Completion, Draft, Frontend, Session, Stop},
    simulation::Scenario,
};

/// Type kubectl, oc and helm commands at a cluster whose clock you control.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rollsim shell playground\n  rollsim shell single-replica\n  rollsim shell dump.yaml\n  rollsim shell < lines.txt"
)]
pub struct Shell {
    /// A scenario file, a built-in scenario's name, or a dump or manifests to rehearse on [default: an empty cluster]
    scenario: Option<PathBuf>,
    /// The seed for generated names, tie-breaks and time ranges [default: the scenario's, or 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    /// When the dump was taken, as in 2025-01-31T09:30:00Z [default: its newest timestamp]
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

impl Shell {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let mut scenario = match &self.scenario {
            None => Scenario::from_toml("")?,
            Some(path) if path.as_os_str() == "-" => {
                return Err(Error::new("the shell reads commands from standard input, so the scenario must be a file"));
            }
            Some(path) => super::start::read(path)?,
        };
        if let Some(now) = self.now {
            scenario = scenario.edited(|file| file.start.now = Some(now.to_string()))?;
        }
        if let Some(path) = self.scenario.as_ref().filter(|_| scenario.compiled.source.is_none()) {
            introduce_dump(&scenario, path, streams)?;
        }
        let session = Session::new(scenario.with_seed(self.seed.unwrap_or(scenario.seed)))?;
        let terminal = Terminal::new(streams);
        let echoes = !terminal.is_typed;
        let mut console = Console::new(session, terminal, echoes);
        if !echoes {
            console.greet();
        }
        converse(&mut console).map(|()| Exit::Success)
    }
}

fn introduce_dump(scenario: &Scenario, path: &Path, streams: &Streams) -> Result<(), Error> {
    let start = &scenario.compiled.start;
    if start.dump.objects.is_empty() && start.running.is_empty() {
        return Err(Error::new(format!("there is no Kubernetes object in {}", path.display())));
    }
    streams.note(format!("this is a simulated copy of {}, and no command reaches a real cluster", path.display()));
    if start.dump.objects.is_empty() {
        streams.note("these objects have no status, so they are taken to be running already");
    } else {
        streams.note(format!("the clock's 0s is {}", start.time));
        streams.note("unless the dump shows its version to be broken, a new pod starts in 2s and passes its probes");
    }
    start.dump.assumptions.iter().for_each(|it| streams.note(format!("assumed: {it}")));
    Ok(())
}

/// Gives the shell each line of standard input.
pub fn converse(console: &mut Console) -> Result<(), Error> {
    let ended = if console.frontend.is_typed {
        catch_interrupts()?;
        from_terminal(console)
    } else {
        from_pipe(console)
    };
    ended.map_err(|error| Error::new(format!("cannot read a line: {error}")))?;
    // Whoever types has seen the error, and has had the chance to write again.
    match &console.frontend.failed_write {
        Some(what) if !console.frontend.is_typed => Err(Error::new(format!("{what} could not be written"))),
        _ => Ok(()),
    }
}

fn take(console: &mut Console, line: &str) -> ControlFlow<Stop> {
    console.take(line)?;
    if let Some(draft) = console.take_draft() {
        editor::edit(console, draft);
    }
    if console.has_passed()
        && let Some(note) = console.frontend.after_task.take()
    {
        console.frontend.note(&note);
    }
    ControlFlow::Continue(())
}

fn from_pipe(console: &mut Console) -> rustyline::Result<()> {
    for line in io::stdin().lock().split(b'\n') {
        let text = String::from_utf8_lossy(&line?).into_owned();
        if text.trim_end_matches('\r').split('\r').try_for_each(|line| take(console, line)).is_break() {
            return Ok(());
        }
    }
    console.finish();
    Ok(())
}

fn from_terminal(console: &mut Console) -> rustyline::Result<()> {
    let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List).build();
    let mut editor = Editor::<Completion, DefaultHistory>::with_config(config)?;
    loop {
        editor.set_helper(Some(console.completion()));
        match editor.readline(&console.prompt()) {
            // A paste may hold several lines.
            Ok(text) => {
                if let ControlFlow::Break(Stop::Exit) = text.split('\n').try_for_each(|line| take(console, line)) {
                    return Ok(());
                }
            }
            Err(ReadlineError::Interrupted) => console.drop_unfinished(),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {}
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

pub type Console<'a> = crate::shell::Shell<Terminal<'a>>;

pub struct Terminal<'a> {
    streams: &'a mut Streams,
    /// A person types the lines.
    pub is_typed: bool,
    /// The last thing that could not be written.
    failed_write: Option<String>,
    /// The last edit, if it was refused, as the editor left it.
    refused: Option<Draft>,
    /// What to say once a lesson's task has been passed.
    pub after_task: Option<String>,
}

impl<'a> Terminal<'a> {
    pub fn new(streams: &'a mut Streams) -> Self {
        Self { streams, is_typed: io::stdin().is_terminal(), failed_write: None, refused: None, after_task: None }
    }
}

impl Frontend for Terminal<'_> {
    fn print(&mut self, text: &str) -> Result<(), Error> {
        self.streams.print(text).inspect_err(|_| self.failed_write = Some("standard output".into()))
    }

    fn complain(&mut self, text: &str) {
        self.streams.complain(text);
    }

    fn note(&mut self, note: &str) {
        self.streams.note(note);
    }

    fn error(&mut self, error: Error) {
        self.streams.error(error);
    }

    fn clear(&mut self) -> Result<(), Error> {
        // The usual way to print drops escape codes under `NO_COLOR`.
        let mut out = io::stdout();
        if out.is_terminal() { unless_closed(write!(out, "{CLEAR_SCREEN}").and_then(|()| out.flush())) } else { Ok(()) }
    }

    fn save(&mut self, name: &str, scenario: &str, inputs: &[PathBuf]) -> Result<(), Error> {
        let path = Path::new(name);
        let saved = require_not_input(path, inputs).and_then(|()| write_file(path, scenario.as_bytes()));
        saved.inspect_err(|_| self.failed_write = Some(name.into()))
    }
}

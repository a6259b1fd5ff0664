//! `rollsim shell`: reading lines, from a terminal or a pipe.

mod completion;

use std::{
    io::{self, BufRead, IsTerminal},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use completion::Completion;
use rustyline::{CompletionType, Config, Editor, error::ReadlineError, history::DefaultHistory};

use super::{
    output::{Exit, Outcome, Streams, catch_interrupts},
    saving::{require_not_input, write_file},
};
use crate::{
    manifest::Error,
    shell::{Frontend, Session, Stop},
    simulation::Scenario,
};

/// Type kubectl, oc and helm commands at a cluster whose clock you control.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rollsim shell playground\n  rollsim shell single-replica\n  rollsim shell < lines.txt"
)]
pub struct Shell {
    /// A scenario file or a built-in scenario's name. Its steps run as the clock moves [default: an empty cluster]
    scenario: Option<PathBuf>,
    /// The seed for generated names, tie-breaks and time ranges [default: the scenario's, or 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
}

impl Shell {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        if self.scenario.as_ref().is_some_and(|path| path.as_os_str() == "-") {
            return Err(Error::new("the shell reads commands from standard input, so the scenario must be a file"));
        }
        let scenario = self.scenario.as_deref().map_or_else(|| Scenario::from_toml(""), Scenario::find)?;
        let session = Session::new(scenario.with_seed(self.seed.unwrap_or(scenario.seed)))?;
        let is_typed = io::stdin().is_terminal();
        if is_typed {
            catch_interrupts()?;
        }
        let mut console = Console::new(session, Terminal { streams, failed_write: None }, !is_typed);
        let ended = if is_typed { from_terminal(&mut console) } else { from_pipe(&mut console) };
        ended.map_err(|error| Error::new(format!("cannot read a line: {error}")))?;
        // Whoever types has seen the error, and has had the chance to write again.
        match console.frontend.failed_write.filter(|_| !is_typed) {
            Some(what) => Err(Error::new(format!("{what} could not be written"))),
            None => Ok(Exit::Success),
        }
    }
}

fn from_pipe(console: &mut Console) -> rustyline::Result<()> {
    for line in io::stdin().lock().split(b'\n') {
        if console.take(&String::from_utf8_lossy(&line?)).is_break() {
            return Ok(());
        }
    }
    console.finish();
    Ok(())
}

fn from_terminal(console: &mut Console) -> rustyline::Result<()> {
    let config = Config::builder().auto_add_history(true).completion_type(CompletionType::List).build();
    let mut editor = Editor::<Completion, DefaultHistory>::with_config(config)?;
    console.greet();
    loop {
        editor.set_helper(Some(Completion::of(console.simulation())));
        match editor.readline(&console.prompt()) {
            // A paste may hold several lines.
            Ok(text) => {
                if let ControlFlow::Break(Stop::Exit) = text.split('\n').try_for_each(|line| console.take(line)) {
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

type Console<'a> = crate::shell::Shell<Terminal<'a>>;

struct Terminal<'a> {
    streams: &'a mut Streams,
    /// The last thing that could not be written.
    failed_write: Option<String>,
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

    fn save(&mut self, name: &str, scenario: &str, inputs: &[PathBuf]) -> Result<(), Error> {
        let path = Path::new(name);
        let saved = require_not_input(path, inputs).and_then(|()| write_file(path, scenario.as_bytes()));
        saved.inspect_err(|_| self.failed_write = Some(name.into()))
    }
}

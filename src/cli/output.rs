//! Standard output, standard error and the exit code.

use std::{
    fmt,
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use crate::{
    manifest::Error,
    report::{
        style::{Tone, printable_error, printable_lines},
        wrap::wrap,
    },
    simulation::INTERRUPT,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// The input was understood, and a step, an expectation or a finding failed.
    Failure,
    /// Ctrl-C ended the work before it had found anything. A shell gives the same code.
    Interrupted,
    /// The exit code of a command that rollsim has run.
    OfCommand(u8),
}

impl Exit {
    pub fn failure_if(has_failed: bool) -> Self {
        if has_failed { Self::Failure } else { Self::Success }
    }
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// An error means exit code 2.
pub type Outcome = Result<Exit, Error>;

/// Results go to standard output, and all else to standard error. Both have colour only on a terminal.
pub struct Streams {
    out: BufWriter<anstream::Stdout>,
}

/// A reader that has gone away, as `head` does, is no error.
pub fn unless_closed(result: io::Result<()>) -> Result<(), Error> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(Error::new(format!("cannot write: {error}")))
        }
    })
}

/// `COLUMNS` if it is set, or else the terminal's width. Output to a file or a pipe has no width.
fn width() -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&columns| columns > 0);
    given.or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
}

/// From now on Ctrl-C interrupts the runs in progress, and leaves the process alive.
pub fn catch_interrupts() -> Result<(), Error> {
    let caught = signal_hook::flag::register(signal_hook::consts::SIGINT, INTERRUPT.clone());
    caught.map(drop).map_err(|error| Error::new(format!("cannot catch Ctrl-C: {error}")))
}

impl Streams {
    pub fn new() -> Self {
        Self { out: BufWriter::new(anstream::stdout()) }
    }

    /// Prints text that the report modules have made safe, and wraps its prose.
    pub fn print(&mut self, text: &str) -> Result<(), Error> {
        let text = wrap(text, width());
        unless_closed(self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush()))
    }

    pub fn note(&self, text: impl fmt::Display) {
        self.tell(Tone::Blue, "note", text);
    }

    pub fn error(&self, text: impl fmt::Display) {
        self.tell(Tone::Red, "error", text);
    }

    /// What a simulated command has written to its standard error.
    pub fn complain(&self, text: &str) {
        let _ = write!(anstream::stderr(), "{}", printable_lines(text));
    }

    fn tell(&self, tone: Tone, label: &str, text: impl fmt::Display) {
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(anstream::stderr(), "{}: {}", tone.paint(label), printable_error(&text.to_string()));
    }

    pub fn finish(self, outcome: Outcome) -> ExitCode {
        outcome.map_or_else(
            |error| {
                self.error(error);
                ExitCode::from(2)
            },
            |exit| match exit {
                Exit::Success => ExitCode::SUCCESS,
                Exit::Failure => ExitCode::FAILURE,
                Exit::Interrupted => 130.into(),
                Exit::OfCommand(code) => code.into(),
            },
        )
    }
}

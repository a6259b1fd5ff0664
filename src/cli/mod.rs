//! The command line: one module for each command, with its arguments, a library call and a report.

mod check;
mod diagnose;
mod inputs;
mod learn;
mod math;
mod operator;
mod output;
mod pictures;
mod plan;
mod progress;
mod saving;
mod scenarios;
#[cfg(all(unix, feature = "serve"))]
mod serve;
mod shell;
mod simulate;
mod start;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use output::{Exit, Outcome, Streams, unless_closed};

/// Simulates Kubernetes and OpenShift rollouts without a cluster, and explains what happens to each pod.
#[derive(Parser)]
#[command(name = "rollsim", version, after_help = "Start with: rollsim simulate single-replica")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Simulate(simulate::Simulate),
    Why(why::Why),
    Plan(plan::Plan),
    Diagnose(diagnose::Diagnose),
    Math(math::Math),
    Check(check::Check),
    Shell(shell::Shell),
    Learn(learn::Learn),
    #[cfg(all(unix, feature = "serve"))]
    Serve(serve::Serve),
    Scenarios(scenarios::Scenarios),
    /// Print a completion script for your shell.
    #[command(
        after_help = "Examples:\n  source <(rollsim completions bash)\n  rollsim completions zsh > ~/.zfunc/_rollsim"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of scenario files, for an editor.
    #[command(after_help = "Example:\n  rollsim schema > scenario.schema.json")]
    Schema,
}

/// Runs the `rollsim` program with the arguments of this process.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let mut streams = Streams::new();
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => run(arguments.command, &mut streams),
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help) => unless_closed(help.print()).map(|()| Exit::Success),
    };
    streams.finish(outcome)
}

fn run(command: Command, streams: &mut Streams) -> Outcome {
    match command {
        Command::Simulate(simulate) => simulate.run(streams),
        Command::Why(why) => why.run(streams),
        Command::Plan(plan) => plan.run(streams),
        Command::Diagnose(diagnose) => diagnose.run(streams),
        Command::Math(math) => math.run(streams),
        Command::Check(check) => check.run(streams),
        Command::Shell(shell) => shell.run(streams),
        Command::Learn(learn) => learn.run(streams),
        #[cfg(all(unix, feature = "serve"))]
        Command::Serve(serve) => serve.run(streams),
        Command::Scenarios(scenarios) => scenarios.run(streams),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "rollsim", &mut script);
            streams.print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Success)
        }
        Command::Schema => {
            streams.print(&crate::report::style::json(&schemars::schema_for!(crate::scenario::file::File)))?;
            Ok(Exit::Success)
        }
    }
}

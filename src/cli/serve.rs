//! `rollsim serve`.

use std::{ffi::OsString, io, os::unix::process::ExitStatusExt, path::PathBuf, time::Duration};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{process::Command, runtime, time::timeout};

use super::{
    output::{Exit, Outcome, Streams},
    progress,
    saving::{require_not_input, write_file},
};
use crate::{
    manifest::Error,
    scenario::{ScenarioInputs, file::File},
    serve::{Interrupts, Options, Pace, Server, write_kubeconfig},
    simulation::Scenario,
};

/// Serve a simulated cluster over the Kubernetes API, for kubectl, Helm, k9s or an operator.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rollsim serve
  rollsim serve dump.yaml -- k9s
  rollsim serve --clock manual --save session.toml -- go test ./...
  rollsim serve --without deployment -- ./my-deployment-controller")]
pub struct Serve {
    /// A scenario, a built-in scenario's name, a dump or manifests, or `-` for standard input [default: one empty node]
    #[arg(value_name = "SCENARIO | DUMP")]
    input: Option<PathBuf>,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Where to write the kubeconfig [default: a temporary file]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// How fast time passes; `POST /rollsim/clock` moves it as well
    #[arg(long, value_name = "real|10x|manual", default_value = "real")]
    clock: Pace,
    /// Turns a built-in controller off, so that another can take its place
    #[arg(long, value_name = "CONTROLLER")]
    without: Vec<String>,
    /// Draws names, ties and ranges [default: the scenario's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// At the end, writes what clients did as a scenario that `simulate` and `why` replay
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Runs with KUBECONFIG set; the server ends with it, and with its exit code
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Serve {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let scenario = progress::during("reading", || self.scenario())?;
        self.check_save(&scenario)?;
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(Error::new)?;
        let options = Options {
            port: self.port.unwrap_or(0),
            pace: self.clock,
            record: self.save.is_some(),
            notes: Box::new(|note| Streams::new().note(note)),
        };
        let server = progress::during("starting", || Server::with_options(&scenario, options))?;
        let mut interrupts = runtime.block_on(async { Interrupts::catch() })?;
        let temporary;
        let kubeconfig = match &self.kubeconfig {
            Some(path) => std::path::absolute(path).map_err(Error::new)?,
            None => {
                let file = tempfile::Builder::new().prefix("rollsim-").suffix(".kubeconfig").tempfile();
                temporary = file.map_err(|error| Error::new(format!("cannot make a temporary file: {error}")))?;
                temporary.path().into()
            }
        };
        write_kubeconfig(&kubeconfig, server.kubeconfig())?;
        let quoted = shlex::try_quote(&kubeconfig.to_string_lossy()).map_err(Error::new)?.into_owned();
        let export = format!("export KUBECONFIG={quoted}\n");

        let exit = if let Some((program, arguments)) = self.command.split_first() {
            streams.complain(&export);
            let mut command = Command::new(program);
            command.args(arguments).env("KUBECONFIG", &kubeconfig);
            let code = runtime.block_on(run(command, &mut interrupts));
            Exit::OfCommand(code.map_err(|error| Error::new(format!("cannot run {}: {error}", program.display())))?)
        } else {
            streams.print(&export)?;
            streams.note(format!("serving https://{} until Ctrl-C", server.address()));
            runtime.block_on(interrupts.next());
            Exit::Success
        };
        if let (Some(path), Some(saved)) = (&self.save, server.saved()?) {
            write_file(path, saved.as_bytes())?;
            streams.note(format!("saved. To replay it: rollsim simulate {}", path.display()));
        }
        Ok(exit)
    }

    /// A session that cannot be saved should fail before it begins.
    fn check_save(&self, scenario: &Scenario) -> Result<(), Error> {
        let Some(save) = &self.save else { return Ok(()) };
        require_not_input(save, &[scenario.files_read(), self.input.iter().cloned().collect()].concat())?;
        let probe = || match std::path::absolute(save)?.parent() {
            _ if save.is_dir() => Err(io::Error::other("it is a folder")),
            Some(folder) if !save.exists() || save.is_file() => tempfile::tempfile_in(folder).map(drop),
            _ => Ok(()),
        };
        probe().map_err(|error| Error::new(format!("cannot write {}: {error}", save.display())))
    }

    fn scenario(&self) -> Result<Scenario, Error> {
        let scenario = match &self.input {
            None => Scenario::compile(File::default(), None, ScenarioInputs::default())?,
            Some(path) => super::start::read(path)?,
        };
        let scenario = self.seed.map_or(scenario.clone(), |seed| scenario.with_seed(seed));
        Ok(scenario.without(&self.without))
    }
}

/// Runs the command to its end, and gives its exit code as a shell would.
async fn run(mut command: Command, interrupts: &mut Interrupts) -> io::Result<u8> {
    let mut child = command.spawn()?;
    let status = tokio::select! {
        status = child.wait() => status?,
        () = interrupts.next() => {
            // Ctrl-C at a terminal has reached the command too, and it may want the server while it winds up.
            for (grace, signal) in [(1, Signal::TERM), (5, Signal::KILL)] {
                if timeout(Duration::from_secs(grace), child.wait()).await.is_err()
                    && let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32))
                {
                    kill_process(pid, signal)?;
                }
            }
            child.wait().await?
        }
    };
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

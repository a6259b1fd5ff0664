//! `rollsim diagnose`.

use std::path::{Path, PathBuf};

use super::{
    inputs,
    output::{Exit, Format, Outcome, Streams},
    progress,
};
use crate::{
    analysis::diagnose,
    api::Time,
    clients::Command,
    findings::Severity,
    manifest::Error,
    report::{diagnosis, style},
    scenario::ScenarioInputs,
};

/// Find what is wrong in a `kubectl get -o yaml` dump, and how to fix it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl get all,controllerrevisions,pvc,pdb,quota,events,nodes -o yaml | rollsim diagnose -
  rollsim diagnose dump.yaml --try 'kubectl rollout undo deployment/web'")]
pub struct Diagnose {
    /// Dumps in YAML or JSON, folders of them, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Try a command on a simulated copy of the cluster. Repeat the flag to run several in order
    #[arg(long = "try", value_name = "COMMAND")]
    commands: Vec<String>,
    /// When the dump was taken, as in 2025-01-31T09:30:00Z [default: its newest timestamp]
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

impl Diagnose {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let parse = |line: &String| {
            Command::parse(line, &ScenarioInputs::beside(Path::new("")))
                .map_err(|error| Error::new(format!("--try: {error}")))
        };
        let commands = self.commands.iter().map(parse).collect::<Result<_, _>>()?;
        let mut notes = Vec::new();
        let manifests = inputs::read(&self.files, &[], &mut inputs::noting(streams, &mut notes))?;
        let mut found = progress::during("simulating the dump", || diagnose(manifests, self.now, commands))?;
        found.summary.notes.iter().for_each(|note| streams.note(note));
        found.summary.notes.splice(..0, notes);
        streams.print(&match self.output {
            Format::Text => diagnosis::text(&found),
            Format::Json => style::json(&found),
        })?;
        let refused = found.trial.as_ref().is_some_and(|it| !it.failures().is_empty());
        Ok(Exit::failure_if(refused || found.summary.findings.iter().any(|it| it.severity == Severity::Error)))
    }
}

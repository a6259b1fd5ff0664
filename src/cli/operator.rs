//! `--operator`, with `--settle` and `--without`.

use std::time::Duration;

use crate::{
    api::{human_duration, parse_duration},
    manifest::Error,
    simulation::Scenario,
};

const SETTLE: Duration = Duration::from_millis(200);
/// A run mostly waits for its operator, so several share a core.
const RUNS_FOR_EACH_CORE: usize = 4;

#[derive(clap::Args)]
pub struct OperatorFlags {
    /// Run this shell command, with KUBECONFIG set, as the controller `operator`
    #[arg(long, value_name = "COMMAND")]
    operator: Option<String>,
    /// How long the operator must be quiet before the clock moves [default: 200ms]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "operator")]
    settle: Option<Duration>,
    /// Turn a built-in controller off, so that the operator can take its place
    #[arg(long, value_name = "CONTROLLER")]
    without: Vec<String>,
}

impl OperatorFlags {
    pub fn apply(&self, scenario: Scenario) -> Result<Scenario, Error> {
        let scenario = if self.without.is_empty() { scenario } else { scenario.without(&self.without) };
        match &self.operator {
            None => Ok(scenario),
            #[cfg(all(unix, feature = "serve"))]
            Some(command) => crate::serve::Operator { command: command.clone(), settle: self.settle.unwrap_or(SETTLE) }
                .attach(&scenario),
            #[cfg(not(all(unix, feature = "serve")))]
            Some(_) => {
                Err(Error::new("--operator needs a Unix system, and a rollsim that is built with the feature `serve`"))
            }
        }
    }

    /// Does a sweep with as many threads as suit its runs.
    pub fn side_by_side<T: Send>(&self, sweep: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        if self.operator.is_none() {
            return sweep();
        }
        let threads = RUNS_FOR_EACH_CORE * rayon::current_num_threads();
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::new)?.install(sweep)
    }

    /// The flags that a replay needs. A scenario file never starts a program.
    pub fn words(&self) -> Vec<String> {
        let command = self.operator.iter().flat_map(|command| ["--operator".into(), command.clone()]);
        command.chain(self.settle.iter().flat_map(|&settle| ["--settle".into(), human_duration(settle)])).collect()
    }
}

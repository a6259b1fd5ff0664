//! `rollsim math`.

use std::ops::RangeInclusive;

use super::output::{Exit, Outcome, Streams};
use crate::{
    api::ApiError,
    manifest::Error,
    math::{Amount, waves::Roller},
    report::{
        math::{self, Limits, Working},
        style::json,
    },
    workloads::MAX_PODS,
};

/// A range's table takes time in proportion to the sum of its numbers.
const HIGHEST_IN_RANGE: i64 = 1000;

/// Show the arithmetic of a rolling update, step by step.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rollsim math --replicas 6 --max-surge 25% --max-unavailable 25%
  rollsim math --replicas 1..12 --max-surge 0
  rollsim math --replicas 10 --max-surge 3 --max-unavailable 2 --scale-to 15
  rollsim math --replicas 10 --max-unavailable 25% --compare")]
pub struct Math {
    /// The number of replicas, or of nodes for a DaemonSet. A range such as 1..12 gives a table
    #[arg(long, value_name = "N", value_parser = range, allow_negative_numbers = true)]
    replicas: RangeInclusive<i64>,
    /// A number of pods or a percentage [default: the API server's default for the kind]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    max_surge: Option<Amount>,
    /// A number of pods or a percentage [default: the API server's default for the kind]
    #[arg(long, value_name = "Y", allow_negative_numbers = true)]
    max_unavailable: Option<Amount>,
    /// The kind of workload
    #[arg(long, value_enum, ignore_case = true, default_value = "deployment")]
    kind: Roller,
    /// Show the same settings as a Deployment, a DeploymentConfig and a DaemonSet
    #[arg(long, conflicts_with_all = ["kind", "scale_to"])]
    compare: bool,
    /// Scale to this many replicas during the rollout
    #[arg(long, value_name = "N", value_parser = size, allow_negative_numbers = true)]
    scale_to: Option<i64>,
    /// The wave in which to scale
    #[arg(long, value_name = "N", requires = "scale_to", default_value_t = 1)]
    in_wave: usize,
    /// Show every wave of a long rollout
    #[arg(long)]
    all: bool,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// The arithmetic, step by step
    #[default]
    Text,
    /// One JSON object, or a list of them for a range and for --compare
    Json,
}

fn size(text: &str) -> Result<i64, String> {
    let size = text.trim().parse().ok().filter(|size| (0..=MAX_PODS as i64).contains(size));
    size.ok_or_else(|| format!("{text:?} is not a whole number from 0 to {MAX_PODS}"))
}

fn range(text: &str) -> Result<RangeInclusive<i64>, String> {
    let Some((first, last)) = text.split_once("..") else { return size(text).map(|size| size..=size) };
    match (size(first)?, size(last)?) {
        (first, last) if first > last => Err(format!("put the lower number first, as in {last}..{first}")),
        (_, last) if last > HIGHEST_IN_RANGE => Err(format!("a range may go up to {HIGHEST_IN_RANGE}")),
        (first, last) => Ok(first..=last),
    }
}

impl Math {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let (replicas, is_range) = (*self.replicas.start(), self.replicas.start() < self.replicas.end());
        if is_range && (self.compare || self.scale_to.is_some()) {
            return Err(Error::new("--compare and --scale-to need one number of --replicas, not a range"));
        }
        let limits = match Limits::admit(self.kind, self.max_surge, self.max_unavailable) {
            Ok(limits) => limits,
            Err(error) => {
                streams.error(refusal(self.kind, &error));
                return Ok(Exit::Failure);
            }
        };
        let as_json = self.output == Format::Json;
        let text = if self.compare {
            let all = self.each_kind(replicas, streams);
            if as_json { json(&all) } else { math::by_kind(&all) }
        } else if is_range {
            let all: Vec<_> = self.replicas.map(|replicas| Working::new(self.kind, replicas, limits)).collect();
            if as_json { json(&all) } else { math::by_replicas(&all) }
        } else {
            let mut working = Working::new(self.kind, replicas, limits);
            self.scale_to.map_or(Ok(()), |to| working.scale(self.in_wave, to)).map_err(Error::new)?;
            if as_json { json(&working) } else { math::text(&working, self.all) }
        };
        streams.print(&text)?;
        Ok(Exit::Success)
    }

    /// A DaemonSet takes only one of the two limits, so where it refuses the pair it is shown without the surge.
    fn each_kind(&self, replicas: i64, streams: &Streams) -> Vec<Working> {
        let working = |kind| {
            let limits = Limits::admit(kind, self.max_surge, self.max_unavailable).or_else(|error| {
                streams.note(format!("{}. It is shown without maxSurge.", refusal(kind, &error)));
                Limits::admit(kind, None, self.max_unavailable.filter(|limit| limit.written() > 0))
            });
            limits.ok().map(|limits| Working::new(kind, replicas, limits))
        };
        [Roller::Deployment, Roller::DeploymentConfig, Roller::DaemonSet].into_iter().filter_map(working).collect()
    }
}

fn refusal(kind: Roller, error: &ApiError) -> String {
    let faults: Vec<_> = error.fields().iter().map(ToString::to_string).collect();
    format!("the API server refuses such a {kind:?}: {}", faults.join("; "))
}

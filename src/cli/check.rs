//! `rollsim check`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{
    output::{Exit, Format, Outcome, Streams, catch_interrupts},
    progress,
    saving::{require_not_input, write_file},
};
use crate::{
    check::Counterexample,
    manifest::Error,
    report::{
        check, check_json,
        style::{self, Tone},
    },
    scenario::{
        Setting,
        file::{FaultKind, with_suggestion},
    },
    simulation::{Scenario, is_interrupted},
    words::count,
};

/// Run a scenario many times with random timing and faults, and report the smallest failure.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rollsim check rolling-update\n  rollsim check web.toml --faults all --seeds 100000 --save failure.toml\n  rollsim check web.toml --faults kill-pod,stale-cache --shard 2/8 --output json\n  rollsim check manual-rc-scale --exhaustive\n  rollsim check site.toml --operator ./my-operator --faults all"
)]
pub struct Check {
    /// A scenario file, `-` for standard input, or a built-in scenario's name
    scenario: PathBuf,
    /// How many seeds to run. Seed 0 is the scenario as written, and the others are randomised. With --operator the default is 40
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=1 << 48))]
    #[arg(default_value_if("operator", clap::builder::ArgPredicate::IsPresent, "40"))]
    seeds: u64,
    /// Run only this seed, and ignore --seeds and --shard. With --save, its scenario is written even if it passes
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..1 << 48))]
    seed: Option<u64>,
    /// The faults to inject: none, all, or a list of stop, stale-cache, reorder, missed-events, conflict, write-failure, lost-reply,
    /// restart, flap, kill-pod, node-failure
    #[arg(long, value_name = "none|all|LIST", default_value = "none", value_parser = faults)]
    faults: Faults,
    /// Where to write a counterexample [default: counterexample.toml, or the next free name]
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Split the seeds into N parts, and run part I. You can count from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// Try every order in which the controllers can act, instead of random seeds
    #[arg(long, conflicts_with_all = ["seeds", "seed", "faults", "shard", "operator"])]
    exhaustive: bool,
    /// Try only the orders with at most N changes from the default order
    #[arg(long, value_name = "N", requires = "exhaustive")]
    bound: Option<u32>,
    /// Change one setting, such as maxSurge=2 or image.web:2.ready_in=never
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<Setting>,
    #[command(flatten)]
    operator: super::operator::OperatorFlags,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone)]
struct Faults(Vec<FaultKind>);

fn faults(text: &str) -> Result<Faults, String> {
    let kind = |word: &str| serde_json::from_value(word.trim().into()).map_err(|it| with_suggestion(&it.to_string()));
    Ok(Faults(match text {
        "none" => Vec::new(),
        "all" => FaultKind::EACH.into(),
        list => list.split(',').map(kind).collect::<Result<_, _>>()?,
    }))
}

/// `N/N` is the same part as `0/N`, so that either way of counting covers the sweep once.
fn shard(text: &str) -> Result<(u64, u64), String> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|&(index, count)| count > 0 && index <= count).ok_or("write it as PART/TOTAL, such as 2/8".into())
}

/// A check that was cut short has not passed.
fn unless_interrupted(exit: Exit, was_interrupted: bool) -> Exit {
    if was_interrupted && exit == Exit::Success { Exit::Interrupted } else { exit }
}

impl Check {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let scenario = self.operator.apply(Scenario::find(&self.scenario)?.with_settings(&self.set)?)?;
        if let Some(path) = &self.save {
            require_not_input(path, &scenario.files_read())?;
        }
        scenario.compiled.start.notes.iter().for_each(|note| streams.note(note));
        catch_interrupts()?;
        let (seeds, (index, parts)) = match self.seed {
            Some(seed) => (seed + 1, (seed, seed + 1)),
            None => (self.seeds, self.shard.unwrap_or((0, 1))),
        };
        let check = crate::Check::new(&scenario).seeds(seeds).faults(self.faults.0.clone()).shard(index, parts);
        if self.exhaustive {
            let search = progress::during("searching", || check.search(self.bound))?;
            let exit =
                self.tell(check::search(&search), check_json::search(&search), search.counterexample(), streams)?;
            return Ok(unless_interrupted(exit, is_interrupted()));
        }
        let look = |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(check.runs()).with_style(look("{wide_bar} {pos}/{len} runs, {eta} left"));
        bar.enable_steady_tick(Duration::from_millis(200));
        let tick = || {
            bar.inc(1);
            if bar.position() == check.runs() {
                bar.set_style(look("{len} runs are done, and a failure is being shrunk… {elapsed}"));
            }
        };
        let report = self.operator.side_by_side(|| check.run_with(&tick));
        bar.finish_and_clear();
        let mut report = report?;
        if let Some(seed) = self.seed {
            report.check = report.check.shard(0, 1);
            if let Some(path) = self.save.as_ref().filter(|_| report.counterexample().is_none()) {
                let (_, replay) = self.write(path, &check.variation(seed)?)?;
                streams.note(format!("seed {seed} is saved. To replay it: {replay}"));
            }
        }
        if report.was_interrupted {
            streams.note(format!("interrupted after {} of {}", report.runs(), count(check.runs(), "run")));
        }
        let exit = self.tell(check::sweep(&report), check_json::sweep(&report), report.counterexample(), streams)?;
        Ok(unless_interrupted(exit, report.was_interrupted))
    }

    /// A counterexample that cannot be saved is still told.
    fn tell(
        &self,
        text: String,
        mut json: serde_json::Value,
        found: Option<&Counterexample>,
        streams: &mut Streams,
    ) -> Outcome {
        let saved = found.map(|it| self.write(&self.path_for(it.scenario()), it.scenario())).transpose();
        let place = saved.as_ref().ok().and_then(Option::as_ref);
        if self.output == Format::Json {
            json["counterexample"] = found.map(|found| check_json::counterexample(found, place)).into();
            streams.print(&style::json(&json))?;
        } else {
            let story = found.map(|found| format!("\n{}", check::story(found))).unwrap_or_default();
            let replay = place.map(|(_, command)| format!("\nSaved. To replay it: {}\n", Tone::Bold.paint(command)));
            streams.print(&(text + &story + &replay.unwrap_or_default()))?;
        }
        match saved {
            Err(error) if self.save.is_some() => return Err(error),
            Err(error) => streams.note(format!("{error}; use --save to choose a writable path")),
            Ok(_) => {}
        }
        Ok(Exit::failure_if(found.is_some()))
    }

    /// A name that nobody chose must not replace a file, unless that holds the very same.
    fn path_for(&self, scenario: &Scenario) -> PathBuf {
        let is_free = |path: &PathBuf| {
            path.symlink_metadata().is_err()
                || path.is_file() && std::fs::read_to_string(path).ok() == Some(scenario.to_toml())
        };
        let numbered = (2_u64..).map(|number| format!("counterexample-{number}.toml"));
        let mut names = ["counterexample.toml".into()].into_iter().chain(numbered).map(PathBuf::from);
        self.save.clone().or_else(|| names.find(is_free)).unwrap_or_default()
    }

    /// Returns the file's name, and the command that runs it.
    fn write(&self, path: &Path, scenario: &Scenario) -> Result<(String, String), Error> {
        write_file(path, scenario.to_toml().as_bytes())?;
        let name = path.display().to_string();
        let argument = if name.starts_with('-') { format!("./{name}") } else { name.clone() };
        let words: Vec<String> =
            ["rollsim".into(), "simulate".into(), argument].into_iter().chain(self.operator.words()).collect();
        Ok((name, shlex::try_join(words.iter().map(String::as_str)).map_err(Error::new)?))
    }
}

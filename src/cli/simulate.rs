//! `rollsim simulate`.

use std::{io::Write, path::PathBuf};

use super::{
    output::{Exit, Outcome, Streams, unless_closed},
    progress,
};
use crate::{
    analysis::Summary,
    manifest::Error,
    report::{
        style, summary, text, timeline, trace,
        versus::{self, Versus},
        watch,
    },
    scenario::Setting,
    simulation::{Scenario, Simulation, extensions::Extent},
    words::list,
    workloads::Outcome as Standing,
};

/// Which scenario to run, and how.
#[derive(clap::Args)]
pub struct Choice {
    /// A scenario file, `-` for standard input, or a built-in scenario's name
    pub scenario: PathBuf,
    /// The seed for generated names, tie-breaks and time ranges [default: the scenario's, or 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Change one setting, such as maxSurge=2, deployment/web.replicas=5 or image.web:2.ready_in=never
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<Setting>,
}

impl Choice {
    pub fn load(&self) -> Result<Scenario, Error> {
        let scenario = progress::during("reading", || Scenario::find(&self.scenario)?.with_settings(&self.set))?;
        Ok(self.seed.map_or(scenario.clone(), |seed| scenario.with_seed(seed)))
    }

    /// The scenario's title, and the settings that may have made it untrue, except those that `--versus` varies.
    fn title(&self, scenario: &Scenario, versus: &[Setting]) -> String {
        let settings: Vec<_> =
            self.set.iter().filter(|it| !it.is_overridden_by(versus)).map(Setting::to_string).collect();
        if settings.is_empty() {
            scenario.title().into()
        } else {
            format!("{}, with {}", scenario.title(), settings.join(", "))
        }
    }
}

/// Run a scenario, and show what happened and why.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rollsim simulate single-replica\n  rollsim simulate web.toml --set maxUnavailable=0 --output summary\n  rollsim simulate bad-image --versus maxUnavailable=0 --plot slide.png\n  rollsim simulate web.toml --output watch | jq .cause"
)]
#[command(mut_arg("operator", |it| it.conflicts_with_all(["versus", "plot", "html"])))]
pub struct Simulate {
    #[command(flatten)]
    choice: Choice,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Show every line of a long timeline
    #[arg(long)]
    all: bool,
    /// Run it a second time with this setting changed, and show both side by side
    #[arg(long, value_name = "PATH=VALUE", conflicts_with_all = ["html", "all"])]
    versus: Vec<Setting>,
    #[command(flatten)]
    pictures: super::pictures::Pictures,
    #[command(flatten)]
    operator: super::operator::OperatorFlags,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    /// The timeline with a reason on each line, then the summary
    #[default]
    Text,
    /// The summary alone
    Summary,
    /// The summary as one JSON object
    Json,
    /// Every change as JSON Lines, like a watch on an API server
    Watch,
}

impl Simulate {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let scenario = self.operator.apply(self.choice.load()?)?;
        if scenario.extensions.operator.is_some() && self.output == Format::Watch {
            return Err(Error::new("--output watch does not work with --operator: watch `rollsim serve` with kubectl"));
        }
        if !self.versus.is_empty() {
            return self.compare(&scenario, streams);
        }
        self.pictures.write(&self.choice.title(&scenario, &[]), &[("", &scenario)])?;
        let mut simulation = progress::during("starting", || scenario.start())?;
        if self.output == Format::Watch {
            let mut out = std::io::BufWriter::new(std::io::stdout().lock());
            unless_closed(watch::stream(&mut simulation, &mut out).and_then(|()| out.flush()))?;
        } else if let Some(drive) = &scenario.extensions.operator {
            simulation = progress::during("running", || drive(simulation, Extent::ToEnd))?;
        } else {
            progress::run(&mut simulation);
        }
        simulation.within_limits()?;
        if self.output == Format::Text {
            streams.print(&text::headings(&simulation))?;
            streams.print(&text::timeline(&simulation, &timeline::all(&simulation), self.all))?;
            streams.print("\n")?;
            if !simulation.failures().is_empty() {
                streams.print(&(trace::story(&simulation) + &trace::suspects(&simulation)))?;
            }
        }
        let sum_up = || progress::during("trying fixes", || Summary::of(&simulation));
        match self.output {
            Format::Text | Format::Summary => streams.print(&summary::text(&sum_up()))?,
            Format::Json => streams.print(&style::json(&sum_up()))?,
            Format::Watch => {}
        }
        let exit = self.conclude(&scenario, &simulation, streams);
        // The process is about to end, and frees a big cluster much faster than dropping it would.
        std::mem::forget(simulation);
        Ok(exit)
    }

    /// The steps and expectations were written for the first run, so only its failures count.
    fn compare(&self, scenario: &Scenario, streams: &mut Streams) -> Outcome {
        if self.output == Format::Watch {
            return Err(Error::new("--output watch shows only one run: use --set instead of --versus"));
        }
        let (other, labels) = (scenario.with_settings(&self.versus)?, versus::labels(&self.choice.set, &self.versus));
        let [first, second] = progress::during("running", || [scenario.run(), other.run()]);
        let (first, second) = (first?, second?);
        self.pictures
            .write(&self.choice.title(scenario, &self.versus), &[(&labels[0], scenario), (&labels[1], &other)])?;
        let summaries = progress::during("trying fixes", || [&first, &second].map(Summary::of));
        let versus = Versus::runs(&labels, summaries.each_ref());
        streams.print(&if self.output == Format::Json { versus.json() } else { versus.text() })?;
        let surprises = second.failures().iter().filter(|failure| failure.expectation.is_none());
        surprises.for_each(|failure| streams.note(format!("with {}, {failure}", labels[1])));
        Ok(self.conclude(scenario, &first, streams))
    }

    /// Tells a run's notes and failures.
    fn conclude(&self, scenario: &Scenario, simulation: &Simulation, streams: &Streams) -> Exit {
        simulation.tools.notes.iter().for_each(|note| streams.note(note));
        let failures = simulation.failures();
        if failures.is_empty() || self.choice.set.is_empty() || !scenario.is_built_in() {
            failures.iter().for_each(|failure| streams.error(failure));
            return Exit::failure_if(!failures.is_empty());
        }
        // Whoever changes a built-in scenario wants to see what differs, and has not written its expectations.
        let (name, settings) = (self.choice.scenario.display(), self.choice.set.iter().map(Setting::to_string));
        let flags: Vec<String> = settings.clone().map(|it| format!("--versus {}", quoted(&it))).collect();
        streams.note(format!(
            "this is an experiment with {}, and it goes differently from {name} as written. To compare the two: \
             rollsim simulate {name} {}",
            list(settings),
            flags.join(" ")
        ));
        let of_steps = failures.iter().filter(|it| it.expectation.is_none());
        of_steps.for_each(|failure| streams.note(failure));
        let has_gone_wrong = |id| matches!(simulation.outcome_of(id), Standing::Stuck | Standing::Failed);
        Exit::failure_if(simulation.workloads().any(|(workload, _)| has_gone_wrong(workload.id)))
    }
}

/// A setting as one word for a shell.
fn quoted(setting: &str) -> String {
    let is_plain = setting.chars().all(|sign| sign.is_ascii_alphanumeric() || "=%:./-_".contains(sign));
    if is_plain { setting.into() } else { shlex::try_quote(setting).unwrap_or_default().into() }
}

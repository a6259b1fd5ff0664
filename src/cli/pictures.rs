//! `--plot` and `--html`.

use std::path::PathBuf;

use super::saving::{require_not_input, write_file};
use crate::{
    manifest::Error,
    report::{
        page,
        plot::{self, Format},
        replay::Replay,
    },
    simulation::Scenario,
};

#[derive(clap::Args)]
pub struct Pictures {
    /// Draw the pods over time into an .svg or .png file
    #[arg(long, value_name = "FILE", value_parser = plot_file)]
    plot: Option<(PathBuf, Format)>,
    /// Write an HTML page that replays the run and works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn plot_file(name: &str) -> Result<(PathBuf, Format), &'static str> {
    match name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
        Some("svg") => Ok((name.into(), Format::Svg)),
        Some("png") => Ok((name.into(), Format::Png)),
        _ => Err("the name must end in .svg or .png"),
    }
}

impl Pictures {
    /// Runs each scenario once more, now keeping every state, and writes the files that were asked for.
    pub fn write(&self, title: &str, scenarios: &[(&str, &Scenario)]) -> Result<(), Error> {
        if self.plot.is_none() && self.html.is_none() {
            return Ok(());
        }
        let inputs: Vec<PathBuf> = scenarios.iter().flat_map(|(_, scenario)| scenario.files_read()).collect();
        let plot = self.plot.as_ref().map(|(path, _)| path);
        plot.into_iter().chain(&self.html).try_for_each(|path| require_not_input(path, &inputs))?;
        if plot == self.html.as_ref() {
            return Err(Error::new("--plot and --html name the same file: choose another for one of them"));
        }
        let replay = |(_, scenario): &(_, &Scenario)| super::progress::during("drawing", || Replay::of(scenario));
        let replays = scenarios.iter().map(replay).collect::<Result<Vec<_>, _>>()?;
        let runs: Vec<_> = scenarios.iter().map(|(label, _)| *label).zip(&replays).collect();
        if let Some((path, format)) = &self.plot {
            write_file(path, &plot::draw(title, &runs, *format)?)?;
        }
        if let Some((path, replay)) = self.html.as_ref().zip(replays.first()) {
            write_file(path, page::html(title, replay)?.as_bytes())?;
        }
        Ok(())
    }
}

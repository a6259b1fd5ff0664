//! `--plot`: pods over time, and beneath that one lane for each pod.

mod axis;
mod canvas;
mod commands;
mod counts;
mod lanes;
mod look;
mod requests;

use std::ops::Range;

use axis::Axis;
use canvas::{Canvas, Pen};
use counts::Counts;
use lanes::Lanes;
use look::{HEADING, SMALL, TEXT, TITLE};
use plotters::style::text_anchor::HPos;

use super::replay::{Chart, Replay, Stage};
use crate::simulation::ServiceTraffic;
use crate::{manifest::Error, words::count};

#[derive(Clone, Copy)]
pub enum Format {
    Svg,
    Png,
}

const MARGIN: i32 = 20;
/// The room for the pods' names on the left, and for the bounds' names on the right.
const GUTTERS: (i32, i32) = (134, 116);
const MOST_CHARTS: usize = 4;

/// Draws runs side by side on the same scales, each under its label if it has one.
pub fn draw(title: &str, runs: &[(&str, &Replay)], format: Format) -> Result<Vec<u8>, Error> {
    let (mut canvas, width) = (Canvas::default(), if runs.len() == 1 { 960 } else { 720 });
    let charts: Vec<Vec<Chart>> = runs.iter().map(|(_, replay)| replay.charts()).collect();
    let all = || charts.iter().flatten();
    let is_shown =
        |chart: &&Chart| all().any(|it| it.is_eventful() && it.name == chart.name) || !all().any(Chart::is_eventful);
    let length = runs.iter().map(|(_, replay)| replay.length()).fold(0.0, f64::max);
    let (whole, mut bottom) = (width * runs.len() as i32, 0);
    let top = paragraph(&mut canvas, title, TITLE, MARGIN..whole - MARGIN, 28) + 4;
    for (index, (&(label, replay), own)) in runs.iter().zip(&charts).enumerate() {
        let columns = width * index as i32 + MARGIN..width * (index as i32 + 1) - MARGIN;
        let horizon = if replay.is_cut_off() { replay.length() } else { length };
        let axis = Axis { pixels: columns.start + GUTTERS.0..columns.end - GUTTERS.1, length, horizon };
        let mut column = Column { canvas: &mut canvas, replay, axis, columns, y: top };
        column.line(label, TITLE);
        let shown: Vec<&Chart> = own.iter().filter(is_shown).take(MOST_CHARTS).collect();
        for chart in &shown {
            let height = all().filter(|it| it.name == chart.name).map(|it| it.height).max().unwrap_or(1);
            column.panel(chart, height, shown.len() > 1);
        }
        if own.is_empty() {
            column.line("This run has no pods.", TEXT);
        } else if own.len() > shown.len() {
            column.line(&format!("Not drawn: {}.", count(own.len() - shown.len(), "other workload")), SMALL);
        }
        for traffic in replay.simulation.traffic().take(MOST_CHARTS) {
            column.requests(&traffic);
        }
        bottom = bottom.max(commands::list(column.canvas, replay, column.columns, column.y));
    }
    canvas.size = (whole, bottom + 6);
    let drawn = match format {
        Format::Svg => canvas.svg(),
        Format::Png => canvas.png(),
    };
    drawn.map_err(|error| Error::new(format!("cannot draw the plot: {error}")))
}

/// Writes some lines from a row down, and returns the row after them.
fn paragraph(canvas: &mut Canvas, text: &str, pen: Pen, columns: Range<i32>, mut y: i32) -> i32 {
    for line in pen.wrap(text, columns.len() as i32) {
        canvas.write(&line, (columns.start, y), HPos::Left, pen);
        y += pen.size as i32 + 8;
    }
    y
}

/// One run's part of the picture, filled from the top down.
struct Column<'a> {
    canvas: &'a mut Canvas,
    replay: &'a Replay,
    axis: Axis,
    columns: Range<i32>,
    /// The middle of the next line of text.
    y: i32,
}

impl Column<'_> {
    fn line(&mut self, text: &str, pen: Pen) {
        self.y = paragraph(self.canvas, text, pen, self.columns.clone(), self.y);
    }

    fn take(&mut self, height: i32, gap: i32) -> Range<i32> {
        self.y += height + gap;
        self.y - height - gap..self.y - gap
    }

    fn panel(&mut self, chart: &Chart, height: i64, is_one_of_several: bool) {
        self.line(&chart.name, HEADING);
        self.line(&chart.figures, TEXT);
        self.y += 18;
        let upper = self.take(if is_one_of_several || height < 4 { 150 } else { 230 }, 34);
        let lower = self.take(lanes::height(chart.lanes.len(), if is_one_of_several { 260 } else { 420 }), 42);
        let (axis, margins) = (&self.axis, (GUTTERS.0 + MARGIN - 14, GUTTERS.1 + MARGIN - 14));
        let counts = Counts { chart, axis, rows: upper.clone(), height };
        counts.draw(self.canvas);
        Lanes { chart, axis, rows: lower.clone(), margins }.draw(self.canvas);
        commands::mark(self.canvas, self.replay, axis, &[upper, lower]);
        counts.annotate(self.canvas);
        self.legends(chart);
        self.y += 8;
    }

    fn requests(&mut self, traffic: &ServiceTraffic) {
        self.line(&traffic.service.short_path(), HEADING);
        self.line(&requests::figures(traffic), TEXT);
        self.y += 4;
        let rows = self.take(60, 42);
        requests::draw(self.canvas, traffic, &self.axis, rows);
    }

    fn legends(&mut self, chart: &Chart) {
        const MOST_VERSIONS: usize = 10;
        let named = chart.versions.iter().take(MOST_VERSIONS).enumerate();
        let mut versions: Vec<_> = named.map(|(index, name)| (name.clone(), Stage::Available, Some(index))).collect();
        if chart.versions.len() > MOST_VERSIONS {
            versions.push((format!("and {} more", chart.versions.len() - MOST_VERSIONS), Stage::Gone, None));
        }
        if chart.lanes.iter().any(|lane| lane.version.is_none()) && !chart.versions.is_empty() {
            versions.push(("deployer or hook".into(), Stage::Running, None));
        }
        self.legend(&versions);
        let has_finished = chart.lanes.iter().any(|lane| matches!(lane.stages.last(), Some((_, Stage::Finished))));
        let stages = [Stage::Pending, Stage::Running, Stage::Ready, Stage::Available, Stage::Terminating];
        let stages = stages.into_iter().chain(has_finished.then_some(Stage::Finished));
        let newest = chart.versions.len().checked_sub(1);
        self.legend(&stages.map(|stage| (format!("{stage:?}").to_lowercase(), stage, newest)).collect::<Vec<_>>());
    }

    fn legend(&mut self, items: &[(String, Stage, Option<usize>)]) {
        const SWATCH: i32 = 28;
        let (left, right) = (self.axis.pixels.start, self.columns.end);
        let mut x = left;
        for (name, stage, version) in items {
            let name = TEXT.fit(name, right - left - SWATCH);
            if x + SWATCH + TEXT.width(&name) > right {
                (x, self.y) = (left, self.y + 22);
            }
            look::bar(self.canvas, x..x + SWATCH - 6, self.y - 7..self.y + 7, *stage, *version);
            self.canvas.write(&name, (x + SWATCH, self.y), HPos::Left, TEXT);
            x += SWATCH + TEXT.width(&name) + 18;
        }
        self.y += if items.is_empty() { 0 } else { 22 };
    }
}

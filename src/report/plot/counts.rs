//! The upper half of a plot: pods stacked by stage and version, between the floor and the ceiling.

use std::ops::Range;

use plotters::style::text_anchor::HPos;

use super::{
    axis::{Axis, round_step},
    canvas::Canvas,
    look::{self, ALARM, ALARM_SHADE, BADGE, GRID, INK, SMALL, TEXT},
};
use crate::report::replay::{Chart, Stage};

/// The room at the top for the downtime's label.
const HEADROOM: i32 = 26;

pub struct Counts<'a> {
    pub chart: &'a Chart,
    pub axis: &'a Axis,
    pub rows: Range<i32>,
    /// The number of pods at the top.
    pub height: i64,
}

impl Counts<'_> {
    fn y(&self, pods: i64) -> i32 {
        self.rows.end - (i64::from(self.rows.len() as i32 - HEADROOM) * pods / self.height) as i32
    }

    fn columns(&self, index: usize) -> Range<i32> {
        let spans = &self.chart.spans;
        let columns = self.axis.between(spans[index].from, spans.get(index + 1).map(|next| next.from));
        if index == 0 { self.axis.pixels.start..columns.end } else { columns }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let left = self.axis.pixels.start;
        shade_outages(canvas, self.chart, self.axis, self.rows.clone());
        self.axis.draw(canvas, self.rows.clone());
        for pods in (0..=self.height).step_by(round_step((self.height + 6) / 7) as usize) {
            canvas.fill(self.axis.pixels.clone(), self.y(pods) - 1..self.y(pods), GRID);
            canvas.write(&pods.to_string(), (left - 8, self.y(pods)), HPos::Right, SMALL);
        }
        canvas.write("pods", (left - 8, self.rows.start + 4), HPos::Right, SMALL);
        for (index, span) in self.chart.spans.iter().enumerate() {
            let mut below = 0;
            for &(stage, version, pods) in &span.bands {
                let version = Some(version).filter(|&version| version < self.chart.versions.len());
                canvas.fill(self.columns(index), self.y(below + pods)..self.y(below), look::colour(stage, version));
                below += pods;
            }
        }
        self.draw_bound(canvas, |(floor, _)| floor, false);
        self.draw_bound(canvas, |(_, ceiling)| ceiling, true);
        self.name_bounds(canvas);
    }

    fn draw_bound(&self, canvas: &mut Canvas, bound: fn((i64, i64)) -> i64, dashed: bool) {
        const DASH: i32 = 6;
        let mut stretches: Vec<(Range<i32>, i32)> = Vec::new();
        for (index, span) in self.chart.spans.iter().enumerate() {
            let (columns, Some(y)) = (self.columns(index), span.bounds.map(|it| self.y(bound(it)))) else { continue };
            match stretches.last_mut() {
                Some((last, level)) if *level == y && last.end == columns.start => last.end = columns.end,
                _ => stretches.push((columns, y)),
            }
        }
        for (columns, y) in stretches {
            let dash = if dashed { DASH } else { columns.len().max(1) as i32 };
            for x in columns.clone().step_by(2 * dash as usize) {
                canvas.fill(x..(x + dash).min(columns.end), y - 1..y + 1, INK);
            }
        }
    }

    fn name_bounds(&self, canvas: &mut Canvas) {
        let Some((floor, ceiling)) = self.chart.spans.iter().rev().find_map(|span| span.bounds) else { return };
        let (x, crowding) = (self.axis.pixels.end + 8, (16 - (self.y(floor) - self.y(ceiling))).max(0));
        canvas.write(&format!("ceiling {ceiling}"), (x, self.y(ceiling) - crowding / 2), HPos::Left, TEXT);
        canvas.write(&format!("floor {floor}"), (x, self.y(floor) + crowding / 2), HPos::Left, TEXT);
    }

    /// What goes on top of the commands' lines: pods that came and went within one instant, and the downtime.
    pub fn annotate(&self, canvas: &mut Canvas) {
        for span in &self.chart.spans {
            if let Some(spike) = span.spike {
                let (x, rows) = (self.axis.x(span.from), self.y(spike)..self.y(span.up_to(Stage::Terminating)));
                canvas.fill(x - 2..x + 3, rows, look::colour(Stage::Terminating, None));
            }
        }
        let (top, mut taken) = (self.rows.start + 2, i32::MIN);
        for outage in &self.chart.outages {
            let (columns, width) =
                (at_least(2, self.axis.between(outage.from, outage.to)), BADGE.width(&outage.label) + 10);
            let left = ((columns.start + columns.end - width) / 2).min(self.axis.pixels.end - width);
            canvas.fill(columns, top + 16..top + 19, ALARM);
            if left > taken {
                canvas.fill(left..left + width, top..top + 16, ALARM);
                canvas.write(&outage.label, (left + width / 2, top + 9), HPos::Center, BADGE);
                taken = left + width;
            }
        }
    }
}

pub fn shade_outages(canvas: &mut Canvas, chart: &Chart, axis: &Axis, rows: Range<i32>) {
    for outage in &chart.outages {
        canvas.fill(at_least(2, axis.between(outage.from, outage.to)), rows.clone(), ALARM_SHADE);
    }
}

pub fn at_least(width: i32, columns: Range<i32>) -> Range<i32> {
    columns.start..columns.end.max(columns.start + width)
}

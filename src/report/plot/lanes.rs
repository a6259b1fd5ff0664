//! The lower half of a plot: one lane for each pod.

use std::ops::Range;

use plotters::style::text_anchor::HPos;

use super::{
    axis::Axis,
    canvas::Canvas,
    counts::{at_least, shade_outages},
    look::{self, SMALL},
};
use crate::{
    report::replay::{Chart, Lane, Stage},
    words::count,
};

/// The height of a lane that can have a name, and of one that has all the room it wants.
const NAMED: i32 = 13;
const ROOMY: i32 = 24;

pub struct Lanes<'a> {
    pub chart: &'a Chart,
    pub axis: &'a Axis,
    pub rows: Range<i32>,
    /// The room for text on the left and on the right.
    pub margins: (i32, i32),
}

/// How many rows some lanes take, if they may have up to `most`.
pub fn height(lanes: usize, most: i32) -> i32 {
    let each = (most as usize / lanes.max(1)).min(ROOMY as usize);
    if each < 3 { most } else { (each * lanes) as i32 }
}

/// A name without as many of its first parts as it takes to fit: generated names differ at the end.
fn shortened(name: &str, width: i32) -> String {
    let ends = name.match_indices('-').map(|(at, _)| format!("…{}", &name[at..]));
    [name.into()].into_iter().chain(ends).find(|it| SMALL.width(it) <= width).unwrap_or_else(|| SMALL.fit(name, width))
}

impl Lanes<'_> {
    /// With more lanes than rows, some get no row, and those that are drawn are an even sample.
    fn rows_of(&self, lanes: Range<usize>) -> Range<i32> {
        let y = |lane: usize| self.rows.start + (lane * self.rows.len() / self.chart.lanes.len()) as i32;
        y(lanes.start)..y(lanes.end)
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        shade_outages(canvas, self.chart, self.axis, self.rows.start..self.rows.end + 2);
        self.axis.draw(canvas, self.rows.start..self.rows.end + 2);
        let lanes = &self.chart.lanes;
        for (index, lane) in lanes.iter().enumerate() {
            let rows = self.rows_of(index..index + 1);
            let gap = (rows.len() as i32 / 5).min(3);
            self.draw_lane(canvas, lane, rows.start..rows.end - gap);
        }
        let (left, right) = (self.axis.pixels.start - 8, self.axis.pixels.end + 8);
        if self.rows_of(0..1).len() as i32 >= NAMED {
            self.label(canvas, |_, _| false, (left, HPos::Right), |it| shortened(&it[0].name, self.margins.0));
            self.label(canvas, |_, _| false, (right, HPos::Left), |it| SMALL.fit(&it[0].remark, self.margins.1));
        } else {
            self.label(canvas, |a, b| a.version == b.version, (left, HPos::Right), |it| count(it.len(), "pod"));
            if lanes.len() > self.rows.len() {
                let note = format!("{} of them drawn", self.rows.len());
                canvas.write(&note, (left, self.rows.end + 16), HPos::Right, SMALL);
            }
            self.label(
                canvas,
                |a, b| a.remark == b.remark,
                (right, HPos::Left),
                |it| SMALL.fit(&it[0].remark, self.margins.1),
            );
        }
    }

    fn draw_lane(&self, canvas: &mut Canvas, lane: &Lane, rows: Range<i32>) {
        let shown = lane.stages.iter().enumerate().filter(|(_, (_, stage))| *stage != Stage::Gone);
        let mut pieces: Vec<_> = shown
            .map(|(index, &(from, stage))| (self.axis.between(from, lane.stages.get(index + 1).map(|it| it.0)), stage))
            .collect();
        let is_too_short = pieces.iter().map(|(columns, _)| columns.len()).sum::<usize>() < 5;
        match pieces.first_mut() {
            Some((first, _)) if lane.was_there => first.start = self.axis.pixels.start,
            // A pod that came and went at once would leave no trace.
            Some((first, _)) if is_too_short => {
                let mark = at_least(7, first.start - 3..first.start);
                return canvas.fill(mark, rows, look::colour(Stage::Terminating, None));
            }
            _ => {}
        }
        for (columns, stage) in pieces {
            look::bar(canvas, columns, rows.clone(), stage, lane.version);
        }
    }

    /// Writes beside each group of lanes, unless the text before is too near.
    fn label(
        &self,
        canvas: &mut Canvas,
        together: fn(&Lane, &Lane) -> bool,
        (x, anchor): (i32, HPos),
        text: impl Fn(&[Lane]) -> String,
    ) {
        let (mut first, mut free) = (0, i32::MIN);
        for group in self.chart.lanes.chunk_by(together) {
            let rows = self.rows_of(first..first + group.len());
            let (y, text) = ((rows.start + rows.end) / 2 - 1, text(group));
            if y >= free && !text.is_empty() {
                canvas.write(&text, (x, y), anchor, SMALL);
                free = y + NAMED;
            }
            first += group.len();
        }
    }
}

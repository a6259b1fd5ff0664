//! From seconds to pixels, and round numbers to put along an axis.

use std::{ops::Range, time::Duration};

use plotters::style::text_anchor::HPos;

use super::{
    canvas::Canvas,
    look::{FAINT_INK, GRID, SMALL},
};
use crate::api::human_duration;

/// The pixels before 0s, which show how things stood at the start.
const LEAD_IN: i32 = 14;

#[derive(Clone)]
pub struct Axis {
    pub pixels: Range<i32>,
    /// The seconds at its right end.
    pub length: f64,
    /// The seconds at which this run's data ends, which beside a longer run may be earlier.
    pub horizon: f64,
}

impl Axis {
    pub fn x(&self, seconds: f64) -> i32 {
        let zero = self.pixels.start + LEAD_IN;
        zero + (f64::from(self.pixels.end - zero) * seconds.min(self.length) / self.length).round() as i32
    }

    /// The pixels from one time to another, or to the horizon.
    pub fn between(&self, from: f64, to: Option<f64>) -> Range<i32> {
        self.x(from)..self.x(to.unwrap_or(self.horizon))
    }

    fn ticks(&self) -> impl Iterator<Item = Duration> {
        const STEPS: [u64; 15] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200];
        let least = (self.length * 1000.0 * 70.0 / self.pixels.len() as f64) as u64;
        let step = match STEPS.iter().map(|seconds| seconds * 1000).find(|&step| step >= least) {
            _ if least < 500 => round_step(least as i64) as u64,
            Some(step) => step,
            None => round_step(least.div_ceil(3_600_000) as i64) as u64 * 3_600_000,
        };
        (0..=(self.length * 1000.0) as u64 / step).map(move |index| Duration::from_millis(index * step))
    }

    /// Draws the grid behind some rows, and the times beneath them.
    pub fn draw(&self, canvas: &mut Canvas, rows: Range<i32>) {
        for tick in self.ticks() {
            let x = self.x(tick.as_secs_f64());
            canvas.fill(x..x + 1, rows.clone(), GRID);
            canvas.fill(x..x + 1, rows.end..rows.end + 4, FAINT_INK);
            canvas.write(&human_duration(tick), (x, rows.end + 14), HPos::Center, SMALL);
        }
        canvas.fill(self.pixels.clone(), rows.end..rows.end + 1, FAINT_INK);
    }
}

/// The first of 1, 2, 5, 10, 20, 50, … that is at least this.
pub fn round_step(least: i64) -> i64 {
    (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_i64.pow(power))).find(|&it| it >= least).unwrap_or(least)
}

//! A run's commands: numbered marks along the time axis, and the list that they refer to.

use std::{collections::BTreeMap, ops::Range};

use plotters::style::text_anchor::HPos;

use super::{
    axis::Axis,
    canvas::Canvas,
    look::{BADGE, FAINT_INK, INK, SMALL, TEXT},
};
use crate::{api::human_duration, report::replay::Replay, simulation::Run, words::count};

const LINE: i32 = 21;

fn badge_width(label: &str) -> i32 {
    (BADGE.width(label) + 8).max(16)
}

fn badge(canvas: &mut Canvas, label: &str, (x, y): (i32, i32)) {
    let half = badge_width(label) / 2;
    canvas.fill(x - half..x + half + 1, y - 8..y + 8, INK);
    canvas.write(label, (x, y + 1), HPos::Center, BADGE);
}

/// Draws a line through each of some rows at every command, and the steps' numbers above the first.
pub fn mark(canvas: &mut Canvas, replay: &Replay, axis: &Axis, rows: &[Range<i32>]) {
    /// More lines than this would hide the picture, so only the marks at the top remain.
    const MOST_LINES: usize = 30;
    let x = |run: &Run| axis.x(replay.seconds(run.started));
    let mut places: Vec<i32> = replay.simulation.runs.iter().map(x).collect();
    places.dedup();
    let top = rows[0].start;
    for &x in &places {
        canvas.fill(x..x + 1, top - 6..top, INK);
        for rows in rows.iter().filter(|_| places.len() <= MOST_LINES) {
            canvas.fill(x..x + 1, rows.clone(), FAINT_INK);
        }
    }
    // Marks that would touch become one, such as "2–4".
    let label =
        |&(_, low, high): &(i32, u32, u32)| if low == high { low.to_string() } else { format!("{low}–{high}") };
    let mut badges: Vec<(i32, u32, u32)> = Vec::new();
    for run in &replay.simulation.runs {
        let mut new = (x(run), run.step, run.step);
        while let Some(last) =
            badges.pop_if(|last| new.0 - last.0 < (badge_width(&label(last)) + badge_width(&label(&new))) / 2 + 3)
        {
            new = (last.0, last.1.min(new.1), last.2.max(new.2));
        }
        badges.push(new);
    }
    badges.iter().for_each(|it| badge(canvas, &label(it), (it.0, top - 14)));
}

/// Lists the steps that ran, between two columns and from a row down. Returns the row after the list.
pub fn list(canvas: &mut Canvas, replay: &Replay, columns: Range<i32>, mut y: i32) -> i32 {
    const MOST: usize = 12;
    let mut steps: BTreeMap<u32, (&Run, usize)> = BTreeMap::new();
    replay.simulation.runs.iter().for_each(|run| steps.entry(run.step).or_insert((run, 0)).1 += 1);
    let when = |&(run, times): &(&Run, usize)| {
        let time = human_duration(run.started - replay.simulation.start());
        if times == 1 { time } else { format!("{times} times from {time}") }
    };
    let text_at = columns.start + 38 + steps.values().take(MOST).map(|it| SMALL.width(&when(it))).max().unwrap_or(0);
    for (step, it) in steps.iter().take(MOST) {
        badge(canvas, &step.to_string(), (columns.start + 10, y));
        canvas.write(&when(it), (text_at - 10, y + 1), HPos::Right, SMALL);
        for line in TEXT.wrap(it.0.command.line(), columns.end - text_at) {
            canvas.write(&line, (text_at, y + 1), HPos::Left, TEXT);
            y += LINE;
        }
    }
    if steps.len() > MOST {
        canvas.write(&format!("and {}", count(steps.len() - MOST, "more step")), (text_at, y), HPos::Left, SMALL);
        y += LINE;
    }
    y
}

//! The share of a Service's requests that fail, over time.

use std::ops::Range;

use plotters::style::text_anchor::HPos;

use super::{
    axis::Axis,
    canvas::Canvas,
    look::{ALARM, GRID, SMALL},
};
use crate::{api::human_duration, math::traffic::Loss, simulation::ServiceTraffic};

pub fn figures(traffic: &ServiceTraffic) -> String {
    let rate = traffic.traffic.rate;
    let causes = Loss::ALL.into_iter().filter(|&loss| traffic.failed(loss) > 0);
    let causes: Vec<String> = causes.map(|loss| format!("{} {loss}", traffic.failed(loss))).collect();
    if causes.is_empty() {
        return format!("No request fails, in a model of {rate} a second.");
    }
    let (causes, outage) = (causes.join(", "), human_duration(traffic.outage()));
    format!("Failed requests, in a model of {rate} a second: {causes}. Outage: {outage}.")
}

pub fn draw(canvas: &mut Canvas, traffic: &ServiceTraffic, axis: &Axis, rows: Range<i32>) {
    axis.draw(canvas, rows.clone());
    canvas.fill(axis.pixels.clone(), rows.start..rows.start + 1, GRID);
    for (label, y) in [("100% fail", rows.start), ("0%", rows.end)] {
        canvas.write(label, (axis.pixels.start - 8, y), HPos::Right, SMALL);
    }
    for spell in &traffic.losses.spells {
        let seconds = |millis: i64| millis as f64 / 1000.0;
        let columns = axis.between(seconds(spell.during.start), Some(seconds(spell.during.end)));
        let height = (spell.shares.iter().sum::<f64>() * rows.len() as f64).ceil() as i32;
        canvas.fill(columns.start..columns.end.max(columns.start + 1), rows.end - height..rows.end, ALARM);
    }
}

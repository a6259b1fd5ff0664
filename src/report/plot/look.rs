//! Colours and pens. Hue tells the version, while lightness and thickness tell the stage, so no stage rests on hue.

use std::ops::Range;

use plotters::style::RGBColor;

use super::canvas::{Canvas, Pen};
use crate::report::replay::Stage;

/// From Okabe and Ito's palette, which stays distinct with the common kinds of colour blindness.
const VERSIONS: [RGBColor; 5] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x56, 0xb4, 0xe9),
];
const NO_VERSION: RGBColor = RGBColor(0x5b, 0x4a, 0x8a);

pub const INK: RGBColor = RGBColor(0x1f, 0x23, 0x28);
pub const FAINT_INK: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const GRID: RGBColor = RGBColor(0xe6, 0xe8, 0xeb);
pub const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);
pub const ALARM: RGBColor = RGBColor(0xb0, 0x24, 0x18);
pub const ALARM_SHADE: RGBColor = RGBColor(0xfb, 0xe3, 0xe1);

pub const TITLE: Pen = Pen { size: 18.0, bold: true, colour: INK };
pub const HEADING: Pen = Pen { size: 14.0, bold: true, colour: INK };
pub const TEXT: Pen = Pen { size: 13.0, bold: false, colour: INK };
pub const SMALL: Pen = Pen { size: 11.0, bold: false, colour: FAINT_INK };
pub const BADGE: Pen = Pen { size: 11.0, bold: true, colour: PAPER };

pub fn colour(stage: Stage, version: Option<usize>) -> RGBColor {
    let strength = match stage {
        Stage::Available => 1.0,
        Stage::Ready => 0.66,
        Stage::Running => 0.44,
        Stage::Pending => 0.26,
        Stage::Terminating => return RGBColor(0x8c, 0x91, 0x97),
        Stage::Finished | Stage::Gone => return RGBColor(0xcd, 0xd1, 0xd5),
    };
    let RGBColor(red, green, blue) = version.map_or(NO_VERSION, |version| VERSIONS[version % VERSIONS.len()]);
    let tint = |part: u8| (255.0 - f64::from(255 - part) * strength) as u8;
    RGBColor(tint(red), tint(green), tint(blue))
}

/// A stretch of a lane. If the lane is high enough, the stage has a shape of its own.
pub fn bar(canvas: &mut Canvas, columns: Range<i32>, rows: Range<i32>, stage: Stage, version: Option<usize>) {
    let height = if rows.len() < 6 { 0 } else { rows.len() as i32 };
    let within = |inset: i32| rows.start + inset..rows.end - inset;
    let inset = match stage {
        Stage::Available | Stage::Ready => 0,
        Stage::Running => height / 6,
        Stage::Pending | Stage::Terminating => height * 3 / 10,
        Stage::Finished | Stage::Gone => height * 2 / 5,
    };
    canvas.fill(columns.clone(), within(inset), colour(stage, version));
    if stage == Stage::Ready && height > 0 {
        canvas.fill(columns, within(height * 2 / 5), PAPER);
    }
}

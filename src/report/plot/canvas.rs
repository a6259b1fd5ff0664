//! Rectangles and text, laid out once and then drawn as SVG or as PNG.

use std::{ops::Range, sync::LazyLock};

use ab_glyph::{Font, FontRef, ScaleFont};
use plotters::{
    backend::{BitMapBackend, DrawingBackend, SVGBackend},
    style::{
        Color, FontStyle, IntoFont, RGBColor,
        text_anchor::{HPos, Pos, VPos},
    },
};

use crate::report::style::printable;

pub type Drawn<T> = Result<T, Box<dyn std::error::Error>>;

/// Text is measured in the first, and the others are no wider.
const FAMILIES: &str = "DejaVu Sans, Verdana, Arial, sans-serif";
/// A PNG has this many pixels to each of an SVG's, so that it stays sharp on a slide.
const PNG_SCALE: i32 = 2;

static FONTS: LazyLock<[Option<FontRef>; 2]> =
    LazyLock::new(|| [dejavu::sans::regular(), dejavu::sans::bold()].map(|bytes| FontRef::try_from_slice(bytes).ok()));

#[derive(Clone, Copy)]
pub struct Pen {
    /// In pixels to the em.
    pub size: f32,
    pub bold: bool,
    pub colour: RGBColor,
}

impl Pen {
    fn font(self, scale: i32) -> Option<impl ScaleFont<&'static FontRef<'static>>> {
        let font = FONTS[usize::from(self.bold)].as_ref()?;
        Some(font.into_scaled(self.size * scale as f32 * font.height_unscaled() / font.units_per_em()?))
    }

    pub fn width(self, text: &str) -> i32 {
        let width = |font: &dyn Fn(char) -> f32| one_line(text).chars().map(font).sum::<f32>().ceil() as i32;
        self.font(1).map_or(0, |font| width(&|letter| font.h_advance(font.glyph_id(letter))))
    }

    /// The text, without as much of its end as it takes to fit.
    pub fn fit(self, text: &str, width: i32) -> String {
        let letters: Vec<char> = text.chars().take(width.max(0) as usize).collect();
        let start = |length: usize| letters[..length].iter().chain(&['…']).collect::<String>();
        let lengths: Vec<usize> = (0..=letters.len()).collect();
        let fitting = lengths.partition_point(|&length| self.width(&start(length)) <= width);
        if self.width(text) <= width { text.into() } else { start(fitting.saturating_sub(1)) }
    }

    /// The text broken at spaces into a few lines.
    pub fn wrap(self, text: &str, width: i32) -> Vec<String> {
        const MOST_LINES: usize = 3;
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            let is_last = lines.len() == MOST_LINES;
            match lines.last_mut() {
                Some(line) if is_last || self.width(&format!("{line} {word}")) <= width => line.extend([" ", word]),
                _ => lines.push(word.into()),
            }
        }
        lines.iter().map(|line| self.fit(line, width)).collect()
    }
}

/// Without the characters that XML does not allow.
fn one_line(text: &str) -> String {
    printable(&text.replace('\n', " ")).replace(['\t', '\u{fffe}', '\u{ffff}'], " ")
}

enum Shape {
    Rectangle(Range<i32>, Range<i32>, RGBColor),
    /// Placed by the middle of its height, and by its left end, its middle or its right end.
    Text(String, (i32, i32), HPos, Pen),
}

#[derive(Default)]
pub struct Canvas {
    shapes: Vec<Shape>,
    pub size: (i32, i32),
}

impl Canvas {
    pub fn fill(&mut self, x: Range<i32>, y: Range<i32>, colour: RGBColor) {
        if !x.is_empty() && !y.is_empty() {
            self.shapes.push(Shape::Rectangle(x, y, colour));
        }
    }

    pub fn write(&mut self, text: &str, at: (i32, i32), anchor: HPos, pen: Pen) {
        if !text.is_empty() {
            self.shapes.push(Shape::Text(one_line(text), at, anchor, pen));
        }
    }

    pub fn svg(&self) -> Drawn<Vec<u8>> {
        let mut svg = String::new();
        let mut backend = SVGBackend::with_string(&mut svg, (self.size.0 as u32, self.size.1 as u32));
        backend.draw_rect((0, 0), self.size, &RGBColor(255, 255, 255), true)?;
        for shape in &self.shapes {
            match shape {
                Shape::Rectangle(x, y, colour) => {
                    backend.draw_rect((x.start, y.start), (x.end, y.end), colour, true)?
                }
                Shape::Text(text, at, anchor, pen) => {
                    // plotters gives the size of a line, which it takes to be 1.24 em.
                    let weight = if pen.bold { FontStyle::Bold } else { FontStyle::Normal };
                    let font = (FAMILIES, f64::from(pen.size) * 1.24, weight).into_font();
                    backend.draw_text(text, &font.color(&pen.colour).pos(Pos::new(*anchor, VPos::Center)), *at)?;
                }
            }
        }
        backend.present()?;
        drop(backend);
        // Without this, a viewer that scales the picture shows seams between neighbouring rectangles.
        Ok(svg.replacen("<svg ", "<svg shape-rendering=\"crispEdges\" ", 1).into_bytes())
    }

    pub fn png(&self) -> Drawn<Vec<u8>> {
        let (width, height) = ((self.size.0 * PNG_SCALE) as u32, (self.size.1 * PNG_SCALE) as u32);
        let mut pixels = vec![u8::MAX; width as usize * height as usize * 3];
        let mut backend = BitMapBackend::with_buffer(&mut pixels, (width, height));
        let scaled = |x, y| (x * PNG_SCALE, y * PNG_SCALE);
        for shape in &self.shapes {
            match shape {
                Shape::Rectangle(x, y, colour) => {
                    backend.draw_rect(scaled(x.start, y.start), scaled(x.end, y.end), colour, true)?;
                }
                Shape::Text(text, (x, y), anchor, pen) => {
                    let left = match anchor {
                        HPos::Left => *x,
                        HPos::Center => x - pen.width(text) / 2,
                        HPos::Right => x - pen.width(text),
                    };
                    draw_glyphs(&mut backend, text, scaled(left, *y), *pen);
                }
            }
        }
        backend.present()?;
        drop(backend);
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }
}

/// plotters' own bitmap text drops each glyph's left bearing, which spaces the letters unevenly.
fn draw_glyphs(backend: &mut BitMapBackend, text: &str, (left, middle): (i32, i32), pen: Pen) {
    /// Half the height of a small letter, in ems.
    const HALF_EX: f32 = 0.273;
    let Some(font) = pen.font(PNG_SCALE) else { return };
    let mut caret = ab_glyph::point(left as f32, middle as f32 + (pen.size * PNG_SCALE as f32 * HALF_EX).round());
    for mut glyph in text.chars().map(|letter| font.scaled_glyph(letter)) {
        glyph.position = caret;
        caret.x += font.h_advance(glyph.id);
        let Some(outline) = font.outline_glyph(glyph) else { continue };
        let corner = outline.px_bounds().min;
        outline.draw(|x, y, coverage| {
            let at = (corner.x as i32 + x as i32, corner.y as i32 + y as i32);
            // A bitmap in memory takes any pixel, and ignores those outside it.
            let _ = backend.draw_pixel(at, pen.colour.mix(coverage.min(1.0).into()).to_backend_color());
        });
    }
}

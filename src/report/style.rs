//! Colour, and keeping a user's text from steering the terminal.

use std::{borrow::Cow, fmt};

/// The styles, as ANSI codes. The command line strips them unless it writes to a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
}

impl Tone {
    /// Text in this style, with any control characters of its own made harmless.
    pub fn paint(self, text: impl fmt::Display) -> String {
        let text = text.to_string();
        match self {
            Self::Plain => printable(&text).into_owned(),
            _ if text.is_empty() => text,
            _ => format!("\x1b[{}m{}\x1b[0m", self as u8, printable(&text)),
        }
    }
}

/// Painted text without its styles, for the library. A user's own escapes have been spelt out, so all are ours.
pub fn unpainted(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    parts.next().into_iter().chain(parts.map(|part| part.split_once('m').map_or(part, |(_, rest)| rest))).collect()
}

/// Spells out control characters other than newline and tab, and those that reverse the direction of text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_harmful) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_harmful(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
        .collect::<String>()
        .into()
}

/// JSON with the same characters escaped. It still parses to the same value.
pub fn json(value: &impl serde::Serialize) -> String {
    printable(&serde_json::to_string_pretty(value).unwrap_or_default()).into_owned() + "\n"
}

/// Rows as columns two spaces apart.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line =
        |row: &Vec<String>| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| printable(line(row).trim_end()).into_owned() + "\n").collect()
}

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

/// Spells out control characters other than tab, line separators, and characters that reverse the direction of text.
/// What it returns is one line, so a name cannot pose as a line of rollsim's own.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_harmful =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_harmful) {
        return text.into();
    }
    let spell = |c: char| match c {
        '\n' => "\\n".into(),
        _ if is_harmful(c) => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    text.chars().map(spell).collect::<String>().into()
}

/// The same for text whose line breaks are meant.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// The same for an error, whose only line breaks are those before its place in a file and the line that it quotes.
pub fn printable_error(text: &str) -> String {
    let mut lines = text.split('\n');
    let mut shown = printable(lines.next().unwrap_or_default()).into_owned();
    for line in lines {
        let rest = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit());
        shown += if rest.starts_with("--> ") || rest.starts_with('|') { "\n" } else { "\\n" };
        shown += &printable(line);
    }
    shown
}

/// JSON with the same characters escaped. It still parses to the same value.
pub fn json(value: &impl serde::Serialize) -> String {
    printable_lines(&serde_json::to_string_pretty(value).unwrap_or_default()) + "\n"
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

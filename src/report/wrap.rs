//! Wrapping prose to the width of a terminal.
//!
//! A report marks where the prose of a line begins, and whoever prints the report wraps it. Lines without the mark are
//! never wrapped, so tables, JSON and commands to copy stay whole.

use textwrap::{Options, WordSplitter, core::display_width};

/// An ANSI code that changes nothing, so it is removed along with the colours. A user's text cannot contain one.
const MARK: &str = "\x1b[0;0m";

/// Prose that would get a narrower column than this starts on a line of its own.
const NARROWEST_COLUMN: usize = 36;

/// The most that such a line is indented.
const DEEPEST_INDENT: usize = 15;

/// Marks painted text as prose. It must come last on its line.
pub fn prose(painted: impl AsRef<str>) -> String {
    let painted = painted.as_ref();
    if painted.is_empty() { String::new() } else { format!("{MARK}{painted}") }
}

/// Wraps the prose in a report, with each continuation below the start of that prose. With no width, nothing is wrapped.
pub fn wrap(report: &str, width: Option<usize>) -> String {
    let Some(width) = width else { return report.replace(MARK, "") };
    let lines: Vec<String> = report.split('\n').map(|line| wrap_line(line, width)).collect();
    lines.join("\n")
}

fn wrap_line(line: &str, width: usize) -> String {
    let Some((lead, prose)) = line.split_once(MARK) else { return line.into() };
    let column = display_width(lead);
    if column + display_width(prose) <= width {
        return format!("{lead}{prose}");
    }
    // Names are never split, so that they can be copied.
    let options = Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    if column <= DEEPEST_INDENT || column + NARROWEST_COLUMN <= width {
        textwrap::fill(prose, options.initial_indent(lead).subsequent_indent(&" ".repeat(column)))
    } else {
        let indent = " ".repeat(DEEPEST_INDENT);
        format!(
            "{}\n{}",
            lead.trim_end(),
            textwrap::fill(prose, options.initial_indent(&indent).subsequent_indent(&indent))
        )
    }
}

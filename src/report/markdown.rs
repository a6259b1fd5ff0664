//! The answer of `plan` as a comment on a pull request.

use std::fmt::Write;

use super::{plan, style::printable, summary};
use crate::{
    analysis::Summary,
    findings::{Finding, Severity},
};

/// How many findings, changes or workloads are shown without a click.
const MOST_OPEN: usize = 5;

/// Text that Markdown shows as it is, on one line, and that mentions nobody.
pub fn literal(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\n' => " ".into(),
        '@' => "@\u{200b}".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' | '$' => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    printable(&text.replace('\n', " ")).chars().map(escape).collect()
}

fn code(text: &str) -> String {
    if text.contains(['`', '\n']) { literal(text) } else { format!("`{}`", printable(text)) }
}

pub fn table(rows: &[Vec<String>]) -> String {
    let mut table = String::new();
    for (index, row) in rows.iter().enumerate() {
        let _ = writeln!(table, "| {} |", row.iter().map(|cell| literal(cell)).collect::<Vec<_>>().join(" | "));
        if index == 0 {
            let _ = writeln!(table, "|{}", "---|".repeat(row.len()));
        }
    }
    table
}

/// What needs a decision comes first. All else is folded away once it is long.
pub fn of_plan(summary: &Summary) -> String {
    let needs_reading = |it: &&Finding| it.severity > Severity::Note && !it.accepted;
    let (grave, minor): (Vec<_>, Vec<_>) = summary.findings.iter().rev().partition(needs_reading);
    let (in_full, rest) = grave.split_at(grave.len().min(MOST_OPEN));
    let line = |it: &&Finding| format!("{}: {}", summary::tag(it), it.message);
    let notes: Vec<String> = summary.notes.iter().cloned().chain(minor.iter().map(line)).collect();
    let rows = plan::rows(summary);
    let figures = summary::paragraphs([table(&rows), table(&summary::service_rows(summary))]);
    let opening = [
        format!("### Rollout plan: {}\n", plan::verdict(summary)),
        plan::no_change(summary),
        open_if_short("What changes", &plan::changes(summary)),
    ];
    let closing = [
        folded_list("More errors and warnings", &rest.iter().map(line).collect::<Vec<_>>()),
        if rows.len() > MOST_OPEN + 1 { folded(&format!("Workloads ({})", rows.len() - 1), &figures) } else { figures },
        plan::room(summary),
        open_if_short("If one node is drained afterwards", &plan::drains(summary)),
        folded_list("Notes and accepted findings", &notes),
        folded_list("If the new version never gets ready", &plan::results_if_never_ready(summary)),
        folded_list("Assumed", &summary.assumptions),
    ];
    summary::paragraphs(opening.into_iter().chain(in_full.iter().map(|it| finding(it))).chain(closing))
}

fn items(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {}\n", literal(line))).collect()
}

fn folded(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}\n</details>\n")
}

fn folded_list(title: &str, lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { folded(&format!("{title} ({})", lines.len()), &items(lines)) }
}

fn open_if_short(title: &str, lines: &[String]) -> String {
    if (1..=MOST_OPEN).contains(&lines.len()) {
        format!("**{title}**\n{}", items(lines))
    } else {
        folded_list(title, lines)
    }
}

fn finding(finding: &Finding) -> String {
    let mut text = format!("**{}**: {}\n", literal(&summary::tag(finding)), literal(&finding.message));
    for why in &finding.why {
        let _ = writeln!(text, "- {}", literal(why));
    }
    if let Some(field) = summary::field(finding) {
        let _ = writeln!(text, "- Field: {}", code(&field));
    }
    for tried in &finding.tried {
        let _ = writeln!(text, "- Tried {} {}: {}", tried.sign(), code(&tried.fix), literal(&tried.verdict()));
    }
    text
}

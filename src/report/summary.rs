//! The summary as text.

use std::{fmt::Write, time::Duration};

use super::style::{Tone, table};
use crate::{
    analysis::{Figures, Summary, Unserved},
    api::human_duration,
    findings::{Certainty, Finding, Severity},
    words::count,
};

/// The figures first and the gravest finding last, where a terminal leaves the eye.
pub fn text(summary: &Summary) -> String {
    let ending: String = summary.ending.iter().map(|line| Tone::Dim.paint(line) + "\n").collect();
    let rows: Vec<Vec<String>> = summary.workloads.iter().map(|it| row(summary, it)).collect();
    let figures =
        if rows.is_empty() { String::new() } else { table(&[vec![HEADER.map(String::from).to_vec()], rows].concat()) };
    let unserved = summary.unserved_pods.iter().take(5).map(unserved);
    let more = summary
        .unserved_pods
        .get(5..)
        .map(|rest| rest.iter().map(|it| it.pods.len()).sum::<usize>())
        .filter(|&more| more > 0);
    let more = more.map(|more| format!("{} never served either; --output json lists them.\n", count(more, "more pod")));
    paragraphs(
        [ending, figures]
            .into_iter()
            .chain(unserved)
            .chain(more)
            .chain([assumptions(summary), findings(&summary.findings)]),
    )
}

pub fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n")
}

pub const HEADER: [&str; 7] =
    ["workload", "outcome", "fewest available", "most pods", "with terminating", "downtime", "took"];

/// A workload's name, with its namespace if there are several.
pub fn name(summary: &Summary, figures: &Figures) -> String {
    let same = || summary.workloads.iter().all(|it| it.namespace == figures.namespace);
    if figures.namespace == "default" || same() {
        figures.path.clone()
    } else {
        format!("{}/{}", figures.namespace, figures.path)
    }
}

pub fn row(summary: &Summary, it: &Figures) -> Vec<String> {
    let number = |figure: Option<i64>| figure.map_or("-".into(), |it| it.to_string());
    let time = |time: Option<Duration>| time.map_or("-".into(), human_duration);
    let figures = [
        number(it.min_available),
        number(it.max_pods),
        number(it.max_pods_with_terminating),
        time(it.downtime),
        time(it.duration),
    ];
    [name(summary, it), it.outcome.to_string()].into_iter().chain(figures).collect()
}

fn unserved(group: &Unserved) -> String {
    let first = group.pods.first().map_or("", String::as_str);
    let title = match group.pods.len() {
        1 => format!("pod/{first} was created and then deleted without serving"),
        pods => format!("{pods} pods, such as pod/{first}, were created and then deleted without serving"),
    };
    format!("{}\n{}{}", Tone::Bold.paint(title), labelled("came", [&group.created]), labelled("went", [&group.deleted]))
}

pub fn assumptions(summary: &Summary) -> String {
    let lines: String = summary.assumptions.iter().map(|it| format!("  - {}\n", Tone::Plain.paint(it))).collect();
    if lines.is_empty() { lines } else { format!("Assumed:\n{lines}") }
}

/// Lines with a label before the first.
fn labelled<T: std::fmt::Display>(label: &str, lines: impl IntoIterator<Item = T>) -> String {
    let line = |(index, line): (usize, T)| {
        let label = format!("{:5}", if index == 0 { label } else { "" });
        format!("  {}  {}\n", Tone::Dim.paint(label), Tone::Plain.paint(line).replace('\n', "\n         "))
    };
    lines.into_iter().enumerate().map(line).collect()
}

pub fn findings(findings: &[Finding]) -> String {
    paragraphs(findings.iter().map(finding))
}

/// As in `error[stuck: volume, likely]`.
pub fn tag(finding: &Finding) -> String {
    let reason = finding.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let likely = if finding.certainty == Certainty::Likely { ", likely" } else { "" };
    format!("{}[{}{reason}{likely}]", finding.severity, finding.code)
}

/// As in `spec.replicas (web.yaml:12)`.
pub fn field(finding: &Finding) -> Option<String> {
    let field = finding.field.as_ref()?;
    let place = field.file.as_ref().zip(field.line).map(|(file, line)| format!(" ({file}:{line})"));
    Some(format!("{}{}", field.path, place.unwrap_or_default()))
}

fn finding(finding: &Finding) -> String {
    let tone = match finding.severity {
        Severity::Error => Tone::Red,
        Severity::Warning => Tone::Yellow,
        Severity::Note => Tone::Blue,
    };
    let mut text = format!("{}: {}\n", tone.paint(tag(finding)), Tone::Bold.paint(&finding.message));
    text += &labelled("why", &finding.why);
    text += &labelled("field", field(finding));
    text += &labelled("check", &finding.check);
    for (index, tried) in finding.tried.iter().enumerate() {
        let tone = match tried.sign() {
            '✓' => Tone::Green,
            '✗' => Tone::Red,
            _ => Tone::Yellow,
        };
        let (label, sign) = (if index == 0 { "tried" } else { "     " }, tone.paint(tried.sign()));
        let _ = writeln!(text, "  {}  {sign} {}", Tone::Dim.paint(label), Tone::Plain.paint(&tried.fix));
        let _ = writeln!(text, "             {}", Tone::Plain.paint(tried.verdict()));
    }
    text
}

//! The summary as text.

use std::{
    fmt::{Display, Write},
    time::Duration,
};

use super::{
    style::{Tone, table},
    wrap::prose,
};
use crate::{
    analysis::{Figures, ServiceFigures, Summary, Unserved},
    api::human_duration,
    findings::{Certainty, Finding, Severity},
    words::count,
};

/// The figures come first. The most severe finding comes last, so that it stays on the screen.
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
    let more =
        more.map(|more| format!("The same happened to {}; --output json lists them.\n", count(more, "more pod")));
    paragraphs(
        [ending, figures, table(&service_rows(summary))]
            .into_iter()
            .chain(unserved)
            .chain(more)
            .chain([assumptions(summary), findings(&summary.findings, has_several_namespaces(summary))]),
    )
}

pub const SERVICE_HEADER: [&str; 4] = ["service", "failed requests", "outage", "causes"];

/// A table of the Services, or nothing if there are none.
pub fn service_rows(summary: &Summary) -> Vec<Vec<String>> {
    let header = (!summary.services.is_empty()).then(|| SERVICE_HEADER.map(String::from).to_vec());
    header.into_iter().chain(summary.services.iter().map(|it| service_row(summary, it))).collect()
}

pub fn service_row(summary: &Summary, it: &ServiceFigures) -> Vec<String> {
    let namespace = if has_several_namespaces(summary) { format!("{}/", it.namespace) } else { String::new() };
    let causes: Vec<String> =
        it.causes.iter().filter(|it| *it.1 > 0).map(|(loss, failed)| format!("{failed} {loss}")).collect();
    let outage = match (it.outage.unwrap_or_default(), it.ends_in_outage) {
        (Duration::ZERO, true) => "ongoing".into(),
        (length, true) => format!("{}, ongoing", human_duration(length)),
        (length, false) => human_duration(length),
    };
    let causes = if causes.is_empty() { "-".into() } else { causes.join(", ") };
    vec![format!("{namespace}service/{}", it.name), it.failed_requests.to_string(), outage, causes]
}

pub fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n")
}

pub const HEADER: [&str; 7] =
    ["workload", "outcome", "fewest available", "most pods", "with terminating", "downtime", "took"];

/// A workload's name, with its namespace if there are several.
pub fn name(summary: &Summary, figures: &Figures) -> String {
    if has_several_namespaces(summary) {
        format!("{}/{}", figures.namespace, figures.path)
    } else {
        figures.path.clone()
    }
}

pub fn has_several_namespaces(summary: &Summary) -> bool {
    summary.workloads.iter().any(|it| it.namespace != summary.workloads[0].namespace)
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
        1 => format!("pod/{first} was deleted before it ever became ready"),
        pods => format!("{pods} pods, such as pod/{first}, were deleted before they ever became ready"),
    };
    format!(
        "{}\n{}{}",
        prose(Tone::Bold.paint(title)),
        labelled("created", [&group.created]),
        labelled("deleted", [&group.deleted])
    )
}

pub fn assumptions(summary: &Summary) -> String {
    let lines = bullets(&summary.assumptions);
    if lines.is_empty() { lines } else { format!("Assumed:\n{lines}") }
}

pub fn bullets(lines: impl IntoIterator<Item = impl Display>) -> String {
    lines.into_iter().map(|line| format!("  - {}\n", prose(Tone::Plain.paint(line)))).collect()
}

/// Sentences, with a label before the first.
fn labelled(label: &str, sentences: impl IntoIterator<Item = impl Display>) -> String {
    with_label(label, sentences.into_iter().map(|sentence| prose(Tone::Plain.paint(sentence))))
}

/// Painted lines, with a label before the first.
fn with_label(label: &str, lines: impl IntoIterator<Item = String>) -> String {
    let width = label.len().max(5);
    let mut text = String::new();
    for (index, line) in lines.into_iter().enumerate() {
        let label = format!("{:width$}", if index == 0 { label } else { "" });
        let _ = writeln!(text, "  {}  {line}", Tone::Dim.paint(label));
    }
    text
}

pub fn findings(findings: &[Finding], with_namespaces: bool) -> String {
    paragraphs(findings.iter().map(|it| finding(it, with_namespaces)))
}

/// As in `error[stuck: volume, likely]`.
pub fn tag(finding: &Finding) -> String {
    let reason = finding.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let likely = if finding.certainty == Certainty::Likely { ", likely" } else { "" };
    let severity = if finding.accepted { "accepted".into() } else { finding.severity.to_string() };
    format!("{severity}[{}{reason}{likely}]", finding.code)
}

/// As in `spec.replicas (web.yaml:12)`.
pub fn field(finding: &Finding) -> Option<String> {
    let field = finding.field.as_ref()?;
    let place = field.file.as_ref().zip(field.line).map(|(file, line)| format!(" ({file}:{line})"));
    Some(format!("{}{}", field.path, place.unwrap_or_default()))
}

fn finding(finding: &Finding, with_namespace: bool) -> String {
    let tone = match finding.severity {
        _ if finding.accepted => Tone::Dim,
        Severity::Error => Tone::Red,
        Severity::Warning => Tone::Yellow,
        Severity::Note => Tone::Blue,
    };
    let namespace = if with_namespace && !finding.namespace.is_empty() {
        format!(" in {}", finding.namespace)
    } else {
        String::new()
    };
    let title =
        format!("{}{}: {}", tone.paint(tag(finding)), Tone::Plain.paint(namespace), Tone::Bold.paint(&finding.message));
    let mut text = prose(title) + "\n";
    text += &labelled("why", &finding.why);
    text += &labelled("field", field(finding));
    text += &with_label("check", finding.check.iter().map(|command| Tone::Plain.paint(command)));
    for (index, tried) in finding.tried.iter().enumerate() {
        let tone = match tried.sign() {
            '✓' => Tone::Green,
            '✗' => Tone::Red,
            _ => Tone::Yellow,
        };
        let (label, sign) = (if index == 0 { "tried" } else { "     " }, tone.paint(tried.sign()));
        let _ = writeln!(text, "  {}  {sign} {}", Tone::Dim.paint(label), Tone::Plain.paint(&tried.fix));
        let _ = writeln!(text, "             {}", prose(Tone::Plain.paint(tried.verdict())));
    }
    text
}

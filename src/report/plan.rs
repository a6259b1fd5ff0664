//! The answer of `plan`, as text and as Markdown for a pull request.

use std::fmt::Write;

use super::{
    style::{printable, table},
    summary,
};
use crate::{
    analysis::{Figures, Summary},
    findings::{Finding, Severity},
    words::count,
    workloads::Outcome,
};

pub fn header() -> Vec<String> {
    let figures = summary::HEADER.iter().map(|it| it.replace("took", "takes"));
    figures.chain(["extra cpu", "extra memory"].map(String::from)).collect()
}

pub fn row(plan: &Summary, it: &Figures) -> Vec<String> {
    let (cpu, bytes) = it.forecast.as_ref().map_or((0, 0), |it| (it.extra_cpu_millicores, it.extra_memory_bytes));
    let or_none = |amount: i64, text: String| if amount == 0 { "-".into() } else { text };
    let memory = format!("{}Mi", (bytes as u64).div_ceil(1 << 20));
    [summary::row(plan, it), vec![or_none(cpu, format!("{cpu}m")), or_none(bytes, memory)]].concat()
}

fn rows(plan: &Summary) -> Vec<Vec<String>> {
    if plan.workloads.is_empty() {
        Vec::new()
    } else {
        [header()].into_iter().chain(plan.workloads.iter().map(|it| row(plan, it))).collect()
    }
}

/// Where a workload comes to rest if its new version never gets ready.
pub fn rest(it: &Figures) -> Option<String> {
    let rest = it.forecast.as_ref()?.if_never_ready.as_ref()?;
    let end = match rest.outcome {
        Outcome::Failed => "gives up and goes back",
        Outcome::Stuck => "halts",
        _ => "stays",
    };
    Some(format!("{end} with {} of {} available, and {}", rest.available, it.replicas, count(rest.new_pods, "new pod")))
}

/// A line for each place of rest, with the workloads that come to it.
fn rests(plan: &Summary) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for (it, line) in plan.workloads.iter().filter_map(|it| Some((it, rest(it)?))) {
        let place = groups.iter().position(|it| it.0 == line).unwrap_or(groups.len());
        groups.resize(groups.len().max(place + 1), (line, Vec::new()));
        groups[place].1.push(summary::name(plan, it));
    }
    groups.into_iter().map(|(line, names)| format!("{}: {line}", names.join(", "))).collect()
}

fn nodes(plan: &Summary) -> String {
    let needed = plan.nodes_needed.filter(|&nodes| nodes > 1);
    needed
        .map(|nodes| format!("The rollout needs {nodes} nodes, since some pods cannot share one.\n"))
        .unwrap_or_default()
}

fn verdict(plan: &Summary) -> String {
    let number = |severity| plan.findings.iter().filter(|it| it.severity == severity).count();
    format!("{}, {}.", count(number(Severity::Error), "error"), count(number(Severity::Warning), "warning"))
}

pub fn text(plan: &Summary) -> String {
    let rests: String = rests(plan).iter().map(|line| format!("  - {}\n", printable(line))).collect();
    let rests = if rests.is_empty() { rests } else { format!("If the new version never gets ready:\n{rests}") };
    summary::paragraphs([
        table(&rows(plan)),
        nodes(plan),
        rests,
        summary::assumptions(plan),
        summary::findings(&plan.findings),
        verdict(plan) + "\n",
    ])
}

/// Text that Markdown shows as it is, on one line, and that mentions nobody.
pub fn literal(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\n' => " ".into(),
        '@' => "@\u{200b}".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' | '$' => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

fn code(text: &str) -> String {
    if text.contains(['`', '\n']) { literal(text) } else { format!("`{}`", printable(text)) }
}

pub fn markdown_table(rows: &[Vec<String>]) -> String {
    let mut table = String::new();
    for (index, row) in rows.iter().enumerate() {
        let _ = writeln!(table, "| {} |", row.iter().map(|cell| literal(cell)).collect::<Vec<_>>().join(" | "));
        if index == 0 {
            let _ = writeln!(table, "|{}", "---|".repeat(row.len()));
        }
    }
    table
}

pub fn markdown(plan: &Summary) -> String {
    let table = markdown_table(&rows(plan));
    let folded = |title: &str, lines: &[String]| {
        let items: String = lines.iter().map(|line| format!("- {}\n", literal(line))).collect();
        if items.is_empty() { items } else { format!("<details><summary>{title}</summary>\n\n{items}\n</details>\n") }
    };
    let findings = plan.findings.iter().rev().map(finding);
    let closing = [folded("If the new version never gets ready", &rests(plan)), folded("Assumed", &plan.assumptions)];
    summary::paragraphs(
        [format!("### Rollout plan: {}\n", verdict(plan)), table, nodes(plan)]
            .into_iter()
            .chain(findings)
            .chain(closing),
    )
}

fn finding(finding: &Finding) -> String {
    let mut text = format!("**{}**: {}\n", literal(&summary::tag(finding)), literal(&finding.message));
    finding.why.iter().for_each(|why| _ = writeln!(text, "- {}", literal(why)));
    summary::field(finding).into_iter().for_each(|field| _ = writeln!(text, "- Field: {}", code(&field)));
    for tried in &finding.tried {
        let _ = writeln!(text, "- Tried {} {}: {}", tried.sign(), code(&tried.fix), literal(&tried.verdict()));
    }
    text
}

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

/// What happens to a workload if its new version never gets ready.
pub fn if_never_ready(it: &Figures) -> Option<String> {
    let result = it.forecast.as_ref()?.if_never_ready.as_ref()?;
    let end = match result.outcome {
        Outcome::Failed => "rolls back",
        Outcome::Stuck => "gets stuck",
        _ => "stays",
    };
    let probe = if it.forecast.as_ref()?.has_readiness_probe {
        ""
    } else {
        "; but it has no readiness probe, so a bad version that does start replaces every pod"
    };
    Some(format!(
        "{end} with {} of {} available, and {}{probe}",
        result.available,
        it.replicas,
        count(result.new_pods, "new pod")
    ))
}

/// A line for each different result of [`if_never_ready`], with the workloads that have it.
fn results_if_never_ready(plan: &Summary) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for workload in &plan.workloads {
        let Some(result) = if_never_ready(workload) else { continue };
        let name = summary::name(plan, workload);
        match groups.iter_mut().find(|(known, _)| *known == result) {
            Some((_, names)) => names.push(name),
            None => groups.push((result, vec![name])),
        }
    }
    groups.into_iter().map(|(result, names)| format!("{}: {result}", names.join(", "))).collect()
}

fn nodes(plan: &Summary) -> String {
    let needed = plan.nodes_needed.filter(|&nodes| nodes > 1);
    needed
        .map(|nodes| format!("The rollout needs {nodes} nodes, because some pods cannot share a node.\n"))
        .unwrap_or_default()
}

fn verdict(plan: &Summary) -> String {
    let number = |severity| plan.findings.iter().filter(|it| it.severity == severity).count();
    format!("{}, {}.", count(number(Severity::Error), "error"), count(number(Severity::Warning), "warning"))
}

pub fn text(plan: &Summary) -> String {
    let results = summary::bullets(results_if_never_ready(plan));
    let results = if results.is_empty() { results } else { format!("If the new version never gets ready:\n{results}") };
    summary::paragraphs([
        table(&rows(plan)),
        table(&summary::service_rows(plan)),
        nodes(plan),
        results,
        summary::assumptions(plan),
        summary::findings(&plan.findings, summary::has_several_namespaces(plan)),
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
    printable(&text.replace('\n', " ")).chars().map(escape).collect()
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
    let closing = [
        folded("If the new version never gets ready", &results_if_never_ready(plan)),
        folded("Assumed", &plan.assumptions),
    ];
    summary::paragraphs(
        [
            format!("### Rollout plan: {}\n", verdict(plan)),
            table,
            markdown_table(&summary::service_rows(plan)),
            nodes(plan),
        ]
        .into_iter()
        .chain(findings)
        .chain(closing),
    )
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

//! Two runs that differ in a setting, side by side.

use serde::Serialize;

use super::{
    style::{self, table},
    summary::{self, HEADER, paragraphs},
};
use crate::{
    analysis::{Figures, Finding, Summary},
    scenario::Setting,
};

/// A run's summary, and what to call the run.
pub type Side<'a> = (&'a str, &'a Summary);

/// What to call the two runs, given the settings of both and those of the second alone.
pub fn labels(set: &[Setting], versus: &[Setting]) -> [String; 2] {
    let list = |settings: &[Setting]| settings.iter().map(Setting::to_string).collect::<Vec<_>>().join(", ");
    [if set.is_empty() { "as written" } else { "as set" }.into(), list(versus)]
}

/// Each workload's figures in two columns, with a mark where they differ, and then each side's findings in a line each.
pub fn text(sides: [Side; 2]) -> String {
    let is_same = |a: &Figures, b: &Figures| (&a.kind, &a.namespace, &a.name) == (&b.kind, &b.namespace, &b.name);
    let [(_, first), (_, second)] = sides;
    let only_second = second.workloads.iter().filter(|it| !first.workloads.iter().any(|other| is_same(it, other)));
    let tables = first.workloads.iter().chain(only_second).map(|workload| {
        let cells = sides
            .map(|(_, side)| side.workloads.iter().find(|it| is_same(it, workload)).map(|it| summary::row(side, it)));
        let name = cells.iter().flatten().map(|row| row[0].clone()).next().unwrap_or_default();
        let row = |(index, figure): (usize, &&str)| {
            let [a, b] = cells.each_ref().map(|row| row.as_ref().map_or("-".into(), |row| row[index].clone()));
            let mark = if a == b { "" } else { "≠" };
            vec![format!("  {figure}"), a, b, mark.into()]
        };
        let head = vec![name, sides[0].0.into(), sides[1].0.into()];
        table(&[head].into_iter().chain(HEADER.iter().enumerate().skip(1).map(row)).collect::<Vec<_>>())
    });
    paragraphs(tables.chain(sides.map(findings)))
}

fn findings((label, side): Side) -> String {
    let line = |it: &Finding| format!("  {}: {}\n", summary::tag(it), style::Tone::Plain.paint(&it.message));
    let lines: String = side.findings.iter().map(line).collect();
    format!("{}\n{}", style::Tone::Bold.paint(label), if lines.is_empty() { "  no findings\n" } else { &lines })
}

/// `{"runs": […]}`: each summary as it is printed alone, with its `label`.
pub fn json(sides: [Side; 2]) -> String {
    #[derive(Serialize)]
    struct Run<'a> {
        label: &'a str,
        #[serde(flatten)]
        summary: &'a Summary,
    }
    style::json(&std::collections::BTreeMap::from([("runs", sides.map(|(label, summary)| Run { label, summary }))]))
}

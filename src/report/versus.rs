//! Two runs, or two plans, that differ in a setting, side by side.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    markdown::{self, literal},
    plan,
    style::{self, Tone, table},
    summary::{self, paragraphs},
};
use crate::{
    analysis::{Figures, Summary},
    findings::Finding,
    scenario::Setting,
};

type Rows = Vec<Vec<String>>;

/// What to call the two sides, given the settings of both and those of the second alone.
pub fn labels(set: &[Setting], versus: &[Setting]) -> [String; 2] {
    let overridden: Vec<_> = set.iter().filter(|it| it.is_overridden_by(versus)).map(Setting::to_string).collect();
    let first = if overridden.is_empty() { "as written".into() } else { overridden.join(", ") };
    [first, versus.iter().map(Setting::to_string).collect::<Vec<_>>().join(", ")]
}

pub struct Versus<'a> {
    labels: &'a [String; 2],
    sides: [&'a Summary; 2],
    /// The names of a workload's figures, and the figures. The first is the workload's own name.
    header: Vec<String>,
    row: fn(&Summary, &Figures) -> Vec<String>,
}

impl<'a> Versus<'a> {
    pub fn runs(labels: &'a [String; 2], sides: [&'a Summary; 2]) -> Self {
        Self { labels, sides, header: summary::HEADER.map(String::from).into(), row: summary::row }
    }

    pub fn plans(labels: &'a [String; 2], sides: [&'a Summary; 2]) -> Self {
        let header = [plan::header(), vec!["if never ready".into()]].concat();
        let row = |side: &Summary, it: &Figures| {
            [plan::row(side, it), vec![plan::if_never_ready(it).unwrap_or("-".into())]].concat()
        };
        Self { labels, sides, header, row }
    }

    /// A table for each workload and Service, with a mark where the sides differ. Of several, those with no mark get a sentence instead.
    fn tables(&self) -> (Vec<Rows>, String) {
        let mut workloads: BTreeMap<_, [Option<Vec<String>>; 2]> = BTreeMap::new();
        for (index, side) in self.sides.iter().enumerate() {
            for it in &side.workloads {
                workloads.entry((false, &it.namespace, it.path.as_str())).or_default()[index] =
                    Some((self.row)(side, it));
            }
            for it in &side.services {
                workloads.entry((true, &it.namespace, it.name.as_str())).or_default()[index] =
                    Some(summary::service_row(side, it));
            }
        }
        let name = |cells: &[Option<Vec<String>>; 2]| {
            cells.iter().flatten().next().map(|row| row[0].clone()).unwrap_or_default()
        };
        let service_header = summary::SERVICE_HEADER.map(String::from);
        let table = |is_service: bool, cells: &[Option<Vec<String>>; 2]| {
            let header = if is_service { &service_header[..] } else { &self.header };
            let row = |(index, figure): (usize, &String)| {
                let [a, b] = cells.each_ref().map(|row| row.as_ref().map_or("-".into(), |row| row[index].clone()));
                let mark = if a == b { "" } else { "≠" };
                vec![format!("  {figure}"), a, b, mark.into()]
            };
            let head = vec![name(cells), self.labels[0].clone(), self.labels[1].clone(), String::new()];
            [head].into_iter().chain(header.iter().enumerate().skip(1).map(row)).collect()
        };
        let (same, shown): (Vec<_>, Vec<_>) = workloads.iter().partition(|(_, [a, b])| a == b && workloads.len() > 1);
        let same: Vec<_> = same.into_iter().map(|(_, cells)| name(cells)).collect();
        let same = if same.is_empty() { String::new() } else { format!("No difference: {}.", same.join(", ")) };
        (shown.into_iter().map(|(&(is_service, ..), cells)| table(is_service, cells)).collect(), same)
    }

    /// The assumptions, and then the findings in a line each, under the side that has them.
    fn lists(&self, with_notes: bool) -> Vec<(String, Vec<String>)> {
        let finding = |it: &Finding| format!("{}: {}", summary::tag(it), it.message);
        let assumed = self.sorted("Assumed", self.sides.map(|side| side.assumptions.clone()));
        let found = self.sorted("Findings", self.sides.map(|side| side.findings.iter().map(finding).collect()));
        let noted = self.sorted("Notes", self.sides.map(|side| side.notes.clone())).into_iter().filter(|_| with_notes);
        assumed.into_iter().chain(noted).chain(found).filter(|(_, lines)| !lines.is_empty()).collect()
    }

    fn sorted(&self, title: &str, [first, second]: [Vec<String>; 2]) -> [(String, Vec<String>); 3] {
        let (both, only_first): (Vec<_>, Vec<_>) = first.into_iter().partition(|line| second.contains(line));
        let only_second = second.into_iter().filter(|line| !both.contains(line)).collect();
        let sides = [("in both", both), (&self.labels[0], only_first), (&self.labels[1], only_second)];
        sides.map(|(side, lines)| (format!("{title} ({side}):"), lines))
    }

    pub fn text(&self) -> String {
        let (tables, same) = self.tables();
        let same = same.lines().map(|line| Tone::Plain.paint(line) + "\n");
        let list =
            |(title, lines): (String, Vec<String>)| format!("{}\n{}", Tone::Bold.paint(title), summary::bullets(lines));
        paragraphs(tables.iter().map(|rows| table(rows)).chain(same).chain(self.lists(false).into_iter().map(list)))
    }

    pub fn markdown(&self) -> String {
        let (tables, same) = self.tables();
        let title = format!("### Rollout plan: {} against {}\n", literal(&self.labels[0]), literal(&self.labels[1]));
        let list = |(title, lines): (String, Vec<String>)| {
            let items: String = lines.iter().map(|line| format!("- {}\n", literal(line))).collect();
            format!("**{}**\n{items}", literal(&title))
        };
        let tables = tables.iter().map(|rows| markdown::table(rows));
        let same = same.lines().map(|line| literal(line) + "\n");
        paragraphs([title].into_iter().chain(tables).chain(same).chain(self.lists(true).into_iter().map(list)))
    }

    /// `{"runs": […]}`: each summary as it is printed alone, with its `label`.
    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct Run<'a> {
            label: &'a str,
            #[serde(flatten)]
            summary: &'a Summary,
        }
        let runs = [0, 1].map(|side| Run { label: &self.labels[side], summary: self.sides[side] });
        style::json(&BTreeMap::from([("runs", runs)]))
    }
}

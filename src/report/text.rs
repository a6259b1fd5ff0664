//! The timeline as text.

use std::{collections::BTreeSet, fmt::Write};

use super::{
    style::Tone,
    timeline::{Line, Mark},
    wrap::prose,
};
use crate::{
    api::{Kind, Object, human_duration},
    simulation::{Simulation, WorkloadMetrics},
    words::count,
};

/// A longer timeline keeps its beginning and its end.
const LONGEST: usize = 200;

/// One line for each workload: its settings, and the limits that follow from them.
pub fn headings(simulation: &Simulation) -> String {
    const MOST: usize = 12;
    let is_mixed = has_several_namespaces(simulation, &[]);
    let lines: Vec<String> =
        simulation.workloads().filter_map(|it| heading(simulation, it.0, it.1, is_mixed)).collect();
    let more = lines.len().checked_sub(MOST + 1).map(|more| format!("and {}\n", count(more + 1, "more workload")));
    lines.into_iter().take(MOST).chain(more).collect()
}

/// The settings at the start, if they are known, and at the end if they have changed.
fn heading(
    simulation: &Simulation,
    workload: &Object,
    metrics: &WorkloadMetrics,
    with_namespace: bool,
) -> Option<String> {
    let namespace = if with_namespace { format!("{}/", workload.meta.namespace) } else { String::new() };
    let (name, last) = (namespace + &workload.short_path(), settings(workload)?);
    let first =
        simulation.compiled.start.find(workload).filter(|it| it.built_in_kind() != Kind::DaemonSet).and_then(settings);
    let was_scaled = metrics.samples.iter().any(|it| it.counts.wanted > 0 && it.counts.wanted != metrics.now.wanted);
    let name = Tone::Bold.paint(name);
    Some(match first {
        Some(first) if first != last => format!("{name}  {}\n  at the end: {}\n", prose(first), prose(last)),
        None if was_scaled && metrics.now.wanted > 0 => format!("{name}  at the end: {}\n", prose(last)),
        _ => format!("{name}  {}\n", prose(last)),
    })
}

fn settings(workload: &Object) -> Option<String> {
    let Some(bounds) = workload.bounds() else {
        return workload.is_recreated().then(|| format!("replicas {}, Recreate", workload.replicas().unwrap_or(0)));
    };
    let size = if workload.built_in_kind() == Kind::DaemonSet {
        count(bounds.replicas, "node")
    } else {
        format!("replicas {}", bounds.replicas)
    };
    let limits = workload.limits().map_or(", one at a time".into(), |(surge, unavailable)| {
        format!(", maxSurge {surge}, maxUnavailable {unavailable}")
    });
    Some(format!(
        "{size}{limits} → at most {}, at least {} available",
        count(bounds.max_pods(), "pod"),
        bounds.min_available()
    ))
}

/// The lines under a header. Unless `whole`, the middle of a long run is left out.
pub fn timeline(simulation: &Simulation, lines: &[Line], whole: bool) -> String {
    if lines.is_empty() {
        return "Nothing happens.\n".into();
    }
    let (width, rows) = folded(simulation, lines, whole, "--all shows them");
    let used = Mark::ALL.into_iter().filter(|&mark| lines.iter().any(|line| line.mark == mark));
    format!("{}\n{rows}{}", Tone::Dim.paint(format!("{:>width$}  available", "time")), legend(used))
}

/// Explains these signs, and the column of counts.
pub fn legend(marks: impl IntoIterator<Item = Mark>) -> String {
    let mut entries: Vec<String> =
        marks.into_iter().map(|mark| format!("{} {}", mark.sign(), mark.meaning())).collect();
    entries.dedup();
    entries.push("N/M available pods/replicas".into());
    format!("{} {}\n", Tone::Dim.paint("Legend:"), prose(Tone::Dim.paint(entries.join(", "))))
}

fn namespace<'a>(simulation: &'a Simulation, line: &Line) -> &'a str {
    let object = line.objects.first().and_then(|&id| simulation.cluster.server().known(id));
    object.map_or("", |it| &it.meta.namespace)
}

fn has_several_namespaces(simulation: &Simulation, lines: &[Line]) -> bool {
    let of_workloads = simulation.workloads().map(|(workload, _)| workload.meta.namespace.as_str());
    let of_lines = lines.iter().map(|line| namespace(simulation, line));
    of_workloads.chain(of_lines).filter(|name| !name.is_empty()).collect::<BTreeSet<_>>().len() > 1
}

/// The lines alone, for the shell.
pub fn rows(simulation: &Simulation, lines: &[Line]) -> String {
    folded(simulation, lines, false, "to see them, `undo` and wait in shorter steps").1
}

/// The width of the times, and the rows.
fn folded(simulation: &Simulation, lines: &[Line], whole: bool, hint: &str) -> (usize, String) {
    let (head, tail) = if whole || lines.len() <= LONGEST {
        (lines, &[][..])
    } else {
        (&lines[..LONGEST / 2], &lines[lines.len() - LONGEST / 4..])
    };
    let layout = Layout::of(simulation, head.iter().chain(tail), has_several_namespaces(simulation, lines));
    let mut text = layout.rows(head);
    if !tail.is_empty() {
        text += &Tone::Dim.paint(format!(
            "{:1$}  … {2} more lines; {hint}",
            "",
            layout.time,
            lines.len() - head.len() - tail.len()
        ));
        text += &("\n".to_string() + &layout.rows(tail));
    }
    (layout.time, text)
}

/// The widths of the columns.
struct Layout<'a> {
    simulation: &'a Simulation,
    time: usize,
    counts: usize,
    /// Zero if namespaces are not shown.
    namespace: usize,
    subject: usize,
}

fn availability(line: &Line) -> String {
    let scalable = line.workload.filter(|(_, counts)| counts.wanted > 0);
    scalable.map(|(_, counts)| format!("{}/{}", counts.available, counts.wanted)).unwrap_or_default()
}

impl<'a> Layout<'a> {
    fn of<'l>(simulation: &'a Simulation, lines: impl Iterator<Item = &'l Line>, with_namespaces: bool) -> Self {
        const WIDEST_SUBJECT: usize = 52;
        let mut layout = Self { simulation, time: 4, counts: 3, namespace: 0, subject: 0 };
        for line in lines {
            layout.time = layout.time.max(layout.clock(line).len());
            layout.counts = layout.counts.max(availability(line).len());
            if with_namespaces {
                layout.namespace = layout.namespace.max(namespace(simulation, line).chars().count());
            }
            if !matches!(line.mark, Mark::Command | Mark::Reply) {
                layout.subject = layout.subject.max(line.subject.chars().count().min(WIDEST_SUBJECT));
            }
        }
        layout
    }

    fn clock(&self, line: &Line) -> String {
        human_duration(line.time - self.simulation.start())
    }

    fn rows(&self, lines: &[Line]) -> String {
        let mut text = String::new();
        for (index, line) in lines.iter().enumerate() {
            let time = if index > 0 && lines[index - 1].time == line.time { String::new() } else { self.clock(line) };
            let is_down = line.workload.is_some_and(|(_, counts)| counts.available == 0);
            let counts =
                if is_down { Tone::Red } else { Tone::Plain }.paint(format!("{:>1$}", availability(line), self.counts));
            let (tone, width) = match line.mark {
                Mark::Command | Mark::Reply => (Tone::Bold, 0),
                Mark::Up | Mark::Created => (Tone::Blue, self.subject),
                Mark::Down | Mark::Deleted => (Tone::Yellow, self.subject),
                Mark::Ready => (Tone::Green, self.subject),
                Mark::Trouble => (Tone::Red, self.subject),
                Mark::Gone | Mark::Changed => (Tone::Dim, self.subject),
            };
            let subject = tone.paint(format!("{} {}", line.mark.sign(), line.subject));
            let padding = " ".repeat(width.saturating_sub(line.subject.chars().count()));
            let reason =
                if width == 0 && !line.reason.is_empty() { format!("({})", line.reason) } else { line.reason.clone() };
            let namespace = match self.namespace {
                column if column == 0 || width == 0 => String::new(),
                column => Tone::Plain.paint(format!("{:column$}  ", namespace(self.simulation, line))),
            };
            let reason = prose(Tone::Plain.paint(reason));
            let row = format!("{time:>0$}  {counts}  {namespace}{subject}{padding}  {reason}", self.time);
            let _ = writeln!(text, "{}", row.trim_end());
            for printed in line.output.lines() {
                let row = format!("{:1$}{2}", "", self.time + self.counts + 6, Tone::Dim.paint(printed.trim_end()));
                let _ = writeln!(text, "{}", row.trim_end());
            }
        }
        text
    }
}

impl Simulation {
    /// What has happened so far and why, as `rollsim simulate --all` prints it. It is for people: its wording may change.
    pub fn timeline(&self) -> String {
        super::style::unpainted(&(headings(self) + &timeline(self, &super::timeline::all(self), true)))
    }
}

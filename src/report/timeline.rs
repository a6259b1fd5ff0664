//! The decisions of a run, one to a line, with the noise left out and repeats folded.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ownership::Ownership;
use crate::{
    api::{Id, Kind, Object, Time},
    apiserver::{Actor, ApiServer, Entry, RecordedEvent, WriteKind},
    findings::story,
    simulation::{Run, Simulation},
    workloads::Counts,
};

/// The kind of event that a line shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Command,
    /// A command that waited has ended.
    Reply,
    Up,
    Down,
    Created,
    Deleted,
    Ready,
    Gone,
    Changed,
    Trouble,
}

impl Mark {
    pub const ALL: [Self; 10] = [
        Self::Command,
        Self::Reply,
        Self::Created,
        Self::Deleted,
        Self::Up,
        Self::Down,
        Self::Ready,
        Self::Gone,
        Self::Changed,
        Self::Trouble,
    ];

    pub fn sign(self) -> char {
        match self {
            Self::Command | Self::Reply => '$',
            Self::Up => '↑',
            Self::Down => '↓',
            Self::Created => '+',
            Self::Deleted => '−',
            Self::Ready => '✓',
            Self::Gone => '·',
            Self::Changed => '~',
            Self::Trouble => '!',
        }
    }

    /// What the legend says of its sign.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Command | Self::Reply => "command",
            Self::Up => "scaled up",
            Self::Down => "scaled down",
            Self::Created => "created",
            Self::Deleted => "deleted",
            Self::Ready => "ready",
            Self::Gone => "gone",
            Self::Changed => "changed",
            Self::Trouble => "problem",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Line {
    pub time: Time,
    /// How many writes had been made when it was over.
    pub writes: usize,
    pub mark: Mark,
    pub subject: String,
    pub reason: String,
    /// What a command printed.
    pub output: String,
    /// The workload that it is about, and that workload's counts afterwards.
    pub workload: Option<(Id, Counts)>,
    /// The objects that it is about: several if it is folded.
    pub objects: Vec<Id>,
    /// For a command or its reply, the step.
    pub step: Option<u32>,
}

/// How far a run has come, in each of the things that lines are made from. The default is its start.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    writes: usize,
    events: usize,
    faults: usize,
    started: usize,
    ended: usize,
}

impl Cursor {
    pub fn of(simulation: &Simulation) -> Self {
        let server = simulation.cluster.server();
        Self {
            writes: server.journal().len(),
            events: server.recorded_events().len(),
            faults: simulation.fault_log.len(),
            started: simulation.runs.len(),
            ended: simulation.ended.len(),
        }
    }
}

/// The lines of a run from a cursor on.
pub fn since(simulation: &Simulation, from: Cursor) -> Vec<Line> {
    let server = simulation.cluster.server();
    let resumed = simulation.ended[from.ended..].iter().filter(|&&index| index < from.started);
    let mut others: Vec<Line> = resumed.filter_map(|&index| reply_line(&simulation.runs[index])).collect();
    others.extend(simulation.runs[from.started..].iter().flat_map(command_lines));
    others.extend(fault_lines(simulation).skip(from.faults).chain(warning_lines(server, from.events)));
    others.sort_by_key(|line| (line.time, line.writes));
    let mut others = others.into_iter().peekable();
    let ownership = Ownership::of(simulation);
    let fold = |group: &[&Entry]| if group.is_empty() { None } else { line_of(simulation, &ownership, group) };
    let (mut lines, mut group): (Vec<Line>, Vec<&Entry>) = (Vec::new(), Vec::new());
    let shown = server
        .journal()
        .since(from.writes)
        .iter()
        .filter_map(|entry| Some((entry, server.known(entry.object)?)))
        .filter(|(entry, it)| is_shown(simulation, entry, it));
    for (entry, _) in shown {
        let before = |line: &Line| (line.time, line.writes) < (entry.time, entry.id.number());
        if others.peek().is_some_and(before)
            || group.last().is_some_and(|last| !fold_together(server, &ownership, last, entry))
        {
            lines.extend(fold(&std::mem::take(&mut group)));
        }
        lines.extend(std::iter::from_fn(|| others.next_if(before)));
        group.push(entry);
    }
    lines.extend(fold(&group));
    lines.extend(others);
    lines
}

pub fn all(simulation: &Simulation) -> Vec<Line> {
    since(simulation, Cursor::default())
}

fn plain(time: Time, writes: usize, mark: Mark, subject: String) -> Line {
    Line {
        time,
        writes,
        mark,
        subject,
        reason: String::new(),
        output: String::new(),
        workload: None,
        objects: Vec::new(),
        step: None,
    }
}

/// A command, and what it printed: with it if it ended at once, or else when it did.
fn command_lines(run: &Run) -> impl Iterator<Item = Line> {
    let start = plain(run.started, run.writes_before, Mark::Command, run.command.line().into());
    let (start, reply) = (Line { step: Some(run.step), ..start }, reply_line(run).filter(|it| it.time > run.started));
    let start = if reply.is_some() { start } else { Line { output: output(run), reason: exit(run), ..start } };
    [start].into_iter().chain(reply)
}

fn reply_line(run: &Run) -> Option<Line> {
    let (time, writes) = run.ended?;
    let reason = if run.task.exit == Some(0) { "ended".into() } else { format!("ended, {}", exit(run)) };
    let line = plain(time, writes, Mark::Reply, run.command.line().into());
    Some(Line { reason, output: output(run), step: Some(run.step), ..line })
}

fn output(run: &Run) -> String {
    let warnings = |line: &&str| !line.starts_with("Warning: ") || !line.contains(" is deprecated in v");
    let lines = || run.task.stdout.lines().chain(run.task.stderr.lines().filter(warnings));
    // A drain prints the same lines at each retry.
    let mut times: FxHashMap<&str, usize> = FxHashMap::default();
    lines().filter(|_| run.command.verb() == "drain").for_each(|line| *times.entry(line).or_default() += 1);
    let once = |line: &str| match times.get_mut(line).map(std::mem::take) {
        None | Some(1) => Some(line.to_string()),
        Some(0) => None,
        Some(times) => Some(format!("{line} ({times} times)")),
    };
    lines().filter_map(once).collect::<Vec<_>>().join("\n")
}

fn exit(run: &Run) -> String {
    run.task.exit.filter(|&code| code != 0).map(|code| format!("exit {code}")).unwrap_or_default()
}

fn fault_lines(simulation: &Simulation) -> impl Iterator<Item = Line> {
    simulation.fault_log.iter().map(|edge| {
        let fault = &simulation.compiled.file.fault[edge.fault];
        let reason = format!("fault `{}` {}", fault.kind.name(), if edge.began { "begins" } else { "ends" });
        let subject = fault.controller.clone().filter(|name| name != "*").unwrap_or("every controller".into());
        Line { reason, ..plain(edge.time, edge.writes, Mark::Trouble, subject) }
    })
}

/// A refused write is not in the journal, so its Event stands for it. Only the first of each reason is shown.
fn warning_lines(server: &ApiServer, from: usize) -> impl Iterator<Item = Line> {
    let (earlier, fresh) = server.recorded_events().split_at(from.min(server.recorded_events().len()));
    let about = |it: &RecordedEvent| {
        let is_shown = it.warning && !["FailedScheduling", "BackOff", "Unhealthy"].contains(&it.reason);
        let object =
            server.known(it.object).filter(|object| is_shown && (it.reason != "Failed" || object.pod().is_none()))?;
        Some((object, object.meta.controller_id().filter(|_| object.pod().is_some()).unwrap_or(object.id)))
    };
    let mut seen = FxHashSet::default();
    fresh.iter().filter_map(move |it| {
        let (object, group) = about(it).filter(|(_, group)| seen.insert((*group, it.reason)))?;
        let born = server.known(group).map(|group| group.meta.created);
        let mut in_its_life = earlier.iter().rev().take_while(|old| Some(old.time) >= born);
        let is_repeat =
            in_its_life.any(|old| old.reason == it.reason && about(old).is_some_and(|(_, own)| own == group));
        (!is_repeat).then(|| Line {
            reason: format!("{}: {}", it.reason, it.message.words(server)),
            objects: vec![it.object],
            ..plain(it.time, it.writes as usize, Mark::Trouble, object.short_path())
        })
    })
}

fn is_shown(simulation: &Simulation, entry: &Entry, object: &Object) -> bool {
    let (server, is_pod) = (simulation.cluster.server(), object.pod().is_some());
    let ever = |test: fn(&Entry) -> bool| server.journal().chain(entry.previous, |it| it.previous).take(20).any(test);
    match entry.kind {
        _ if entry.why.notable => true,
        // Other commands spell the change out themselves.
        WriteKind::Retemplated if let Actor::Step(step) = entry.actor => {
            let command = simulation.command_of(step);
            !command.manifests().is_empty() || command.goes_back()
        }
        _ if matches!(entry.actor, Actor::Step(_)) => is_pod && entry.kind.is_deletion(),
        _ if matches!(object.built_in_kind(), Kind::ControllerRevision | Kind::EndpointSlice) => false,
        _ if matches!(object.kind(), "Event" | "Lease") => false,
        WriteKind::Unschedulable => !ever(|it| it.kind == WriteKind::Unschedulable),
        WriteKind::Bound => ever(|it| it.kind == WriteKind::Unschedulable),
        WriteKind::Ready => !object.is_deployer_pod(),
        WriteKind::Finished => !ever(|it| it.kind.is_deletion()),
        WriteKind::Started | WriteKind::Relabelled | WriteKind::Status => false,
        _ => true,
    }
}

/// Whether two writes do the same to pods of one controller, at the same time.
fn fold_together(server: &ApiServer, ownership: &Ownership, a: &Entry, b: &Entry) -> bool {
    let controller = |entry: &Entry| {
        let pod = server.known(entry.object).filter(|it| it.pod().is_some())?;
        Some(ownership.controller(pod, entry.id.number()).map(|it| it.id))
    };
    (a.time, a.kind, a.actor) == (b.time, b.kind, b.actor) && controller(a).is_some() && controller(a) == controller(b)
}

fn line_of<'a>(simulation: &'a Simulation, ownership: &Ownership<'a>, group: &[&Entry]) -> Option<Line> {
    let (server, first, last) = (simulation.cluster.server(), group.first()?, group.last()?);
    let object = server.known(first.object)?;
    let (from, to) = first.replicas;
    // The line of a release belongs to the workload that loses the object.
    let write = first.id.number() - usize::from(first.kind == WriteKind::Released);
    let version = ownership.version(object, write).map(|version| format!("{version} ")).unwrap_or_default();
    let subject = match (group.len(), ownership.controller(object, write)) {
        (1, _) => format!("{version}{}", object.short_path()),
        (pods, Some(owner)) => format!("{pods} {version}pods of {}", owner.short_path()),
        (pods, None) => format!("{pods} pods"),
    };
    let state = |state: &str| format!("{subject} {state}");
    let (mark, subject) = match first.kind {
        WriteKind::Created if object.replicas().is_some() => (Mark::Created, format!("{subject}, replicas {to}")),
        WriteKind::Created => (Mark::Created, subject),
        WriteKind::Scaled => (if to > from { Mark::Up } else { Mark::Down }, format!("{subject} {from} → {to}")),
        WriteKind::Deleted { .. } => (Mark::Deleted, subject),
        WriteKind::Removed => (Mark::Gone, state("gone")),
        WriteKind::Ready => (Mark::Ready, state("ready")),
        WriteKind::Unready => (Mark::Trouble, state("not ready")),
        WriteKind::Unschedulable => (Mark::Trouble, state("pending")),
        WriteKind::Finished if object.pod_status_column() == "Completed" => (Mark::Ready, state("completed")),
        WriteKind::Finished => (Mark::Trouble, state("failed")),
        WriteKind::Adopted => (Mark::Changed, state("adopted")),
        WriteKind::Released => (Mark::Changed, state("released")),
        WriteKind::Bound => (Mark::Changed, state("scheduled")),
        _ if first.why.notable => (Mark::Trouble, subject),
        _ => (Mark::Changed, subject),
    };
    let reason = match (first.actor, last.why.sentence(server)) {
        (Actor::Step(_), _) if first.kind == WriteKind::Retemplated => {
            format!("its pod template has changed: {}", story::template_changes(server, first))
        }
        (Actor::Step(step), why) if why.is_empty() => format!("deleted by step {step}"),
        (Actor::Step(step), why) => format!("{why} by step {step}"),
        (_, why) if group.len() > 1 && have_one_reason(server, group) => of_several(why),
        (_, why) if group.len() > 1 => format!("for example {}: {why}", server.known(last.object)?.short_path()),
        (_, why) => why,
    };
    // A deployer pod has an owner, but no controller.
    let owner = || server.known(object.meta.owner_references.first()?.id?);
    let top = ownership.workload(object, write).or_else(|| ownership.workload(owner()?, write));
    let workload = top.and_then(|top| Some((top.id, simulation.metrics.get(top.id)?.counts_after(last.id.number()))));
    Some(Line {
        reason,
        workload,
        objects: group.iter().map(|entry| entry.object).collect(),
        ..plain(first.time, last.id.number(), mark, subject)
    })
}

fn have_one_reason(server: &ApiServer, group: &[&Entry]) -> bool {
    let mut reasons = group.iter().map(|entry| entry.why.words(server));
    reasons.next().is_none_or(|first| reasons.all(|reason| reason == first))
}

/// Makes a reason that was written for one pod fit a line about several.
fn of_several(reason: String) -> String {
    match reason.split_once(' ') {
        Some(("it", rest)) => format!("each {rest}"),
        Some(("its", rest)) => format!("their {rest}"),
        _ => reason,
    }
}

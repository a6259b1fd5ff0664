//! The story of a failure as the controllers under test lived it: what each was shown, and what it then wrote.

use std::fmt::Write;

use super::{style::Tone, wrap::prose};
use crate::{
    api::{ApiError, Id, Object, StatusReason, Time, human_duration},
    apiserver::{ApiServer, Entry, WriteKind},
    runtime::trace::{Activity, Attempt, Gap, Record, Unseen},
    simulation::{Simulation, extensions::OPERATOR},
    words::{count, list},
};

/// How many of the latest records are shown.
const LONGEST: usize = 25;

/// Empty if no controller was traced.
pub fn story(simulation: &Simulation) -> String {
    let (server, all) = (simulation.cluster.server(), records(simulation));
    let is_telling = |place: &usize| !is_routine(server, all[*place], all.get(place + 1).copied());
    let telling: Vec<&Record> = (0..all.len()).filter(is_telling).map(|place| all[place]).collect();
    let shown = &telling[telling.len().saturating_sub(LONGEST)..];
    let mut names: Vec<&str> = shown.iter().map(|it| who(it)).collect();
    names.sort_unstable();
    names.dedup();
    if names.is_empty() {
        return String::new();
    }
    let mut text = Tone::Bold.paint(format!("What {} saw and did:", names.join(" and "))) + "\n";
    if shown.len() < telling.len() {
        text += &(Tone::Dim.paint("… the beginning is not shown") + "\n");
    }
    let clock = |record: &Record| human_duration(record.time - simulation.start());
    let width = shown.iter().map(|it| clock(it).len()).max().unwrap_or(0).max(4);
    for (place, record) in shown.iter().enumerate() {
        let time = if place > 0 && shown[place - 1].time == record.time { String::new() } else { clock(record) };
        let who = if names.len() > 1 { format!("{} ", who(record)) } else { String::new() };
        let times = if record.times > 1 { format!(" ({} times)", record.times) } else { String::new() };
        let (headline, details) = lines(server, record);
        let _ = writeln!(text, "{time:>width$}  {}", prose(Tone::Plain.paint(format!("{who}{headline}{times}"))));
        for detail in details {
            let _ = writeln!(text, "{:width$}    {}", "", prose(Tone::Plain.paint(detail)));
        }
    }
    text + "\n"
}

/// The mistakes of the common kinds that the trace shows, one sentence on each line.
pub fn suspects(simulation: &Simulation) -> String {
    let records = records(simulation);
    let abandoned = abandoned_write(simulation, &records).filter(|_| simulation.end.is_some());
    let sentences = double_create(simulation.cluster.server(), &records).into_iter().chain(abandoned);
    sentences.map(|it| prose(Tone::Plain.paint(it)) + "\n").collect()
}

fn who(record: &Record) -> &'static str {
    if record.controller == OPERATOR { "the operator" } else { record.controller }
}

fn records(simulation: &Simulation) -> Vec<&Record> {
    simulation.cluster.trace.iter().flat_map(|trace| &trace.records).collect()
}

/// The last create that was made in ignorance of a sibling, where both objects still exist.
fn double_create(server: &ApiServer, records: &[&Record]) -> Option<String> {
    let mut creates: Vec<(&Record, &Attempt, &Object)> = Vec::new();
    for record in records {
        for attempt in &record.writes {
            let entry = entry_of(server, attempt).filter(|entry| entry.kind == WriteKind::Created);
            creates.extend(entry.and_then(|it| server.store().get(it.object)).map(|it| (*record, attempt, &**it)));
        }
    }
    let family = |it: &Object| (it.meta.namespace.clone(), it.meta.controller_id(), it.meta.generate_name.clone());
    while let Some((record, _, second)) = creates.pop() {
        let siblings = creates.iter().filter(|(_, _, it)| it.kind() == second.kind() && family(it) == family(second));
        for (earlier, attempt, first) in siblings.rev() {
            let lacked = record.unseen.iter().any(|it| it.object == first.id && it.gap == Gap::Lacking);
            let is_unanswered = attempt.error.is_some() && !first.meta.generate_name.is_empty();
            let (who, when) = (who(record), earlier_by(record.time, earlier.time));
            let (second, first) = (second.short_path(), first.short_path());
            if lacked {
                let lost = if is_unanswered { " The reply to that first create was lost." } else { "" };
                return Some(format!("When {who} created {second}, its cache lacked {first}, created {when}.{lost}"));
            } else if is_unanswered {
                return Some(format!(
                    "When {who} created {second}, {first} existed: the reply to that create was lost."
                ));
            }
        }
    }
    None
}

/// The last write that failed for a passing reason, and that was not followed by another to the same object.
fn abandoned_write(simulation: &Simulation, records: &[&Record]) -> Option<String> {
    let mut later = Vec::new();
    for record in records.iter().rev() {
        for attempt in record.writes.iter().rev() {
            let reason = attempt.error.as_ref().map(ApiError::status_reason);
            if matches!(reason, Some(StatusReason::InternalError | StatusReason::Conflict))
                && !later.contains(&&attempt.subject)
            {
                let (who, time) = (who(record), human_duration(record.time - simulation.start()));
                let Attempt { verb, subject, .. } = attempt;
                return Some(format!("At {time} {who} failed to {verb} {subject}, and it never got that write done."));
            }
            later.push(&attempt.subject);
        }
    }
    None
}

/// Most of a trace is news of a status that the controller has no answer to.
fn is_routine(server: &ApiServer, record: &Record, next: Option<&Record>) -> bool {
    let is_minor = |entry: &Entry| {
        entry.kind == WriteKind::Status || server.known(entry.object).is_some_and(|it| it.pod().is_some())
    };
    match &record.activity {
        Activity::Shown(versions) => {
            next.is_none_or(|next| next.writes.is_empty() || next.time != record.time)
                && versions.iter().filter_map(|it| change(server, *it)).all(is_minor)
        }
        Activity::Reconcile { trigger: Some(trigger), error: None, .. } => {
            record.writes.iter().all(|it| it.entry.is_none() && it.error.is_none())
                && server.journal().get(*trigger).is_some_and(is_minor)
        }
        _ => false,
    }
}

/// A record's first line, and those below it.
fn lines(server: &ApiServer, record: &Record) -> (String, Vec<String>) {
    const MOST_WRITES: usize = 5;
    let mut details: Vec<String> = staleness(server, record).into_iter().collect();
    let mut writes: Vec<String> = record.writes.iter().map(|it| write(server, it)).collect();
    if writes.len() > MOST_WRITES {
        let last = writes.len() - 1;
        writes.splice(MOST_WRITES - 2..last, [format!("… {}", count(last + 2 - MOST_WRITES, "more write"))]);
    }
    let headline = match &record.activity {
        Activity::Started => "starts".into(),
        Activity::Killed => "is killed, and loses its memory".into(),
        Activity::Shown(versions) => format!("is shown {}", news(server, record.time, versions)),
        Activity::Expired(resource) => format!("is told that its watch of {resource} has expired"),
        Activity::Listed { resource, found } => format!("lists {resource}, and finds {found}"),
        Activity::Fetched { object, found: true } => format!("gets {object}"),
        Activity::Fetched { object, found: false } => format!("looks for {object}, which does not exist"),
        Activity::Wrote => writes.concat(),
        Activity::Reconcile { key, trigger, error } => {
            let is_own = |error: &&ApiError| record.writes.iter().all(|it| it.error.as_ref() != Some(error));
            writes.extend(error.as_ref().filter(is_own).map(|error| format!("fails: {error}")));
            let idle = if writes.is_empty() { ", and writes nothing" } else { "" };
            details.append(&mut writes);
            let trigger = trigger.and_then(|id| server.journal().get(id));
            let cause = trigger.map(|it| format!(" after {}", happened(server, it))).unwrap_or_default();
            format!("reconciles {}{cause}{idle}", path(server, *key))
        }
    };
    (headline, details)
}

fn staleness(server: &ApiServer, record: &Record) -> Option<String> {
    let gap = |unseen: &Unseen| {
        let (object, when) = (path(server, unseen.object), earlier_by(record.time, unseen.since));
        match unseen.gap {
            Gap::Lacking => format!("lacks {object} (created {when})"),
            Gap::Outdated => format!("has an old {object} (changed {when})"),
            Gap::Lingering => format!("still has {object} (deleted since)"),
        }
    };
    let mut unseen = record.unseen.clone();
    unseen.sort_by_key(|it| it.gap == Gap::Outdated);
    (!unseen.is_empty()).then(|| format!("its cache {}", list(unseen.iter().map(gap))))
}

fn write(server: &ApiServer, attempt: &Attempt) -> String {
    let Attempt { verb, subject, .. } = attempt;
    let done = entry_of(server, attempt).map(|entry| match entry.kind {
        WriteKind::Created => format!("creates {}", path(server, entry.object)),
        WriteKind::Deleted { .. } => format!("deletes {subject}"),
        WriteKind::Scaled => {
            format!("scales {} {} → {}", path(server, entry.object), entry.replicas.0, entry.replicas.1)
        }
        WriteKind::Retemplated => format!("changes the pod template of {subject}"),
        WriteKind::Relabelled => format!("changes the metadata of {}", path(server, entry.object)),
        WriteKind::Removed => format!("removes the last finalizer of {subject}"),
        _ => format!("changes {subject}"),
    });
    match (done, &attempt.error) {
        (Some(done), None) => done,
        (Some(done), Some(_)) => format!("{done}, but the reply is lost"),
        (None, None) => format!("asks to {verb} {subject}, which changes nothing"),
        (None, Some(error)) => {
            let answer = match error.status_reason() {
                StatusReason::InternalError => "a fault makes the write fail".into(),
                StatusReason::Timeout => "nothing changes, and the reply is lost".into(),
                StatusReason::Conflict if error.conflicts().is_empty() => "409 Conflict".into(),
                _ if attempt.is_secret => format!("{} {}", error.code(), error.reason()),
                _ => format!("{} {error}", error.code()),
            };
            format!("tries to {verb} {subject}: {answer}")
        }
    }
}

/// The most important change to each object, and how late the latest of them all was.
fn news(server: &ApiServer, now: Time, versions: &[(Id, u64)]) -> String {
    let mut changes: Vec<&Entry> = versions.iter().filter_map(|it| change(server, *it)).collect();
    let oldest = changes.iter().map(|it| it.time).min().filter(|&time| time < now);
    changes.sort_by_key(|it| (it.object, !it.kind.is_final(), it.kind == WriteKind::Status));
    changes.dedup_by_key(|it| it.object);
    let late = oldest.map(|time| format!(", {} late", human_duration(now - time))).unwrap_or_default();
    format!("that {}{late}", list(changes.into_iter().map(|it| happened(server, it))))
}

fn happened(server: &ApiServer, entry: &Entry) -> String {
    let object = path(server, entry.object);
    match entry.kind {
        WriteKind::Created => format!("{object} was created"),
        WriteKind::Deleted { .. } => format!("{object} was deleted"),
        WriteKind::Removed => format!("{object} went"),
        WriteKind::Scaled => format!("{object} was scaled to {}", entry.replicas.1),
        WriteKind::Retemplated | WriteKind::Respecified => format!("{object} was changed"),
        WriteKind::Relabelled | WriteKind::Adopted | WriteKind::Released => format!("the metadata of {object} changed"),
        _ => format!("the status of {object} changed"),
    }
}

fn earlier_by(now: Time, then: Time) -> String {
    if now == then { "a moment before".into() } else { format!("{} before", human_duration(now - then)) }
}

fn change(server: &ApiServer, (object, version): (Id, u64)) -> Option<&Entry> {
    server.history(object).find(|entry| entry.id.number() as u64 == version)
}

fn entry_of<'a>(server: &'a ApiServer, attempt: &Attempt) -> Option<&'a Entry> {
    server.journal().get(attempt.entry?)
}

fn path(server: &ApiServer, id: Id) -> String {
    server.known(id).map(|it| it.short_path()).unwrap_or_default()
}

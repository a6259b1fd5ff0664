//! Events: noted cheaply as they occur, and made into Event objects, with the real client's losses, only when read.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::{ApiServer, Why};
use crate::api::{Id, Kind, Object, Text, Time, Uid, fnv};

/// One call to a controller's event recorder.
#[derive(Clone, Debug)]
pub struct RecordedEvent {
    pub time: Time,
    pub object: Id,
    pub warning: bool,
    pub reason: &'static str,
    pub source: &'static str,
    pub message: Why,
    /// The command that the controller was working for.
    pub step: Option<std::num::NonZeroU32>,
    /// How many writes there had been.
    pub writes: u32,
}

/// An Event object.
#[derive(Clone, Debug)]
pub struct Event {
    pub object: Id,
    pub warning: bool,
    pub reason: Text,
    pub source: Text,
    pub message: String,
    pub count: i64,
    pub first: Time,
    pub last: Time,
    serial: usize,
}

impl Event {
    pub fn kind(&self) -> &'static str {
        if self.warning { "Warning" } else { "Normal" }
    }

    pub fn to_json(&self, about: &Object) -> Value {
        let name = format!("{}.{:x}", about.name(), self.first.millis() as u64 * 1_000_000 + self.serial as u64);
        let namespace = if about.meta.namespace.is_empty() { "default" } else { &about.meta.namespace };
        let uid = Uid(fnv(name.as_bytes()), self.serial as u64);
        json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"name": name, "namespace": namespace, "uid": uid, "creationTimestamp": self.first},
            "involvedObject": {
                "apiVersion": about.api_version(), "kind": about.kind(), "name": about.name(),
                "namespace": about.meta.namespace, "uid": about.meta.uid,
            },
            "type": self.kind(), "reason": self.reason, "message": self.message, "source": {"component": self.source},
            "count": self.count, "firstTimestamp": self.first, "lastTimestamp": self.last,
        })
    }

    /// Reads an Event from a dump, if the object that it is about is there too.
    fn dumped(event: &Object, server: &ApiServer) -> Option<Self> {
        let (about, read) = Self::read(event)?;
        let object = server.store.find_in_any_group(about.kind, &event.meta.namespace, about.name)?;
        about.uid.is_none_or(|uid| uid == object.meta.uid).then_some(Self { object: object.id, ..read })
    }

    /// Reads an Event object of either API group. Its `object` is left open.
    pub fn read(event: &Object) -> Option<(About<'_>, Self)> {
        let either =
            |old: &str, new: &str| [event.untyped(old), event.untyped(new)].into_iter().find(|it| !it.is_null());
        let (about, series) = (either("involvedObject", "regarding")?, event.untyped("series"));
        let parse = |time: &Value| time.as_str()?.parse::<Time>().ok();
        let time = |old: &str, new: &str| {
            either(old, new).and_then(parse).or(parse(event.untyped("eventTime"))).unwrap_or(event.meta.created)
        };
        let source = event.untyped("source")["component"].as_str().or(event.untyped("reportingComponent").as_str());
        let read = Self {
            object: Id::NONE,
            warning: event.untyped("type") == "Warning",
            reason: event.untyped("reason").as_str()?.into(),
            source: source.unwrap_or_default().into(),
            message: either("message", "note")?.as_str()?.into(),
            count: series["count"].as_i64().or(either("count", "deprecatedCount").and_then(Value::as_i64)).unwrap_or(1),
            first: time("firstTimestamp", "deprecatedFirstTimestamp"),
            last: parse(&series["lastObservedTime"]).unwrap_or(time("lastTimestamp", "deprecatedLastTimestamp")),
            serial: event.id.index(),
        };
        let about = About {
            kind: about["kind"].as_str()?,
            name: about["name"].as_str()?,
            // The kubelet gives a node's name in place of its uid.
            uid: serde_json::from_value(about["uid"].clone()).ok().filter(|_| about["uid"] != about["name"]),
            container: about["fieldPath"].as_str().and_then(|path| path.split(['{', '}']).nth(1)),
        };
        Some((about, read))
    }
}

/// What a dumped Event says that it is about.
pub struct About<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub uid: Option<Uid>,
    pub container: Option<&'a str>,
}

/// Counts repeats, folds similar events into one and drops floods (upstream: `EventCorrelator`).
#[derive(Clone, Debug, Default)]
pub struct Correlator {
    objects: FxHashMap<Id, Memory>,
    made: usize,
}

#[derive(Clone, Debug, Default)]
struct Memory {
    events: Vec<Event>,
    /// For each reason: its distinct recent messages, and the time of the last.
    similar: FxHashMap<&'static str, (FxHashSet<String>, Time)>,
    /// For each source and type: the moment at which its bucket is full again.
    full_at: FxHashMap<(&'static str, bool), Time>,
}

const COMBINED: &str = "(combined from similar events): ";

impl Correlator {
    /// Gives `emit` the Event that a recorded event creates (its count is then 1) or updates.
    pub fn record(&mut self, server: &ApiServer, recorded: &RecordedEvent, emit: impl FnOnce(&Event)) {
        if let Some(event) = self.add(recorded, recorded.message.words(server)) {
            emit(event);
        }
    }

    /// Lets go of what is remembered about an object that has gone.
    pub fn forget(&mut self, object: Id) {
        self.objects.remove(&object);
    }

    fn add(&mut self, recorded: &RecordedEvent, mut message: String) -> Option<&Event> {
        const FOLD_FROM: usize = 10;
        const BURST: u32 = 25;
        const REFILL: Duration = Duration::from_secs(300);
        let &RecordedEvent { time, object, warning, reason, source, .. } = recorded;
        let memory = self.objects.entry(object).or_default();
        let (messages, last) = memory.similar.entry(reason).or_default();
        if time - std::mem::replace(last, time) > 2 * REFILL {
            messages.clear();
        }
        let combined = messages.len() + usize::from(!messages.contains(&message)) >= FOLD_FROM;
        if combined {
            message.insert_str(0, COMBINED);
        } else {
            messages.insert(message.clone());
        }
        let full_at = memory.full_at.entry((source, warning)).or_default();
        if *full_at - time > (BURST - 1) * REFILL {
            return None;
        }
        *full_at = time.max(*full_at) + REFILL;
        let same =
            |it: &Event| it.reason == reason && (it.message == message || combined && it.message.starts_with(COMBINED));
        let at = memory.events.iter().position(same).unwrap_or_else(|| {
            self.made += 1;
            let (reason, source, message) = (reason.into(), source.into(), String::new());
            memory.events.push(Event {
                object,
                warning,
                reason,
                source,
                message,
                count: 0,
                first: time,
                last: time,
                serial: self.made,
            });
            memory.events.len() - 1
        });
        let event = &mut memory.events[at];
        (event.message, event.last, event.count) = (message, time, event.count + 1);
        Some(event)
    }
}

impl ApiServer {
    /// Every call to an event recorder so far, before any is folded or dropped.
    pub fn recorded_events(&self) -> &[RecordedEvent] {
        &self.recorded_events
    }

    /// The Events that `kubectl get events` would list about the wanted objects, dumped ones included, oldest first.
    pub fn events(&self, wanted: impl Fn(Id) -> bool) -> Vec<Event> {
        let mut correlator = Correlator::default();
        self.recorded_events.iter().filter(|it| wanted(it.object)).for_each(|it| correlator.record(self, it, |_| {}));
        let mut events: Vec<Event> = correlator.objects.into_values().flat_map(|memory| memory.events).collect();
        let dumped =
            self.store.all(Kind::Other).filter(|it| it.kind() == "Event").filter_map(|it| Event::dumped(it, self));
        events.extend(dumped.filter(|event| wanted(event.object)));
        events.sort_by_key(|event| (event.last, event.serial, event.object));
        events
    }
}

//! What the controllers under test saw and did. The journal has only the writes that happened, and not what led to them.

use std::collections::{BTreeSet, VecDeque};

use crate::{
    api::{ApiError, Id, Object, Time},
    apiserver::{ApiServer, EntryId, Store},
};

/// A controller that never settles would fill any memory, and only the end of its trace is shown.
const MOST_RECORDS: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub records: VecDeque<Record>,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub time: Time,
    pub controller: &'static str,
    pub activity: Activity,
    /// Where its cache was behind the API server.
    pub unseen: Vec<Unseen>,
    pub writes: Vec<Attempt>,
    /// How often it did exactly this in a row.
    pub times: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Reconcile {
        key: Id,
        trigger: Option<EntryId>,
        error: Option<ApiError>,
    },
    /// A fault has ended it, and its memory is lost.
    Killed,
    /// The rest are those of an operator that is another program. Its reconciles cannot be seen.
    Started,
    /// Its watches have sent these objects, each at this resource version.
    Shown(Vec<(Id, u64)>),
    /// Its watch of this resource has ended with 410.
    Expired(String),
    Listed {
        resource: String,
        found: usize,
    },
    Fetched {
        object: String,
        found: bool,
    },
    Wrote,
}

/// One write that a controller asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub verb: &'static str,
    /// As in `job/nightly-*`, or `the status of site/blog`.
    pub subject: String,
    /// An error's message may quote the request.
    pub is_secret: bool,
    /// None if it changed nothing.
    pub entry: Option<EntryId>,
    pub error: Option<ApiError>,
}

/// An object that a cache does not have as the API server has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unseen {
    pub object: Id,
    pub gap: Gap,
    /// When the first write that it has missed was made.
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    Lacking,
    Outdated,
    /// The object has gone, and the cache still has it.
    Lingering,
}

impl Trace {
    pub fn push(&mut self, record: Record) {
        let last = self.records.back_mut().filter(|last| last.controller == record.controller);
        match (last, &record.activity) {
            (Some(Record { activity: Activity::Shown(earlier), time, .. }), Activity::Shown(more))
                if *time == record.time =>
            {
                earlier.extend(more);
            }
            (Some(last), activity)
                if (&last.activity, &last.unseen, &last.writes) == (activity, &record.unseen, &record.writes) =>
            {
                last.times += 1;
            }
            _ => self.records.push_back(record),
        }
        if self.records.len() > MOST_RECORDS {
            self.records.pop_front();
        }
    }
}

impl Record {
    pub fn new(time: Time, controller: &'static str, activity: Activity) -> Self {
        Self { time, controller, activity, unseen: Vec::new(), writes: Vec::new(), times: 1 }
    }
}

impl Attempt {
    /// An attempt that has not been answered yet. An object to be created may have only a prefix for its name.
    pub fn new(verb: &'static str, kind: &str, name: &str, prefix: &str, subresource: &str) -> Self {
        let path =
            format!("{}/{}", kind.to_lowercase(), if name.is_empty() { format!("{prefix}*") } else { name.into() });
        let subject = if subresource.is_empty() { path } else { format!("the {subresource} of {path}") };
        Self { verb, subject, is_secret: kind == "Secret", entry: None, error: None }
    }

    pub fn answered(self, server: &ApiServer, writes_before: usize, error: Option<&ApiError>) -> Self {
        Self { entry: server.journal().since(writes_before).first().map(|it| it.id), error: error.cloned(), ..self }
    }
}

impl Unseen {
    /// `seen` is the version that the cache has. None comes back if that is up to date.
    pub fn of(server: &ApiServer, object: Id, seen: Option<u64>) -> Option<Self> {
        let gap = match (seen, server.store().get(object)) {
            (None, None) => return None,
            (None, Some(_)) => Gap::Lacking,
            (Some(_), Some(_)) => Gap::Outdated,
            (Some(_), None) => Gap::Lingering,
        };
        let missed = server.history(object).take_while(|entry| Some(entry.id.number() as u64) > seen);
        Some(Self { object, gap, since: missed.last()?.time })
    }

    pub(super) fn all(server: &ApiServer, cache: &Store, is_watched: impl Fn(&Object) -> bool) -> Vec<Self> {
        let objects = server.store().everything().chain(cache.everything());
        let ids: BTreeSet<Id> = objects.filter(|it| is_watched(it)).map(|it| it.id).collect();
        ids.into_iter()
            .filter_map(|id| Self::of(server, id, cache.get(id).map(|it| it.meta.resource_version)))
            .collect()
    }
}

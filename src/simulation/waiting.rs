//! The commands that have not ended, filed by what could let them go on, so that the others cost nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{Id, Time},
    apiserver::Store,
    clients::Task,
};

/// Each command is known by its place among the runs.
#[derive(Clone, Default)]
pub struct Waiting {
    all: BTreeMap<usize, Interest>,
    /// Those that only one object concerns.
    by_object: BTreeSet<(Id, usize)>,
    /// Those that any write may concern.
    others: BTreeSet<usize>,
    timeouts: BTreeSet<(Time, usize)>,
    retries: BTreeSet<(Time, usize)>,
    /// Those of `by_object` whose object has been written since the cluster last settled.
    stirred: BTreeSet<usize>,
    /// Anything has been written since then.
    has_news: bool,
}

#[derive(Clone, Copy)]
struct Interest {
    object: Option<Id>,
    alarm: Option<Time>,
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// In the order in which they started.
    pub fn places(&self) -> impl ExactSizeIterator<Item = usize> {
        self.all.keys().copied()
    }

    pub fn next_timeout(&self) -> Option<Time> {
        self.timeouts.first().map(|(time, _)| *time)
    }

    /// The next timeout or retry.
    pub fn next_alarm(&self) -> Option<Time> {
        self.retries.first().map(|(time, _)| *time).into_iter().chain(self.next_timeout()).min()
    }

    /// Files a command that has just looked at the cluster, or drops it if it has ended.
    pub fn update(&mut self, place: usize, task: &Task, store: &Store) {
        if let Some(Interest { object, alarm }) = self.all.remove(&place) {
            self.by_object.remove(&(object.unwrap_or(Id::NONE), place));
            self.others.remove(&place);
            if let Some(time) = alarm {
                self.timeouts.remove(&(time, place));
                self.retries.remove(&(time, place));
            }
        }
        self.stirred.remove(&place);
        if task.exit.is_some() {
            return;
        }
        // If its object has gone, a namesake may come.
        let (object, alarm) = (task.only_concern().filter(|&id| store.get(id).is_some()), task.alarm());
        self.all.insert(place, Interest { object, alarm });
        match object {
            Some(id) => self.by_object.insert((id, place)),
            None => self.others.insert(place),
        };
        let alarms = if task.is_periodic() { &mut self.retries } else { &mut self.timeouts };
        alarms.extend(alarm.map(|time| (time, place)));
    }

    /// Notes that these objects have been written. Returns the commands that this may concern.
    pub fn hear_of(&mut self, written: &[Id]) -> BTreeSet<usize> {
        let filed = written.iter().flat_map(|&id| self.by_object.range((id, 0)..=(id, usize::MAX)));
        let mut concerned: BTreeSet<usize> = filed.map(|(_, place)| *place).collect();
        self.stirred.extend(&concerned);
        self.has_news = true;
        concerned.extend(&self.others);
        concerned
    }

    /// The commands that have a reason to look again, now that the cluster has settled.
    pub fn take_due(&mut self, now: Time) -> BTreeSet<usize> {
        let mut due = std::mem::take(&mut self.stirred);
        for alarms in [&self.timeouts, &self.retries] {
            due.extend(alarms.range(..=(now, usize::MAX)).map(|(_, place)| place));
        }
        if std::mem::take(&mut self.has_news) {
            due.extend(&self.others);
        }
        due
    }
}

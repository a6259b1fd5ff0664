//! The times at which CronJobs are due. They have no end, so they count only while something else keeps a run going.

use std::collections::BTreeSet;

use crate::api::{Id, Time};

#[derive(Clone, Default)]
pub struct Calendar {
    /// Each with its controller and its key.
    entries: BTreeSet<(Time, u8, Id)>,
    stopped_at: Option<Time>,
}

impl Calendar {
    pub fn add(&mut self, time: Time, worker: u8, key: Id) {
        self.entries.insert((time, worker, key));
    }

    /// What fell due while it was stopped is done late, when it runs again.
    pub fn set_running(&mut self, runs: bool, now: Time) {
        self.stopped_at = if runs { None } else { self.stopped_at.or(Some(now)) };
    }

    /// The latest time that schedules have reached.
    pub fn reached(&self, now: Time) -> Time {
        self.stopped_at.unwrap_or(now)
    }

    pub fn next_time(&self) -> Option<Time> {
        self.entries.first().filter(|_| self.stopped_at.is_none()).map(|entry| entry.0)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<(u8, Id)> {
        self.next_time().filter(|&time| time <= now)?;
        self.entries.pop_first().map(|(_, worker, key)| (worker, key))
    }
}

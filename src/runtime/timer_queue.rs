//! What is due later. Waiting costs nothing: the clock jumps from one entry to the next.

use std::{collections::BTreeMap, time::Duration};

use crate::api::Time;

/// An entry's place: its time, then the order in which entries were set.
pub type Slot = (Time, u64);

#[derive(Clone, Debug)]
pub struct TimerQueue<T> {
    /// Each with its period if it belongs to something that goes on for ever.
    entries: BTreeMap<Slot, (T, Option<Duration>)>,
    added: u64,
    one_off: usize,
}

impl<T> TimerQueue<T> {
    pub fn new() -> Self {
        Self { entries: BTreeMap::new(), added: 0, one_off: 0 }
    }

    pub fn add(&mut self, time: Time, item: T, period: Option<Duration>) -> Slot {
        self.added += 1;
        self.one_off += usize::from(period.is_none());
        self.entries.insert((time, self.added), (item, period));
        (time, self.added)
    }

    pub fn cancel(&mut self, slot: Slot) {
        self.one_off -= self.entries.remove(&slot).map_or(0, |(_, period)| usize::from(period.is_none()));
    }

    pub fn is_periodic(&self, slot: Slot) -> bool {
        self.entries.get(&slot).is_some_and(|(_, period)| period.is_some())
    }

    /// In the order in which they fall due.
    pub fn entries(&self) -> impl Iterator<Item = (Time, &T)> {
        self.entries.iter().map(|((time, _), (item, _))| (*time, item))
    }

    pub fn next_time(&self) -> Option<Time> {
        self.entries.first_key_value().map(|((time, _), _)| *time)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<T> {
        let (item, period) = self.entries.first_entry().filter(|entry| entry.key().0 <= now)?.remove();
        self.one_off -= usize::from(period.is_none());
        Some(item)
    }

    /// If only periodic entries are left: whether all their periods are shorter than `lull`.
    pub fn only_periodic(&self, lull: Duration) -> Option<bool> {
        (self.one_off == 0).then(|| self.entries.values().rev().all(|(_, period)| *period < Some(lull)))
    }
}

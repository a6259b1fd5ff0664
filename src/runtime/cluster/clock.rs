//! Moving the clock, and the timers that fall due.

use std::time::Duration;

use super::{Cluster, Due, Sync, Timer};
use crate::api::Time;

impl Cluster {
    pub fn next_timer(&self) -> Option<Time> {
        self.timer_queue.next_time().into_iter().chain(self.calendar.next_time()).min()
    }

    /// The present, or the moment at which the run stopped following schedules.
    pub fn schedules_reached(&self) -> Time {
        self.calendar.reached(self.server.now)
    }

    /// Lets CronJobs fall due, or keeps them from it so that a run can end.
    pub fn follow_schedules(&mut self, follows: bool) {
        self.calendar.set_running(follows, self.server.now);
    }

    /// If every timer belongs to something that goes on for ever: whether all their periods are shorter than `lull`.
    pub fn only_periodic(&self, lull: Duration) -> Option<bool> {
        self.timer_queue.only_periodic(lull)
    }

    /// When something was last created, deleted or given another spec.
    pub fn last_activity(&self) -> Time {
        self.server.last_activity
    }

    /// Moves the clock, at most to the next timer. The cluster must have settled.
    pub fn advance(&mut self, to: Time) {
        self.leap(to.min(self.next_timer().unwrap_or(to)));
    }

    /// Moves the clock, and lets the timers that it passes run late.
    pub fn leap(&mut self, to: Time) {
        self.server.now = to.max(self.now());
        while let Some(timer) = self.timer_queue.pop_due(self.server.now) {
            match timer {
                Timer::Sync(sync) => {
                    self.workers[usize::from(sync.worker)].timers.remove(sync.key);
                    self.due.push_back(Due::Sync(sync));
                }
                Timer::Arrival { informer, connection, write } if connection == self.informers[informer].connection => {
                    self.informers[informer].arrived.push_back(write);
                    self.due.push_back(Due::Arrival(informer));
                }
                Timer::Arrival { .. } => {}
            }
        }
        while let Some((worker, key)) = self.calendar.pop_due(self.server.now) {
            self.due.push_back(Due::Sync(Sync { worker, key, trigger: None }));
        }
    }

    pub(super) fn schedule(&mut self, sync: Sync, delay: Duration, periodic: bool) {
        let time = self.server.now + delay;
        if time == self.server.now {
            return self.enqueue(sync);
        }
        let timers = &mut self.workers[usize::from(sync.worker)].timers;
        if timers.get(sync.key).is_none_or(|&(set_for, _)| time < set_for) {
            let slot = self.timer_queue.add(time, Timer::Sync(sync), periodic.then_some(delay));
            if let Some(replaced) = timers.insert(sync.key, slot) {
                self.timer_queue.cancel(replaced);
            }
        }
    }
}

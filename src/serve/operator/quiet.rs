//! Telling that an operator has finished its work, also on a machine so loaded that it waits long for a processor.

use std::time::{Duration, Instant};

use super::process::Load;
use crate::serve::link::Link;

/// How often the process is looked at.
pub const TICK: Duration = Duration::from_millis(20);
/// One look is not enough, since it may just then be waiting for a reply.
const IDLE_LOOKS: u32 = 3;
/// How long a silent operator may go on computing.
pub const GRACE: Duration = Duration::from_secs(3);
/// After this many requests that it has made before, it is retrying or polling, and may never be idle.
const REPEATS: u32 = 3;

/// Counts the time that an operator has had: that in which it slept or ran, and not that in which it waited to run.
pub struct Stopwatch {
    /// Since it was started.
    pub total: Duration,
    silence: Silence,
    last_look: Instant,
    last_activity: Instant,
}

#[derive(Default)]
struct Silence {
    /// On the real clock.
    length: Duration,
    /// The parts of that in which it ran, and in which it slept.
    running: Duration,
    idle: Duration,
    idle_looks: u32,
}

impl Stopwatch {
    pub fn start(link: &Link) -> Self {
        let (last_look, last_activity) = (Instant::now(), link.last_activity);
        Self { total: Duration::ZERO, silence: Silence::default(), last_look, last_activity }
    }

    pub fn look(&mut self, link: &Link, load: Load) {
        // While this thread gets no processor it answers nothing, so a long gap does not count.
        let passed = std::mem::replace(&mut self.last_look, Instant::now()).elapsed().min(2 * TICK);
        self.total += if load.is_busy { load.cpu.min(passed) } else { passed };
        if std::mem::replace(&mut self.last_activity, link.last_activity) != link.last_activity {
            self.silence = Silence::default();
        } else {
            self.silence.add(passed, load);
        }
    }

    /// How long it has had since it last did something new.
    pub fn silence(&self) -> Duration {
        self.silence.running + self.silence.idle
    }

    /// Whether it has slept for this long. One that is never idle gets [`GRACE`] on top.
    pub fn is_quiet(&self, needed: Duration) -> bool {
        self.silence.idle >= needed && self.silence.idle_looks >= IDLE_LOOKS || self.silence() >= needed + GRACE
    }

    /// Whether it has done nothing but repeat requests for this long.
    pub fn only_repeats(&self, link: &Link, needed: Duration) -> bool {
        link.repeats >= REPEATS && self.silence.length >= needed
    }
}

impl Silence {
    fn add(&mut self, passed: Duration, load: Load) {
        self.length += passed;
        if load.is_busy {
            self.running += load.cpu.min(passed);
            self.idle_looks = 0;
        } else {
            self.idle += passed;
            self.idle_looks += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apiserver::Actor;

    const SETTLE: Duration = Duration::from_millis(200);

    fn after(looks: &[(u32, Load)]) -> Stopwatch {
        let mut stopwatch = Stopwatch::start(&Link::new(Actor::Fault, 0));
        for &(count, load) in looks {
            (0..count).for_each(|_| stopwatch.silence.add(TICK, load));
        }
        stopwatch
    }

    #[test]
    fn time_spent_waiting_for_a_processor_is_not_quiet() {
        let (starved, idle) = (Load { is_busy: true, cpu: Duration::ZERO }, Load::default());
        assert!(!after(&[(10_000, starved)]).is_quiet(SETTLE));
        assert!(!after(&[(10_000, starved), (9, idle)]).is_quiet(SETTLE));
        assert!(after(&[(10_000, starved), (10, idle)]).is_quiet(SETTLE));
    }

    #[test]
    fn one_that_computes_for_ever_is_not_waited_for_for_ever() {
        let running = Load { is_busy: true, cpu: TICK };
        assert!(!after(&[(100, running)]).is_quiet(SETTLE));
        assert!(after(&[(200, running)]).is_quiet(SETTLE));
    }
}

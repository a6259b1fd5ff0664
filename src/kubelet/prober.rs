//! One probe of one run of a container (upstream: the prober's `worker`).
//!
//! The times at which the application starts and stops answering are known. So the prober skips every tick that can
//! change nothing, and a healthy probe sets no timer.

use std::time::Duration;

use crate::{
    api::{Probe, ProbeKind, Time, seconds},
    runtime::{Answer, Process},
};

/// After this many failures in a row, the real client's spam filter drops nearly every further Event.
const MOST_EVENTS: i64 = 25;

#[derive(Clone, Debug)]
pub struct Prober {
    pub kind: ProbeKind,
    /// `None` for a startup probe that has not decided yet.
    pub verdict: Option<bool>,
    /// Its ticks come at this time plus any number of periods.
    phase: Time,
    /// Ticks before this are over, or fall in the initial delay.
    not_before: Time,
    /// The last result, and how often in a row it has come.
    run: (bool, i64),
}

/// What one probe found.
pub struct ProbeResult {
    pub answer: Answer,
    /// The verdict, if this result has changed it.
    pub new_verdict: Option<bool>,
}

impl Prober {
    /// `initialDelaySeconds` only skips ticks, so a delay of 5 with a period of 10 can give 11 seconds.
    pub fn new(kind: ProbeKind, probe: &Probe, phase: Time, started: Time, verdict: Option<bool>) -> Self {
        let not_before = (started + seconds(probe.initial_delay_seconds)).max(phase);
        Self { kind, verdict, phase, not_before, run: (true, 0) }
    }

    /// Leaves out the ticks up to and at this time, since the prober hears of a change only after it.
    pub fn skip_until(&mut self, time: Time) {
        self.not_before = self.not_before.max(time + Duration::from_millis(1));
    }

    /// The first tick that can change the verdict or is worth an Event, and when its result is known.
    pub fn next(&self, probe: &Probe, process: &Process) -> Option<(Time, Time)> {
        let period = seconds(probe.period_seconds.max(1)).as_millis() as u64;
        let tick_from = |time: Time| {
            let waited = (time.max(self.not_before) - self.phase).as_millis() as u64;
            self.phase + Duration::from_millis(waited.div_ceil(period) * period)
        };
        let matters = |tick: &Time| {
            let passes = process.answer_at(*tick) == Answer::Ok;
            Some(passes) != self.verdict || !passes && (self.run.0 || self.run.1 < MOST_EVENTS)
        };
        let changes = [self.not_before, process.listens, process.answers_until()];
        let tick = changes.into_iter().filter(|&it| it < Time::NEVER).map(tick_from).filter(matters).min()?;
        let timeout = if process.answer_at(tick) == Answer::Hung { probe.timeout_seconds } else { 0 };
        Some((tick, tick + seconds(timeout)))
    }

    /// Runs the next probe that matters, if its result is known by now.
    pub fn poll(&mut self, probe: &Probe, process: &Process, now: Time) -> Option<ProbeResult> {
        let (tick, known) = self.next(probe, process).filter(|it| it.1 <= now)?;
        let answer = process.answer_at(tick);
        let passes = answer == Answer::Ok;
        let follows_on = self.run.0 == passes && tick < self.not_before + seconds(probe.period_seconds.max(1));
        self.run = (passes, if follows_on { self.run.1 + 1 } else { 1 });
        self.not_before = known.max(tick + Duration::from_millis(1));
        let threshold = if passes { probe.success_threshold } else { probe.failure_threshold };
        let new_verdict = Some(passes).filter(|_| self.run.1 >= threshold && self.verdict != Some(passes));
        self.verdict = new_verdict.or(self.verdict);
        Some(ProbeResult { answer, new_verdict })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn skipping_ticks_gives_the_verdicts_of_running_each(
            (listens, answers, delay) in (0..200_i64, 0..200_i64, 0..30_i64),
            (period, successes, failures) in (1..8_i64, 1..4_i64, 1..40_i64),
            first in prop::option::of(any::<bool>()),
        ) {
            let at = |second: i64| Time::START + seconds(second);
            let process = Process { container: 0, started: at(0), listens: at(listens), hangs: Time::NEVER, closes: at(listens + answers), exits: Time::NEVER };
            let probe = Probe { initial_delay_seconds: delay, period_seconds: period, success_threshold: successes, failure_threshold: failures, ..Probe::default() };
            let (mut verdict, mut results, mut plain) = (first, Vec::new(), Vec::new());
            for tick in (1..800).step_by(period as usize).filter(|&tick| tick >= delay) {
                let passes = (listens..listens + answers).contains(&tick);
                results.push(passes);
                let run = results.iter().rev().take_while(|&&it| it == passes).count() as i64;
                if run >= if passes { successes } else { failures } && verdict.replace(passes) != Some(passes) {
                    plain.push((at(tick), passes));
                }
            }
            let (mut prober, mut fast) = (Prober::new(ProbeKind::Readiness, &probe, at(1), at(0), first), Vec::new());
            while let Some((_, known)) = prober.next(&probe, &process) {
                fast.extend(prober.poll(&probe, &process, known).unwrap().new_verdict.map(|it| (known, it)));
            }
            prop_assert_eq!(fast, plain);
        }
    }
}

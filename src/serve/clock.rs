//! What time it is in a served cluster.

use std::{
    str::FromStr,
    time::{Duration, Instant},
};

use crate::api::Time;

/// How fast simulated time passes by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Only when it is asked to.
    Manual,
    /// This many simulated seconds in a real one.
    Times(f64),
}

impl FromStr for Pace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_suffix('x').and_then(|number| number.parse().ok())) {
            ("real", _) => Ok(Self::Times(1.0)),
            ("manual", _) => Ok(Self::Manual),
            (_, Some(speed @ 0.001..=10_000.0)) => Ok(Self::Times(speed)),
            _ => Err("give real, manual, or a speed from 0.001x to 10000x, such as 10x".into()),
        }
    }
}

pub struct Clock {
    pub pace: Pace,
    /// It showed `time` at the real moment `since`.
    time: Time,
    since: Instant,
}

impl Clock {
    pub fn new(pace: Pace, time: Time) -> Self {
        Self { pace, time, since: Instant::now() }
    }

    pub fn now(&self) -> Time {
        match self.pace {
            Pace::Manual => self.time,
            Pace::Times(speed) => self.time + self.since.elapsed().mul_f64(speed),
        }
    }

    pub fn set(&mut self, time: Time) {
        *self = Self::new(self.pace, time);
    }

    /// How long it really takes until it shows a time, if it moves by itself.
    pub fn until(&self, time: Time) -> Option<Duration> {
        let Pace::Times(speed) = self.pace else { return None };
        Some((time - self.now()).div_f64(speed))
    }
}

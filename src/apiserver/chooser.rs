//! The one door for chance.

use std::{fmt, str::FromStr, time::Duration};

use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::api::{human_duration, parse_duration};

/// Each purpose has a stream of its own, so that one more pod does not reshuffle every other draw.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Names,
    Uids,
    Ties,
    Timings,
    Latency,
    Order,
    Faults,
}

#[derive(Clone, Debug)]
pub struct Chooser {
    seed: u64,
    streams: [Option<Box<ChaCha8Rng>>; Purpose::Faults as usize + 1],
}

impl Chooser {
    pub fn new(seed: u64) -> Self {
        Self { seed, streams: Default::default() }
    }

    fn stream(&mut self, purpose: Purpose) -> &mut ChaCha8Rng {
        self.streams[purpose as usize].get_or_insert_with(|| {
            let mut stream = ChaCha8Rng::seed_from_u64(self.seed);
            stream.set_stream(purpose as u64);
            Box::new(stream)
        })
    }

    /// How much has been drawn from each stream.
    pub fn positions(&self) -> impl Iterator<Item = u128> {
        self.streams.iter().map(|stream| stream.as_ref().map_or(0, |stream| stream.get_word_pos()))
    }

    pub fn bits(&mut self, purpose: Purpose) -> u64 {
        self.stream(purpose).next_u64()
    }

    /// One of `0..options`. With no real choice nothing is drawn.
    pub fn pick(&mut self, purpose: Purpose, options: usize) -> usize {
        if options < 2 { 0 } else { self.stream(purpose).random_range(0..options as u64) as usize }
    }

    pub fn happens(&mut self, percent: u8) -> bool {
        percent > 0 && self.pick(Purpose::Faults, 100) < percent.into()
    }

    pub fn within(&mut self, purpose: Purpose, span: Span) -> Duration {
        match span.most.saturating_sub(span.least).as_millis() as u64 {
            0 => span.least,
            width => span.least + Duration::from_millis(self.stream(purpose).random_range(0..=width)),
        }
    }
}

/// A duration, or a range such as `1s..5s` from which the seed draws one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub least: Duration,
    pub most: Duration,
}

impl From<Duration> for Span {
    fn from(exactly: Duration) -> Self {
        Self { least: exactly, most: exactly }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        let span = Self { least: parse_duration(least.trim())?, most: parse_duration(most.trim())? };
        if span.least <= span.most { Ok(span) } else { Err(format!("the range {text:?} ends before it starts")) }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&human_duration(self.least))?;
        if self.least == self.most { Ok(()) } else { write!(f, "..{}", human_duration(self.most)) }
    }
}

//! What several real takes have in common, and whether a timeline could be one more of them.

use std::collections::BTreeMap;

use crate::timeline::{Spell, Timeline};

/// The seconds that a timeline may spend, between two recorded states, in states that are not recorded.
const STRAY: f64 = 3.0;
const LEAST_SLACK: f64 = 1.5;
const MOST_SLACK: f64 = 5.0;

/// A state that began between `low` and `high`.
struct Entry {
    state: String,
    is_required: bool,
    /// Its times count from the last required state.
    is_relative: bool,
    low: f64,
    high: f64,
}

impl Entry {
    /// Reads a line such as `? at 2.2..3.1s ±2.4  1/1 Running 0`.
    fn parse(line: &str) -> Self {
        let words: Vec<&str> = line[4..].split_whitespace().collect();
        let (low, high) = words[1].trim_end_matches('s').split_once("..").unwrap();
        Self {
            state: words[3..].join(" "),
            is_required: !line.starts_with("  ?"),
            is_relative: words[0] == "+",
            low: low.parse().unwrap(),
            high: high.parse().unwrap(),
        }
    }

    fn window(&self, anchor: f64) -> (f64, f64) {
        let slack = if self.is_required { (LEAST_SLACK + self.high - self.low).min(MOST_SLACK) } else { MOST_SLACK };
        let origin = if self.is_relative { anchor } else { 0.0 };
        (origin + self.low - slack, origin + self.high + slack)
    }
}

#[derive(Clone, Copy, Default)]
struct Progress<'a> {
    /// When the last required state began.
    anchor: f64,
    state: &'a str,
    strayed: f64,
}

fn fits(spells: &[Spell], entries: &[Entry], progress: Progress, until: f64) -> bool {
    let due = entries.iter().position(|it| it.is_required);
    let Some((spell, later)) = spells.split_first() else {
        return due.is_none_or(|due| entries[due].window(progress.anchor).1 >= until);
    };
    for (place, entry) in entries.iter().enumerate().take(due.map_or(usize::MAX, |due| due + 1)) {
        let (earliest, latest) = entry.window(progress.anchor);
        let anchor = if entry.is_required { spell.begins } else { progress.anchor };
        if entry.state == spell.state
            && (earliest..=latest).contains(&spell.begins)
            && fits(later, &entries[place + 1..], Progress { anchor, state: &spell.state, strayed: 0.0 }, until)
        {
            return true;
        }
    }
    let lasts = later.first().map_or(until, |next| next.begins) - spell.begins;
    let strayed = progress.strayed + if spell.state == progress.state { 0.0 } else { lasts };
    strayed < STRAY && fits(later, entries, Progress { strayed, ..progress }, until)
}

pub struct Recording {
    tracks: BTreeMap<String, Vec<Entry>>,
    steps: String,
}

impl Recording {
    pub fn parse(text: &str) -> Self {
        let (body, steps) = text.rsplit_once("\nsteps ").unwrap();
        let (mut tracks, mut name) = (BTreeMap::<String, Vec<Entry>>::new(), "");
        for line in body.lines().skip(1) {
            let is_entry = line.starts_with(' ');
            if !is_entry {
                name = line;
            }
            tracks.entry(name.into()).or_default().extend(is_entry.then(|| Entry::parse(line)));
        }
        Self { tracks, steps: steps.trim().into() }
    }

    pub fn differences(&self, timeline: &Timeline, until: f64) -> Vec<String> {
        let extra = timeline.tracks.keys().filter(|name| !self.tracks.contains_key(*name));
        let mut found: Vec<String> = extra.map(|name| format!("{name} is not in the recording")).collect();
        for (name, entries) in &self.tracks {
            let spells = timeline.tracks.get(name).map_or(&[][..], Vec::as_slice);
            if !fits(spells, entries, Progress::default(), until) {
                let shown: Vec<String> = spells.iter().map(|it| format!("{}s {}", it.begins, it.state)).collect();
                found.push(format!("{name} differs: {}", shown.join(", ")));
            }
        }
        if timeline.steps != self.steps {
            found.push(format!("the steps are {}, and the real ones {}", timeline.steps, self.steps));
        }
        found
    }
}

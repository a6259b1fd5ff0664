//! The sets of completion indexes of an Indexed Job, which are written as in `0-3,7`.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first and the last index of each run. No two runs overlap or touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Indexes(BTreeMap<i64, i64>);

impl Indexes {
    /// What is neither a number nor a range is skipped, as the real controller does.
    pub fn parse(text: &str) -> Self {
        let mut indexes = Self::default();
        for run in text.split(',') {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            if let (Ok(first), Ok(last)) = (first.parse::<u32>(), last.parse::<u32>())
                && first <= last
            {
                indexes.add_run(first.into(), last.into());
            }
        }
        indexes
    }

    pub fn insert(&mut self, index: i64) {
        self.add_run(index, index);
    }

    fn add_run(&mut self, mut first: i64, mut last: i64) {
        while let Some((&from, &to)) = self.0.range(..=last + 1).next_back().filter(|(_, to)| **to + 1 >= first) {
            self.0.remove(&from);
            (first, last) = (first.min(from), last.max(to));
        }
        self.0.insert(first, last);
    }

    pub fn contains(&self, index: i64) -> bool {
        self.first_missing_from(index) > index
    }

    /// The lowest index, from this one up, that is not in the set.
    pub fn first_missing_from(&self, index: i64) -> i64 {
        self.0.range(..=index).next_back().map_or(index, |(_, last)| index.max(last + 1))
    }

    pub fn count(&self) -> i64 {
        self.0.iter().map(|(first, last)| last - first + 1).sum()
    }

    /// How many are in both sets.
    pub fn count_shared(&self, other: &Self) -> i64 {
        let overlap = |(&first, &last): (&i64, &i64)| -> i64 {
            other.0.range(..=last).map(|(&from, &to)| (to.min(last) - from.max(first) + 1).max(0)).sum()
        };
        self.0.iter().map(overlap).sum()
    }

    pub fn below(&self, end: i64) -> Self {
        Self(self.0.range(..end).map(|(&first, &last)| (first, last.min(end - 1))).collect())
    }

    pub fn union(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(&first, &last)| self.add_run(first, last));
        self
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let run = |(first, last): (&i64, &i64)| match last - first {
            0 => first.to_string(),
            1 => format!("{first},{last}"),
            _ => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(run).collect::<Vec<_>>().join(","))
    }
}

impl Serialize for Indexes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Indexes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::parse(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_touch_are_joined() {
        let mut indexes = Indexes::parse("9,0-2,x,4,7-5,10");
        assert_eq!((indexes.to_string(), indexes.count()), ("0-2,4,9,10".into(), 6));
        indexes.insert(3);
        assert_eq!((indexes.to_string(), indexes.first_missing_from(1)), ("0-4,9,10".into(), 5));
        assert_eq!(indexes.count_shared(&Indexes::parse("3-9")), 3);
        assert_eq!(indexes.below(4).to_string(), "0-3");
    }
}

//! Edits that mostly keep a text well-formed, so that they reach past its parser.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Values at the edges of what each parser takes.
const AWKWARD: &str = "0 1 2 -1 2147483647 2147483648 -2147483649 9223372036854775807 18446744073709551616 1e30 0.5 .inf \
    null true false [] {} '' \"\" [null] 0% 100% 2147483647% -5% 0s 1ms 99999999999h 0s..9999h never 8Ei 1e-99 é 日本 * [ / @ , = \
    0001-01-01T00:00:00Z 9999-12-31T23:59:59Z 1970-01-01T00:00:00Z web web@old Pod Job Deployment Recreate OnDelete $patch";

fn words(text: &str) -> Vec<Range<usize>> {
    let is_between = |it: char| it.is_whitespace() || "\"'=,[]{}()".contains(it);
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let words = text.split(is_between).filter(|word| !word.is_empty() && !word.ends_with(':') && *word != "-");
    words.map(|word| offset(word)..offset(word) + word.len()).collect()
}

/// The text with one to three words replaced, or lines dropped or doubled.
pub fn mutate(text: &str, seed: u64) -> String {
    let (mut random, mut text) = (ChaCha8Rng::seed_from_u64(seed), text.to_string());
    let awkward: Vec<&str> = AWKWARD.split_whitespace().collect();
    for _ in 0..random.random_range(1..=3) {
        let mut all = words(&text);
        let is_number = |word: &Range<usize>| text[word.clone()].starts_with(|it: char| it.is_ascii_digit());
        if random.random_bool(0.5) && all.iter().any(is_number) {
            all.retain(is_number);
        }
        if all.is_empty() {
            return awkward[random.random_range(0..awkward.len())].into();
        }
        let [word, other] = [(); 2].map(|()| all[random.random_range(0..all.len())].clone());
        let line = text[..word.start].rfind('\n').map_or(0, |at| at + 1)
            ..text[word.end..].find('\n').map_or(text.len(), |at| word.end + at + 1);
        let (place, new) = match random.random_range(0..10) {
            0 | 1 => (line, String::new()),
            2 => (line.clone(), text[line].repeat(2)),
            3 | 4 => (word, text[other].into()),
            5 | 6 => (word, awkward[random.random_range(0..8)].into()),
            _ => (word, awkward[random.random_range(0..awkward.len())].into()),
        };
        text.replace_range(place, &new);
    }
    text
}

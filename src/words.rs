//! Numbers, lists and spelling suggestions in sentences.

use std::fmt;

/// `1 pod`, `2 pods`.
pub fn count<N: fmt::Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `a`, `a and b`, `a, b, c and 4 more`.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    const MOST: usize = 3;
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > MOST + 1 {
        let more = items.drain(MOST..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// ": did you mean …?", or nothing.
pub fn hint(meant: Option<&str>) -> String {
    meant.map(|meant| format!(": did you mean `{meant}`?")).unwrap_or_default()
}

/// ": did you mean …?", or nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    hint(nearest(word, known))
}

/// "unknown key `x`", with the nearest known one, or else all of them.
pub fn not_among<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(word, known.iter().copied()) {
        None => format!("unknown {what} `{word}`: the known ones are {}", known.join(", ")),
        meant => format!("unknown {what} `{word}`{}", hint(meant)),
    }
}

/// The word among `known` that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.chars().take(100).collect::<String>().to_lowercase();
    let distances = known.into_iter().map(|known| (strsim::damerau_levenshtein(&word, &known.to_lowercase()), known));
    distances.filter(|(distance, _)| *distance <= (word.len() / 4).clamp(1, 3)).min().map(|(_, known)| known)
}

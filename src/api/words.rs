//! Numbers in sentences.

use std::fmt;

/// `1 pod`, `2 pods`.
pub fn count<N: fmt::Display>(number: N, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

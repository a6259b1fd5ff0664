//! The built-in scenarios, which `build.rs` embeds.

use crate::{manifest::Error, words::nearest};

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// The names and texts of the built-in scenarios.
pub fn built_ins() -> impl Iterator<Item = (&'static str, &'static str)> {
    BUILT_IN.iter().copied()
}

pub fn built_in_text(name: &str) -> Result<&'static str, Error> {
    built_ins().find(|(own, _)| *own == name).map(|(_, text)| text).ok_or_else(|| {
        let hint = nearest(name, built_ins().map(|(name, _)| name)).map(|meant| format!(" Did you mean {meant}?"));
        Error::new(format!(
            "{name:?} is neither a file nor a built-in scenario.{} `rollsim scenarios` lists them.",
            hint.unwrap_or_default()
        ))
    })
}

//! `--html`: one file that replays a run. All that it shows is worked out here, and its scripts only look it up.
//!
//! The playground imports the same scripts. They are JavaScript modules with their types in comments, so that the Rust
//! build can embed them as they are.

pub mod data;

use super::{replay::Replay, style::printable};
use crate::manifest::Error;

/// Each comes after those that it imports.
const MODULES: [&str; 13] = [
    include_str!("dom.js"),
    include_str!("player.js"),
    include_str!("deck.js"),
    include_str!("pods.js"),
    include_str!("tree.js"),
    include_str!("nodes.js"),
    include_str!("chart.js"),
    include_str!("requests.js"),
    include_str!("causes.js"),
    include_str!("log.js"),
    include_str!("findings.js"),
    include_str!("view.js"),
    include_str!("main.js"),
];

pub fn html(title: &str, replay: &Replay) -> Result<String, Error> {
    // Inside a script element only `<` means anything, and JSON has another way to write it.
    let data = printable(&data::in_full(title, replay)?.to_string()).replace('<', "\\u003c");
    let style = concat!(include_str!("theme.css"), include_str!("view.css"), include_str!("findings.css"));
    let page = include_str!("page.html").replace("/* style */", style).replace("/* script */", &script());
    Ok(page.replace("/* data */", &data))
}

/// The modules as one. That works while each import is one line, and no two modules declare the same name.
fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    lines.filter(|line| !line.starts_with("import ")).collect::<Vec<_>>().join("\n")
}

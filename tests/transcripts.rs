//! The README and the docs show what the program prints and draws today.
//!
//! To refresh every transcript and redraw every picture: `TRYCMD=overwrite cargo test --test transcripts`.
//!
//! A transcript is a `console` block: a `$ rollsim …` line, then `? 1` if that is the exit code, then standard output and
//! standard error together. `...` on a line of its own stands for any lines, and `[..]` for any text within a line. There
//! is no shell, so no pipes. Commands run in `NAME.in/` beside `NAME.md` if there is one, and else in the file's folder.
//! A block that is not to be run is marked `sh`.
//!
//! A picture is `![…](…/pictures/NAME.svg)`, the plot of the built-in scenario NAME. A title after the path, such as
//! `"rollsim simulate bad-image --versus maxSurge=1"`, gives another command to draw it with.
#![cfg(feature = "cli")]

mod program;

use std::{env, fs, path::Path};

const PAGES: [&str; 2] = ["README*.md", "docs/**/*.md"];

fn pages() -> impl Iterator<Item = String> {
    PAGES.iter().flat_map(|pattern| glob::glob(pattern).unwrap()).map(|path| fs::read_to_string(path.unwrap()).unwrap())
}

#[test]
fn the_transcripts_are_what_the_program_prints() {
    // trycmd would pass over any other program without failing.
    for page in pages() {
        let blocks = page.split("```console").skip(1).filter_map(|rest| rest.split("```").next());
        for line in blocks.flat_map(str::lines).filter(|line| line.starts_with("$ ")) {
            assert!(line.starts_with("$ rollsim"), "only rollsim can be run: {line}");
        }
    }
    let cases = trycmd::TestCases::new();
    cases.register_bin("rollsim", Path::new(env!("CARGO_BIN_EXE_rollsim")));
    cases.case(PAGES[0]).case(PAGES[1]);
}

#[test]
fn the_pictures_are_what_the_program_draws() {
    let redraws = env::var("TRYCMD").is_ok_and(|mode| mode == "overwrite");
    let mut drawn = 0;
    for page in pages() {
        for link in page.split("](").skip(1).filter_map(|rest| rest.split_once(')')?.0.split_once("pictures/")) {
            let Some((name, title)) = link.1.split_once(".svg") else { continue };
            let command = title
                .trim()
                .trim_matches('"')
                .strip_prefix("rollsim ")
                .map_or(format!("simulate {name}"), String::from);
            program::rollsim(&format!("{command} --plot {name}.svg"), "").ok();
            let fresh = fs::read(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.svg"))).unwrap();
            let path = format!("docs/pictures/{name}.svg");
            if redraws {
                fs::write(&path, &fresh).unwrap();
            }
            let is_current = fs::read(&path).is_ok_and(|kept| kept == fresh);
            assert!(is_current, "{path} is out of date: run TRYCMD=overwrite cargo test --test transcripts");
            drawn += 1;
        }
    }
    assert!(drawn > 0);
}

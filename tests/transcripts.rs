//! Runs every `console` block in the README and the docs, and compares what it prints.
//!
//! A block is a `$ rollsim …` line, then `? 1` if that is the exit code, then standard output and standard error
//! together. `...` on a line of its own stands for any lines, and `[..]` for any text within a line. There is no shell,
//! so no pipes. Commands run in the folder of the file, or in `NAME.in/` beside `NAME.md` if there is one. A block
//! that is not to be run is marked `sh`.
//!
//! To refresh the transcripts: `TRYCMD=overwrite cargo test --test transcripts`.
#![cfg(feature = "cli")]

#[test]
fn the_transcripts_are_what_the_program_prints() {
    let cases = trycmd::TestCases::new();
    cases.register_bin("rollsim", std::path::Path::new(env!("CARGO_BIN_EXE_rollsim")));
    cases.case("README*.md").case("docs/**/*.md");
}

//! The README and the docs show what the program prints and draws today.
//!
//! To refresh every transcript and redraw every picture: `TRYCMD=overwrite cargo test --test transcripts`.
//!
//! A transcript is a `console` block: a `$ rollsim …` line, then `? 1` if that is the exit code, then standard output and
//! standard error together. `...` on a line of its own stands for any lines, and `[..]` for any text within a line. There
//! is no shell, so no pipes. Commands run in `NAME.in/` beside `NAME.md` if there is one, and else in the file's folder.
//! A block that is not to be run is marked `sh`. Whole output refreshes best: after a `...`, read the diff.
//!
//! A `shell-session` block is `$ rollsim shell …` and then all that it prints. The lines after its prompts are typed again.
//!
//! A picture is `![…](…/pictures/NAME.svg)`, the plot of the built-in scenario NAME. A title after the path, such as
//! `"rollsim simulate bad-image --versus maxSurge=1"`, gives another command to draw it with.
#![cfg(feature = "cli")]

mod program;

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

const PAGES: [&str; 2] = ["README*.md", "docs/**/*.md"];

/// The width of the terminal that the transcripts show.
const WIDTH: &str = "130";

/// A refresh rewrites the pages, so one test at a time has them.
static TURN: Mutex<()> = Mutex::new(());

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = PAGES.iter().flat_map(|pattern| glob::glob(pattern).unwrap()).map(Result::unwrap);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// Compares a file with what it should hold, or refreshes it.
fn keep_current(path: &Path, fresh: &str) {
    if env::var("TRYCMD").is_ok_and(|mode| mode == "overwrite") {
        fs::write(path, fresh).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|kept| kept == fresh);
    assert!(is_current, "{} is out of date: run TRYCMD=overwrite cargo test --test transcripts", path.display());
}

/// Types a session's lines again, and gives standard output and standard error as they came.
fn retyped(session: &str) -> String {
    let (command, printed) = session.split_once('\n').unwrap();
    let (output, writer) = io::pipe().unwrap();
    let mut shell = Command::new(env!("CARGO_BIN_EXE_rollsim"))
        .args(shlex::split(command.strip_prefix("$ rollsim ").unwrap()).unwrap())
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .env("COLUMNS", WIDTH)
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    let typed = printed.lines().filter_map(|line| {
        line.split_once(' ').filter(|(prompt, _)| prompt.starts_with(char::is_numeric) && prompt.ends_with('>'))
    });
    let input: String = typed.flat_map(|(_, line)| [line, "\n"]).collect();
    shell.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let printed = io::read_to_string(output).unwrap();
    assert!(shell.wait().unwrap().success() && !input.is_empty(), "{command}: {printed}");
    format!("{command}\n{printed}")
}

#[test]
fn the_sessions_are_what_the_shell_prints() {
    const FENCE: &str = "```shell-session\n";
    let _turn = TURN.lock();
    let pages: Vec<_> = pages().filter(|(_, page)| page.contains(FENCE)).collect();
    assert!(!pages.is_empty());
    for (path, page) in pages {
        let mut parts: Vec<String> = page.split(FENCE).map(String::from).collect();
        for part in &mut parts[1..] {
            let end = part.find("```").unwrap();
            part.replace_range(..end, &retyped(&part[..end]));
        }
        keep_current(&path, &parts.join(FENCE));
    }
}

#[test]
fn the_transcripts_are_what_the_program_prints() {
    let _turn = TURN.lock();
    // trycmd would pass over any other program without failing.
    for (_, page) in pages() {
        let blocks = page.split("```console").skip(1).filter_map(|rest| rest.split("```").next());
        for line in blocks.flat_map(str::lines).filter(|line| line.starts_with("$ ")) {
            assert!(line.starts_with("$ rollsim"), "only rollsim can be run: {line}");
        }
    }
    let cases = trycmd::TestCases::new();
    cases.register_bin("rollsim", Path::new(env!("CARGO_BIN_EXE_rollsim")));
    cases.env("COLUMNS", WIDTH).case(PAGES[0]).case(PAGES[1]);
}

#[test]
fn the_pictures_are_what_the_program_draws() {
    let _turn = TURN.lock();
    let mut drawn = 0;
    for (_, page) in pages() {
        for link in page.split("](").skip(1).filter_map(|rest| rest.split_once(')')?.0.split_once("pictures/")) {
            let Some((name, title)) = link.1.split_once(".svg") else { continue };
            let command = title
                .trim()
                .trim_matches('"')
                .strip_prefix("rollsim ")
                .map_or(format!("simulate {name}"), String::from);
            program::rollsim(&format!("{command} --plot {name}.svg"), "").ok();
            let fresh = fs::read_to_string(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.svg"))).unwrap();
            keep_current(Path::new(&format!("docs/pictures/{name}.svg")), &fresh);
            drawn += 1;
        }
    }
    assert!(drawn > 0);
}

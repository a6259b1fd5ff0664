//! The Tab key at a terminal: the shell's words, and files.

use rustyline::{
    Context, Helper,
    completion::{Completer, FilenameCompleter, Pair},
    highlight::Highlighter,
    hint::Hinter,
    validate::Validator,
};

use crate::shell::Completion;

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let start = line[..cursor].rfind(' ').map_or(0, |space| space + 1);
        let before: Vec<&str> = line[..start].split_whitespace().collect();
        if let [.., "-f" | "--filename"] | ["save"] | [.., "install" | "upgrade", _] = before[..] {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let pair = |word: String| Pair { display: word.clone(), replacement: word };
        Ok((start, self.last_word(&line[..cursor]).into_iter().map(pair).collect()))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}

impl Validator for Completion {}

impl Helper for Completion {}

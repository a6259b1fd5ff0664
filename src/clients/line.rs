//! A command line split into words, and its flags read in the manner of Go's tools.

use std::time::Duration;

use clap::{
    Args,
    error::{ContextKind, ErrorKind},
};

use super::secret_words::may_be_for_secret;
use crate::{
    api::{Text, catalog, parse_duration},
    manifest::Error,
    words::{nearest, suggestion},
};

/// Flags that would change the answer and are not simulated, each with what to do instead.
const REFUSED: [(&[&str], &str); 4] = [
    (&["--prune"], "delete what should go in a step of its own"),
    (&["-k", "--kustomize"], "give the output of `kustomize build` to -f"),
    (&["--set", "--set-string", "--set-json", "--values"], "give the output of `helm template` as the chart"),
    (&["--context", "--kube-context", "--kubeconfig"], "there is one cluster"),
];

pub const PROGRAMS: [&str; 4] = ["kubectl", "oc", "helm", "curl"];

pub struct Line {
    pub program: &'static str,
    pub namespace: Option<Text>,
    /// What follows the program, without `-n` and with aliases spelt out.
    pub words: Vec<String>,
}

impl Line {
    pub fn split(text: &str) -> Result<Self, Error> {
        let mut rest = split_words(text)?.into_iter();
        let first = rest.next().unwrap_or_default();
        let program = PROGRAMS.into_iter().find(|it| *it == first).ok_or_else(|| {
            // `NAME=VALUE` may come before a command, and may be a password.
            let first = first.split('=').next().unwrap_or_default();
            let hint = suggestion(first, PROGRAMS);
            Error::new(format!("a command starts with kubectl, oc or helm, not {first:?}{hint}"))
        })?;
        let mut line = Self { program, namespace: None, words: Vec::new() };
        while let Some(word) = rest.next() {
            let attached = word.strip_prefix("--namespace=").or(word.strip_prefix("-n=")).or(word.strip_prefix("-n"));
            match attached {
                _ if word == "--" => line.words.extend([word].into_iter().chain(rest.by_ref())),
                _ if word == "-n" || word == "--namespace" => {
                    let name = rest.next().ok_or_else(|| Error::new(format!("flag needs an argument: {word}")))?;
                    line.namespace = Some(name.into());
                }
                Some(name) => line.namespace = Some(name.into()),
                None => line.words.push(word),
            }
        }
        line.namespace.take_if(|name| name.is_empty());
        line.spell_out();
        Ok(line)
    }

    fn spell_out(&mut self) {
        if self.program == "oc"
            && ["adm cordon", "adm uncordon", "adm drain", "adm taint"].iter().any(|it| self.begins_with(it))
        {
            self.words.remove(0);
        }
        if self.words.first().is_none_or(|word| word == "help") && self.program != "curl" {
            self.words = self.words.drain(..).skip(1).chain(["--help".into()]).collect();
        }
        match (self.program, &mut self.words[..]) {
            ("helm", [verb, ..]) if ["delete", "del", "un"].contains(&verb.as_str()) => *verb = "uninstall".into(),
            ("helm", [verb, ..]) if verb == "ls" => *verb = "list".into(),
            (_, [verb, kind, ..]) if verb == "create" => {
                if let Some(entry) = catalog::by_spelling(kind) {
                    *kind = entry.name.to_lowercase();
                }
            }
            _ => {}
        }
    }

    pub fn begins_with(&self, verb: &str) -> bool {
        let mut words = self.words.iter();
        verb.split(' ').all(|part| words.next().is_some_and(|word| word == part))
    }

    pub fn asks_for_help(&self) -> bool {
        self.words.iter().take_while(|word| *word != "--").any(|word| word == "--help" || word == "-h")
    }

    /// The words before the first flag.
    pub fn leading_words(&self) -> String {
        self.words.iter().take_while(|word| !word.starts_with('-')).cloned().collect::<Vec<_>>().join(" ")
    }

    pub fn has_sub_verb(&self) -> bool {
        self.words.get(1).is_some_and(|word| !word.starts_with('-'))
    }

    /// Reads what follows the verb.
    pub fn flags<A: Args>(&self, verb: &str) -> Result<A, Error> {
        let bare =
            clap::Command::new(self.program).no_binary_name(true).disable_help_flag(true).args_override_self(true);
        let mut parser = A::augment_args(bare);
        let is_switch = |flag: &str| {
            let named =
                parser.get_arguments().find(|it| it.get_long().is_some() && it.get_long() == flag.strip_prefix("--"));
            named.is_some_and(|it| !it.get_action().takes_values())
        };
        // Go lets any switch be written as `--switch=true` or `--switch=false`.
        let words =
            self.words.iter().skip(verb.split_whitespace().count()).filter_map(|word| match word.split_once('=') {
                Some((flag, value @ ("true" | "false"))) if is_switch(flag) => (value == "true").then_some(flag),
                _ => Some(word.as_str()),
            });
        let words: Vec<&str> = words.collect();
        let parsed = parser.try_get_matches_from_mut(words).and_then(|mut found| A::from_arg_matches_mut(&mut found));
        parsed.map_err(|error| Error::new(self.complaint(verb, &parser, &error)))
    }

    fn complaint(&self, verb: &str, parser: &clap::Command, error: &clap::Error) -> String {
        let command = format!("{} {verb}", self.program).trim_end().to_string();
        let word = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        if error.kind() != ErrorKind::UnknownArgument {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            return format!("`{command}`: {}", cause.split_whitespace().collect::<Vec<_>>().join(" "));
        }
        let flag = word.split('=').next().unwrap_or_default();
        let meaning = if self.program == "helm" && flag == "-f" { "--values" } else { flag };
        let longs = parser.get_arguments().filter_map(|it| it.get_long()).chain(["namespace"]);
        let known: Vec<String> = longs.map(|long| format!("--{long}")).collect();
        match (REFUSED.iter().find(|it| it.0.contains(&meaning)), nearest(flag, known.iter().map(String::as_str))) {
            _ if !flag.starts_with('-') && may_be_for_secret(&self.words) => {
                format!("`{command}` has an argument too many")
            }
            _ if !flag.starts_with('-') => format!("`{command}` does not expect the argument {flag:?}"),
            (Some((_, instead)), _) => format!("`{command} {flag}` is not simulated: {instead}"),
            (None, Some(meant)) => format!("unknown flag {flag} for `{command}`: did you mean `{meant}`?"),
            (None, None) => {
                format!("`{command} {flag}` is unknown or not simulated; its flags are {}", known.join(", "))
            }
        }
    }
}

/// The words of a command, as a shell would split them.
pub fn split_words(text: &str) -> Result<Vec<String>, Error> {
    let scan = Scan::of(text);
    let problem = match scan.shell_syntax {
        None => return shlex::split(&scan.joined).ok_or_else(|| Error::new("a quote is not closed")),
        Some('\n') => {
            "this has a second line: write one command, and end each line that goes on with a backslash".into()
        }
        Some(sign) => {
            format!(
                "{sign:?} is shell syntax, and no shell is run: write one plain command, or put it in single quotes"
            )
        }
    };
    Err(Error::new(problem))
}

/// A command without the line breaks that a backslash continues.
pub(super) fn one_line(text: &str) -> String {
    Scan::of(text).joined
}

/// Whether the next line belongs to this command: it ends with a backslash, or within a quoted patch.
pub fn is_unfinished(text: &str) -> bool {
    let scan = Scan::of(text);
    // Any other open quote is more likely a slip, which should not swallow the lines after it.
    let is_open_patch = |quoted: &str| {
        let (opened, closed) = (quoted.matches(['{', '[']).count(), quoted.matches(['}', ']']).count());
        opened > closed || quoted.lines().next().is_none_or(str::is_empty) || opened > 0 && quoted.contains('\n')
    };
    let patch = scan.open_quote.filter(|&at| scan.joined[..at].contains(" patch "));
    scan.ends_in_backslash && !text.ends_with('\n') || patch.is_some_and(|at| is_open_patch(&scan.joined[at + 1..]))
}

/// A command's text, read as far as its quotes and backslashes go.
#[derive(Default)]
struct Scan {
    joined: String,
    /// The first character that a shell would act on.
    shell_syntax: Option<char>,
    /// Where in `joined` a quote begins that is not closed.
    open_quote: Option<usize>,
    ends_in_backslash: bool,
}

impl Scan {
    fn of(text: &str) -> Self {
        let (mut scan, mut quote) = (Self::default(), None);
        let mut signs = text.trim().chars().peekable();
        while let Some(sign) = signs.next() {
            match (quote, sign) {
                (Some(open), _) if sign == open => (quote, scan.open_quote) = (None, None),
                (Some('\''), _) => {}
                (_, '\\') => {
                    match signs.next() {
                        None => scan.ends_in_backslash = true,
                        Some('\n') if quote.is_none() && scan.joined.ends_with(' ') => {
                            while signs.next_if(|next| [' ', '\t'].contains(next)).is_some() {}
                        }
                        Some('\n') => {}
                        Some(escaped) => scan.joined.extend([sign, escaped]),
                    }
                    continue;
                }
                (None, '\'' | '"') => (quote, scan.open_quote) = (Some(sign), Some(scan.joined.len())),
                (_, '$' | '`') | (None, '|' | '&' | ';' | '<' | '>' | '\n') => {
                    _ = scan.shell_syntax.get_or_insert(sign)
                }
                _ => {}
            }
            scan.joined.push(sign);
        }
        scan
    }
}

/// A duration as Go reads it: zero needs no unit.
pub fn duration(text: &str) -> Result<Duration, String> {
    if text == "0" { Ok(Duration::ZERO) } else { parse_duration(text) }
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

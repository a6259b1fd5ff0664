//! The words of a command line that hold a Secret's values.

use super::line::{PROGRAMS, one_line, split_words};
use crate::{
    api::{HIDDEN, StandIns},
    manifest::yaml,
};

/// The flags whose value is a body for the server.
const BODY: [&str; 6] = ["-p", "--patch", "-d", "--data", "--data-raw", "--data-binary"];

/// The flags whose value may be a password in any command.
const PRIVATE: [&str; 8] =
    ["--docker-password", "--password", "--token", "--param", "--set", "--set-string", "--set-json", "--set-literal"];

/// The flags whose value is shown even in a command for a Secret.
const PUBLIC: [&str; 13] = [
    "-n",
    "--namespace",
    "-f",
    "--filename",
    "-o",
    "--output",
    "-X",
    "--type",
    "--dry-run",
    "--field-manager",
    "--from-file",
    "--from-env-file",
    "--patch-file",
];

/// As many words as `kubectl create secret generic NAME` has. A further one may be a value that has lost its flag.
const PLAIN_WORDS: usize = 5;

/// A word in two parts: what may be shown, and the value of the flag that it carries or follows.
struct Word<'a> {
    flag: Option<&'a str>,
    start: &'a str,
    value: &'a str,
}

fn parts(words: &[String]) -> Vec<Word<'_>> {
    let (mut parts, mut awaiting) = (Vec::new(), None);
    for word in words {
        let takes_value =
            |flag: &&str| [&BODY[..], &PRIVATE, &PUBLIC, &["--from-literal"]].iter().any(|it| it.contains(flag));
        let (flag, mut length) = match (awaiting.take(), word.split_once('=')) {
            (Some(flag), _) => (Some(flag), 0),
            _ if !word.starts_with('-') => (None, 0),
            (None, Some((flag, _))) if flag.starts_with("--") || flag.len() == 2 => (Some(flag), flag.len() + 1),
            _ if !word.starts_with("--") && word.len() > 2 => (word.get(..2), word.floor_char_boundary(2)),
            _ => {
                awaiting = Some(word.as_str()).filter(takes_value);
                (Some(word.as_str()), word.len())
            }
        };
        if flag == Some("--from-literal") {
            length += word[length..].find('=').map_or(0, |key| key + 1);
        }
        parts.push(Word { flag, start: &word[..length], value: &word[length..] });
    }
    parts
}

/// Whether a line may be for a Secret, as far as its words alone tell.
pub(super) fn may_be_for_secret(words: &[String]) -> bool {
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let has_part = |part: &str| words.iter().any(|word| word.to_lowercase().contains(part));
    let names_secret =
        words.iter().any(|word| word.split(['/', ',']).any(|part| part.to_lowercase().starts_with("secret")));
    names_secret && !has(&["get", "describe", "delete", "apply", "label", "annotate", "why", "save"])
        || has_part("--from-literal") && !has(&["configmap", "configmaps", "cm"])
        || has(&["patch"]) && ["\"data", "/data", "stringdata", "data:"].into_iter().any(&has_part) && has_part("-f")
}

/// A line as it may be shown, even if it is no valid command.
pub fn showable(text: &str) -> String {
    let words = split_words(text).ok().filter(|words| words.first().is_some_and(|it| PROGRAMS.contains(&it.as_str())));
    if let Some(words) = words {
        return shown(text, &words, may_be_for_secret(&words));
    }
    let (text, lowered) = (one_line(text), text.to_lowercase());
    if !["secret", "data", "password", "token", "--from-literal", "--set"].iter().any(|it| lowered.contains(it)) {
        return text;
    }
    let most = if PROGRAMS.iter().any(|program| text.starts_with(program)) { PLAIN_WORDS } else { 1 };
    let plain = text.split_whitespace().take(most).take_while(|word| is_plain(word));
    plain.chain([HIDDEN]).collect::<Vec<_>>().join(" ")
}

fn is_plain(word: &str) -> bool {
    !word.starts_with('-') && word.chars().all(|sign| sign.is_alphanumeric() || "-./,".contains(sign))
}

/// A line as typed, unless it holds values. `words` are all of its words.
pub(super) fn shown(text: &str, words: &[String], is_for_secret: bool) -> String {
    let (mut shown, mut plain, mut has_hidden) = (Vec::new(), 0, false);
    for Word { flag, start, value } in parts(words) {
        plain += usize::from(flag.is_none());
        let is_hidden = match flag {
            _ if value.is_empty() => false,
            Some(flag) => PRIVATE.contains(&flag) || is_for_secret && !PUBLIC.contains(&flag),
            None => is_for_secret && (plain > PLAIN_WORDS || !is_plain(value)),
        };
        has_hidden |= is_hidden;
        shown.push(format!("{start}{}", if is_hidden { HIDDEN } else { value }));
    }
    if has_hidden { shown.join(" ") } else { one_line(text) }
}

/// A valid command for a Secret, with stand-ins for its values.
pub fn with_stand_ins(text: &str, stand_ins: &mut StandIns) -> String {
    let words = split_words(text).unwrap_or_default();
    let replace = |Word { flag, start, value }| match flag {
        _ if str::is_empty(value) => start.to_string(),
        Some("--from-literal") => format!("{start}{}", stand_ins.of(value.as_bytes())),
        Some(flag) if BODY.contains(&flag) => format!("{start}{}", body_with_stand_ins(value, stand_ins)),
        _ => format!("{start}{value}"),
    };
    let words: Vec<String> = parts(&words).into_iter().map(replace).collect();
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// A Secret or a patch for one, as JSON with stand-ins for its values.
pub fn body_with_stand_ins(text: &str, stand_ins: &mut StandIns) -> String {
    let mut body = yaml::documents(text).ok().and_then(|mut all| all.pop()).unwrap_or_default();
    stand_ins.hide(&mut body);
    body.to_string()
}

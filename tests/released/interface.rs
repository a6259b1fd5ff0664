//! The flags, JSON fields and codes of each release.

use std::{collections::BTreeSet, fs};

use serde_json::Value;

use crate::{assert_kept, files, program::rollsim};

/// The fields whose values are codes, which scripts compare.
const CODES: [&str; 8] = ["code", "reason", "severity", "certainty", "outcome", "when", "type", "faults"];

#[test]
fn flags_keep_their_names_values_and_defaults() {
    let mut flags = BTreeSet::new();
    let help = rollsim("-h", "").ok();
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in commands.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        let help = rollsim(&format!("{command} -h"), "").ok();
        let (_, options) = help.split_once("Options:").unwrap();
        let options = options.split("\nExample").next().unwrap().replace("\n      --", "\n  --");
        for option in options.split("\n  -").skip(1) {
            add_flag(&mut flags, command, &format!("-{}", option.split_whitespace().collect::<Vec<_>>().join(" ")));
        }
    }
    for release in files("*/commands.txt") {
        assert_kept(&release.with_file_name("flags.txt"), &flags);
    }
}

/// `option` is an entry of the help, such as `-o, --output <OUTPUT> What to print [default: text]`.
fn add_flag(flags: &mut BTreeSet<String>, command: &str, option: &str) {
    let names: Vec<_> =
        option.split([' ', ',']).filter(|it| !it.is_empty()).take_while(|it| it.starts_with('-')).collect();
    let bracketed = |label: &str| Some(option.split_once(label)?.1.split_once(']')?.0);
    for name in &names {
        let takes_value = option.contains(&format!("{} <", names[names.len() - 1]));
        flags.insert(format!("{command} {name}{}", if takes_value { " VALUE" } else { "" }));
    }
    let flag = format!("{command} {}", names[names.len() - 1]);
    if let Some(values) = bracketed("[possible values: ") {
        flags.extend(values.split(", ").map(|value| format!("{flag} takes {value}")));
    }
    // A default of several words is a description, which may be reworded.
    if let Some(default) = bracketed("[default: ").filter(|it| !it.contains(' ')) {
        flags.insert(format!("{flag} defaults to {default}"));
    }
}

#[test]
fn commands_keep_their_exit_codes_and_json_fields() {
    for path in files("*/commands.txt") {
        let mut facts = BTreeSet::new();
        for line in fs::read_to_string(&path).unwrap().lines() {
            let folder = shlex::try_quote(path.parent().unwrap().to_str().unwrap()).unwrap();
            let run = rollsim(&line.replace("$HERE", &folder), "");
            assert!(run.code < 2, "{line}: {}", run.stderr);
            facts.insert(format!("exit {}: {line}", run.code));
            let command = line.split(' ').next().unwrap();
            if line.ends_with("json") {
                add_fields(&mut facts, &format!("{command} "), &serde_json::from_str(&run.stdout).unwrap());
            } else if line.ends_with("watch") {
                for change in run.stdout.lines() {
                    add_fields(&mut facts, "watch ", &serde_json::from_str(change).unwrap());
                }
            }
        }
        assert_kept(&path.with_file_name("fields.txt"), &facts);
    }
}

/// Adds the path and type of each field, and the value of each code.
fn add_fields(facts: &mut BTreeSet<String>, path: &str, json: &Value) {
    let kind = match json {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    facts.insert(format!("{path}: {kind}"));
    match json {
        Value::String(code) if CODES.contains(&path.trim_end_matches("[]").rsplit('.').next().unwrap()) => {
            facts.insert(format!("{path} = {code}"));
        }
        Value::Array(items) => {
            for item in items {
                add_fields(facts, &format!("{path}[]"), item);
            }
        }
        // The fields of a Kubernetes object are judged by the recordings. The keys of `sizes` are names.
        Value::Object(fields) if !path.ends_with(".object") && !path.ends_with(".sizes") => {
            for (name, field) in fields {
                add_fields(facts, &format!("{path}.{name}"), field);
            }
        }
        _ => {}
    }
}

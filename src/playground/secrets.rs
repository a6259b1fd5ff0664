//! Taking the values of Secrets out of a session that is to become a link. The rules are those of the shell's `save`.

use super::{
    log::{Entry, Log, split_command},
    origin::{Origin, Texts, starting_from},
};
use crate::{
    api::StandIns,
    clients::{Command, showable},
    manifest::{Error, Source},
    scenario::{
        ScenarioFiles, ScenarioInputs,
        file::{File, Step},
    },
    shell,
};

#[derive(serde::Serialize)]
pub struct Shareable {
    log: Log,
    files: Texts,
}

/// `files` are those in the page's editor.
pub fn hide(mut log: Log, files: Texts) -> Result<Shareable, Error> {
    let mut known = log.scenario()?.compiled.file.files.clone();
    let mut stand_ins = StandIns::default();
    match &mut log.origin {
        Origin::Sandbox | Origin::BuiltIn { .. } | Origin::Task { .. } => {}
        Origin::Scenario { name, text } => {
            let mut file = File::parse(&Source::new(&*name, &*text))?;
            file.hide_secrets_with(&mut stand_ins);
            *text = file.to_toml();
        }
        Origin::Plan { files, from, .. } => {
            *files = hidden(starting_from(std::mem::take(files)), &mut stand_ins).files;
            *from = hidden(starting_from(std::mem::take(from)), &mut stand_ins).files;
        }
        Origin::Dump { files } => *files = hidden(starting_from(std::mem::take(files)), &mut stand_ins).files,
    }
    for entry in &mut log.entries {
        known.extend(entry.files.clone());
        hide_in_entry(entry, &known, &mut stand_ins);
    }
    let files = hidden(File { files, ..File::default() }, &mut stand_ins).files;
    Ok(Shareable { log, files })
}

fn hidden(mut file: File, stand_ins: &mut StandIns) -> File {
    file.hide_secrets_with(stand_ins);
    file
}

/// `known` is all the files that the line could have read.
fn hide_in_entry(entry: &mut Entry, known: &Texts, stand_ins: &mut StandIns) {
    let (before, Some(command)) = split_command(&entry.line) else {
        let verb = entry.line.split_whitespace().next().unwrap_or_default();
        if verb == "step" || !shell::names(true).any(|own| own == verb) {
            entry.line = showable(&entry.line);
        }
        return entry.files.clear();
    };
    let parsed = Command::parse(&command, &ScenarioFiles::new(known, None, &ScenarioInputs::default()));
    let step = vec![Step { run: command.clone(), ..Step::default() }];
    let mut file = hidden(File { step, files: known.clone(), ..File::default() }, stand_ins);
    let command = match parsed {
        Ok(parsed) if parsed.writes_secret() => file.step.remove(0).run,
        Ok(parsed) => parsed.line().into(),
        Err(_) => showable(&command),
    };
    entry.line = format!("{before}{command}");
    file.files.retain(|name, _| entry.files.contains_key(name));
    entry.files = file.files;
}

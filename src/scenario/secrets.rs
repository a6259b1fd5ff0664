//! Taking the values of Secrets out of a scenario that is to be saved.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use super::{ScenarioFiles, ScenarioInputs, file::File, files::tidy};
use crate::{
    api::StandIns,
    clients::{Command, body_with_stand_ins, with_stand_ins},
    manifest::{Error, Files, Pick, Source, holds_objects, yaml},
};

/// What a file is read as. If several, the last listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Manifests,
    /// A patch, a chart's description, or the data of a ConfigMap.
    Other,
    SecretPatch,
    SecretValue,
}

/// Reads a scenario's own files, and lists each with how it was asked for.
struct Recorder<'a> {
    files: ScenarioFiles<'a>,
    read: RefCell<Vec<(String, Pick)>>,
}

impl Files for Recorder<'_> {
    fn read(&self, path: &str, pick: Pick) -> Result<Vec<(String, Arc<Source>)>, Error> {
        let found = self.files.read(path, pick)?;
        self.read.borrow_mut().extend(found.iter().map(|(_, source)| (tidy(&source.name), pick)));
        Ok(found)
    }
}

impl Recorder<'_> {
    fn assign(&self, roles: &mut BTreeMap<String, Role>, is_for_secret: bool) {
        for (name, pick) in self.read.take() {
            let role = match pick {
                Pick::Secrets => Role::SecretValue,
                Pick::Patch if is_for_secret => Role::SecretPatch,
                Pick::Patch | Pick::Data => Role::Other,
                Pick::Chart if name.ends_with("Chart.yaml") => Role::Other,
                Pick::Chart | Pick::Manifests | Pick::TopManifests => Role::Manifests,
            };
            roles.entry(name).and_modify(|known| *known = role.max(*known)).or_insert(role);
        }
    }
}

impl File {
    /// Puts stand-ins in place of the values of Secrets, in steps and in files, and returns whether there were any.
    /// Every file that it names must be in its `[files]`.
    ///
    /// A file that is no manifest and that no step needs may hold anything, so its text is left out.
    pub fn hide_secrets(&mut self) -> bool {
        let mut stand_ins = StandIns::default();
        self.hide_secrets_with(&mut stand_ins);
        !stand_ins.is_empty()
    }

    /// The same for one of several files, in all of which a value is to have the same stand-in.
    pub fn hide_secrets_with(&mut self, stand_ins: &mut StandIns) {
        let (nowhere, mut roles) = (ScenarioInputs::default(), BTreeMap::new());
        let recorder = Recorder { files: ScenarioFiles::new(&self.files, None, &nowhere), read: RefCell::default() };
        self.start.files.iter().for_each(|path| drop(recorder.read(path, Pick::Manifests)));
        recorder.assign(&mut roles, false);
        for step in &mut self.step {
            let command = Command::parse(&step.run, &recorder).ok();
            let is_for_secret = command.as_ref().is_some_and(Command::writes_secret);
            if let Some(help) = command.filter(|it| it.verb() == "help") {
                step.run = help.line().into();
            }
            recorder.assign(&mut roles, is_for_secret);
            if is_for_secret {
                step.run = with_stand_ins(&step.run, stand_ins);
            }
        }
        self.files.retain(|name, text| {
            let (role, source) = (roles.get(&tidy(name)), Source::new(name, text.as_str()));
            *text = match role {
                Some(Role::SecretValue) => stand_ins.of(text.as_bytes()),
                Some(Role::SecretPatch) => body_with_stand_ins(text, stand_ins),
                Some(Role::Manifests) | None if !holds_objects(&source) => String::new(),
                _ => match without_secrets(&source, stand_ins) {
                    Some(text) => text,
                    // It cannot be parsed, so there is no telling its values from the rest.
                    None => stand_ins.of(text.as_bytes()),
                },
            };
            role.is_some() || !text.is_empty()
        });
    }
}

/// A file's text with stand-ins. If it has Secrets it is written afresh, since a comment may hold an old value.
fn without_secrets(source: &Source, stand_ins: &mut StandIns) -> Option<String> {
    if !source.mentions_secret() {
        return Some(source.text.clone());
    }
    let Ok(mut documents) = yaml::documents(&source.text) else {
        return (!holds_objects(source)).then(|| source.text.clone());
    };
    let mut has_secrets = source.text.lines().any(|line| line.starts_with('#') && line.contains("kind: Secret"));
    documents.iter_mut().for_each(|document| has_secrets |= stand_ins.hide_within(document));
    Some(if has_secrets {
        documents.iter().map(yaml::write).collect::<Vec<_>>().join("---\n")
    } else {
        source.text.clone()
    })
}

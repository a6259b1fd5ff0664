//! `label` and `annotate`: `key=value` sets, and `key-` removes.

use clap::Args;

use super::targets::Targets;
use crate::{
    api::{Labels, annotation::CHANGE_CAUSE},
    clients::{
        action::Action,
        call::{Call, Outcome, failure},
    },
    manifest::{Error, Files},
};

#[derive(Args)]
struct Changes {
    #[command(flatten)]
    targets: Targets,
    #[arg(long)]
    overwrite: bool,
    #[arg(skip)]
    set: Vec<(String, String)>,
    #[arg(skip)]
    removed: Vec<String>,
}

impl Changes {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        for change in self.targets.take_changes() {
            match (change.split_once('='), change.strip_suffix('-')) {
                (Some((key, value)), _) if !key.is_empty() => self.set.push((key.into(), value.into())),
                (None, Some(key)) => self.removed.push(key.into()),
                _ => return Err(Error::new(format!("{change:?} is neither KEY=VALUE nor KEY-"))),
            }
        }
        self.targets.prepare(files)
    }

    fn require_some(&self, what: &str) -> Outcome {
        let none = self.set.is_empty() && self.removed.is_empty();
        if none { Err(failure!("at least one {what} update is required")) } else { Ok(()) }
    }

    /// The first value that would be lost without `--overwrite`.
    fn clash(&self, old: &Labels) -> Option<String> {
        self.set.iter().filter(|_| !self.overwrite).find_map(|(key, new)| {
            old.get(key).filter(|old| old != new).map(|old| format!("'{key}' already has a value ({old})"))
        })
    }

    fn apply(&self, to: &mut Labels) {
        self.set.iter().for_each(|(key, value)| to.set(key, value));
        self.removed.iter().for_each(|key| to.remove(key));
    }
}

#[derive(Args)]
pub struct Label {
    #[command(flatten)]
    changes: Changes,
}

impl Action for Label {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.changes.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let changes = &self.changes;
        changes.require_some("label")?;
        if let Some((key, value)) = changes.set.iter().find(|(_, value)| !is_label_value(value)) {
            return Err(failure!(
                "invalid label value: \"{key}={value}\": a valid label must be an empty string or consist of \
                 alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric character \
                 (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is \
                 '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')"
            ));
        }
        changes.targets.each(call, |call, object| {
            let old = &object.meta.labels;
            if let Some(clash) = changes.clash(old) {
                return Err(failure!("{clash}, and --overwrite is false"));
            }
            let absent: Vec<_> = changes.removed.iter().filter(|key| !old.has(key)).collect();
            absent.iter().for_each(|key| call.say(format_args!("label {key:?} not found.")));
            let written = call.client.edit(object.id, |object| changes.apply(&mut object.meta.labels))?;
            let new = &written.meta.labels;
            let result = match new.iter().count() < old.iter().count() {
                true => "unlabeled",
                false if new == old && absent.is_empty() => "not labeled",
                false => "labeled",
            };
            call.announce(object, result);
            Ok(())
        })
    }
}

fn is_label_value(value: &str) -> bool {
    const SIGNS: [char; 3] = ['-', '_', '.'];
    value.chars().all(|c| c.is_ascii_alphanumeric() || SIGNS.contains(&c)) && value.trim_matches(SIGNS) == value
}

#[derive(Args)]
pub struct Annotate {
    #[command(flatten)]
    changes: Changes,
}

impl Action for Annotate {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.changes.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let changes = &self.changes;
        changes.require_some("annotation")?;
        changes.targets.each(call, |call, object| {
            // The clash is quoted, so it is looked for in what may be printed.
            let mut old: Labels =
                serde_json::from_value(object.to_json()["metadata"]["annotations"].take()).unwrap_or_default();
            old.remove(CHANGE_CAUSE);
            if let Some(clash) = changes.clash(&old) {
                return Err(failure!("--overwrite is false but found the following declared annotation(s): {clash}"));
            }
            call.client.edit(object.id, |object| changes.apply(&mut object.meta.annotations))?;
            call.announce(object, "annotated");
            Ok(())
        })
    }
}

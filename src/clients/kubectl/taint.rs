//! `taint`: `key=value:Effect` adds one, and `key-` removes.

use clap::Args;

use super::targets::Targets;
use crate::{
    api::{Effect, Taint},
    clients::{
        action::Action,
        call::{Call, Outcome, failure},
    },
    manifest::{Error, Files},
};

#[derive(Args)]
pub struct Taints {
    #[command(flatten)]
    targets: Targets,
    #[arg(long)]
    overwrite: bool,
    #[arg(skip)]
    added: Vec<Taint>,
    #[arg(skip)]
    removed: Vec<Taint>,
}

/// Reads `key=value:Effect`, of which only the key is needed.
fn taint(text: &str) -> Option<Taint> {
    let (pair, effect) = text.split_once(':').unwrap_or((text, ""));
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let effect = serde_json::from_value(effect.into()).ok()?;
    (!key.is_empty()).then(|| Taint { key: key.into(), value: value.into(), effect, time_added: None })
}

impl Action for Taints {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        const FORM: &str = "write KEY[=VALUE]:NoSchedule|PreferNoSchedule|NoExecute, or KEY[:EFFECT]- to remove one";
        for change in self.targets.take_changes() {
            let wrong = || Error::new(format!("invalid taint spec {change:?}: {FORM}"));
            match change.strip_suffix('-') {
                Some(text) => self.removed.push(taint(text).ok_or_else(wrong)?),
                None => self.added.push(taint(&change).filter(|it| it.effect != Effect::Any).ok_or_else(wrong)?),
            }
        }
        if self.added.is_empty() && self.removed.is_empty() {
            return Err(Error::new(format!("at least one taint update is required: {FORM}")));
        }
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let covers =
            |given: &Taint, own: &Taint| given.key == own.key && [own.effect, Effect::Any].contains(&given.effect);
        self.targets.each(call, |call, object| {
            let node = object
                .node()
                .ok_or_else(|| failure!("invalid resource type {}, only node types are supported", object.kind()))?;
            let is_there = |given: &&Taint| node.spec.taints.iter().any(|own| covers(given, own));
            if let Some(Taint { key, .. }) = self.added.iter().find(is_there).filter(|_| !self.overwrite) {
                let name = object.name();
                return Err(failure!(
                    "node {name} already has {key} taint(s) with same effect(s) and --overwrite is false"
                ));
            }
            if let Some(Taint { key, effect, .. }) = self.removed.iter().find(|given| !is_there(given)) {
                let effect = if *effect == Effect::Any { String::new() } else { format!(":{effect:?}") };
                return Err(failure!("taint \"{key}{effect}\" not found"));
            }
            let stays = |own: &&Taint| !self.added.iter().chain(&self.removed).any(|given| covers(given, own));
            let taints = self.added.iter().chain(node.spec.taints.iter().filter(stays)).cloned().collect();
            call.client.edit(object.id, |object| object.edit_node(|node| node.spec_mut().taints = taints))?;
            let result = match (self.added.is_empty(), self.removed.is_empty()) {
                (true, _) => "untainted",
                (false, true) if !self.overwrite => "tainted",
                _ => "modified",
            };
            call.announce(object, result);
            Ok(())
        })
    }
}

//! `diff`: what an apply would change, found by a dry run on the server.

use clap::Args;
use serde_json::Value;
use similar::TextDiff;

use super::{apply, server_side, targets::Inputs};
use crate::{
    api::{ApiError, Object, annotation::LAST_APPLIED, hide_secret},
    clients::{
        action::Action,
        call::{Call, Failure, Outcome},
        submit::mark,
    },
    manifest::{Error, Files, Manifest, yaml},
};

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    inputs: Inputs,
    #[arg(long)]
    server_side: bool,
    #[arg(long, requires = "server_side")]
    force_conflicts: bool,
    #[arg(long)]
    show_managed_fields: bool,
}

impl Action for Diff {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.inputs.require(files)
    }

    /// As diff(1) does, it exits with 1 if there are differences, and with 2 after an error.
    fn run(&self, call: &mut Call) -> Outcome {
        let diffs: Result<String, Failure> = self.inputs.iter().map(|(_, it)| self.diff(call, it)).collect();
        let diffs = diffs.inspect_err(|_| call.task.failure_code = 2)?;
        call.task.failed = !diffs.is_empty();
        call.task.stdout += &diffs;
        Ok(())
    }
}

impl Diff {
    fn diff(&self, call: &mut Call, manifest: &Manifest) -> Result<String, Failure> {
        call.require_same_namespace(manifest)?;
        let live = call.live(manifest);
        let merged = match &live {
            _ if self.server_side => server_side::send(call, manifest, self.force_conflicts),
            Some(live) => call.overwrite(live, merged_client_side(call, live, manifest)?),
            None => call.create(call.placed(manifest)),
        }?;
        let server = call.client.server();
        let render = |object: &Object| match self.show_managed_fields {
            true => server.render(object, manifest.api_version()),
            false => server.render_without_owners(object, manifest.api_version()),
        };
        let (mut before, mut after) = (live.as_deref().map_or(Value::Null, render), render(&merged));
        if before == after {
            return Ok(String::new());
        }
        if merged.kind() == "Secret" {
            mask(&mut before, &mut after);
        } else {
            hide_secret(&mut before);
            hide_secret(&mut after);
        }
        let text = |json: &Value| if json.is_null() { String::new() } else { yaml::write(json) };
        let version = manifest.api_version().replace('/', ".");
        let name = format!("{version}.{}.{}.{}", merged.kind(), merged.namespace(), merged.name());
        let (from, to) = (format!("LIVE/{name}"), format!("MERGED/{name}"));
        let (before, after) = (text(&before), text(&after));
        Ok(format!(
            "diff -u -N {from} {to}\n{}",
            TextDiff::from_lines(&before, &after).unified_diff().header(&from, &to)
        ))
    }
}

/// As `apply` merges, but the last-applied annotation stays as it is, so that it is no difference.
fn merged_client_side(call: &Call, live: &Object, manifest: &Manifest) -> Result<Value, ApiError> {
    let mut file = call.placed(manifest);
    if let Some(annotation) = live.annotation(LAST_APPLIED) {
        mark(&mut file, "annotations", LAST_APPLIED, annotation);
    }
    apply::merged(call, live, &file).1
}

/// Hides a Secret's values, and still shows which of them change.
fn mask(before: &mut Value, after: &mut Value) {
    let (old, new) = (before["data"].clone(), after["data"].clone());
    for (json, other, side) in [(before, new, "*** (before)"), (after, old, "*** (after)")] {
        let mut data = json["data"].as_object().cloned().unwrap_or_default();
        for (key, value) in &mut data {
            *value = if other.get(key).is_some_and(|other| other != value) { side } else { "***" }.into();
        }
        hide_secret(json);
        if !data.is_empty() {
            json["data"] = data.into();
        }
    }
}

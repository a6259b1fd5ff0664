//! `apply`, `create -f` and `replace`: the three ways to write a file's objects.

use std::{sync::Arc, time::Duration};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{
    created,
    delete::{self, Cascade},
    server_side,
    targets::{Inputs, not_found},
};
use crate::{
    api::{ApiError, Object, Selector, StandIns, StatusReason, Time, annotation::LAST_APPLIED, catalog},
    apiserver::{Deletion, Patch, WriteResult, fields, patch},
    clients::{
        action::{Action, Progress, Waiter},
        call::{Call, Failure, Outcome, failure, next_tick},
        submit::{mark, unmapped},
    },
    manifest::{Error, Files, Manifest},
};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum DryRun {
    #[default]
    None,
    Client,
}

#[derive(Args, Default)]
pub struct Apply {
    #[command(flatten)]
    inputs: Inputs,
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    #[arg(long)]
    force: bool,
    #[arg(long)]
    server_side: bool,
    #[arg(long)]
    force_conflicts: bool,
    #[arg(long, value_enum, default_value_t, num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    dry_run: DryRun,
}

impl Apply {
    pub fn of(manifests: Vec<Manifest>) -> Self {
        Self { inputs: Inputs::of(manifests), ..Self::default() }
    }

    pub fn server_side(manifests: Vec<Manifest>, force_conflicts: bool) -> Self {
        Self { server_side: true, force_conflicts, ..Self::of(manifests) }
    }

    /// The combinations of flags that kubectl refuses.
    fn check_flags(&self, call: &Call) -> Outcome {
        let problem = if self.force_conflicts && !self.server_side {
            "--force-conflicts only works with --server-side"
        } else if self.server_side && self.dry_run == DryRun::Client {
            "--dry-run=client doesn't work with --server-side (did you mean --dry-run=server instead?)"
        } else if self.server_side && self.force {
            "--force cannot be used with --server-side"
        } else if call.client.dry_run && self.force {
            "--dry-run=server cannot be used with --force"
        } else {
            return Ok(());
        };
        Err(failure!("{problem}"))
    }

    fn apply_server_side(&self, call: &mut Call, path: &str, manifest: &Manifest) -> Outcome {
        // The server itself refuses an unknown field, in other words. Vetting adds the notes on what was meant.
        let written = match call.vet(manifest) {
            Err(error) if error.status_reason() == StatusReason::NoMatch => Err(error),
            _ => server_side::apply(call, manifest, self.force_conflicts),
        };
        let object = call.record(manifest, written).map_err(|error| match error.status_reason() {
            StatusReason::NoMatch => refusal(&error, "applying", path, manifest),
            _ => server_side::refusal(error),
        })?;
        call.announce(&object, "serverside-applied");
        Ok(())
    }

    fn selects(&self, manifest: &Manifest) -> bool {
        let labels = || serde_json::from_value(manifest.json["metadata"]["labels"].clone()).unwrap_or_default();
        self.selector.as_ref().is_none_or(|selector| selector.matches(&labels()))
    }

    fn apply(&self, call: &mut Call, path: &str, manifest: &Manifest, again: &mut Recreation) -> Outcome {
        call.require_same_namespace(manifest)?;
        if manifest.name().is_empty()
            && let Some(prefix) = manifest.json["metadata"]["generateName"].as_str()
        {
            let refusal = format!("from {prefix}: cannot use generate name with apply");
            call.task.refusals.push((manifest.clone(), ApiError::new(StatusReason::BadRequest, &refusal)));
            return Err(failure!("{refusal}"));
        }
        if self.server_side {
            return self.apply_server_side(call, path, manifest);
        }
        let (file, live) = (with_last_applied(call.placed(manifest)), call.live(manifest));
        if self.dry_run == DryRun::Client {
            call.vet(manifest).map_err(|error| refusal(&error, "creating", path, manifest))?;
            let kind = catalog::with_group(&manifest.kind().to_lowercase(), manifest.api_version());
            let result = if live.is_some() { "configured" } else { "created" };
            call.say(format_args!("{kind}/{} {result} (dry run)", manifest.name()));
            return Ok(());
        }
        let Some(live) = live else { return create(call, path, manifest, file, "created") };
        if !live.meta.annotations.has(LAST_APPLIED) {
            call.warn(format_args!(
                "resource {}/{} is missing the {LAST_APPLIED} annotation which is required by kubectl apply. \
                 kubectl apply should only be used on resources created declaratively by either \
                 kubectl create --save-config or kubectl apply. The missing annotation will be patched automatically.",
                catalog::plural(live.kind()),
                live.name()
            ));
        }
        let (mut changes, merged) = merged(call, &live, &file);
        if let Err(error) = call.vet(manifest) {
            call.task.refusals.push((manifest.clone(), error.clone()));
            if live.kind() == "Secret" {
                StandIns::default().hide(&mut changes);
            }
            return Err(match error.status_reason() {
                StatusReason::NoMatch => refusal(&error, "patching", path, manifest),
                _ => Failure(format!(
                    "The request is invalid: patch: Invalid value: {:?}: {}",
                    patch::as_go(&changes),
                    fields::strict(error.fields())
                )),
            });
        }
        let (result, written) = if changes == json!({}) {
            ("unchanged", Ok(live.clone()))
        } else {
            ("configured", merged.and_then(|merged| call.overwrite(&live, merged)))
        };
        match written {
            Err(error) if self.force && error.status_reason() == StatusReason::Invalid => {
                call.client.delete(live.id, Cascade::Background.deletion(None))?;
                again.add(live, path, manifest, file);
            }
            written => conclude(call, written, ("patching", result), path, manifest)?,
        }
        Ok(())
    }
}

impl Action for Apply {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.inputs.require(files)
    }

    fn manifests(&self) -> &[Manifest] {
        &self.inputs.manifests
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.check_flags(call)?;
        if !self.inputs.manifests.iter().any(|manifest| self.selects(manifest)) {
            return Err(failure!("no objects passed to apply"));
        }
        let mut again = Recreation::new(call, "configured");
        for (path, manifest) in self.inputs.iter().filter(|(_, manifest)| self.selects(manifest)) {
            let outcome = self.apply(call, path, manifest, &mut again);
            call.report(outcome);
        }
        call.wait(again);
        Ok(())
    }
}

#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    inputs: Inputs,
    #[arg(long)]
    save_config: bool,
}

impl Action for Create {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.inputs.require(files)
    }

    fn manifests(&self) -> &[Manifest] {
        &self.inputs.manifests
    }

    fn run(&self, call: &mut Call) -> Outcome {
        for (path, manifest) in self.inputs.iter() {
            let json = body(call, manifest, self.save_config);
            let outcome = json.and_then(|json| {
                if !call.task.writing.client_dry_run {
                    return create(call, path, manifest, json, "created");
                }
                call.vet(manifest).map_err(|error| refusal(&error, "creating", path, manifest))?;
                created::print_unsent(call, json, "created");
                Ok(())
            });
            call.report(outcome);
        }
        Ok(())
    }
}

#[derive(Args, Default)]
pub struct Replace {
    #[command(flatten)]
    inputs: Inputs,
    #[arg(long)]
    force: bool,
    #[arg(long, value_enum, default_value_t, requires = "force")]
    cascade: Cascade,
    #[arg(long, requires = "force")]
    grace_period: Option<u32>,
    #[arg(long)]
    save_config: bool,
    #[arg(skip)]
    creates_missing: bool,
}

impl Replace {
    pub fn of(manifests: Vec<Manifest>) -> Self {
        Self { inputs: Inputs::of(manifests), creates_missing: true, ..Self::default() }
    }

    fn replace(&self, call: &mut Call, path: &str, manifest: &Manifest, again: &mut Recreation) -> Outcome {
        let json = body(call, manifest, self.save_config)?;
        match call.live(manifest) {
            None if self.creates_missing => create(call, path, manifest, json, "created"),
            None if self.force => create(call, path, manifest, json, "replaced"),
            Some(live) if self.force => {
                let deletion: Deletion = self.cascade.deletion(self.grace_period);
                delete::remove(call, &live, deletion)?;
                again.add(live, path, manifest, json);
                Ok(())
            }
            live => {
                let missing = || not_found(manifest.kind(), manifest.api_version(), manifest.name());
                let written = call.vet(manifest).and_then(|()| call.overwrite(&*live.ok_or_else(missing)?, json));
                conclude(call, written, ("replacing", "replaced"), path, manifest)
            }
        }
    }
}

impl Action for Replace {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.inputs.require(files)
    }

    fn manifests(&self) -> &[Manifest] {
        &self.inputs.manifests
    }

    fn run(&self, call: &mut Call) -> Outcome {
        if self.force && call.client.dry_run {
            return Err(failure!("--dry-run can not be used when --force is set"));
        }
        let mut again = Recreation::new(call, "replaced");
        for (path, manifest) in self.inputs.iter() {
            let outcome = self.replace(call, path, manifest, &mut again);
            call.report(outcome);
        }
        call.wait(again);
        Ok(())
    }
}

/// The second half of `--force`: looks each second until the deleted objects have gone, and then creates them anew.
#[derive(Clone)]
struct Recreation {
    pending: Vec<(Arc<Object>, String, Manifest, Value)>,
    result: &'static str,
    began: Time,
    alarm: Time,
}

impl Recreation {
    const PATIENCE: Duration = Duration::from_secs(300);

    fn new(call: &Call, result: &'static str) -> Self {
        Self { pending: Vec::new(), result, began: call.now(), alarm: call.now() }
    }

    fn add(&mut self, deleted: Arc<Object>, path: &str, manifest: &Manifest, json: Value) {
        self.pending.push((deleted, path.into(), manifest.clone(), json));
    }
}

impl Waiter for Recreation {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        let gone = self.pending.iter().all(|(deleted, ..)| call.store().get(deleted.id).is_none());
        self.alarm =
            if gone { next_tick(self.began, Duration::from_secs(1), call.now()) } else { self.began + Self::PATIENCE };
        if call.now() < self.alarm {
            return Ok(Progress::Waiting);
        } else if !gone {
            return Err(failure!("timed out waiting for the condition"));
        }
        for (_, path, manifest, json) in self.pending.drain(..) {
            let outcome = create(call, &path, &manifest, json, self.result);
            call.report(outcome);
        }
        Ok(Progress::Done)
    }

    fn alarm(&self) -> Option<Time> {
        Some(self.alarm)
    }

    fn waits_for(&self) -> Option<String> {
        self.pending.first().map(|(deleted, ..)| format!("{} to go, to create it anew", deleted.short_path()))
    }
}

/// The patch that a client-side apply of `file` sends, and what the server makes of the live object with it.
pub fn merged(call: &Call, live: &Object, file: &Value) -> (Value, Result<Value, ApiError>) {
    let before = call.client.server().in_version(live, file["apiVersion"].as_str().unwrap_or_default());
    let previous = live.meta.annotations.get(LAST_APPLIED).and_then(|it| serde_json::from_str(it).ok());
    let patch = patch::for_apply(&previous.unwrap_or_default(), file, &before);
    let merged = patch.applied_to(before);
    let (Patch::Strategic(body) | Patch::Merge(body)) = patch else { return (Value::Null, merged) };
    (body, merged)
}

fn body(call: &Call, manifest: &Manifest, save_config: bool) -> Result<Value, Failure> {
    call.require_same_namespace(manifest)?;
    let json = call.placed(manifest);
    Ok(if save_config { with_last_applied(json) } else { json })
}

/// Keeps the file in the object, so that the next apply can tell which fields have been taken out of it.
fn with_last_applied(mut json: Value) -> Value {
    match &mut json["metadata"]["annotations"] {
        Value::Object(annotations) => drop(annotations.remove(LAST_APPLIED)),
        none @ Value::Null => *none = json!({}),
        _ => {}
    }
    let text = format!("{json}\n");
    mark(&mut json, "annotations", LAST_APPLIED, &text);
    json
}

fn create(call: &mut Call, path: &str, manifest: &Manifest, json: Value, result: &str) -> Outcome {
    let written = call.vet(manifest).and_then(|()| call.create(json));
    conclude(call, written, ("creating", result), path, manifest)
}

fn conclude(
    call: &mut Call,
    written: WriteResult,
    (doing, done): (&str, &str),
    path: &str,
    manifest: &Manifest,
) -> Outcome {
    let object = call.record(manifest, written).map_err(|error| refusal(&error, doing, path, manifest))?;
    created::print(call, &object, done);
    Ok(())
}

fn refusal(error: &ApiError, doing: &str, path: &str, manifest: &Manifest) -> Failure {
    match error.status_reason() {
        StatusReason::NoMatch => failure!("{}", unmapped(manifest, path, error)),
        _ => Failure::from_server(error, &format!("error when {doing} {path:?}: ")),
    }
}

//! `patch` and `scale`.

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::targets::Targets;
use crate::{
    api::{Kind, Object, StatusReason},
    apiserver::{self, Options, Subresource, Verb, fields},
    clients::{
        EDIT,
        action::Action,
        call::{Call, Outcome, failure},
    },
    manifest::{Error, Files, Pick, yaml},
};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Style {
    #[default]
    Strategic,
    Merge,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Status,
    Scale,
}

#[derive(Args)]
pub struct Patch {
    #[command(flatten)]
    targets: Targets,
    #[arg(short, long, required_unless_present = "patch_file")]
    patch: Option<String>,
    #[arg(long, conflicts_with = "patch")]
    patch_file: Option<String>,
    #[arg(long = "type", value_enum, default_value_t)]
    style: Style,
    #[arg(long, value_enum)]
    subresource: Option<Part>,
    #[arg(skip)]
    body: Value,
}

impl Action for Patch {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        let text = match &self.patch_file {
            Some(path) => files.read(path, Pick::Patch)?.first().map(|(_, source)| source.text.clone()),
            None => self.patch.take(),
        };
        let documents = yaml::documents(&text.unwrap_or_default());
        let mut documents = documents.map_err(|_| Error::new("the patch is not valid JSON or YAML"))?;
        self.body = documents.pop().filter(|_| documents.is_empty()).unwrap_or_default();
        match self.style {
            Style::Json if self.operations().is_none() => {
                Err(Error::new("a patch of --type=json is a list of operations, each with an `op` and a `path`"))
            }
            Style::Strategic | Style::Merge if !self.body.is_object() => {
                Err(Error::new("the patch must be one map; a list of operations needs --type=json"))
            }
            _ => self.targets.prepare(files),
        }
    }

    fn writes_secret(&self) -> bool {
        self.targets.may_name_secret()
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, live| {
            let patch = match self.style {
                Style::Strategic => apiserver::Patch::Strategic(self.body.clone()),
                Style::Merge => apiserver::Patch::Merge(self.body.clone()),
                Style::Json => apiserver::Patch::Json(self.operations().unwrap_or_default()),
            };
            note_misspellings(call, live, &patch);
            // Unlike `apply`, `patch` does not ask for strict decoding: the server drops an unknown field with a warning.
            let subresource = self.subresource.map(|part| match part {
                Part::Status => Subresource::Status,
                Part::Scale => Subresource::Scale,
            });
            let request = Verb::Patch(live.id, patch).with(Options { subresource, ..Options::default() });
            let written = call.send(request).map_err(|error| match error.status_reason() {
                StatusReason::UnsupportedMediaType => {
                    call.tools.note("a custom resource takes no strategic merge patch: add --type=merge".into());
                    let (version, kind) = (live.api_version(), live.kind());
                    failure!(
                        "application/strategic-merge-patch+json is not supported by {version}, Kind={kind}: {error}"
                    )
                }
                _ => error.into(),
            })?;
            let result = match (call.client.field_manager == EDIT, written == *live) {
                (true, true) => "skipped",
                (true, false) => "edited",
                (false, true) => "patched (no change)",
                (false, false) => "patched",
            };
            call.announce(live, result);
            Ok(())
        })
    }
}

impl Patch {
    fn operations(&self) -> Option<json_patch::Patch> {
        serde_json::from_value(self.body.clone()).ok()
    }
}

fn note_misspellings(call: &mut Call, live: &Object, patch: &apiserver::Patch) {
    let before = fields::unknown(&live.encode());
    let after = patch.applied_to(live.encode()).map(|json| fields::unknown(&json)).unwrap_or_default();
    for unknown in after.into_iter().filter(|it| it.meant.is_some() && !before.contains(it)) {
        call.tools.note(format!("the patch has the unknown field {}{}", unknown.path, unknown.hint()));
    }
}

#[derive(Args)]
pub struct Scale {
    #[command(flatten)]
    targets: Targets,
    #[arg(long, allow_negative_numbers = true)]
    replicas: i32,
    #[arg(long)]
    current_replicas: Option<i64>,
}

impl Action for Scale {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        if self.replicas < 0 {
            return Err(failure!(
                "The --replicas=COUNT flag is required, and COUNT must be greater than or equal to 0"
            ));
        }
        self.targets.require_choice()?;
        let found = self.targets.look_up(call)?;
        if found.objects.is_empty() {
            let cause = found.missing.first().map_or(String::new(), |(_, error)| format!(" {error}"));
            return Err(failure!("no objects passed to scale{cause}"));
        }
        call.each(&found.objects, |call, object| {
            if let Some(expected) = self.current_replicas {
                let current = call.client.server().scale_of(object)?["spec"]["replicas"].as_i64().unwrap_or(0);
                if current != expected {
                    return Err(failure!("Expected replicas to be {expected}, was {current}"));
                }
            }
            let registry = call.client.server().registry();
            if registry.is_custom(object.group_kind()) && registry.definition(object.group_kind()).is_none() {
                let note =
                    "can be scaled only if its CustomResourceDefinition is given, which says where its replicas are";
                call.tools.note(format!("{} {note}", object.path()));
            }
            if object.built_in_kind() == Kind::DeploymentConfig {
                call.warn("extensions/v1beta1 Scale is deprecated in v1.2+, unavailable in v1.16+");
            }
            let patch = apiserver::Patch::Merge(json!({"spec": {"replicas": self.replicas}}));
            call.send(Verb::Patch(object.id, patch).through(Subresource::Scale))?;
            call.announce(object, "scaled");
            Ok(())
        });
        found.report_missing(call);
        Ok(())
    }
}

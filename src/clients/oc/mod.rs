//! oc's own verbs: `rollout latest`, `cancel` and `retry`, `rollback`, `set triggers` and `tag`.

mod triggers;

use std::{sync::Arc, time::Duration};

use clap::Args;
use serde_json::json;
pub use triggers::SetTriggers;

use super::{
    action::Action,
    call::{Call, Failure, Outcome, failure, reference},
    kubectl::targets::{Targets, not_found},
};
use crate::{
    api::{
        ConfigSpec, DeploymentConfig, Kind, Object, RolloutPhase, TagHistory, TagItem, Text,
        annotation::{CONFIG_NAME, DEPLOYER_FOR, ROLLOUT_CANCELLED, ROLLOUT_PHASE, ROLLOUT_REASON},
    },
    apiserver::{Deletion, Store, Subresource},
    manifest::{Error, Files},
    workloads::{by_role, revisions},
};

fn config_of(object: &Object) -> Result<&DeploymentConfig, Failure> {
    object.deployment_config().ok_or_else(|| failure!("{} is not a deployment config", reference(object)))
}

/// The RC of one version.
fn controller(store: &Store, config: &Object, version: i64) -> Result<Arc<Object>, Failure> {
    let name = format!("{}-{version}", config.name());
    let found = store.find(Kind::ReplicationController, &config.meta.namespace, &name).cloned();
    Ok(found.ok_or_else(|| not_found("ReplicationController", "v1", &name))?)
}

#[derive(Args)]
pub struct Latest {
    #[command(flatten)]
    targets: Targets,
    /// Keeps the images that the template has.
    #[arg(long)]
    again: bool,
}

impl Action for Latest {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.assume("DeploymentConfig");
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let config = config_of(object)?;
            let version = config.status.latest_version;
            if config.spec.paused {
                return Err(failure!("cannot deploy a paused deployment config"));
            }
            let phase = controller(call.store(), object, version).ok().map(|latest| latest.rollout_phase());
            if let Some(phase) = phase.filter(|phase| !phase.has_ended()) {
                return Err(failure!("#{version} is already in progress ({}).", phase.name()));
            }
            call.warn_of_deprecation("DeploymentRequest");
            let mut spec = ConfigSpec::clone(&config.spec);
            if !self.again {
                resolve_images(&mut spec, &object.meta.namespace, call.store());
            }
            if spec.image_triggers().any(|trigger| trigger.last_triggered_image.is_empty()) {
                let name = object.name();
                return Err(failure!("cannot trigger a deployment for {name:?} because it contains unresolved images"));
            }
            add_version(call, object, spec, Some("manual change"))?;
            call.announce(object, "rolled out");
            Ok(())
        })
    }
}

/// Gives each image trigger, automatic or not, what its tag points at now.
fn resolve_images(spec: &mut ConfigSpec, namespace: &str, store: &Store) {
    for trigger in spec.triggers.iter_mut().filter_map(|trigger| trigger.image_change_params.as_mut()) {
        let (stream, tag) = trigger.from.stream_and_tag();
        let namespace = if trigger.from.namespace.is_empty() { namespace } else { &trigger.from.namespace };
        let image = store.find(Kind::ImageStream, namespace, stream).and_then(|it| it.image_stream()?.resolve(tag));
        if let Some(image) = image.filter(|image| **image != trigger.last_triggered_image) {
            let wanted = &trigger.container_names;
            spec.template.spec =
                spec.template.spec.with_images(|it| wanted.contains(&it.name).then_some(image.as_str()));
            trigger.last_triggered_image = image.clone();
        }
    }
}

/// With no cause, the new RC repeats that of the version before.
fn add_version(call: &mut Call, config: &Object, spec: ConfigSpec, cause: Option<&str>) -> Outcome {
    call.client.edit_subresource(Subresource::SpecAndStatus, config.id, |object| {
        object.edit_deployment_config(|config| {
            config.spec = Arc::new(spec);
            config.status.latest_version += 1;
            if let Some(cause) = cause {
                config.status.details.message = cause.into();
            }
        });
    })?;
    Ok(())
}

/// What a rollback copies besides the template.
#[derive(Args, Default)]
struct Parts {
    #[arg(long)]
    change_scaling_settings: bool,
    #[arg(long)]
    change_strategy: bool,
    #[arg(long)]
    change_triggers: bool,
}

/// Rolls out an old template as a new version. Version 0 is the one before the latest, even if that failed.
fn roll_back(call: &mut Call, object: &Object, version: i64, parts: &Parts) -> Outcome {
    let (config, name) = (config_of(object)?, object.name());
    if config.spec.paused {
        return Err(failure!(
            "cannot rollback a paused config; resume it first with 'rollout resume dc/{name}' and try again"
        ));
    }
    call.warn_of_deprecation("DeploymentConfigRollback");
    let version = match config.status.latest_version {
        0 => return Err(failure!("cannot rollback an undeployed config")),
        1 => return Err(failure!("no previous deployment exists for \"{}/{name}\"", object.meta.namespace)),
        latest if latest == version => return Err(failure!("version {version} is already the latest")),
        latest if version == 0 => latest - 1,
        _ => version,
    };
    let target = controller(call.store(), object, version)?;
    let old = target.rollout_config().ok_or_else(|| failure!("couldn't decode deployment config from deployment"))?;
    let mut spec = ConfigSpec { template: old.template.clone(), ..ConfigSpec::clone(&config.spec) };
    if parts.change_scaling_settings {
        (spec.replicas, spec.selector) = (old.replicas, old.selector.clone());
    }
    if parts.change_strategy {
        spec.strategy = old.strategy.clone();
    }
    if parts.change_triggers {
        spec.triggers = old.triggers.clone();
    }
    // Or else the image that is being backed out of would come straight back.
    spec.triggers.iter_mut().filter_map(|it| it.image_change_params.as_mut()).for_each(|it| it.automatic = false);
    add_version(call, object, spec, None)
}

pub fn undo(call: &mut Call, config: &Object, version: i64) -> Outcome {
    roll_back(call, config, version, &Parts::default())?;
    call.announce(config, "rolled back");
    Ok(())
}

#[derive(Args)]
pub struct Rollback {
    /// A config or one of its RCs.
    name: String,
    #[arg(long, default_value_t = 0)]
    to_version: u32,
    #[command(flatten)]
    parts: Parts,
}

impl Action for Rollback {
    fn run(&self, call: &mut Call) -> Outcome {
        let name = self.name.rsplit('/').next().unwrap_or_default();
        let find = |kind: Kind, name: &str| by_role(call.store(), kind, call.namespace(), name);
        let given = find(Kind::ReplicationController, name);
        let owner = given.as_ref().and_then(|it| it.meta.annotations.get(CONFIG_NAME)).unwrap_or(name);
        let object = find(Kind::DeploymentConfig, owner)
            .ok_or_else(|| failure!("{} is not a valid deployment or deployment config", self.name))?;
        call.requests(object.kind());
        let (config, version) = (config_of(&object)?, i64::from(self.to_version));
        let latest = config.status.latest_version;
        let fits = |it: &Arc<Object>| match version {
            0 => it.rollout_version() < latest && it.rollout_phase() == RolloutPhase::Complete,
            _ => it.rollout_version() == version,
        };
        let named = given.or_else(|| revisions(call.store(), &object).into_iter().rfind(fits));
        let named = named.ok_or_else(|| failure!("couldn't find deployment for rollback"))?;
        // oc names one RC, and the server goes by `--to-version` alone.
        roll_back(call, &object, version, &self.parts)?;
        call.announce(&object, &format!("deployment #{} rolled back to {}", latest + 1, named.name()));
        let disabled: Vec<_> = config.spec.image_triggers().map(|trigger| trigger.from.name.as_str()).collect();
        if !disabled.is_empty() {
            call.say(format_args!("Warning: the following images triggers were disabled: {}", disabled.join(",")));
            call.say(format_args!("  You can re-enable them with: oc set triggers dc/{} --auto", object.name()));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Cancel {
    #[command(flatten)]
    targets: Targets,
}

impl Action for Cancel {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    /// The real oc means to print `cancelling`, and prints nothing.
    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let is_paused = config_of(object)?.spec.paused;
            let all = revisions(call.store(), object);
            let latest = all
                .last()
                .ok_or_else(|| failure!("there have been no replication controllers for {}", object.name()))?;
            if all.iter().all(|it| it.rollout_phase().has_ended()) {
                let (version, phase) = (latest.rollout_version(), latest.rollout_phase().name().to_lowercase());
                let age = spoken_age(call.now() - latest.meta.created);
                call.say(format_args!("No rollout is in progress (latest rollout #{version} {phase} {age} ago)"));
            }
            for running in all.iter().filter(|it| !it.rollout_phase().has_ended() && !it.is_cancelled()) {
                call.client.edit(running.id, |it| {
                    it.meta.annotations.set(ROLLOUT_CANCELLED, "true");
                    it.meta.annotations.set(ROLLOUT_REASON, "cancelled by the user");
                })?;
                call.client.take_blame(running.id);
                call.client.take_blame(object.id);
            }
            // The real oc reports this, and has cancelled the rollout all the same.
            if is_paused {
                return Err(failure!("unable to cancel paused deployment {}/{}", object.meta.namespace, object.name()));
            }
            Ok(())
        })
    }
}

/// An age as oc words it.
pub fn spoken_age(age: Duration) -> String {
    match age.as_secs() {
        0 => "less than a second".into(),
        1 => "1 second".into(),
        seconds @ 2..60 => format!("{seconds} seconds"),
        60..120 => "about a minute".into(),
        seconds @ 120..3600 => format!("{} minutes", seconds / 60),
        3600..5400 => "about an hour".into(),
        seconds @ 5400..172_800 => format!("{} hours", (seconds + 1800) / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

#[derive(Args)]
pub struct Retry {
    #[command(flatten)]
    targets: Targets,
}

impl Action for Retry {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let (config, name) = (config_of(object)?, object.name());
            let version = config.status.latest_version;
            if config.spec.paused {
                return Err(failure!("unable to retry paused deployment config {name:?}"));
            } else if version == 0 {
                return Err(failure!("no rollouts found for {name:?}"));
            }
            let latest = controller(call.store(), object, version)?;
            if latest.rollout_phase() != RolloutPhase::Failed {
                let hint = match latest.rollout_phase() {
                    RolloutPhase::Complete => {
                        format!("You can start a new deployment with 'oc rollout latest dc/{name}'.")
                    }
                    _ => format!("Optionally, you can cancel this deployment with 'oc rollout cancel dc/{name}'."),
                };
                let phase = latest.rollout_phase().name().to_lowercase();
                return Err(failure!("rollout #{version} is {phase}; only failed deployments can be retried.\n{hint}"));
            }
            let helpers = call.store().all(Kind::Pod).filter(|pod| {
                pod.meta.namespace == latest.meta.namespace && pod.meta.labels.get(DEPLOYER_FOR) == Some(latest.name())
            });
            for pod in helpers.map(|pod| pod.id).collect::<Vec<_>>() {
                call.client.delete(pod, Deletion { propagation: None, grace: Some(0) })?;
            }
            call.client.edit(latest.id, |it| {
                it.meta.annotations.set(ROLLOUT_PHASE, RolloutPhase::New.name());
                it.meta.annotations.remove(ROLLOUT_CANCELLED);
                it.meta.annotations.remove(ROLLOUT_REASON);
            })?;
            call.client.take_blame(latest.id);
            call.client.take_blame(object.id);
            call.announce(object, &format!("retried rollout #{version}"));
            Ok(())
        })
    }
}

/// Points tags at an image, as a push to the stream would.
#[derive(Args)]
pub struct Tag {
    /// An external image, or a `stream:tag`.
    image: String,
    #[arg(required = true)]
    tags: Vec<String>,
    #[arg(long, value_parser = ["docker", "istag", "imagestreamtag"])]
    source: Option<String>,
}

/// The namespace, stream and tag of `[namespace/]stream[:tag]`.
fn locate<'a>(text: &'a str, namespace: &'a str) -> (&'a str, &'a str, &'a str) {
    let (namespace, rest) = text.split_once('/').unwrap_or((namespace, text));
    let (stream, tag) = rest.split_once(':').unwrap_or((rest, "latest"));
    (namespace, stream, tag)
}

impl Action for Tag {
    fn run(&self, call: &mut Call) -> Outcome {
        let here = Text::from(call.namespace());
        let (namespace, stream, tag) = locate(&self.image, &here);
        let tagged =
            call.store().find(Kind::ImageStream, namespace, stream).and_then(|it| it.image_stream()?.resolve(tag));
        let image = match (self.source.as_deref(), tagged) {
            (Some("docker"), _) | (None, None) => Text::from(&self.image),
            (_, Some(image)) => image.clone(),
            _ => {
                return Err(failure!(
                    "{:?} is not currently pointing to an image, cannot use it as the source of a tag",
                    self.image
                ));
            }
        };
        for destination in &self.tags {
            let (namespace, name, tag) = locate(destination, &here);
            let metadata = json!({"name": name, "namespace": namespace});
            let stream = match call.store().find(Kind::ImageStream, namespace, name) {
                Some(stream) => stream.clone(),
                None => call.create(
                    json!({"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": metadata}),
                )?,
            };
            call.client.edit_subresource(Subresource::SpecAndStatus, stream.id, |it| {
                it.edit_image_stream(|it| push(&mut it.status.tags, tag, &image))
            })?;
            call.client.take_blame(stream.id);
            call.say(format_args!("Tag {name}:{tag} set to {image}."));
        }
        Ok(())
    }
}

/// A tag's history has its latest image first.
fn push(tags: &mut Vec<TagHistory>, tag: &str, image: &Text) {
    let item = TagItem { docker_image_reference: image.clone() };
    match tags.iter_mut().find(|history| history.tag == tag) {
        Some(history) if history.items.first() == Some(&item) => {}
        Some(history) => history.items.insert(0, item),
        None => tags.push(TagHistory { tag: tag.into(), items: vec![item] }),
    }
}

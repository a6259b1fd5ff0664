//! Triggers, and the RC of a new version.

use std::sync::Arc;

use super::Sync;
use crate::{
    api::{annotation::*, *},
    apiserver::why,
};

impl Sync<'_, '_> {
    pub(super) fn lacks_images(&self) -> bool {
        self.spec.template.spec.all_containers().any(|container| container.image.trim().is_empty())
            || self.version == 0 && self.spec.image_triggers().any(|trigger| trigger.last_triggered_image.is_empty())
    }

    /// The cause of a new version, if a trigger asks for one (upstream: `triggerActivated`).
    pub(super) fn fired_trigger(&self) -> Option<&'static str> {
        let (on_image, on_config) = (self.spec.image_triggers().next().is_some(), self.spec.has_config_trigger());
        if self.version == 0 {
            return (on_image || on_config).then_some("config change");
        }
        let latest = self.latest()?;
        let running = latest.pod_spec()?;
        // Init containers are not compared (upstream: `hasUpdatedImages`).
        let is_new = |wanted: &Container| running.containers.iter().all(|container| container.image != wanted.image);
        if on_image && self.spec.template.spec.containers.iter().any(is_new) {
            return Some("image change");
        }
        (on_config && latest.rollout_config()?.template != self.spec.template).then_some("config change")
    }

    pub(super) fn next_version(&mut self, cause: Option<&'static str>) -> Result<(), ApiError> {
        let why =
            why!("version {}: {}", self.version + 1, cause.unwrap_or("a ReplicationController of that version exists"));
        let written = self.cx.put_status(self.object, why, |object| {
            object.edit_deployment_config(|config| {
                config.status.latest_version += 1;
                if let Some(cause) = cause {
                    config.status.details.message = cause.into();
                }
            });
        });
        written.map(drop)
    }

    /// Creates the latest version's RC, empty: its deployer will size it.
    pub(super) fn create_rc(&mut self) -> Result<(), ApiError> {
        let (id, version, rc) = (self.object.id, self.version, new_rc(self.object, self.spec, self.version));
        let cause = rc.meta.annotations.get(ROLLOUT_REASON).unwrap_or("manual change");
        let why = why!("it is version {} of {} ({}); a deployer pod will scale it up", version, id, cause);
        let name = rc.meta.name.clone();
        let (status, reason, message, result) = match self.cx.post(rc, why) {
            Ok(_) => {
                let message = text!("Created new replication controller \"{name}\" for version {version}");
                self.cx.event(id, "DeploymentCreated", why!("{}", &message));
                (true, "NewReplicationControllerCreated", message, self.prune())
            }
            Err(error) if error.is_already_exists() => return Err(error),
            Err(error) => {
                self.cx.warn(
                    id,
                    "DeploymentCreationFailed",
                    why!("Couldn't deploy version {}: {}", version, error.to_string()),
                );
                self.cx.waits(why!("the API server refuses its new ReplicationController: {}", &error));
                (false, "ReplicationControllerCreateError", text!("{error}"), Err(error))
            }
        };
        self.write_status(true, Some(Condition::new("Progressing", status, reason, message, self.cx.now()))).and(result)
    }
}

/// The empty RC of one version of a DeploymentConfig (upstream: `MakeDeployment`).
pub fn new_rc(object: &Object, spec: &Arc<ConfigSpec>, version: i64) -> Object {
    let (config, version) = (object.name(), version.to_string());
    let name = text!("{config}-{version}");
    let marked = |labels: &Labels| labels.with("deploymentconfig", config).with("deployment", &name);
    let mut template = spec.template.clone();
    template.metadata.labels = marked(&template.metadata.labels);
    for (key, value) in [(CONFIG_NAME, config), (CONFIG_VERSION, &version), (ROLLOUT_NAME, &name)] {
        template.metadata.annotations.set(key, value);
    }
    let cause = object.deployment_config().map_or("", |config| &config.status.details.message);
    let target = spec.replicas.to_string();
    let annotations = [
        (CONFIG_NAME, config),
        (CONFIG_VERSION, &version),
        (ROLLOUT_PHASE, "New"),
        (ROLLOUT_REPLICAS, "0"),
        (ROLLOUT_TARGET, &target),
        (ROLLOUT_REASON, cause),
    ];
    let meta = Meta {
        labels: object.meta.labels.with(CONFIG_NAME, config),
        annotations: annotations.into_iter().filter(|(_, value)| !value.is_empty()).collect(),
        owner_references: vec![object.as_controller()].into(),
        ..Meta::named(&object.meta.namespace, name.clone())
    };
    let selector = spec.selector.as_ref().map(|selector| marked(&selector.match_labels).into());
    let (min_ready_seconds, config) = (spec.min_ready_seconds, Some(spec.clone()));
    let spec = ReplicaSetSpec { replicas: 0, min_ready_seconds, selector, template, config };
    Object::new(meta, Body::ReplicationController(Resource { spec: spec.into(), status: Default::default() }))
}

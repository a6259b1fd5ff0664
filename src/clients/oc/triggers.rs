//! `oc set triggers`: which image stream tags a workload follows, and whether a change to it rolls out by itself.

use std::sync::Arc;

use clap::{ArgGroup, Args};

use crate::{
    api::{
        AnnotatedTrigger, ConfigSpec, ImageSource, ImageTrigger, Kind, Object, Text, Trigger, TriggerType,
        annotation::IMAGE_TRIGGERS, text,
    },
    clients::{
        action::Action,
        call::{Call, Failure, Outcome, failure, reference},
        kubectl::targets::Targets,
    },
    manifest::{Error, Files},
};

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true).args(["from_image", "from_config", "remove_all", "auto", "manual"]))]
pub struct SetTriggers {
    #[command(flatten)]
    targets: Targets,
    /// `[namespace/]stream:tag`
    #[arg(long)]
    from_image: Option<String>,
    #[arg(short, long, value_delimiter = ',')]
    containers: Vec<String>,
    #[arg(long)]
    from_config: bool,
    #[arg(long)]
    remove: bool,
    #[arg(long)]
    remove_all: bool,
    #[arg(long, conflicts_with = "manual")]
    auto: bool,
    #[arg(long)]
    manual: bool,
}

impl Action for SetTriggers {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let mut changed = Object::clone(object);
            match object.deployment_config() {
                Some(config) => {
                    let spec = Arc::new(self.config_with_triggers(object, &config.spec)?);
                    changed.edit_deployment_config(|config| config.spec = spec);
                }
                None => self.annotate(&mut changed)?,
            }
            if changed != **object {
                call.client.edit(object.id, |it| *it = changed)?;
                call.announce(object, "triggers updated");
            }
            Ok(())
        })
    }
}

impl SetTriggers {
    /// Whether a change to the template is to roll out by itself, if the flags say.
    fn rolls_on_change(&self) -> Option<bool> {
        match self.from_image {
            _ if self.remove_all => Some(false),
            _ if self.from_config => Some(!self.remove),
            None => Some(self.auto),
            Some(_) => None,
        }
    }

    /// What is to become of an object's image triggers.
    fn image_triggers(&self, object: &Object, mut triggers: Vec<ImageTrigger>) -> Result<Vec<ImageTrigger>, Failure> {
        let Some(source) = self.from_image.as_deref().filter(|_| !self.remove_all) else {
            triggers.retain(|_| !self.remove_all);
            triggers.iter_mut().filter(|_| !self.from_config).for_each(|it| it.automatic = self.auto);
            return Ok(triggers);
        };
        let (namespace, name) = source.split_once('/').unwrap_or(("", source));
        let name = if name.contains(':') { name.into() } else { text!("{name}:latest") };
        triggers.retain(|it| it.from.name != name);
        if self.remove {
            return Ok(triggers);
        }
        if self.containers.is_empty() {
            return Err(failure!("you must specify --containers when setting --from-image"));
        }
        for container in &self.containers {
            if object.pod_spec().is_none_or(|spec| spec.all_containers().all(|it| it.name != container)) {
                return Err(failure!("not all container names exist: {container}"));
            }
        }
        triggers.push(ImageTrigger {
            automatic: !self.manual,
            container_names: self.containers.iter().map(Text::from).collect(),
            from: ImageSource { kind: "ImageStreamTag".into(), name, namespace: namespace.into() },
            ..ImageTrigger::default()
        });
        Ok(triggers)
    }

    fn config_with_triggers(&self, object: &Object, spec: &ConfigSpec) -> Result<ConfigSpec, Failure> {
        let on_config = self.rolls_on_change().unwrap_or(spec.has_config_trigger());
        let on_config = on_config.then_some(Trigger { kind: TriggerType::ConfigChange, image_change_params: None });
        let on_images = self.image_triggers(object, spec.image_triggers().cloned().collect())?.into_iter();
        let on_images = on_images.map(|it| Trigger { kind: TriggerType::ImageChange, image_change_params: Some(it) });
        Ok(ConfigSpec { triggers: on_config.into_iter().chain(on_images).collect(), ..spec.clone() })
    }

    /// A Deployment has no trigger for a change to its template, so the real oc pauses it instead.
    fn annotate(&self, object: &mut Object) -> Outcome {
        let Some(spec) = object.template().map(|it| it.spec.clone()) else {
            return Err(failure!("{} has no triggers", reference(object)));
        };
        let read = |it: AnnotatedTrigger| {
            let container_names = vec![it.container(&spec)?.name.clone()];
            Some(ImageTrigger { automatic: !it.paused, container_names, from: it.from, ..ImageTrigger::default() })
        };
        let start = if object.built_in_kind() == Kind::CronJob { "spec.jobTemplate.spec" } else { "spec" };
        let mut written = Vec::new();
        for trigger in
            self.image_triggers(object, object.annotated_triggers().into_iter().filter_map(read).collect())?
        {
            for name in &trigger.container_names {
                let list =
                    if spec.containers.iter().any(|it| it.name == *name) { "containers" } else { "initContainers" };
                let field_path = text!("{start}.template.spec.{list}[?(@.name==\"{name}\")].image");
                written.push(AnnotatedTrigger { from: trigger.from.clone(), field_path, paused: !trigger.automatic });
            }
        }
        object.meta.annotations.set(IMAGE_TRIGGERS, serde_json::json!(written).to_string());
        if let Some(rolls) = self.rolls_on_change() {
            object.edit_deployment(|it| it.spec_mut().paused = !rolls);
        }
        Ok(())
    }
}

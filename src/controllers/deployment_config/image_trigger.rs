//! The controller that copies images from streams into DeploymentConfigs.

use crate::{
    api::{ApiError, Id, ImageTrigger, Kind, Object, Text},
    apiserver::{Store, why},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct ImageTriggerController;

impl Controller for ImageTriggerController {
    fn name(&self) -> &'static str {
        "image-trigger-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["DeploymentConfig", "ImageStream"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let triggered = |object: &Object| {
            object.deployment_config().is_some_and(|config| config.spec.image_triggers().next().is_some())
        };
        if change.object.built_in_kind() == Kind::ImageStream {
            for config in queue.store.all(Kind::DeploymentConfig).filter(|it| triggered(it)) {
                queue.wake(config.id);
            }
        } else if triggered(change.object) && change.alters(|it| it.meta.generation) {
            queue.wake(change.object.id);
        }
    }

    /// An automatic trigger writes its stream's image to its containers, over any that was set by hand.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key).filter(|object| !object.is_paused()) else { return Ok(()) };
        let Some(config) = object.deployment_config() else { return Ok(()) };
        let (mut spec, mut source) = ((*config.spec).clone(), None);
        for trigger in spec.triggers.iter_mut().filter_map(|trigger| trigger.image_change_params.as_mut()) {
            let Some((stream, image)) = resolve(cx.store(), object, trigger).filter(|_| trigger.automatic) else {
                continue;
            };
            let pods = &mut spec.template.spec;
            let updated =
                pods.with_images(|container| trigger.container_names.contains(&container.name).then_some(image));
            if trigger.last_triggered_image != *image || updated != *pods {
                source = Some((stream, why!("the image stream tag {} points at {}", &trigger.from.name, image)));
                (trigger.last_triggered_image, *pods) = (image.clone(), updated);
            }
        }
        let Some((stream, why)) = source else { return Ok(()) };
        if cx.has_newer_goal(stream, key) {
            cx.blame(stream);
        }
        cx.put(object, why, |object| object.edit_deployment_config(|config| config.spec = spec.into())).map(drop)
    }
}

fn resolve<'a>(store: &'a Store, config: &Object, trigger: &ImageTrigger) -> Option<(Id, &'a Text)> {
    let (name, tag) = trigger.from.stream_and_tag();
    let namespace = if trigger.from.namespace.is_empty() { &config.meta.namespace } else { &trigger.from.namespace };
    let stream = store.find(Kind::ImageStream, namespace, name)?;
    Some((stream.id, stream.image_stream()?.resolve(tag)?))
}

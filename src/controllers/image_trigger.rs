//! OpenShift's controller that copies images from streams into the workloads that follow them.
//!
//! A DeploymentConfig has its triggers in its spec, and the other kinds have them in an annotation.

use crate::{
    api::{ApiError, DeploymentConfig, Id, ImageSource, Kind, Object, Text, annotation::IMAGE_TRIGGERS},
    apiserver::{Store, Why, why},
    runtime::{Change, Context, Controller, Queue},
};

const FOLLOWERS: [Kind; 5] =
    [Kind::DeploymentConfig, Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob];

#[derive(Clone)]
pub struct ImageTriggerController;

impl Controller for ImageTriggerController {
    fn name(&self) -> &'static str {
        "image-trigger-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["DeploymentConfig", "ImageStream", "Deployment", "StatefulSet", "DaemonSet", "CronJob"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let is_triggered = |object: &Object| match object.deployment_config() {
            Some(config) => config.spec.image_triggers().next().is_some(),
            None => object.meta.annotations.has(IMAGE_TRIGGERS),
        };
        if change.object.built_in_kind() == Kind::ImageStream {
            let store = queue.store;
            for follower in FOLLOWERS.into_iter().flat_map(|kind| store.all(kind)).filter(|it| is_triggered(it)) {
                queue.wake(follower.id);
            }
        } else if is_triggered(change.object) && change.alters(|it| (it.meta.generation, it.annotation(IMAGE_TRIGGERS)))
        {
            queue.wake(change.object.id);
        }
    }

    /// A trigger writes its stream's image to its containers, over any that was set by hand. A pause does not stop it.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else { return Ok(()) };
        let mut updated = Object::clone(object);
        let source = match object.deployment_config() {
            Some(config) => follow_spec(cx.store(), config, &mut updated),
            None => follow_annotation(cx.store(), &mut updated),
        };
        let Some((stream, why)) = source else { return Ok(()) };
        if cx.has_newer_goal(stream, key) {
            cx.blame(stream);
        }
        cx.put(object, why, |object| *object = updated).map(drop)
    }
}

/// Updates a DeploymentConfig. Returns the stream that changed it, if one did, and the reason.
fn follow_spec(store: &Store, config: &DeploymentConfig, object: &mut Object) -> Option<(Id, Why)> {
    let (mut spec, mut source) = ((*config.spec).clone(), None);
    for trigger in spec.triggers.iter_mut().filter_map(|trigger| trigger.image_change_params.as_mut()) {
        let Some((stream, image)) = resolve(store, object, &trigger.from).filter(|_| trigger.automatic) else {
            continue;
        };
        let pods = &mut spec.template.spec;
        let updated = pods.with_images(|container| trigger.container_names.contains(&container.name).then_some(image));
        if trigger.last_triggered_image != *image || updated != *pods {
            source = Some((stream, why!("the image stream tag {} points at {}", &trigger.from.name, image)));
            (trigger.last_triggered_image, *pods) = (image.clone(), updated);
        }
    }
    object.edit_deployment_config(|config| config.spec = spec.into());
    source
}

/// The same for the other kinds (upstream: `UpdateObjectFromImages`).
fn follow_annotation(store: &Store, object: &mut Object) -> Option<(Id, Why)> {
    let mut source = None;
    for trigger in object.annotated_triggers().into_iter().filter(|it| !it.paused) {
        let Some((stream, image)) = resolve(store, object, &trigger.from) else { continue };
        let template = object.template_mut()?;
        let Some(name) = trigger.container(&template.spec).filter(|it| it.image != *image).map(|it| it.name.clone())
        else {
            continue;
        };
        template.spec = template.spec.with_images(|container| (container.name == name).then_some(image));
        let rule = "its annotation {} follows the image stream tag {}, which points at {}";
        source = Some((stream, why!(rule, IMAGE_TRIGGERS, &trigger.from.name, image)));
    }
    source
}

/// The stream that a trigger of `follower` names, and the image of its tag.
pub fn resolve<'a>(store: &'a Store, follower: &Object, from: &ImageSource) -> Option<(Id, &'a Text)> {
    let (name, tag) = from.stream_and_tag();
    let namespace = if from.namespace.is_empty() { &follower.meta.namespace } else { &from.namespace };
    let stream = store.find(Kind::ImageStream, namespace, name)?;
    Some((stream.id, stream.image_stream()?.resolve(tag)?))
}

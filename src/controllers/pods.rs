//! Making and deleting the pods of a template, with the events that go with it (upstream: `RealPodControl`).

use super::expectations::Expectations;
use crate::{
    api::{ApiError, Body, Id, Kind, Meta, Object, Pod, Template, seconds, text, unless_gone},
    apiserver::{Deletion, Named, Why, why},
    math::rolling::slow_start,
    runtime::{Change, Context, Queue},
};

/// A pod of `owner`. The server generates its name.
pub fn from_template(owner: &Object, template: &Template) -> Object {
    let meta = Meta {
        generate_name: text!("{}-", owner.meta.name),
        labels: template.metadata.labels.clone(),
        annotations: template.metadata.annotations.clone(),
        owner_references: vec![owner.as_controller()].into(),
        ..Meta::named(&owner.meta.namespace, "")
    };
    Object::new(meta, Body::Pod(Pod::new(template.spec.clone())))
}

/// Creates `count` pods in batches of 1, 2, 4, …, and stops after a batch in which one was refused.
pub fn create(
    cx: &mut Context,
    expectations: &mut Expectations,
    owner: Id,
    count: i64,
    mut next: impl FnMut() -> (Object, Why),
) -> Result<(), ApiError> {
    for batch in slow_start(count) {
        let mut result = Ok(());
        for _ in 0..batch {
            let (pod, why) = next();
            match cx.post(pod, why) {
                Ok(pod) => {
                    expectations.expect_creation(owner);
                    cx.event(owner, "SuccessfulCreate", why!("Created pod: {}", Named(pod.id)));
                }
                Err(error) => {
                    cx.warn(owner, "FailedCreate", why!("Error creating: {}", error.to_string()));
                    cx.waits(why!("the API server refuses its pods: {}", &error));
                    result = result.and(Err(error));
                }
            }
        }
        result?;
    }
    Ok(())
}

pub fn delete(cx: &mut Context, expectations: &mut Expectations, owner: Id, pod: Id, why: Why) -> Result<(), ApiError> {
    match unless_gone(cx.remove(pod, Deletion::default(), why)) {
        Ok(None) => {}
        Ok(Some(_)) => {
            expectations.expect_deletion(owner, pod);
            cx.event(owner, "SuccessfulDelete", why!("Deleted pod: {}", Named(pod)));
        }
        Err(error) => {
            cx.warn(owner, "FailedDelete", why!("Error deleting: {}", error.to_string()));
            return Err(error);
        }
    }
    Ok(())
}

/// If a pod has just turned ready, wakes its controller of this kind a second after it will be available.
pub fn wake_when_available(change: &Change, queue: &mut Queue, kind: Kind) {
    let is_ready = |object: &Object| object.pod().is_some_and(|pod| pod.status.ready);
    if is_ready(change.object)
        && change.before.is_some_and(|before| !is_ready(before))
        && let Some(owner) = queue.store.controller_of(change.object)
        && owner.built_in_kind() == kind
        && owner.min_ready_seconds() > 0
    {
        queue.wake_after(owner.id, seconds(owner.min_ready_seconds() + 1));
    }
}

//! The namespace controller. Deleting a namespace only marks it: this deletes what is in it, and then lets it go.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use rustc_hash::FxHashSet;

use crate::{
    api::{ApiError, Id, Object, seconds, unless_gone},
    apiserver::{Deletion, NAMESPACE_FINALIZER, Propagation, why},
    runtime::{Change, Context, Controller, Queue},
};

/// It waits this long, so that every API server has heard of the deletion (upstream: `namespaceDeletionGracePeriod`).
const DELAY: Duration = Duration::from_secs(5);

/// How many seconds it expects a finalizer to take.
const FINALIZER_ESTIMATE: i64 = 15;

/// Conditions that say that it could not do its work, each with the reason and the message for when it could.
const FAILURES: [[&str; 3]; 3] = [
    ["NamespaceDeletionDiscoveryFailure", "ResourcesDiscovered", "All resources successfully discovered"],
    ["NamespaceDeletionGroupVersionParsingFailure", "ParsedGroupVersions", "All legacy kube types successfully parsed"],
    [
        "NamespaceDeletionContentFailure",
        "ContentDeleted",
        "All content successfully deleted, may be waiting on finalization",
    ],
];

#[derive(Clone, Default)]
pub struct Namespaces {
    /// Those in which it has found something to wait for.
    had_content: FxHashSet<Id>,
}

impl Controller for Namespaces {
    fn name(&self) -> &'static str {
        "namespace-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Namespace"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if change.removed {
            self.had_content.remove(&change.object.id);
        } else if change.object.meta.is_deleting() && change.object.is_namespace() {
            queue.wake_after(change.object.id, DELAY);
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let is_ours = |it: &&Arc<Object>| it.namespace_finalizers().iter().any(|it| it == NAMESPACE_FINALIZER);
        let Some(namespace) = cx.server().store().get(key).filter(is_ours).cloned() else { return Ok(()) };
        for object in contents(cx, &namespace).into_iter().filter(|it| !it.meta.is_deleting()) {
            let deletion = Deletion { propagation: Some(Propagation::Background), grace: None };
            unless_gone(cx.remove(object.id, deletion, why!("{} is being deleted", key)))?;
        }
        let left = contents(cx, &namespace);
        if let Some(first) = left.first() {
            self.had_content.insert(key);
            cx.waits(why!("it stays Terminating until everything in it has gone, and {} is still there", first.id));
            look_again(cx, &left);
        }
        if self.is_held_outside_dump(cx, &namespace) {
            cx.waits(why!("its status says that it waits for something that the dump does not hold"));
            return Ok(());
        }
        let written = if left.is_empty() {
            let others = namespace.namespace_finalizers().iter().filter(|it| *it != NAMESPACE_FINALIZER).cloned();
            cx.put(&namespace, why!("nothing is left in it"), |it| it.set_namespace_finalizers(others.collect()))
        } else {
            report(cx, &namespace, &left)
        };
        unless_gone(written).map(drop)
    }
}

impl Namespaces {
    /// A real namespace may be stuck on an API that is down, or on objects that were not dumped.
    fn is_held_outside_dump(&self, cx: &Context, namespace: &Object) -> bool {
        let conditions = namespace.untyped("status")["conditions"].as_array().into_iter().flatten();
        let is_failure = |name: &str| FAILURES.iter().any(|[failure, ..]| *failure == name);
        let mut holding = conditions.filter(|it| it["status"] == "True").filter_map(|it| it["type"].as_str());
        cx.server().is_from_dump(namespace.id)
            && holding.any(|name| is_failure(name) || !self.had_content.contains(&namespace.id))
    }
}

/// It lists from the server, and keeps no cache of what is in namespaces.
fn contents(cx: &Context, namespace: &Object) -> Vec<Arc<Object>> {
    cx.server().store().everything().filter(|it| it.namespace() == namespace.name()).cloned().collect()
}

/// It looks again after a little over half of the longest grace period, which is why a namespace outlives its pods.
fn look_again(cx: &mut Context, left: &[Arc<Object>]) {
    let running = left.iter().filter_map(|it| it.pod()).filter(|pod| !pod.is_finished());
    let estimate = running.map(|pod| pod.spec.grace).max().filter(|&grace| grace > 0).unwrap_or(FINALIZER_ESTIMATE);
    let (delay, now) = (seconds(estimate / 2 + 1), cx.now());
    if left.iter().any(|it| it.meta.deletion_timestamp >= Some(now.stored())) {
        cx.requeue_after(delay);
    } else {
        cx.requeue_periodically(delay);
    }
}

/// Says in the namespace's conditions what is left, and which finalizers hold that.
fn report(cx: &mut Context, namespace: &Object, left: &[Arc<Object>]) -> Result<Arc<Object>, ApiError> {
    let (mut resources, mut finalizers) = (BTreeMap::<String, u32>::new(), BTreeMap::<&str, u32>::new());
    for object in left {
        let name = cx.server().registry().resource_name(object);
        *resources.entry(if name.contains('.') { name } else { name + "." }).or_default() += 1;
        for finalizer in object.meta.finalizers.iter() {
            *finalizers.entry(finalizer).or_default() += 1;
        }
    }
    let resources: Vec<_> =
        resources.iter().map(|(name, count)| format!("{name} has {count} resource instances")).collect();
    let finalizers: Vec<_> =
        finalizers.iter().map(|(name, count)| format!("{name} in {count} resource instances")).collect();
    let now = cx.now();
    cx.put_status(namespace, why!("{} objects are left in it", left.len()), |namespace| {
        for [name, reason, message] in FAILURES {
            namespace.set_untyped_condition(name, false, reason, message, now);
        }
        let message = format!("Some resources are remaining: {}", resources.join(", "));
        namespace.set_untyped_condition("NamespaceContentRemaining", true, "SomeResourcesRemain", &message, now);
        let (reason, message) = match finalizers.join(", ").as_str() {
            "" => ("ContentHasNoFinalizers", "All content-preserving finalizers finished".into()),
            list => ("SomeFinalizersRemain", format!("Some content in the namespace has finalizers remaining: {list}")),
        };
        namespace.set_untyped_condition("NamespaceFinalizersRemaining", !finalizers.is_empty(), reason, &message, now);
    })
}

//! Attaching volumes to nodes, and keeping a claim while a pod uses it.
//!
//! ReadWriteOnce means one *node*. The scheduler does not know that, so a pod can be bound where its volume cannot go.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{
        AccessMode, ApiError, Body, Id, Kind, Object, Pod, PodSpec, Text, Time, annotation::CLAIM_PROTECTION, text,
        unless_gone,
    },
    apiserver::{Store, Tag, why},
    environment::Environment,
    runtime::{Change, Context, Controller, Queue},
};

/// How long a dead node is given to unmount a volume that no pod wants there any more.
const FORCE_DETACH: Duration = Duration::from_secs(360);

/// Upstream: the attach/detach controller's `reconciler`, and the PVC protection controller.
#[derive(Clone)]
pub struct Volumes {
    environment: Arc<Environment>,
    usage: BTreeMap<Volume, Usage>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Volume {
    Claim { namespace: Text, name: Text },
    Disk(Text),
}

#[derive(Clone, Default)]
struct Usage {
    /// By the name of the node.
    attachments: BTreeMap<Text, Attachment>,
    /// The pods that wait for the volume to be detached from another node.
    waiting: BTreeSet<Id>,
}

#[derive(Clone, Default)]
struct Attachment {
    pods: BTreeSet<Id>,
    ready_at: Time,
    /// When the last pod left.
    unwanted_since: Time,
    /// Picked from its range when it is first needed.
    detach_in: Option<Duration>,
}

impl Controller for Volumes {
    fn name(&self) -> &'static str {
        "attachdetach-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Pod", "PersistentVolumeClaim", "Node"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        match &change.object.body {
            Body::Pod(pod) if pod.is_scheduled() && pod.spec.needs_attachment() => self.observe_pod(change, pod, queue),
            Body::PersistentVolumeClaim(_) if change.object.meta.is_deleting() => queue.wake(change.object.id),
            Body::Node(_) => {
                for &pod in self.usage.values().flat_map(|usage| &usage.waiting) {
                    queue.wake(pod);
                }
            }
            _ => {}
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key) else { return Ok(()) };
        match object.pod() {
            Some(pod) if object.is_active_pod() && !pod.status.attached => self.attach_all(cx, object, pod),
            Some(_) => Ok(()),
            None => lift_protection(cx, object),
        }
    }
}

impl Volumes {
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self { environment: environment.clone(), usage: BTreeMap::new() }
    }

    fn observe_pod(&mut self, change: &Change, pod: &Pod, queue: &mut Queue) {
        let object = change.object;
        let over = change.removed || pod.is_finished();
        if !over && !pod.status.attached {
            return queue.wake(object.id);
        }
        for volume in volumes(object, pod) {
            let claim = volume.claim(queue.store).filter(|claim| change.removed && claim.meta.is_deleting());
            if let Some(claim) = claim {
                queue.wake(claim.id);
            }
            let usage = self.usage.entry(volume).or_default();
            usage.waiting.remove(&object.id);
            if !over {
                usage.attachments.entry(pod.node.clone()).or_default().pods.insert(object.id);
            } else if let Some(attachment) = usage.attachments.get_mut(&pod.node)
                && attachment.pods.remove(&object.id)
            {
                attachment.unwanted_since = queue.now;
                for &pod in &usage.waiting {
                    queue.wake(pod);
                }
            }
        }
    }

    fn attach_all(&mut self, cx: &mut Context, object: &Object, pod: &Pod) -> Result<(), ApiError> {
        // If one volume is blocked, the pod's later volumes are not attached. So two pods cannot deadlock on two volumes.
        let mut ready_at = cx.now();
        for volume in volumes(object, pod) {
            let Some(attached_at) = self.attach(cx, object, pod, &volume) else { return Ok(()) };
            ready_at = ready_at.max(attached_at);
        }
        if ready_at > cx.now() {
            cx.waits(why!("its volumes are being attached to node/{}", &pod.node).tagged(Tag::VolumeAttachment));
            cx.requeue_at(ready_at);
            return Ok(());
        }
        unless_gone(cx.patch(object.id, why!("its volumes are attached to node/{}", &pod.node), |it| {
            it.edit_pod(|pod| (pod.status.attached, pod.status.given) = (true, None));
        }))?;
        for volume in volumes(object, pod) {
            let message = why!("AttachVolume.Attach succeeded for volume \"{}\"", &volume.name(cx.store()));
            cx.event(object.id, "SuccessfulAttachVolume", message);
        }
        Ok(())
    }

    /// When a volume will be attached to the pod's node. `None` if another node still has it.
    fn attach(&mut self, cx: &mut Context, object: &Object, pod: &Pod, volume: &Volume) -> Option<Time> {
        let (now, environment, exclusive) = (cx.now(), &self.environment, volume.is_exclusive(cx.store(), &pod.spec));
        let usage = self.usage.entry(volume.clone()).or_default();
        let mut lingers =
            |node: &Text, it: &mut Attachment| !it.pods.is_empty() || it.detached_at(cx, node, environment) > now;
        if exclusive {
            usage.attachments.retain(lingers);
        } else if usage.attachments.get_mut(&pod.node).is_some_and(|own| !lingers(&pod.node, own)) {
            usage.attachments.remove(&pod.node);
        }
        if exclusive && let Some((node, rival)) = usage.attachments.iter_mut().find(|(node, _)| **node != pod.node) {
            if usage.waiting.insert(object.id) {
                warn_of_multi_attach(cx, object.id, volume, rival);
            }
            if let Some(&holder) = rival.pods.first() {
                let rule = "{} can attach to only one node; {} holds it on node/{}, and this pod is on node/{}";
                cx.waits(why!(rule, &volume.path(), holder, node, &pod.node).tagged(Tag::VolumeAttachment));
            } else {
                cx.waits(why!("{} is still attached to node/{}", &volume.path(), node).tagged(Tag::VolumeAttachment));
                let detached_at = rival.detached_at(cx, node, environment);
                cx.requeue_at(detached_at);
            }
            return None;
        }
        usage.waiting.remove(&object.id);
        let attachment = usage.attachments.entry(pod.node.clone());
        let attachment = attachment
            .or_insert_with(|| Attachment { ready_at: now + cx.draw(environment.attach_in), ..Default::default() });
        attachment.pods.insert(object.id);
        Some(attachment.ready_at)
    }
}

impl Attachment {
    /// When a volume that no pod uses will be detached from its node.
    fn detached_at(&mut self, cx: &mut Context, node: &str, environment: &Environment) -> Time {
        let node = cx.store().find(Kind::Node, "", node).and_then(|it| it.node());
        let lets_go = node.is_some_and(|it| it.is_up() || it.is_out_of_service());
        let unmounted = if lets_go { self.unwanted_since } else { self.unwanted_since + FORCE_DETACH };
        unmounted + *self.detach_in.get_or_insert_with(|| cx.draw(environment.detach_in))
    }
}

impl Volume {
    fn claim<'a>(&self, store: &'a Store) -> Option<&'a Arc<Object>> {
        let Self::Claim { namespace, name } = self else { return None };
        store.find(Kind::PersistentVolumeClaim, namespace, name)
    }

    fn path(&self) -> Text {
        match self {
            Self::Claim { name, .. } => text!("pvc/{name}"),
            Self::Disk(name) => text!("disk {name}"),
        }
    }

    /// Its name in Events. For a claim, that is the name of its PersistentVolume.
    fn name(&self, store: &Store) -> Text {
        let (Self::Claim { name, .. } | Self::Disk(name)) = self;
        match self.claim(store).and_then(|it| Some((it.meta.uid, &it.claim()?.spec.volume_name))) {
            Some((uid, bound)) if bound.is_empty() => text!("pvc-{uid}"),
            Some((_, bound)) => bound.clone(),
            None => name.clone(),
        }
    }

    /// The access modes that count are those of the PersistentVolume, if there is one.
    fn is_exclusive(&self, store: &Store, spec: &PodSpec) -> bool {
        if let Self::Disk(name) = self {
            return spec.inline_disks().any(|(disk, shared)| disk == name && !shared);
        }
        let Some(claim) = self.claim(store).and_then(|it| it.claim()) else { return false };
        match store.find(Kind::PersistentVolume, "", &claim.spec.volume_name).and_then(|it| it.volume()) {
            Some(volume) => {
                let shared = |mode| volume.spec.access_modes.contains(&mode);
                !shared(AccessMode::ReadWriteMany) && !shared(AccessMode::ReadOnlyMany)
            }
            None => claim.spec.is_exclusive(),
        }
    }
}

/// A pod's volumes, in an order that is the same for every pod.
fn volumes(object: &Object, pod: &Pod) -> BTreeSet<Volume> {
    let claims =
        pod.spec.claims().map(|name| Volume::Claim { namespace: object.meta.namespace.clone(), name: name.into() });
    claims.chain(pod.spec.inline_disks().map(|(disk, _)| Volume::Disk(disk.into()))).collect()
}

fn warn_of_multi_attach(cx: &mut Context, pod: Id, volume: &Volume, rival: &Attachment) {
    let store = cx.store();
    let users: Vec<&str> = rival.pods.iter().filter_map(|&id| store.get(id)).map(|it| it.name()).collect();
    let ending = match users[..] {
        [] => "exclusively attached to one node and can't be attached to another".into(),
        _ => format!("used by pod(s) {}", users.join(", ")),
    };
    let message = why!("Multi-Attach error for volume \"{}\" Volume is already {}", &volume.name(store), ending);
    cx.warn(pod, "FailedAttachVolume", message);
}

/// A deleted claim stays while any scheduled pod names it, even a finished one.
fn lift_protection(cx: &mut Context, claim: &Object) -> Result<(), ApiError> {
    if !claim.meta.has_finalizer(CLAIM_PROTECTION) {
        return Ok(());
    }
    let uses = |pod: &Pod| pod.is_scheduled() && pod.spec.claims().any(|name| name == claim.name());
    let mut pods = cx.store().all(Kind::Pod).filter(|it| it.meta.namespace == claim.meta.namespace);
    if let Some(user) = pods.find(|it| it.pod().is_some_and(uses)) {
        cx.waits(why!("it is being deleted, but stays while {} uses it", user.id));
        return Ok(());
    }
    let why = why!("it is being deleted, and no pod uses it");
    unless_gone(cx.patch(claim.id, why, |it| it.meta.set_finalizer(CLAIM_PROTECTION, false))).map(drop)
}

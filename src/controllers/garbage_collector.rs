//! The garbage collector. It deletes objects whose owners are gone, and carries out orphan and foreground deletion.

use crate::{
    api::{
        ApiError, Id, Object, OwnerRef,
        annotation::{FOREGROUND, ORPHAN},
        unless_gone,
    },
    apiserver::{Deletion, Propagation, why},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct GarbageCollector;

fn is_held_by(object: &Object, finalizer: &str) -> bool {
    object.meta.is_deleting() && object.meta.has_finalizer(finalizer)
}

impl Controller for GarbageCollector {
    fn name(&self) -> &'static str {
        "garbage-collector"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["*"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let (object, store) = (change.object, queue.store);
        let newly = |finalizer| is_held_by(object, finalizer) && change.alters(|it| is_held_by(it, finalizer));
        if change.removed || newly(FOREGROUND) {
            for dependent in store.dependents(object.id) {
                queue.wake(dependent.id);
            }
        }
        if newly(FOREGROUND) || newly(ORPHAN) {
            queue.wake(object.id);
        }
        if change.removed
            || change.before.is_none_or(|before| before.meta.owner_references != object.meta.owner_references)
        {
            for owner in change.before.into_iter().chain([object]).flat_map(|it| it.meta.owner_references.iter()) {
                match owner.id.and_then(|id| store.get(id)) {
                    Some(owner) if is_held_by(owner, FOREGROUND) => {
                        queue.wake(object.id);
                        queue.wake(owner.id);
                    }
                    None if !change.removed => queue.wake(object.id),
                    _ => {}
                }
            }
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        match cx.store().get(key) {
            Some(owner) if is_held_by(owner, ORPHAN) => orphan_dependents(cx, owner),
            Some(owner) if is_held_by(owner, FOREGROUND) => finish_foreground(cx, owner),
            Some(object) if !object.meta.is_deleting() => collect(cx, key),
            _ => Ok(()),
        }
    }
}

fn orphan_dependents(cx: &mut Context, owner: &Object) -> Result<(), ApiError> {
    for dependent in cx.store().dependents(owner.id) {
        let why = why!("{} was deleted with --cascade=orphan, so only the owner reference is removed", owner.id);
        unless_gone(cx.patch(dependent.id, why, |it| it.meta.retain_owners(|it| it.uid != owner.meta.uid)))?;
    }
    unless_gone(
        cx.patch(owner.id, why!("its dependents have been orphaned"), |it| it.meta.set_finalizer(ORPHAN, false)),
    )
    .map(drop)
}

fn finish_foreground(cx: &mut Context, owner: &Object) -> Result<(), ApiError> {
    let blocks = |it: &OwnerRef| it.uid == owner.meta.uid && it.block_owner_deletion;
    if let Some(blocker) =
        cx.store().dependents(owner.id).find(|dependent| dependent.meta.owner_references.iter().any(blocks))
    {
        cx.waits(why!("it is being deleted in the foreground, so it stays until {} is gone", blocker.id));
        return Ok(());
    }
    let why = why!("it was deleted in the foreground, and its last dependent is gone");
    unless_gone(cx.patch(owner.id, why, |it| it.meta.set_finalizer(FOREGROUND, false))).map(drop)
}

/// Deletes an object that has no living owner. It asks the server, not its cache (upstream: `attemptToDeleteItem`).
fn collect(cx: &mut Context, id: Id) -> Result<(), ApiError> {
    let server = cx.server();
    let Some(object) = server.store().get(id).cloned() else { return Ok(()) };
    let stored = |owner: &OwnerRef| server.store().get(owner.id?);
    let lives = |owner: &&OwnerRef| stored(owner).map_or(server.is_unseen(owner.uid), |it| !is_held_by(it, FOREGROUND));
    let (living, lost): (Vec<&OwnerRef>, Vec<&OwnerRef>) = object.meta.owner_references.iter().partition(lives);
    let Some(&first) = lost.first() else { return Ok(()) };
    let waiting = lost.iter().any(|owner| stored(owner).is_some());
    let why = match first.id {
        Some(owner) if stored(first).is_some() => why!("its owner {} is being deleted in the foreground", owner),
        Some(owner) => why!("its owner {} is gone", owner),
        None => why!("its owner {}/{} does not exist with that uid", first.kind.to_lowercase(), &first.name),
    };
    if let Some(owner) = first.id {
        cx.blame(owner);
    }
    let written = if living.is_empty() {
        let propagation = (waiting && cx.store().dependents(id).next().is_some()).then_some(Propagation::Foreground);
        cx.remove(id, Deletion { propagation, grace: None }, why)
    } else {
        cx.patch(id, why, |it| it.meta.retain_owners(|owner| living.contains(&owner)))
    };
    unless_gone(written).map(drop)
}

//! Adopting what matches a selector, and releasing what no longer does (upstream: `ControllerRefManager`).

use std::sync::Arc;

use crate::{
    api::{ApiError, Kind, Object, StatusReason, unless_gone},
    apiserver::why,
    runtime::{Change, Context, Queue},
};

/// The objects of one kind that `owner` controls, after adoptions and releases.
pub fn claim(cx: &mut Context, owner: &Object, kind: Kind) -> Result<Vec<Arc<Object>>, ApiError> {
    claim_where(cx, owner, kind, |object| owner.selects(object))
}

/// Like [`claim`], but `matches` decides instead of the owner's selector.
pub fn claim_where(
    cx: &mut Context,
    owner: &Object,
    kind: Kind,
    matches: impl Fn(&Object) -> bool,
) -> Result<Vec<Arc<Object>>, ApiError> {
    let store = cx.store();
    let mut claimed = Vec::new();
    for object in store.controlled(owner.id, kind) {
        if matches(object) {
            claimed.push(object.clone());
        } else if !owner.meta.is_deleting() {
            blame_later_change(cx, owner, object);
            let why = why!("its labels no longer match the selector of {}", owner.id);
            unless_gone(cx.patch(object.id, why, |it| it.meta.retain_owners(|it| it.uid != owner.meta.uid)))?;
        }
    }
    for orphan in store.orphans(kind).filter(|it| !it.meta.is_deleting() && !owner.meta.is_deleting() && matches(it)) {
        // The cache may be stale, so ask the server whether the owner still exists and the orphan is still free.
        let store = cx.server().store();
        let taken = store.get(orphan.id).and_then(|it| it.meta.controller()).is_some_and(|it| it.uid != owner.meta.uid);
        if taken || store.get(owner.id).is_none_or(|owner| owner.meta.is_deleting()) {
            return Err(ApiError::new(StatusReason::Conflict, format!("can't adopt {}", orphan.path())));
        }
        blame_later_change(cx, owner, orphan);
        let adopted =
            cx.patch(orphan.id, why!("it has no controller, and matches the selector of {}", owner.id), |it| {
                let others = it.meta.owner_references.iter().filter(|other| other.uid != owner.meta.uid).cloned();
                it.meta.owner_references = others.chain([owner.as_controller()]).collect();
            });
        claimed.extend(unless_gone(adopted)?);
    }
    cx.blame_key();
    Ok(claimed)
}

fn blame_later_change(cx: &mut Context, owner: &Object, dependent: &Object) {
    cx.blame(if cx.has_newer_goal(dependent.id, owner.id) { dependent.id } else { owner.id });
}

/// If the change is to an object with no controller, the objects of a kind that might adopt it.
pub fn possible_adopters<'a>(
    change: &'a Change,
    queue: &Queue<'a>,
    kind: Kind,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    let object = change.object;
    let is_adoptable = object.meta.controller().is_none()
        && !change.removed
        && (change.alters(|it| &it.meta.labels) || change.alters(|it| &it.meta.owner_references));
    is_adoptable.then(|| queue.store.all(kind).filter(|owner| owner.selects(object))).into_iter().flatten()
}

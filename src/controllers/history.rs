//! The stored templates of a StatefulSet or DaemonSet (upstream: `controller_history.go`).

use std::sync::Arc;

use super::claiming::claim;
use crate::{
    api::{
        ApiError, Body, ControllerRevision, Kind, Meta, Object, RevisionData, RevisionSpec, Template, Text,
        annotation::REVISION_HASH, text, unless_gone,
    },
    apiserver::{Deletion, why},
    runtime::Context,
};

pub struct History {
    /// The revision that holds the owner's template.
    pub newest: Arc<Object>,
    /// The others, the lowest number first.
    older: Vec<Arc<Object>>,
}

impl History {
    /// Finds or makes the revision of the owner's template. Returning to a stored template renumbers it.
    ///
    /// A dump may hold pods and no revisions. Then `known_hash` says what the real cluster calls this template.
    pub fn sync(
        cx: &mut Context,
        owner: &Object,
        template: &Template,
        known_hash: impl FnOnce() -> Option<Text>,
    ) -> Result<Self, ApiError> {
        let mut older = claim(cx, owner, Kind::ControllerRevision)?;
        older.sort_by_key(|it| (number(it), it.meta.created));
        let stored = older.iter().rposition(|it| template_of(it) == Some(template)).map(|at| older.remove(at));
        let next = older.last().map_or(0, |it| number(it)).saturating_add(1);
        cx.blame_template();
        let newest = match stored {
            Some(stored) if number(&stored) >= next => stored,
            Some(stored) => {
                let why =
                    why!("{} returned to revision {}, which is renumbered to {}", owner.id, number(&stored), next);
                cx.put(&stored, why, |it| it.edit_revision(|revision| revision.revision = next))?
            }
            None => store(cx, owner, template, next, older.is_empty().then(known_hash).flatten())?,
        };
        cx.blame_key();
        Ok(Self { newest, older })
    }

    pub fn template_named(&self, name: &str) -> Option<&Template> {
        self.older.iter().chain([&self.newest]).find(|it| it.name() == name).and_then(|it| template_of(it))
    }

    /// The revisions other than the newest, the lowest number first.
    pub fn older(&self) -> &[Arc<Object>] {
        &self.older
    }
}

/// Deletes revisions that `owner` no longer keeps.
pub fn prune<'a>(
    cx: &mut Context,
    owner: &Object,
    limit: i64,
    revisions: impl IntoIterator<Item = &'a Arc<Object>>,
) -> Result<(), ApiError> {
    for revision in revisions {
        let why = why!("no pod uses it, and the revisionHistoryLimit of {} is {}", owner.id, limit);
        unless_gone(cx.remove(revision.id, Deletion::default(), why))?;
    }
    Ok(())
}

/// The hash at the end of a revision's name.
pub fn hash_of(revision: &Object) -> &str {
    revision.name().rsplit('-').next().unwrap_or_default()
}

/// What a pod's `controller-revision-hash` label says: a DaemonSet puts the hash there, a StatefulSet the whole name.
pub fn label_of(pod: &Object) -> &str {
    pod.meta.labels.get(REVISION_HASH).unwrap_or_default()
}

fn number(revision: &Object) -> i64 {
    revision.revision().map_or(0, |it| it.revision)
}

fn template_of(revision: &Object) -> Option<&Template> {
    Some(&revision.revision()?.data.spec.template)
}

fn store(
    cx: &mut Context,
    owner: &Object,
    template: &Template,
    revision: i64,
    mut known_hash: Option<Text>,
) -> Result<Arc<Object>, ApiError> {
    let label = if owner.built_in_kind() == Kind::DaemonSet { REVISION_HASH } else { "controller.kubernetes.io/hash" };
    let mut collisions = 0;
    let (name, hash) = loop {
        let hash = known_hash.take().unwrap_or_else(|| template.hash(collisions));
        let name = text!("{}-{hash}", owner.name());
        match cx.server().store().find(Kind::ControllerRevision, &owner.meta.namespace, &name) {
            // An earlier sync created it, and the cache does not show it yet.
            Some(existing) if template_of(existing) == Some(template) => return Ok(existing.clone()),
            Some(_) => collisions += 1,
            None => break (name, hash),
        }
    };
    let meta = Meta {
        labels: template.metadata.labels.with(label, hash),
        annotations: owner.meta.annotations.clone(),
        owner_references: vec![owner.as_controller()].into(),
        ..Meta::named(&owner.meta.namespace, name)
    };
    let data = Arc::new(RevisionData { spec: RevisionSpec { template: template.clone() } });
    let object = Object::new(meta, Body::ControllerRevision(ControllerRevision { revision, data }));
    cx.post(object, why!("{} has a new template, which becomes revision {}", owner.id, revision))
}

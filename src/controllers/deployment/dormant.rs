//! Leaving empty old ReplicaSets out of a sync, so that a long history does not slow each one down.
//!
//! History is pruned only when a rollout completes. Rollouts that never do pile up ReplicaSets, as in a real cluster.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::revision::revision;
use crate::{
    api::{Id, Object, Template, Text, annotation::TEMPLATE_HASH},
    apiserver::{IdSet, Store},
    runtime::Change,
};

/// With no more sets than this, a sync looks at them all.
pub const FEW: usize = 16;

/// One Deployment's sets, in two groups. It is dropped at any change that might make a dormant set matter.
#[derive(Clone, Default)]
pub struct SetIndex {
    awake: IdSet,
    dormant: IdSet,
    /// The hashes of the dormant sets' templates. A rollback to one of them wakes them all.
    templates: FxHashSet<Text>,
}

fn hash(template: &Template) -> Text {
    let mut plain = template.clone();
    plain.metadata.labels.remove(TEMPLATE_HASH);
    plain.hash(0)
}

fn is_empty(store: &Store, object: &Object) -> bool {
    let is_idle = object.replica_set().is_some_and(|set| {
        let counts = [set.spec.replicas, set.status.replicas, set.status.ready_replicas, set.status.available_replicas];
        counts == [0; 4] && set.status.conditions.get("ReplicaFailure").is_none()
    });
    is_idle && store.dependents(object.id).next().is_none()
}

impl SetIndex {
    /// The sets that a sync needs, unless the Deployment's template is that of a dormant one.
    pub fn awake(&self, store: &Store, template: &Template) -> Option<Vec<Arc<Object>>> {
        let sets = self.awake.iter().filter_map(|id| store.get(id).cloned());
        (!self.templates.contains(&hash(template))).then(|| sets.collect())
    }

    pub fn len(&self) -> usize {
        self.awake.len() + self.dormant.len()
    }

    pub fn has_dormant(&self, set: Id) -> bool {
        self.dormant.contains(set)
    }

    /// Takes in a change to one of the sets. Returns false if the index no longer holds.
    pub fn follow(&mut self, change: &Change) -> bool {
        let set = change.object;
        self.awake.insert(set.id);
        let is_same_member = |before: &Object| {
            (&before.meta.labels, before.meta.controller_id()) == (&set.meta.labels, set.meta.controller_id())
                && revision(before) <= revision(set)
        };
        !change.removed && !self.has_dormant(set.id) && change.before.is_none_or(is_same_member)
    }

    /// Puts to sleep what it can of `sets`, which are all that are awake, oldest first.
    ///
    /// The youngest stays awake, since a scale-up from zero may go to it. So do the two highest revisions, from which
    /// the next one is counted.
    pub fn settle(&mut self, store: &Store, sets: &[Arc<Object>], template: &Template) {
        let mut revisions: Vec<i64> = sets.iter().map(|set| revision(set)).collect();
        revisions.sort_unstable();
        let second_highest = revisions.iter().rev().nth(1).copied().unwrap_or(0);
        for (index, set) in sets.iter().enumerate() {
            let is_past = index + 1 < sets.len() && revision(set) < second_highest;
            match set.template().filter(|own| is_past && is_empty(store, set) && !own.same_as(template)) {
                Some(own) => {
                    self.awake.remove(set.id);
                    self.dormant.insert(set.id);
                    self.templates.insert(hash(own));
                }
                None => self.awake.insert(set.id),
            }
        }
    }
}

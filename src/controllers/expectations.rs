//! What a controller has asked for and not yet seen. Without this, a stale cache makes it ask twice.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    api::{Id, Time},
    runtime::Change,
};

/// Upstream: `UIDTrackingControllerExpectations`.
#[derive(Clone, Debug, Default)]
pub struct Expectations(FxHashMap<Id, Expected>);

#[derive(Clone, Debug, Default)]
struct Expected {
    creations: i64,
    deletions: FxHashSet<Id>,
    since: Time,
}

/// Expectations expire after this long (upstream: `ExpectationsTimeout`). Expiry does not trigger a sync.
const TIMEOUT: Duration = Duration::from_secs(300);

impl Expectations {
    pub fn are_met(&self, owner: Id, now: Time) -> bool {
        self.0.get(&owner).is_none_or(|it| it.creations <= 0 && it.deletions.is_empty() || now - it.since > TIMEOUT)
    }

    /// Starts a new round of requests.
    pub fn reset(&mut self, owner: Id, now: Time) {
        let expected = self.0.entry(owner).or_default();
        (expected.creations, expected.since) = (0, now);
        expected.deletions.clear();
    }

    pub fn expect_creation(&mut self, owner: Id) {
        self.0.entry(owner).or_default().creations += 1;
    }

    pub fn expect_deletion(&mut self, owner: Id, pod: Id) {
        self.0.entry(owner).or_default().deletions.insert(pod);
    }

    /// Records that the cache shows a pod's creation or deletion. A deletion counts as seen once the pod is terminating.
    pub fn observe(&mut self, change: &Change) {
        let object = change.object;
        if object.pod().is_none() {
            if change.removed {
                self.0.remove(&object.id);
            }
            return;
        }
        let Some(expected) = object.meta.controller_id().and_then(|owner| self.0.get_mut(&owner)) else { return };
        if change.before.is_none() {
            expected.creations -= 1;
        }
        if change.removed || object.meta.is_deleting() {
            expected.deletions.remove(&object.id);
        }
    }
}

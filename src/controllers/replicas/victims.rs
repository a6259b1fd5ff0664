//! The order in which a set deletes its pods (upstream: `ActivePodsWithRanks.Less`).
//!
//! Upstream's comparison is not a total order: pods that became ready in the very same second go on to be
//! compared by restarts and creation time, while their neighbours stop at the uid. Here all of them stop there.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Object, Phase, Time, Uid, annotation::DELETION_COST},
    apiserver::Store,
};

/// The pod with the lower rank is deleted first. The fields are the rules, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    scheduled: bool,
    phase: Phase,
    ready: bool,
    cost: i64,
    /// How many active pods of the same Deployment or DeploymentConfig are on its node.
    pub colocated: Reverse<i64>,
    restarts: Reverse<u32>,
    /// How long it has been ready, or else has existed, on a logarithmic scale.
    age: u32,
    uid: Uid,
    pub pod: Id,
    /// When that age began. It decides nothing.
    since: Time,
}

impl Rank {
    /// A pod's rank, and the time at which its age will change that rank.
    pub fn of(object: &Object, colocated: i64, now: Time) -> Option<(Self, Time)> {
        let pod = object.pod().filter(|_| object.is_active_pod())?;
        let since = if pod.status.ready { pod.status.ready_since } else { object.meta.created };
        let age = (now - since).as_nanos().checked_ilog2().map_or(0, |power| power + 1);
        let rank = Self {
            scheduled: pod.is_scheduled(),
            phase: pod.status.phase,
            ready: pod.status.ready,
            cost: object.meta.annotations.number(DELETION_COST).unwrap_or(0),
            colocated: Reverse(colocated),
            restarts: Reverse(if pod.status.ready { 0 } else { pod.most_restarts() }),
            age,
            uid: object.meta.uid,
            pod: object.id,
            since,
        };
        Some((rank, since + Duration::from_millis((1_u128 << age).div_ceil(1_000_000) as u64)))
    }

    /// The rule by which this pod is deleted before the other, and whether that was only a tie-break.
    pub fn loses_to(&self, survivor: &Self) -> (&'static str, bool) {
        let rule = match () {
            () if self.scheduled != survivor.scheduled => "pods with no node are deleted first",
            () if self.phase != survivor.phase => "pods that are not yet running are deleted first",
            () if self.ready != survivor.ready => "pods that are not ready are deleted first",
            () if self.cost != survivor.cost => "pods with the lowest pod-deletion-cost are deleted first",
            () if self.colocated != survivor.colocated => "pods on the node with the most replicas are deleted first",
            () if self.restarts != survivor.restarts => "pods with the most restarts are deleted first",
            () if self.age != survivor.age && self.ready => "pods that became ready last are deleted first",
            () if self.age != survivor.age => "the newest pods are deleted first",
            () if self.since < survivor.since => {
                return ("ages are compared by powers of two, so a younger pod counts as the same age", true);
            }
            () => return ("another pod could equally have been picked", true),
        };
        (rule, false)
    }
}

/// The active pods of all the sets that have the same controller as `set`. A set with none has no relatives.
pub fn relatives<'a>(set: &Object, store: &'a Store) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    let kind = set.built_in_kind();
    let sets = set.meta.controller_id().into_iter().flat_map(move |owner| store.controlled(owner, kind));
    sets.flat_map(|set| active(set.id, store))
}

pub fn active(set: Id, store: &Store) -> impl Iterator<Item = &Arc<Object>> {
    store.controlled(set, crate::api::Kind::Pod).filter(|pod| pod.is_active_pod())
}

pub fn node_of(pod: &Object) -> &str {
    pod.pod().map_or("", |pod| &pod.node)
}

/// The first `count` of these pods of `set`, found by looking at them all.
pub fn first<'a>(
    pods: impl Iterator<Item = &'a Arc<Object>>,
    set: &Object,
    count: usize,
    store: &Store,
    now: Time,
) -> Vec<Rank> {
    let mut colocated_by_node: FxHashMap<&str, i64> = FxHashMap::default();
    for pod in relatives(set, store) {
        *colocated_by_node.entry(node_of(pod)).or_default() += 1;
    }
    let rank =
        |pod: &Arc<Object>| Some(Rank::of(pod, colocated_by_node.get(node_of(pod)).copied().unwrap_or(0), now)?.0);
    let mut ranks: Vec<Rank> = pods.filter_map(rank).collect();
    if count < ranks.len() {
        ranks.select_nth_unstable(count);
        ranks.truncate(count);
    }
    ranks.sort_unstable();
    ranks
}

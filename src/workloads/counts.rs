//! A workload's pods, counted as they really are and not as its status last said.

use crate::{
    api::{Id, Time, seconds},
    apiserver::Store,
};

/// How many pods a workload has at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Its replicas, or for a DaemonSet its nodes.
    pub wanted: i64,
    /// Neither terminating nor finished.
    pub pods: i64,
    /// Of those, the ready ones.
    pub ready: i64,
    /// Of those, the ones that have been ready for `minReadySeconds`.
    pub available: i64,
    /// Deleted and still running.
    pub terminating: i64,
}

impl Counts {
    /// Whether it has the pods that it wants, all available, and no more.
    pub(crate) fn is_full(self) -> bool {
        self.available == self.wanted && self.pods == self.wanted
    }

    /// Counts the pods that `holders` control.
    pub(crate) fn of(wanted: i64, holders: impl IntoIterator<Item = Id>, store: &Store, now: Time) -> Self {
        let mut counts = Self { wanted, ..Self::default() };
        for holder in holders {
            let (pods, min_ready) = (store.tally(holder), store.get(holder).map_or(0, |set| set.min_ready_seconds()));
            counts.pods += pods.active;
            counts.ready += pods.ready;
            counts.available += pods.available(seconds(min_ready), now);
            counts.terminating += pods.terminating;
        }
        counts
    }
}

//! The figures of each workload, kept as the journal grows.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Succession;
use crate::apiserver::Store;
use crate::{
    api::{Id, Object, Text, Time},
    apiserver::{ApiServer, Entry, EntryId, WriteKind},
    workloads::Counts,
};

/// Follows one workload, and any later one of the same name.
#[derive(Clone, Debug, Default)]
pub struct WorkloadMetrics {
    pub workload: Id,
    pub now: Counts,
    /// When it was first fully available. The figures count from then.
    pub established: Option<Time>,
    pub min_available: i64,
    pub max_pods: i64,
    pub max_with_terminating: i64,
    /// The worst of the times above its ceiling that are over and that count.
    worst_surge: Option<OverSurge>,
    /// Since when it has been above its ceiling, and its peak since then.
    surge: Option<(Time, OverSurge)>,
    /// Its pods, terminating ones included, when the last instant had settled.
    settled_total: i64,
    pub outages: Vec<Outage>,
    /// Its pods created and deleted since the start.
    pub created: i64,
    pub deleted: i64,
    /// Every change of the counts.
    pub samples: Vec<Sample>,
    /// The objects that control its pods: those of its sets that have any, or itself.
    holders: Vec<Id>,
    /// The last write that took a ready pod away.
    last_loss: Option<EntryId>,
    touched: bool,
    unsettled: bool,
}

/// A moment at which a rollout had more pods than its ceiling, replicas + maxSurge.
#[derive(Clone, Copy, Debug)]
pub struct OverSurge {
    pub pods: i64,
    pub terminating: i64,
    pub ceiling: i64,
}

impl OverSurge {
    fn excess(&self) -> i64 {
        self.pods + self.terminating - self.ceiling
    }
}

/// A time in which pods were wanted and none was ready. A ready pod gets requests, even within `minReadySeconds`.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub from: Time,
    pub to: Option<Time>,
    pub cause: Option<EntryId>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: Time,
    /// How many writes there had been.
    pub writes: usize,
    pub counts: Counts,
}

impl WorkloadMetrics {
    /// When its counts last changed, if they have.
    pub fn last_change(&self) -> Option<Time> {
        self.samples.windows(2).rfind(|pair| pair[0].counts != pair[1].counts).map(|pair| pair[1].time)
    }

    pub fn downtime(&self, now: Time) -> Duration {
        self.outages.iter().map(|outage| outage.to.unwrap_or(now) - outage.from).sum()
    }

    /// The counts once this many writes had been made, and the piece of work that made the last was over.
    pub fn counts_after(&self, writes: usize) -> Counts {
        let later = self.samples.partition_point(|sample| sample.writes < writes);
        self.samples.get(later).or(self.samples.last()).map_or(self.now, |sample| sample.counts)
    }

    fn measure(&mut self, server: &ApiServer) {
        let (store, workload) = (server.store(), self.workload);
        let Some(object) = server.known(workload) else { return };
        let is_ours = |set: &Object| {
            set.id == workload
                || set.meta.controller_id().and_then(|id| server.known(id)).is_some_and(|it| same_name(it, object))
        };
        self.holders.retain(|&id| {
            store.tally(id).active + store.tally(id).terminating > 0 && server.known(id).is_some_and(|set| is_ours(set))
        });
        self.now = Counts::of(object.wanted_pods(), self.holders.iter().copied(), store, server.now());
        if store.get(workload).is_none_or(|it| it.meta.is_deleting()) {
            self.now.wanted = 0;
        }
        self.samples.push(Sample { time: server.now(), writes: server.journal().len(), counts: self.now });
        let Counts { wanted, pods, available, terminating, .. } = self.now;
        if self.established.is_none() && wanted > 0 && available >= wanted {
            (self.established, self.min_available) = (Some(server.now()), available);
        }
        if self.established.is_some() {
            // A new set may create its pod before the old one has deleted its own, within one instant.
            if pods > self.max_pods
                && let Some(surge) =
                    self.present_surge(store).filter(|it| it.pods > it.ceiling && self.is_rolling(store))
            {
                self.worst_surge = self.worst_surge.into_iter().chain([surge]).max_by_key(OverSurge::excess);
            }
            self.max_pods = self.max_pods.max(pods);
            self.max_with_terminating = self.max_with_terminating.max(pods + terminating);
        }
    }

    /// Availability is judged once an instant has settled: a dip that takes no time is none.
    fn settle(&mut self, server: &ApiServer) {
        let (Counts { wanted, ready, available, .. }, now) = (self.now, server.now());
        if self.established.is_none() {
            return;
        }
        if wanted > 0 {
            self.min_available = self.min_available.min(available);
        }
        match (self.outages.last_mut().filter(|outage| outage.to.is_none()), wanted > 0 && ready == 0) {
            (None, true) => self.outages.push(Outage { from: now, to: None, cause: self.last_loss }),
            (Some(outage), false) => outage.to = Some(now),
            _ => {}
        }
        self.follow_surge(server);
    }

    /// The worst time above its ceiling. Terminating pods alone count only if they stay for a while.
    pub fn over_surge(&self, now: Time) -> Option<OverSurge> {
        const NOTICEABLE: Duration = Duration::from_secs(5);
        let present = self.surge.filter(|(since, it)| it.pods > it.ceiling || now - *since >= NOTICEABLE);
        present.map(|it| it.1).into_iter().chain(self.worst_surge).max_by_key(OverSurge::excess)
    }

    fn present_surge(&self, store: &Store) -> Option<OverSurge> {
        let ceiling = store.get(self.workload)?.bounds()?.max_pods();
        Some(OverSurge { pods: self.now.pods, terminating: self.now.terminating, ceiling }).filter(|it| it.excess() > 0)
    }

    /// Whether more than one of its sets has pods.
    fn is_rolling(&self, store: &Store) -> bool {
        self.holders.iter().map(|&holder| store.tally(holder)).filter(|it| it.active + it.terminating > 0).count() > 1
    }

    fn follow_surge(&mut self, server: &ApiServer) {
        let (Counts { pods, terminating, .. }, store) = (self.now, server.store());
        // Only a new pod can take it past its ceiling. A scale-down lowers the ceiling, and is no surge.
        let has_grown = std::mem::replace(&mut self.settled_total, pods + terminating) < pods + terminating;
        match (self.present_surge(store), self.surge) {
            (None, _) => (self.worst_surge, self.surge) = (self.over_surge(server.now()), None),
            (Some(present), Some((since, peak))) if has_grown && present.excess() > peak.excess() => {
                self.surge = Some((since, present))
            }
            (Some(present), None) if has_grown && self.is_rolling(store) => {
                self.surge = Some((server.now(), present));
            }
            _ => {}
        }
    }
}

fn same_name(a: &Object, b: &Object) -> bool {
    a.id == b.id
        || a.built_in_kind() == b.built_in_kind() && a.meta.name == b.meta.name && a.meta.namespace == b.meta.namespace
}

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub succession: Succession,
    all: Vec<WorkloadMetrics>,
    by_id: FxHashMap<Id, usize>,
    by_name: FxHashMap<(u8, Text, Text), usize>,
    touched: Vec<usize>,
    unsettled: Vec<usize>,
}

impl Metrics {
    pub fn all(&self) -> &[WorkloadMetrics] {
        &self.all
    }

    pub fn get(&self, workload: Id) -> Option<&WorkloadMetrics> {
        self.all.get(*self.by_id.get(&workload)?)
    }

    /// Notes that an object exists or has changed. Returns the metrics of the workload that it belongs to.
    pub fn touch(&mut self, server: &ApiServer, id: Id) -> Option<&mut WorkloadMetrics> {
        let mut line = server.lineage(id).filter(|object| object.built_in_kind().is_workload());
        let holder = line.next()?;
        let top = line.last().unwrap_or(holder);
        let index = *self.by_id.entry(top.id).or_insert_with(|| {
            let name = (top.built_in_kind() as u8, top.meta.namespace.clone(), top.meta.name.clone());
            let index = *self.by_name.entry(name).or_insert(self.all.len());
            self.all.resize_with(self.all.len().max(index + 1), WorkloadMetrics::default);
            self.all[index].workload = top.id;
            index
        });
        let metrics = &mut self.all[index];
        if !metrics.holders.contains(&holder.id) {
            metrics.holders.push(holder.id);
        }
        if !std::mem::replace(&mut metrics.touched, true) {
            self.touched.push(index);
        }
        Some(metrics)
    }

    pub fn read(&mut self, server: &ApiServer, entry: &Entry) {
        let Some(object) = server.known(entry.object) else { return };
        self.succession.read(entry, object);
        let is_pod = object.pod().is_some();
        match entry.kind {
            WriteKind::Status | WriteKind::Bound | WriteKind::Started | WriteKind::Relabelled if is_pod => return,
            // Its former owner is no longer in its lineage.
            WriteKind::Released | WriteKind::Adopted => {
                let former: Vec<Id> =
                    entry.author.map_or_else(|| self.by_id.keys().copied().collect(), |author| vec![author]);
                for owner in former {
                    self.touch(server, owner);
                }
                self.touched.sort_unstable();
            }
            _ => {}
        }
        let Some(metrics) = self.touch(server, entry.object).filter(|_| is_pod) else { return };
        metrics.created += i64::from(entry.kind == WriteKind::Created);
        metrics.deleted += i64::from(entry.kind.is_deletion());
        if entry.kind == WriteKind::Unready
            || entry.kind.is_deletion() && object.pod().is_some_and(|pod| pod.status.ready)
        {
            metrics.last_loss = Some(entry.id);
        }
    }

    /// Counts again what has been touched.
    pub fn measure(&mut self, server: &ApiServer) {
        for index in self.touched.drain(..) {
            let metrics = &mut self.all[index];
            metrics.touched = false;
            metrics.measure(server);
            if !std::mem::replace(&mut metrics.unsettled, true) {
                self.unsettled.push(index);
            }
        }
    }

    pub fn settle(&mut self, server: &ApiServer) {
        for index in self.unsettled.drain(..) {
            self.all[index].unsettled = false;
            self.all[index].settle(server);
        }
    }

    pub fn forget(&mut self) {
        self.succession = Succession::default();
        self.all.iter_mut().for_each(|metrics| metrics.samples.clear());
    }
}

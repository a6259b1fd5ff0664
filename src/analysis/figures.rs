//! The figures of each workload.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use crate::{
    api::{Id, Object, Text, Time, seconds},
    apiserver::{Actor, Entry, WriteKind},
    findings::RuleContext,
    simulation::{Simulation, WorkloadMetrics},
    workloads::{Outcome, workload_of},
};

/// The extremes count from when the workload was first fully available, and are `None` if it never was.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub outcome: Outcome,
    /// What it wants at the end, and has.
    pub replicas: i64,
    pub available: i64,
    pub min_available: Option<i64>,
    pub max_pods: Option<i64>,
    pub max_pods_with_terminating: Option<i64>,
    #[serde(rename = "downtimeSeconds", serialize_with = "in_seconds")]
    pub downtime: Option<Duration>,
    /// How long its latest change took to carry out, if that is complete.
    #[serde(rename = "durationSeconds", serialize_with = "in_seconds")]
    pub duration: Option<Duration>,
    #[serde(flatten)]
    pub forecast: Option<super::plan::Forecast>,
    #[serde(skip)]
    pub id: Id,
    /// As the timeline names it.
    #[serde(skip)]
    pub path: String,
}

/// A whole number of seconds is written without a fraction.
pub fn in_seconds<S: Serializer>(duration: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    match duration {
        None => serializer.serialize_none(),
        Some(it) if it.subsec_nanos() == 0 => serializer.serialize_u64(it.as_secs()),
        Some(it) => serializer.serialize_f64(it.as_millis() as f64 / 1000.0),
    }
}

pub fn of(cx: &RuleContext) -> Vec<Figures> {
    let durations = durations(cx.now);
    let one = |(workload, metrics): (&std::sync::Arc<Object>, &WorkloadMetrics)| {
        let (outcome, counted) = (cx.outcome(workload.id), |figure| metrics.established.map(|_| figure));
        Figures {
            kind: workload.kind().into(),
            namespace: workload.meta.namespace.clone(),
            name: workload.meta.name.clone(),
            outcome,
            replicas: metrics.now.wanted,
            available: metrics.now.available,
            min_available: counted(metrics.min_available),
            max_pods: counted(metrics.max_pods),
            max_pods_with_terminating: counted(metrics.max_with_terminating),
            downtime: metrics.established.map(|_| metrics.downtime(cx.now.end_time())),
            duration: durations.get(&workload.id).copied().filter(|_| outcome == Outcome::Complete),
            forecast: None,
            id: workload.id,
            path: workload.short_path(),
        }
    };
    cx.now.workloads().map(one).collect()
}

/// For each workload, from its latest rollout, or failing that its latest scaling, to the last pod that this moved.
pub fn durations(simulation: &Simulation) -> FxHashMap<Id, Duration> {
    let server = simulation.cluster.server();
    let mut spans: FxHashMap<Id, (&Entry, Time)> = FxHashMap::default();
    for entry in server.journal().all() {
        let moves = matches!(entry.kind, WriteKind::Ready | WriteKind::Finished | WriteKind::Deleted { .. });
        let sets_out = matches!(
            entry.kind,
            WriteKind::Created | WriteKind::Retemplated | WriteKind::Scaled | WriteKind::Respecified
        );
        let Some(workload) = (moves || sets_out).then(|| workload_of(server, entry.object)).flatten() else { continue };
        match spans.get_mut(&workload.id) {
            // A pod that is stopping no longer holds a rollout up.
            Some(_)
                if entry.kind == WriteKind::Finished
                    && server.history(entry.object).any(|it| it.kind.is_deletion() && it.id < entry.id) => {}
            Some((first, end)) if moves && entry.step() == first.step() => {
                let serves = entry.kind == WriteKind::Ready;
                *end = (entry.time + seconds(if serves { workload.min_ready_seconds() } else { 0 })).max(*end);
            }
            Some((first, _)) if entry.kind != WriteKind::Retemplated && first.kind == WriteKind::Retemplated => {}
            Some(_) if entry.kind == WriteKind::Respecified => {}
            _ if sets_out && entry.object == workload.id && entry.actor != Actor::Start => {
                spans.insert(workload.id, (entry, entry.time));
            }
            _ => {}
        }
    }
    spans.into_iter().map(|(id, (first, end))| (id, end - first.time)).collect()
}

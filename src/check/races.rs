//! The races that a search meets: who acts first after a command or a timer, and how things stand once it has settled.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    api::Kind,
    apiserver::{Actor, Entry, WriteKind},
    scenario::file::Pin,
    simulation::Simulation,
};

/// When a race is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Occasion {
    /// The scenario has latencies, and they are left out.
    pub without_latency: bool,
    pub time: Duration,
    /// How many commands had started.
    pub commands: usize,
}

/// The possible results of one race, each with the fewest pins that lead to it.
pub type Race = BTreeMap<RaceResult, Vec<Pin>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RaceResult {
    /// The first decision of a controller.
    pub first: String,
    pub pods_created: usize,
    pub pods_deleted: usize,
    /// The sizes of the sets once it has settled.
    pub sizes: String,
}

/// The work since the cluster was last settled.
#[derive(Clone)]
pub struct RaceRecorder {
    seen: usize,
    way: RaceResult,
}

impl RaceRecorder {
    pub fn new(simulation: &Simulation) -> Self {
        Self { seen: simulation.cluster.server().journal().len(), way: RaceResult::default() }
    }

    pub fn so_far(&self) -> &RaceResult {
        &self.way
    }

    /// Reads the latest writes. If the cluster has settled, records the result of the race.
    pub fn read(&mut self, simulation: &Simulation, pins: &[Pin], races: &mut BTreeMap<Occasion, Race>) {
        let server = simulation.cluster.server();
        let written = server.journal().since(std::mem::replace(&mut self.seen, server.journal().len()));
        for entry in written.iter().filter(|entry| matches!(entry.actor, Actor::Controller(_))) {
            if self.way.first.is_empty() {
                self.way.first = decision(simulation, entry).unwrap_or_default();
            }
            if server.known(entry.object).is_some_and(|it| it.built_in_kind() == Kind::Pod) {
                self.way.pods_created += usize::from(entry.kind == WriteKind::Created);
                self.way.pods_deleted += usize::from(entry.kind.is_deletion());
            }
        }
        if simulation.cluster.is_settled() && !self.way.first.is_empty() {
            let way = RaceResult { sizes: sizes(simulation), ..std::mem::take(&mut self.way) };
            let occasion =
                Occasion { without_latency: false, time: simulation.elapsed(), commands: simulation.runs.len() };
            let known = races.entry(occasion).or_default().entry(way);
            known
                .and_modify(|known| {
                    if pins.len() < known.len() {
                        *known = pins.into()
                    }
                })
                .or_insert_with(|| pins.into());
        }
    }
}

fn decision(simulation: &Simulation, entry: &Entry) -> Option<String> {
    let (server, actor) = (simulation.cluster.server(), simulation.actor_of(entry));
    let object = server.known(entry.object)?;
    let owner =
        object.meta.controller_id().and_then(|id| server.known(id)).filter(|_| object.built_in_kind() == Kind::Pod);
    let subject = || owner.map_or_else(|| object.short_path(), |owner| format!("a pod of {}", owner.short_path()));
    Some(match entry.kind {
        WriteKind::Created => format!("{actor} creates {}", subject()),
        WriteKind::Deleted { .. } => format!("{actor} deletes {}", subject()),
        WriteKind::Adopted => format!("{actor} adopts {}", subject()),
        WriteKind::Scaled => format!("{actor} scales {} {} → {}", subject(), entry.replicas.0, entry.replicas.1),
        _ => return None,
    })
}

/// The ReplicaSets and RCs that want pods, as in `rc/web-1 at 2`.
pub fn sizes(simulation: &Simulation) -> String {
    let sets = [Kind::ReplicaSet, Kind::ReplicationController].map(|kind| simulation.cluster.store().all(kind));
    let size = |set: &std::sync::Arc<crate::api::Object>| {
        set.replicas().filter(|&size| size > 0).map(|size| format!("{} at {size}", set.short_path()))
    };
    sets.into_iter().flatten().filter_map(size).collect::<Vec<_>>().join(", ")
}

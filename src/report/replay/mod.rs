//! A run with every state that each pod and workload went through. The plots and the page are drawn from this.

mod chart;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde::Serialize;

use crate::{
    api::{
        ContainerState, Id, Kind, Object, Phase, Pod, Text, Time, WaitingReason,
        annotation::{REVISION, REVISION_HASH},
        seconds,
    },
    apiserver::ApiServer,
    manifest::Error,
    math::{Amount, Bounds},
    simulation::{End, Scenario, Simulation},
};

pub use chart::{Chart, Lane};

/// How far a pod has come, in the order in which a chart stacks them. Other objects are `Available` until deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Available,
    /// Ready, and not yet for `minReadySeconds`.
    Ready,
    /// Running, and not ready.
    Running,
    Pending,
    Terminating,
    Finished,
    Gone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub stage: Stage,
    /// A pod's STATUS column.
    pub status: Text,
    /// The node that a pod is bound to.
    pub node: Text,
    /// A pod that is not ready has met an obstacle, and is not just starting.
    pub is_held_up: bool,
    /// Its controller, or else its first owner.
    pub owner: Option<Id>,
    pub controlled: bool,
    /// The workload that it is drawn with. An object that loses its owner stays with the one that it had.
    pub workload: Option<Id>,
    /// What anything but a pod asks for.
    pub goal: Option<Arc<Goal>>,
}

#[derive(Debug, PartialEq)]
pub struct Goal {
    pub replicas: Option<i64>,
    pub revision: Option<i64>,
    pub bounds: Option<Bounds>,
    pub limits: Option<(Amount, Amount)>,
    min_ready: Duration,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub time: Time,
    /// How many writes had been made.
    pub writes: usize,
    pub state: State,
}

#[derive(Default)]
pub struct Track {
    /// For a pod, the object that held its template: a set, a ControllerRevision or a Job.
    pub version: Option<Id>,
    pub changes: Vec<Change>,
}

pub struct Replay {
    pub simulation: Simulation,
    pub tracks: BTreeMap<Id, Track>,
}

impl Replay {
    /// Runs a scenario to its end.
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        let (mut simulation, mut recorder) = (scenario.start()?, Recorder::default());
        let server = simulation.cluster.server();
        let mut present: Vec<_> = server.store().everything().collect();
        present.sort_by_key(|object| (object.pod().is_some(), server.lineage(object.id).count()));
        present.into_iter().for_each(|object| recorder.look(server, object, false, (server.now(), 0)));
        simulation.cluster.tap = Some(Vec::new());
        loop {
            let (writes, goes_on) = (simulation.cluster.server().journal().len(), simulation.step());
            let tapped = simulation.cluster.tap.replace(Vec::new()).unwrap_or_default();
            let server = simulation.cluster.server();
            recorder.ripen(server.now(), writes);
            for write in tapped {
                recorder.look(server, &write.object, write.removed, (server.now(), write.entry.number()));
            }
            if !goes_on {
                simulation.within_limits()?;
                return Ok(Self { simulation, tracks: recorder.tracks });
            }
        }
    }

    /// Seconds since the start.
    pub fn seconds(&self, time: Time) -> f64 {
        (time - self.simulation.start()).as_secs_f64()
    }

    /// How far to draw it: to `until`, or a little past its last change, so that the state it rests in can be seen.
    pub fn length(&self) -> f64 {
        let end = self.seconds(self.simulation.end_time());
        if self.is_cut_off() { end.max(0.001) } else { end + (end * 0.08).max(1.0) }
    }

    /// Whether nothing is known of the time after its end.
    pub fn is_cut_off(&self) -> bool {
        self.simulation.end == Some(End::Until)
    }
}

#[derive(Default)]
struct Recorder {
    tracks: BTreeMap<Id, Track>,
    /// When each ready pod becomes available, which no write tells of.
    ripening: BTreeMap<Id, Time>,
    ripening_in_order: BTreeSet<(Time, Id)>,
}

impl Recorder {
    fn state(&self, id: Id) -> Option<&State> {
        Some(&self.tracks.get(&id)?.changes.last()?.state)
    }

    fn look(&mut self, server: &ApiServer, object: &Object, removed: bool, (time, writes): (Time, usize)) {
        let (id, kind) = (object.id, object.built_in_kind());
        if !kind.is_workload() && !matches!(kind, Kind::Pod | Kind::ControllerRevision) {
            return;
        }
        let owner = object.meta.controller().or(object.meta.owner_references.first()).and_then(|owner| owner.id);
        let (above, before) = (owner.and_then(|owner| self.state(owner)), self.state(id).cloned());
        let min_ready = above.and_then(|it| Some(it.goal.as_ref()?.min_ready)).unwrap_or_default();
        let state = State {
            stage: if removed { Stage::Gone } else { stage_of(object, min_ready, time) },
            status: object.pod_status_column().into(),
            node: object.pod().map(|pod| pod.node.clone()).unwrap_or_default(),
            is_held_up: !removed && !object.meta.is_deleting() && object.pod().is_some_and(is_held_up),
            owner,
            controlled: object.meta.controller().is_some(),
            workload: above.or(before.as_ref()).and_then(|it| it.workload).or(kind.is_workload().then_some(id)),
            goal: (kind != Kind::Pod).then(|| Arc::new(goal_of(object))),
        };
        if let Some(due) = self.ripening.remove(&id) {
            self.ripening_in_order.remove(&(due, id));
        }
        if let Some(pod) = object.pod().filter(|_| state.stage == Stage::Ready) {
            self.ripening.insert(id, pod.status.ready_since + min_ready);
            self.ripening_in_order.insert((pod.status.ready_since + min_ready, id));
        }
        let inherited = |state: &State| (state.workload, state.goal.as_ref().map(|goal| goal.min_ready));
        let concerns_dependents = before.as_ref().is_some_and(|before| inherited(before) != inherited(&state));
        let track = self.tracks.entry(id).or_default();
        track.version = track.version.or_else(|| version_of(server, object));
        track.changes.extend((before.as_ref() != Some(&state)).then_some(Change { time, writes, state }));
        if concerns_dependents {
            for dependent in server.store().dependents(id) {
                self.look(server, dependent, false, (time, writes));
            }
        }
    }

    fn ripen(&mut self, now: Time, writes: usize) {
        while let Some(&(time, id)) = self.ripening_in_order.first().filter(|(time, _)| *time <= now) {
            self.ripening_in_order.pop_first();
            let state = self.state(id).map(|state| State { stage: Stage::Available, ..state.clone() });
            self.tracks.entry(id).or_default().changes.extend(state.map(|state| Change { time, writes, state }));
        }
    }
}

fn stage_of(object: &Object, min_ready: Duration, now: Time) -> Stage {
    match object.pod() {
        Some(pod) if pod.is_finished() => Stage::Finished,
        _ if object.meta.is_deleting() => Stage::Terminating,
        // A deployer pod serves nobody, although it is ready.
        Some(pod) if !pod.status.ready || object.is_deployer_pod() => {
            if pod.status.phase == Phase::Pending {
                Stage::Pending
            } else {
                Stage::Running
            }
        }
        Some(pod) if !pod.is_available(min_ready, now) => Stage::Ready,
        _ => Stage::Available,
    }
}

fn is_held_up(pod: &Pod) -> bool {
    let has_failed = pod.status.containers.iter().any(|container| match &container.state {
        ContainerState::Waiting(waiting) => {
            !matches!(waiting.reason, WaitingReason::ContainerCreating | WaitingReason::PodInitializing)
        }
        ContainerState::Running { .. } => container.restart_count > 0,
        ContainerState::Terminated(ended) => ended.exit_code != 0,
    });
    let has_no_node = !pod.is_scheduled() && pod.status.unschedulable.is_some();
    !pod.status.ready && !pod.is_finished() && (has_failed || has_no_node)
}

fn goal_of(object: &Object) -> Goal {
    let revision = match object.built_in_kind() {
        Kind::ReplicationController => Some(object.rollout_version()).filter(|&version| version > 0),
        Kind::ReplicaSet => object.meta.annotations.number(REVISION),
        _ => object.revision().map(|stored| stored.revision),
    };
    let (bounds, limits, min_ready) = (object.bounds(), object.limits(), seconds(object.min_ready_seconds()));
    Goal { replicas: object.replicas().or(bounds.map(|it| it.replicas)), revision, bounds, limits, min_ready }
}

fn version_of(server: &ApiServer, object: &Object) -> Option<Id> {
    let owner = object.meta.controller_id().filter(|_| object.pod().is_some())?;
    let revision = object.meta.labels.get(REVISION_HASH).and_then(|hash| {
        let name = |prefix: &str| {
            server.store().find(Kind::ControllerRevision, &object.meta.namespace, &format!("{prefix}{hash}"))
        };
        // A StatefulSet's pods give the revision's whole name, and a DaemonSet's only its end.
        name("").or_else(|| name(&format!("{}-", server.known(owner)?.name())))
    });
    Some(revision.map_or(owner, |revision| revision.id))
}

//! That a run comes to rest, and does not do so too early. Both need that every fault has ended.

use std::time::Duration;

use super::Verdicts;
use crate::{
    api::{
        Id, Kind, Object, StatusReason, Time,
        annotation::{DESIRED_REPLICAS, FOREGROUND, ORPHAN},
        seconds,
    },
    apiserver::{Entry, WriteKind},
    runtime::Cluster,
    scenario::invariant::Invariant::*,
    simulation::{
        End, Simulation,
        extensions::{OPERATOR, most_effort},
    },
};

/// How long a cluster may go on changing after the last step or fault.
const LONGEST: Duration = Duration::from_secs(30 * 86_400);

/// In how many instants an operator that is another program may change things after the last step or fault. It has
/// [`INSTANTS_EACH`] more for each pod, up to [`MOST_INSTANTS`]. Each takes real time, so the bound is low.
const INSTANTS: usize = 40;
const INSTANTS_EACH: usize = 4;
const MOST_INSTANTS: usize = 400;

/// Where things stood at the last step or fault.
#[derive(Clone)]
pub struct Rest {
    time: Time,
    effort: u64,
    /// The last instant in which the operator has changed something since, and how many there have been.
    instants: (Time, usize),
}

impl Rest {
    pub fn new(simulation: &Simulation) -> Self {
        let time = simulation.cluster.now();
        Self { time, effort: simulation.extensions.effort(&simulation.cluster), instants: (time, 0) }
    }

    /// Counts the instants in which the operator changes more than a status, metadata, an Event or a Lease.
    pub fn read(&mut self, simulation: &Simulation, entry: &Entry, object: &Object, verdicts: &mut Verdicts) {
        let cluster = &simulation.cluster;
        if simulation.extensions.operator.is_none()
            || entry.time == self.instants.0
            || cluster.actor_name(entry.actor) != OPERATOR
            || matches!(entry.kind, WriteKind::Status | WriteKind::Relabelled)
            || matches!(object.kind(), "Event" | "Lease")
            || simulation.is_under_fault()
        {
            return;
        }
        self.instants = (entry.time, self.instants.1 + 1);
        if self.instants.1 > MOST_INSTANTS.min(INSTANTS + INSTANTS_EACH * cluster.store().count(Kind::Pod)) {
            let (instants, last) = (self.instants.1, object.short_path());
            let seen = format!(
                "the operator has made changes in {instants} instants with no step or fault between, the last to {last}"
            );
            verdicts.judge(Convergence, Some(seen));
        }
    }

    /// Stops a run that would not end by itself.
    pub fn watch(&self, simulation: &Simulation, verdicts: &mut Verdicts) {
        let (cluster, own) = (&simulation.cluster, &simulation.extensions);
        let effort = own.effort(cluster) - self.effort;
        let wanted = || simulation.metrics.all().iter().map(|metrics| metrics.now.wanted).sum();
        let seen = match &simulation.end {
            Some(End::Limit(limit)) if limit.starts_with(crate::simulation::limits::LIVELOCK) => limit.clone(),
            _ if effort > most_effort(0) && effort > most_effort(wanted()) => {
                let names = own.controllers.iter().map(|controller| controller.name);
                let name = names.max_by_key(|name| cluster.effort_of(name)).unwrap_or_default();
                let last = complaint(cluster, name).map(|it| format!("; it {it}")).unwrap_or_default();
                format!(
                    "{name} has written, failed or requeued in {effort} reconciles with no step or fault between{last}"
                )
            }
            _ if cluster.last_activity() > self.time + LONGEST && !simulation.is_under_fault() => {
                "objects are still being created, deleted or changed 30 days after the last step or fault".into()
            }
            _ => return,
        };
        verdicts.judge(Convergence, Some(seen));
    }
}

/// What a user's controller is still doing. To wait for room in a quota is to be at rest.
fn complaint(cluster: &Cluster, controller: &str) -> Option<String> {
    let path = |key: Id| cluster.server().known(key).map(|object| object.short_path()).unwrap_or_default();
    match cluster.failing(controller) {
        Some((_, error)) if error.status_reason() == StatusReason::Forbidden => None,
        Some((key, error)) => Some(format!("keeps failing to reconcile {}: {error}", path(key))),
        None => cluster.requeued_by(controller).map(|key| format!("keeps requeueing {}", path(key))),
    }
}

pub fn conclude(simulation: &Simulation, verdicts: &mut Verdicts) {
    let (cluster, store) = (&simulation.cluster, simulation.cluster.store());
    verdicts.reach_if(Conflict, cluster.has_had_conflict());
    verdicts.reach_if(Downtime, simulation.metrics.all().iter().any(|metrics| !metrics.outages.is_empty()));
    if simulation.end == Some(End::Until) || simulation.is_under_fault() {
        return;
    }
    let mut own = simulation.extensions.controllers.iter();
    verdicts.judge(Convergence, own.find_map(|it| Some(format!("{} {}", it.name, complaint(cluster, it.name)?))));
    if !simulation.extensions.controllers.is_empty() {
        verdicts.judge(NoneTerminating, left_terminating(cluster));
    }
    // A run with a crash loop is ended at some moment of it, when a controller may be just about to act.
    if cluster.only_periodic(Duration::MAX).is_some() {
        let kinds = [Kind::ReplicaSet, Kind::ReplicationController, Kind::Deployment];
        for object in kinds.into_iter().flat_map(|kind| store.all(kind)) {
            if !object.meta.is_deleting() && !cluster.is_failing(object.id) {
                verdicts.judge(NoStall, stalled_set(cluster, object).or_else(|| stalled_deployment(cluster, object)));
            }
        }
    }
}

/// Names a deleted object that is held by a finalizer which is not one of Kubernetes' own.
pub fn left_terminating(cluster: &Cluster) -> Option<String> {
    cluster.store().everything().filter(|it| it.meta.is_deleting()).find_map(|object| {
        let is_built_in = |finalizer: &str| match finalizer.split_once('/').map_or(finalizer, |(domain, _)| domain) {
            FOREGROUND | ORPHAN => true,
            _ if cluster.server().registry.is_custom(object.group_kind()) => false,
            domain => domain == "kubernetes.io" || domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io"),
        };
        let finalizer = object.meta.finalizers.iter().find(|it| !is_built_in(it))?;
        Some(format!("{} is left Terminating, because nothing removes its finalizer {finalizer}", object.short_path()))
    })
}

/// A set whose writes are not being refused has as many pods as it wants.
fn stalled_set(cluster: &Cluster, object: &Object) -> Option<String> {
    let (wanted, has) = (object.replica_set()?.spec.replicas, cluster.store().tally(object.id).active);
    (wanted != has)
        .then(|| format!("{} wants {wanted} and has {has}, and nothing will change that", object.short_path()))
}

/// A Deployment that is not paused has finished, unless it waits for a pod to turn available or to stop, or has
/// a set that is annotated for another number of replicas, which hangs the real controller.
///
/// Under Recreate, the real one is woken when its last pod goes, and not when its last old pod does. So it may also
/// sleep on if the new set was given pods too early.
fn stalled_deployment(cluster: &Cluster, object: &Object) -> Option<String> {
    let (spec, store) = (&object.deployment().filter(|it| !it.spec.paused)?.spec, cluster.store());
    let sets = || store.controlled(object.id, Kind::ReplicaSet);
    let size = |set: &Object| set.replicas().unwrap_or(0);
    let new = sets()
        .filter(|set| set.template().is_some_and(|it| it.same_as(&spec.template)))
        .min_by_key(|it| it.seniority());
    let (asked_for, updated) = (sets().map(|set| size(set)).sum::<i64>(), new.map_or(0, |set| size(set)));
    let available = new.map_or(0, |set| store.tally(set.id).available(seconds(set.min_ready_seconds()), cluster.now()));
    let holds_it_up = |set: &Object| {
        set.meta.is_deleting()
            || cluster.is_failing(set.id)
            || spec.is_recreate() && store.tally(set.id).terminating > 0
            || size(set) > 0 && set.meta.annotations.number(DESIRED_REPLICAS).is_some_and(|it| it != spec.replicas)
    };
    let is_stalled =
        [asked_for, updated] != [spec.replicas; 2] && available >= updated && !sets().any(|set| holds_it_up(set));
    let may_sleep = spec.is_recreate() && updated > 0 && asked_for == updated && sets().count() > 1;
    (is_stalled && !may_sleep).then(|| {
        let (path, replicas, old) = (object.short_path(), spec.replicas, asked_for - updated);
        format!(
            "{path} wants {replicas}, and has stopped at {updated} new and {old} old although no new pod holds it up"
        )
    })
}

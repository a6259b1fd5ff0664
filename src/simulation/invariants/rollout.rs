//! The surge bound, the availability floor and Recreate's gap.
//!
//! All three hold only through an *undisturbed* rollout. It begins with a change of spec, other than of replicas,
//! to a workload that is at rest: one version, every pod available, no reconcile of it queued or failing, and its
//! controllers' caches up to date. It ends when that spec changes again, when anyone else writes to its sets, or when
//! anything is adopted or released. A DaemonSet must begin with a pod on each eligible node and on no other, and any
//! change to a node ends its rollout.
//! The floor and the gap also need that no pod of it fails or is deleted by another hand, and that the controller
//! of its pods has not lost count.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
    sync::Arc,
};

use super::Verdicts;
use crate::scenario::invariant::Invariant::*;
use crate::{
    api::{ConfigStrategyType, Id, Kind, Object, RolloutPhase, Time, annotation::ROLLOUT_TARGET, seconds},
    apiserver::{Actor, Entry, Store, WriteKind},
    controllers::daemon_set::may_run_on,
    math::Bounds,
    simulation::{Simulation, extensions::OPERATOR},
    workloads::Counts,
};

/// The undisturbed rollouts, by workload.
#[derive(Clone, Default)]
pub struct Rollouts(BTreeMap<Id, Rollout>);

#[derive(Clone, Copy)]
struct Rollout {
    /// `None` under Recreate.
    bounds: Option<Bounds>,
    /// No pod has failed, or been made or deleted by another hand.
    pods_left_alone: bool,
    /// When a DeploymentConfig's deployer may stop waiting for the old pods.
    patience_ends: Option<Time>,
    /// A DeploymentConfig's new RC. The deployers of earlier ones may still be at work.
    rc: Option<Id>,
}

/// The kind of a workload's sets, and the controllers that size them and that make their pods.
fn machinery(workload: Kind) -> Option<(Option<Kind>, [&'static str; 2])> {
    Some(match workload {
        Kind::Deployment => (Some(Kind::ReplicaSet), ["deployment-controller", "replicaset-controller"]),
        Kind::DeploymentConfig => (Some(Kind::ReplicationController), ["deployer", "replication-controller"]),
        Kind::StatefulSet => (None, ["statefulset-controller"; 2]),
        Kind::DaemonSet => (None, ["daemonset-controller"; 2]),
        _ => return None,
    })
}

fn sets<'a>(view: &'a Store, workload: &Object) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    let id = workload.id;
    machinery(workload.built_in_kind()).and_then(|it| it.0).into_iter().flat_map(move |kind| view.controlled(id, kind))
}

/// What controls a workload's pods: its sets, or itself.
fn holders<'a>(view: &'a Store, workload: &Object) -> impl Iterator<Item = Id> + use<'a> {
    sets(view, workload).map(|set| set.id).chain([workload.id])
}

fn size(set: &Object) -> i64 {
    set.replicas().unwrap_or(0)
}

impl Rollouts {
    pub fn read(&mut self, simulation: &Simulation, entry: &Entry, object: &Object, verdicts: &mut Verdicts) {
        let store = simulation.cluster.store();
        match (object.built_in_kind(), entry.kind) {
            (_, WriteKind::Adopted | WriteKind::Released) => self.0.clear(),
            (Kind::Pod, WriteKind::Created | WriteKind::Deleted { .. } | WriteKind::Unready | WriteKind::Finished) => {
                self.read_pod(simulation, entry, object, verdicts);
            }
            (Kind::ReplicaSet | Kind::ReplicationController, _) => self.read_set(simulation, entry, object, verdicts),
            (Kind::Node, _) => {
                self.0.retain(|&id, _| store.get(id).is_some_and(|it| it.built_in_kind() != Kind::DaemonSet))
            }
            (Kind::Pod, _) | (_, WriteKind::Status | WriteKind::Relabelled) => {}
            (kind, write) => {
                self.0.remove(&object.id);
                if entry.replicas.0 != entry.replicas.1 {
                    verdicts.reach_if(ScaledInRollout, sets(store, object).filter(|set| size(set) > 0).count() > 1);
                } else if matches!(write, WriteKind::Retemplated | WriteKind::Respecified)
                    && kind != Kind::DeploymentConfig
                {
                    self.0.extend(begin(simulation, entry, object, object.bounds()).map(|it| (object.id, it)));
                }
            }
        }
    }

    fn read_set(&mut self, simulation: &Simulation, entry: &Entry, set: &Object, verdicts: &mut Verdicts) {
        let store = simulation.cluster.store();
        let by_controller = matches!(entry.actor, Actor::Controller(_));
        if by_controller && matches!(entry.kind, WriteKind::Status | WriteKind::Relabelled) {
            return;
        }
        let Some(workload) = store.controller_of(set) else { return };
        let grows = entry.replicas.1 > entry.replicas.0;
        verdicts.reach_if(Rollover, grows && sets(store, workload).filter(|set| size(set) > 0).count() > 2);
        let is_config = workload.built_in_kind() == Kind::DeploymentConfig;
        let by_owner = entry.author == Some(workload.id);
        let in_order = match entry.kind {
            WriteKind::Deleted { .. } | WriteKind::Removed => by_owner && size(set) == 0,
            _ if is_config => {
                let (pod, rc) =
                    (entry.author.and_then(|id| store.get(id)), self.0.get(&workload.id).and_then(|it| it.rc));
                simulation.cluster.actor_name(entry.actor) == "deployer"
                    && pod.is_some_and(|pod| pod.meta.owner_references.iter().any(|owner| owner.id == rc))
            }
            _ => by_owner,
        };
        if !in_order {
            self.0.remove(&workload.id);
        }
        if is_config && by_owner && entry.kind == WriteKind::Created {
            self.0.extend(begin_config(simulation, entry, workload, set).map(|it| (workload.id, it)));
        }
        if let Some(bounds) = self.0.get(&workload.id).and_then(|it| it.bounds).filter(|_| grows) {
            let (asked_for, most) = (sets(store, workload).map(|set| size(set)).sum::<i64>(), bounds.max_pods());
            verdicts.reach_if(SurgeUsed, bounds.surge > 0 && asked_for == most);
            let seen = || {
                let (path, Bounds { replicas, surge, .. }) = (workload.short_path(), bounds);
                format!("{path} asks for {asked_for} pods, and {replicas} replicas + {surge} surge allow {most}")
            };
            verdicts.judge(SurgeBound, (asked_for > most).then(seen));
        }
    }

    fn read_pod(
        &mut self,
        simulation: &Simulation,
        entry: &Entry,
        pod: &Object,
        verdicts: &mut Verdicts,
    ) -> Option<()> {
        let store = simulation.cluster.store();
        let holder = store.controller_of(pod)?;
        let workload = if holder.replica_set().is_some() { store.controller_of(holder)? } else { holder };
        let rollout = self.0.get_mut(&workload.id)?;
        rollout.pods_left_alone &= match entry.kind {
            WriteKind::Unready | WriteKind::Finished => pod.meta.is_deleting(),
            _ => entry.author == Some(holder.id),
        };
        let (now, maker) = (simulation.cluster.now(), machinery(workload.built_in_kind())?.1[1]);
        let unless_excused = |seen: String| (!simulation.may_have_lost_count(maker)).then_some(seen);
        match (rollout.bounds, entry.kind) {
            _ if !rollout.pods_left_alone => {}
            (Some(bounds), WriteKind::Deleted { .. }) => {
                let available = Counts::of(workload.wanted_pods(), holders(store, workload), store, now).available;
                let (floor, replicas, spare) = (bounds.min_available(), bounds.replicas, bounds.max_unavailable());
                verdicts.reach_if(FloorReached, available == floor);
                let seen = || {
                    let path = workload.short_path();
                    format!(
                        "{path} has {available} available, and must keep {replicas} replicas − {spare} unavailable = {floor}"
                    )
                };
                verdicts.judge(AvailabilityFloor, (available < floor).then(seen).and_then(unless_excused));
            }
            (None, WriteKind::Created) if rollout.patience_ends.is_none_or(|end| now < end) => {
                let runs = |set: &&Arc<Object>| store.tally(set.id).active + store.tally(set.id).terminating > 0;
                let old = sets(store, workload).filter(|set| set.id != holder.id).find(runs);
                let seen =
                    |old: &Arc<Object>| format!("{} was created while {} has pods", pod.path(), old.short_path());
                verdicts.judge(RecreateNoOverlap, old.map(seen).and_then(unless_excused));
            }
            _ => {}
        }
        Some(())
    }

    pub fn fingerprint(&self, hasher: &mut impl std::hash::Hasher) {
        self.0.iter().for_each(|(id, rollout)| (id, rollout.pods_left_alone).hash(hasher));
    }
}

/// The rollout that begins with this write, if the workload was at rest.
fn begin(simulation: &Simulation, entry: &Entry, workload: &Object, bounds: Option<Bounds>) -> Option<Rollout> {
    let (cluster, controllers) = (&simulation.cluster, machinery(workload.built_in_kind())?.1);
    let store = cluster.store();
    let counts = Counts::of(workload.wanted_pods(), holders(store, workload), store, cluster.now());
    let is_steady = |set: &Arc<Object>| {
        let status = set.replica_set().map(|it| [it.status.replicas, it.status.available_replicas]);
        status == Some([size(set); 2]) && store.tally(set.id).active == size(set) && !set.meta.is_deleting()
    };
    let has_one_version = match machinery(workload.built_in_kind())?.0 {
        Some(_) => sets(store, workload).filter(|set| size(set) > 0).count() <= 1,
        // Its status still speaks of the template before this write.
        None => workload.updated_replicas() == Some(counts.wanted),
    };
    let at_rest = counts.wanted > 0
        && [counts.pods, counts.available] == [counts.wanted; 2]
        && (bounds.is_some() || counts.terminating == 0)
        && sets(store, workload).all(is_steady)
        && has_one_version
        && (workload.daemon_set().is_none() || fills_its_nodes(store, workload))
        && !(simulation.is_operator_behind && controllers.iter().any(|it| simulation.in_place_of(it) == OPERATOR))
        && !cluster.has_work_on(controllers[0], workload.id)
        && controllers.iter().filter_map(|name| cluster.cache_of(name)).all(|it| is_fresh(it, store, entry, workload));
    at_rest.then_some(Rollout { bounds, pods_left_alone: true, patience_ends: None, rc: None })
}

/// Whether a DaemonSet's pods are on exactly the nodes that should have one. Its status cannot tell: the controller does
/// not wake when a node is deleted or gets a NoSchedule taint, and a deleted node's pod stays ready for a while.
fn fills_its_nodes(store: &Store, set: &Object) -> bool {
    let eligible = store.all(Kind::Node).filter(|node| may_run_on(set, node)).map(|node| node.name());
    let pods = store.controlled(set.id, Kind::Pod).filter(|pod| pod.is_active_pod());
    let hosts = pods.filter_map(|pod| Some(pod.pod()?.node.as_str()));
    eligible.collect::<BTreeSet<_>>() == hosts.collect()
}

/// A DeploymentConfig's rollout begins with its new RC, and goes by the config that is kept there.
fn begin_config(simulation: &Simulation, entry: &Entry, workload: &Object, rc: &Object) -> Option<Rollout> {
    let (config, target) = (rc.rollout_config()?, rc.meta.annotations.number(ROLLOUT_TARGET)?);
    let succeeded =
        sets(simulation.cluster.store(), workload).filter(|it| it.rollout_phase() == RolloutPhase::Complete);
    let bounds = (config.strategy.kind != ConfigStrategyType::Recreate).then(|| config.bounds(target));
    let is_plain = size(succeeded.max_by_key(|it| it.rollout_version())?) == target
        && workload.replicas() == Some(target)
        && config.params().is_some()
        && !config.test;
    let patience_ends = Some(simulation.cluster.now() + seconds(config.timeout_seconds()));
    Some(Rollout { patience_ends, rc: Some(rc.id), ..begin(simulation, entry, workload, bounds).filter(|_| is_plain)? })
}

/// Whether a cache has all that there is of a workload, but for this write, and that write moves no pod elsewhere.
fn is_fresh(cache: &Store, store: &Store, entry: &Entry, workload: &Object) -> bool {
    fn versions<'a>(view: &'a Store, workload: &Object, but: Id) -> impl Iterator<Item = u64> + use<'a> {
        let pods = holders(view, workload).flat_map(|holder| view.controlled(holder, Kind::Pod));
        let nodes = (workload.built_in_kind() == Kind::DaemonSet).then(|| view.all(Kind::Node)).into_iter().flatten();
        sets(view, workload).chain(pods).chain(nodes).filter(move |it| it.id != but).map(|it| it.meta.resource_version)
    }
    let places = |it: &Object| {
        let spec = it.pod_spec().filter(|_| it.built_in_kind() == Kind::DaemonSet).map(|spec| spec.json());
        let rules = ["nodeName", "nodeSelector", "affinity", "tolerations"].map(|key| spec?.get(key).cloned());
        (rules, it.stateful_set().map(|set| set.spec.ordinals.start))
    };
    let was_seen = |before: &Arc<Object>| {
        Some(before.meta.resource_version as usize) == entry.previous.map(|it| it.number())
            && places(before) == places(workload)
    };
    (entry.object != workload.id || cache.get(workload.id).is_some_and(was_seen))
        && versions(cache, workload, entry.object).eq(versions(store, workload, entry.object))
}

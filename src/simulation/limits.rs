//! The limits on one run.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

use crate::{
    api::{Kind, Object, Time},
    apiserver::{Actor, ApiServer, Entry, Store, WriteKind},
    controllers::daemon_set::may_run_on,
    runtime::Cluster,
    workloads::{MAX_PODS, asked_of, check_size},
};

/// A run may keep this many writes and events, and [`RECORDS_EACH`] more for each object, up to [`MAX_RECORDS`].
const BASE_RECORDS: usize = 2_000_000;
const RECORDS_EACH: usize = 40;
const MAX_RECORDS: usize = 6_000_000;
/// How many reconciles and deliveries it may do for each of those.
const WORK_EACH: usize = 5;
/// A workload whose selector refuses what it makes releases that and makes another, each at a higher cost than the last.
const MAX_STRAYS: usize = 100;
pub const LIVELOCK: &str = "the controllers keep each other busy for ever, with no time passing";

/// While this is set, every run in the process ends at its next step, as if at a limit. The program sets it on Ctrl-C.
pub static INTERRUPT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn is_interrupted() -> bool {
    INTERRUPT.load(Ordering::Relaxed)
}

/// Lets runs go on again. Returns whether they had been interrupted.
pub fn take_interrupt() -> bool {
    INTERRUPT.swap(false, Ordering::Relaxed)
}

/// Stops a run that would take all the memory, or never end.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    work: usize,
    /// The present instant, and the work that had been done when it began.
    instant: (Time, usize),
    seen: usize,
    most_objects: usize,
    /// The number of the last write that was no controller's.
    outside: usize,
    strays: usize,
    /// At least as many pods as all workloads ask for, once they have been counted.
    most_asked: Option<i64>,
}

impl Limits {
    /// Counts work from zero again. A server has no end, so its limits hold for one instant or one request at a time.
    pub fn start_afresh(&mut self) {
        (self.work, self.instant.1, self.most_objects) = (0, 0, 0);
    }

    pub fn check(&mut self, cluster: &Cluster) -> Result<(), String> {
        let server = cluster.server();
        self.work += 1;
        if self.instant.0 != server.now() {
            self.instant = (server.now(), self.work);
        }
        let mut more_asked = 0;
        for entry in server.journal().since(std::mem::replace(&mut self.seen, server.journal().len())) {
            if matches!(
                entry.kind,
                WriteKind::Created | WriteKind::Scaled | WriteKind::Retemplated | WriteKind::Respecified
            ) {
                let Some(object) = server.known(entry.object) else { continue };
                check_size(object)?;
                more_asked += most_added_by(object, server.store());
            }
            if !matches!(entry.actor, Actor::Controller(_)) {
                self.outside = entry.id.number();
            } else if entry.kind == WriteKind::Released {
                self.count_stray(server, entry)?;
            }
        }
        if more_asked > 0 {
            let most = self.most_asked.map(|most| most + more_asked).filter(|&most| most <= MAX_PODS as i64);
            self.most_asked = Some(most.map_or_else(|| count_asked(server.store()), Ok)?);
        }
        self.most_objects = self.most_objects.max(server.store().len());
        let records = MAX_RECORDS.min(BASE_RECORDS + RECORDS_EACH * self.most_objects);
        let busiest = || {
            let last = server.journal().all().last();
            let writer =
                last.and_then(|entry| Some((cluster.actor_name(entry.actor), server.known(entry.object)?.path())));
            writer.map(|(actor, object)| format!("; the last write was by {actor}, to {object}")).unwrap_or_default()
        };
        if is_interrupted() {
            Err("interrupted".into())
        } else if self.most_objects > MAX_PODS + MAX_PODS / 10 {
            Err(format!("the cluster has grown past the limit of {MAX_PODS} pods{}", busiest()))
        } else if self.work - self.instant.1 > 100_000 + 300 * self.most_objects {
            Err(format!("{LIVELOCK}{}", busiest()))
        } else if self.work > WORK_EACH * records
            || server.journal().all().len() + server.recorded_events().len() > records
        {
            Err(format!(
                "the run is past the limit of {records} writes and events, or {} reconciles and deliveries: give it an earlier `until`{}",
                WORK_EACH * records,
                busiest()
            ))
        } else {
            Ok(())
        }
    }

    /// A stray is released by the workload that made it, though nobody has changed its labels or the selector.
    fn count_stray(&mut self, server: &ApiServer, release: &Entry) -> Result<(), String> {
        let is_own = |it: &Entry| (it.actor, it.author) == (release.actor, release.author);
        let mut past =
            server.history(release.object).filter(|it| matches!(it.kind, WriteKind::Created | WriteKind::Relabelled));
        let birth = past.find(|it| it.kind == WriteKind::Created || !is_own(it));
        self.strays += usize::from(birth.is_some_and(|it| is_own(it) && it.id.number() > self.outside));
        let fault = || {
            let (owner, stray) = (server.known(release.author?)?, server.known(release.object)?);
            let (path, kind, key) = (owner.path(), stray.kind(), owner.selector()?.unmet(&stray.meta.labels)?);
            Some(format!(
                "{path} keeps making {kind}s that its own selector does not match, and is past the limit of \
                 {MAX_STRAYS}: take {key} out of spec.selector, because its controller sets that label"
            ))
        };
        (self.strays > MAX_STRAYS).then(fault).flatten().map_or(Ok(()), Err)
    }
}

/// The most pods that an object, as it has just been written, may add to those that are asked for.
fn most_added_by(object: &Object, store: &Store) -> i64 {
    match object.built_in_kind() {
        Kind::Node => store.count(Kind::DaemonSet) as i64,
        Kind::DaemonSet => store.count(Kind::Node) as i64,
        _ if object.meta.controller().is_some() => 0,
        _ => asked_of(object).unwrap_or(0),
    }
}

/// The pods that all workloads ask for. Too many are refused here, before any time goes into making them.
fn count_asked(store: &Store) -> Result<i64, String> {
    use Kind::{DaemonSet, Deployment, DeploymentConfig, Job, ReplicaSet, ReplicationController, StatefulSet};
    let kinds = [Deployment, DeploymentConfig, StatefulSet, ReplicaSet, ReplicationController, Job, DaemonSet];
    let is_on_top =
        |object: &&Arc<Object>| store.controller_of(object).is_none_or(|it| !it.built_in_kind().is_workload());
    let mut asked = 0;
    for workload in kinds.into_iter().flat_map(|kind| store.all(kind)).filter(is_on_top) {
        let nodes = || store.all(Kind::Node).filter(|node| may_run_on(workload, node)).count() as i64;
        asked += asked_of(workload).unwrap_or_else(nodes);
        if asked > MAX_PODS as i64 {
            let last = workload.path();
            return Err(format!("with {last}, the workloads ask for {asked} pods, and the limit is {MAX_PODS}"));
        }
    }
    Ok(asked)
}

//! The limits on one run.

use crate::{
    api::{Object, Time},
    engine::{Cluster, Deed},
};

/// The most pods that may exist, or be asked for by one workload: over three times what Kubernetes supports.
pub const MAX_PODS: usize = 500_000;
/// The most writes and events that are kept.
const MAX_RECORDS: usize = 6_000_000;
const MAX_WORK: u64 = 30_000_000;
pub const LIVELOCK: &str = "the controllers keep each other busy for ever, with no time passing";

/// Refuses a workload that asks for more pods than may exist.
pub fn check_size(object: &Object) -> Result<(), String> {
    let at_once = object.job().map(|it| it.spec.parallelism.min(it.spec.completions.unwrap_or(i64::MAX)));
    match object.replicas().or(at_once).filter(|&asked| asked > MAX_PODS as i64) {
        Some(asked) => Err(format!("{} asks for {asked} pods, and the limit is {MAX_PODS}", object.path())),
        None => Ok(()),
    }
}

/// Stops a run that would take all the memory, or never end.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    work: u64,
    /// The present instant, and the work that had been done when it began.
    instant: (Time, u64),
    seen: usize,
    most_objects: usize,
}

impl Limits {
    pub fn check(&mut self, cluster: &Cluster) -> Result<(), String> {
        let server = cluster.server();
        self.work += 1;
        if self.instant.0 != server.now() {
            (self.instant, self.most_objects) = ((server.now(), self.work), 0);
        }
        for entry in server.journal().since(std::mem::replace(&mut self.seen, server.journal().len())) {
            if matches!(entry.deed, Deed::Created | Deed::Scaled | Deed::Retemplated | Deed::Respecified) {
                server.known(entry.object).map_or(Ok(()), |object| check_size(object))?;
            }
        }
        self.most_objects = self.most_objects.max(server.store().len());
        let busiest = || {
            let last = server.journal().all().last();
            let writer =
                last.and_then(|entry| Some((cluster.actor_name(entry.actor), server.known(entry.object)?.path())));
            writer.map(|(actor, object)| format!("; the last write was by {actor}, to {object}")).unwrap_or_default()
        };
        if self.most_objects > MAX_PODS + MAX_PODS / 10 {
            Err(format!("the cluster has grown past the limit of {MAX_PODS} pods{}", busiest()))
        } else if self.work - self.instant.1 > 100_000 + 300 * self.most_objects as u64 {
            Err(format!("{LIVELOCK}{}", busiest()))
        } else if self.work > MAX_WORK || server.journal().all().len() + server.occurrences().len() > MAX_RECORDS {
            Err(format!(
                "the run is past the limit of {MAX_RECORDS} writes and events, or {MAX_WORK} reconciles and deliveries: give it an earlier `until`{}",
                busiest()
            ))
        } else {
            Ok(())
        }
    }
}

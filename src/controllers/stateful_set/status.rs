//! A StatefulSet's status. Unlike a ReplicaSet's, it counts terminating pods.

use super::Sync;
use crate::{
    api::{ApiError, StatefulSetStatus, StrategyType},
    controllers::history::label_of,
    engine::{Context, why},
};

impl Sync<'_> {
    /// Counts the pods that the sync began with, but for one that it has `replaced` (upstream: `computeReplicaStatus`).
    pub(super) fn write_status(&self, cx: &mut Context, replaced: bool) -> Result<StatefulSetStatus, ApiError> {
        let mut status = StatefulSetStatus {
            observed_generation: self.object.meta.generation,
            current_revision: self.current_revision().into(),
            update_revision: self.update_revision().into(),
            ..StatefulSetStatus::default()
        };
        for (object, pod) in self.pods.values().filter_map(|it| Some((it, it.pod()?))) {
            let revision = (!object.meta.is_deleting()).then(|| label_of(object));
            status.replicas += 1;
            status.ready_replicas += i64::from(pod.status.ready);
            status.available_replicas += i64::from(pod.is_available(self.min_ready(), self.now));
            status.current_replicas += i64::from(revision == Some(&status.current_revision));
            status.updated_replicas += i64::from(revision == Some(&status.update_revision));
        }
        status.current_replicas = (status.current_replicas - i64::from(replaced)).max(0);
        let wanted = self.set.spec.replicas;
        if self.set.spec.update_strategy.kind == StrategyType::RollingUpdate
            && [status.updated_replicas, status.ready_replicas, status.replicas] == [wanted; 3]
        {
            (status.current_revision, status.current_replicas) = (status.update_revision.clone(), wanted);
        }
        if status != self.set.status {
            let rule = "of its {} pods {} are updated and {} available";
            let why = why!(rule, status.replicas, status.updated_replicas, status.available_replicas);
            cx.put_status(self.object, why, |it| it.edit_stateful_set(|set| set.status = status.clone()))?;
        }
        Ok(status)
    }
}

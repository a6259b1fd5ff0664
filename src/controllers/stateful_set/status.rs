//! A StatefulSet's status. Unlike a ReplicaSet's, it counts terminating pods.

use super::Sync;
use crate::{
    api::{ApiError, StatefulSetStatus, StrategyType},
    apiserver::why,
    runtime::Context,
};

impl Sync<'_> {
    /// Counts the pods that the sync began with, except one that it has `replaced` (upstream: `computeReplicaStatus`).
    pub(super) fn write_status(&self, cx: &mut Context, replaced: bool) -> Result<StatefulSetStatus, ApiError> {
        let pod_index = self.pod_index;
        let unavailable = || pod_index.unavailable.iter().filter_map(|ordinal| pod_index.pods.get(ordinal)?.pod());
        let up = pod_index.pods.len() - pod_index.unavailable.len();
        let mut status = StatefulSetStatus {
            replicas: pod_index.pods.len() as i64,
            ready_replicas: (up + unavailable().filter(|pod| pod.status.ready).count()) as i64,
            available_replicas: (up + unavailable().filter(|pod| pod.is_available(self.min_ready(), self.now)).count())
                as i64,
            current_replicas: (pod_index.count_on(self.current_revision()) - i64::from(replaced)).max(0),
            updated_replicas: pod_index.count_on(self.update_revision()),
            observed_generation: self.object.meta.generation,
            current_revision: self.current_revision().into(),
            update_revision: self.update_revision().into(),
        };
        let wanted = self.set.spec.replicas;
        if self.set.spec.update_strategy.kind == StrategyType::RollingUpdate
            && [status.updated_replicas, status.ready_replicas, status.replicas] == [wanted; 3]
        {
            (status.current_revision, status.current_replicas) = (status.update_revision.clone(), wanted);
        }
        if status != self.set.status {
            let rule = "it has {} {pod|pods}: {} updated, {} available";
            let why = why!(rule, status.replicas, status.updated_replicas, status.available_replicas);
            cx.put_status(self.object, why, |it| it.edit_stateful_set(|set| set.status = status.clone()))?;
        }
        Ok(status)
    }
}

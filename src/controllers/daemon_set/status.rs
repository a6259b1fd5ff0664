//! A DaemonSet's status, which counts nodes.

use super::{Sync, placement::Fit};
use crate::{
    api::{ApiError, DaemonSetStatus, StrategyType},
    apiserver::why,
    runtime::Context,
};

impl Sync<'_> {
    /// Only the first pod on each node counts, even if it is terminating (upstream: `updateDaemonSetStatus`).
    pub(super) fn write_status(&self, cx: &mut Context, observed_generation: i64) -> Result<(), ApiError> {
        let steady = self.pod_index.steady();
        let mut status = DaemonSetStatus {
            desired_number_scheduled: steady,
            current_number_scheduled: steady,
            number_ready: steady,
            number_available: steady,
            updated_number_scheduled: steady - self.pod_index.outdated(),
            observed_generation,
            ..DaemonSetStatus::default()
        };
        for slot in self.pod_index.dirty().filter(|slot| slot.fit != Fit::Missing) {
            status.desired_number_scheduled += i64::from(slot.fit == Fit::Eligible);
            match slot.pods.first() {
                Some(pod) if slot.fit == Fit::Eligible => {
                    status.current_number_scheduled += 1;
                    status.number_ready += i64::from(pod.pod().is_some_and(|pod| pod.status.ready));
                    status.number_available += i64::from(self.is_available(pod));
                    status.updated_number_scheduled += i64::from(self.is_new(pod));
                }
                Some(_) => status.number_misscheduled += 1,
                None => {}
            }
        }
        status.number_unavailable = status.desired_number_scheduled - status.number_available;
        let outdated = status.current_number_scheduled - status.updated_number_scheduled;
        if outdated > 0 && self.set.spec.update_strategy.kind == StrategyType::OnDelete {
            cx.waits(why!(
                "the strategy is OnDelete, so {} old {pod stays|pods stay} until you delete {it|them}",
                outdated
            ));
        }
        if status.number_ready != status.number_available {
            cx.requeue_after(self.min_ready());
        }
        if status != self.set.status {
            let rule = "it needs {} {pod|pods}: {} updated, {} available";
            let why =
                why!(rule, status.desired_number_scheduled, status.updated_number_scheduled, status.number_available);
            cx.put_status(self.object, why, |it| it.edit_daemon_set(|set| set.status = status))?;
        }
        Ok(())
    }
}

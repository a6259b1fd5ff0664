//! Creates a pod on each eligible node, and deletes pods that should not run. maxSurge and maxUnavailable do not apply.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Plan, Sync,
    placement::{Fit, Slot, is_bound},
};
use crate::{
    api::{Id, Object, Phase, Text, Time},
    apiserver::{Named, why},
    runtime::Context,
};

/// By set, generation and node: when a failed pod was last deleted, and how long the next must wait.
#[derive(Clone, Default)]
pub struct BackOffs(BTreeMap<(Id, i64, Text), (Time, Duration)>);

impl<'a> Sync<'a> {
    /// Upstream: `manage` and `podsShouldBeOnNode`.
    pub(super) fn manage(&self, cx: &mut Context, back_offs: &mut BackOffs) -> Plan<'a> {
        let (id, mut plan) = (self.object.id, Plan::default());
        for slot in self.pod_index.dirty() {
            let staying = || slot.pods.iter().filter(|pod| !pod.meta.is_deleting());
            match slot.fit {
                Fit::Missing => plan.delete.extend(
                    staying()
                        .filter(|pod| !is_bound(pod))
                        .map(|pod| (pod.id, why!("node/{} does not exist", slot.node))),
                ),
                Fit::Ineligible => plan.delete.extend(staying().map(|pod| {
                    (pod.id, why!("the labels or taints of node/{} no longer allow pods of {}", slot.node, id))
                })),
                Fit::Eligible | Fit::NoSchedule => {
                    for ended in staying().filter(|pod| !pod.is_active_pod()) {
                        self.delete_finished(cx, back_offs, &slot, ended, &mut plan);
                    }
                    self.remove_extras(&slot, &mut plan);
                    // Without surge, no new pod is created while a terminating one is on the node.
                    let vacant = slot.pods.iter().all(|pod| self.surges() && !pod.is_active_pod());
                    if vacant && slot.fit == Fit::Eligible {
                        plan.create.push((slot.node, why!("{} has no pod on node/{}", id, slot.node)));
                    }
                }
            }
        }
        plan
    }

    /// A node keeps only its oldest pod. With surge it keeps one old and one new pod, until the new one is available.
    fn remove_extras(&self, slot: &Slot, plan: &mut Plan) {
        let active = || slot.pods.iter().filter(|pod| pod.is_active_pod());
        if active().nth(1).is_none() {
            return;
        }
        let (old, new) = if self.surges() {
            (active().find(|pod| !self.is_new(pod)), active().find(|pod| self.is_new(pod)))
        } else {
            (active().next(), None)
        };
        for extra in active().filter(|pod| [old, new].iter().flatten().all(|kept| kept.id != pod.id)) {
            let why = why!("{} has another pod on node/{}", self.object.id, slot.node);
            plan.delete.push((extra.id, why.chosen("the oldest pod is kept", false)));
        }
        let Some((old, new)) = old.zip(new) else { return };
        if !old.pod().is_some_and(|pod| pod.status.ready) {
            plan.delete.push((old.id, why!("it is old and not ready, and {} replaces it", new.id)));
        } else if self.is_available(new) {
            plan.delete.push((old.id, why!("its replacement {} is available", new.id)));
        }
    }

    /// Deletes a pod that has ended. Failures on one node are spaced by 1 s, doubling to 15 min.
    fn delete_finished(&self, cx: &mut Context, back_offs: &mut BackOffs, slot: &Slot, pod: &Object, plan: &mut Plan) {
        const LONGEST: Duration = Duration::from_secs(15 * 60);
        let (id, namespace) = (self.object.id, &pod.meta.namespace);
        if pod.pod().is_some_and(|pod| pod.status.phase == Phase::Succeeded) {
            let rule = "Found succeeded daemon pod {}/{} on node {}, will try to delete it";
            cx.event(id, "SucceededDaemonPod", why!(rule, namespace, Named(pod.id), slot.node));
        } else {
            let (last, wait) =
                back_offs.0.entry((id, self.set.status.observed_generation, slot.node.into())).or_default();
            if self.now < *last + *wait {
                return cx.requeue_at(*last + *wait);
            }
            *wait = if self.now - *last > 2 * LONGEST { Duration::from_secs(1) } else { (*wait * 2).min(LONGEST) };
            *last = self.now;
            let rule = "Found failed daemon pod {}/{} on node {}, will try to kill it";
            cx.warn(id, "FailedDaemonPod", why!(rule, namespace, Named(pod.id), slot.node));
        }
        plan.delete.push((pod.id, why!("it has exited, and {} needs a running pod on node/{}", id, slot.node)));
    }
}

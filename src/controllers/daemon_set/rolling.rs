//! One step of a DaemonSet's rolling update. It counts nodes, and ignores terminating pods.

use super::{
    Plan, Sync,
    placement::{Fit, Slot},
};
use crate::{api::Object, apiserver::why, math::Bounds, runtime::Context};

/// The real controller visits nodes in the order of a hash map.
const ARBITRARY: &str = "any node could have been picked";

/// The pods on a node that are not terminating (upstream: `findUpdatedPodsOnNode`).
enum NodePods<'a> {
    Nothing,
    Old(&'a Object),
    New(&'a Object),
    Several,
}

impl<'a> Sync<'a> {
    /// Both percentages round up, unlike a Deployment's: 25% of 10 nodes is 3 (upstream: `rollingUpdate`).
    pub(super) fn roll(&self, cx: &mut Context) -> Plan<'a> {
        let eligible =
            self.pod_index.steady() + self.pod_index.dirty().filter(|slot| slot.fit == Fit::Eligible).count() as i64;
        let (surge, unavailable) = self.set.spec.update_strategy.limits();
        let bounds = Bounds::daemon_set(eligible, surge, unavailable);
        if bounds.surge > 0 { self.surge(cx, bounds.surge, eligible) } else { self.replace(cx, bounds.unavailable) }
    }

    /// The pods on each dirty node.
    fn dirty_nodes(&self) -> impl Iterator<Item = (Slot<'a>, NodePods<'a>)> {
        self.pod_index.dirty().map(|slot| {
            let mut pods = slot.pods.iter().filter(|pod| !pod.meta.is_deleting());
            let pods_here = match (pods.next(), pods.next()) {
                (None, _) => NodePods::Nothing,
                (Some(pod), None) if self.is_new(pod) => NodePods::New(pod),
                (Some(pod), None) => NodePods::Old(pod),
                _ => NodePods::Several,
            };
            (slot, pods_here)
        })
    }

    /// Deletes every unavailable old pod, and as many available ones as the limit allows. `manage` replaces them.
    fn replace(&self, cx: &mut Context, max_unavailable: i64) -> Plan<'a> {
        let (id, mut plan, mut others, mut down) = (self.object.id, Plan::default(), Vec::new(), 0);
        for (_, pods_here) in self.dirty_nodes() {
            match pods_here {
                NodePods::Old(pod) if self.is_available(pod) => others.push(pod.id),
                NodePods::New(pod) if self.is_available(pod) => {}
                NodePods::Old(pod) => {
                    plan.delete.push((
                        pod.id,
                        why!("{} has a newer template; this pod is not available, so removing it costs nothing", id),
                    ));
                    down += 1;
                }
                _ => down += 1,
            }
        }
        let (room, left) = (max_unavailable - down, self.pod_index.outdated() + others.len() as i64);
        if room <= 0 && left > 0 {
            let rule =
                "{} {node has|nodes have} no available pod and maxUnavailable is {}, so {} old {pod stays|pods stay}";
            cx.waits(why!(rule, down, max_unavailable, left));
        }
        let why = why!(
            "{} has a newer template; {} {node has|nodes have} no available pod, and maxUnavailable allows {}",
            id,
            down,
            max_unavailable
        );
        let why = if left > room { why.chosen(ARBITRARY, true) } else { why };
        let candidates = self.pod_index.next_to_update().map(|(_, pod)| pod).chain(others);
        plan.delete.extend(candidates.take(room.max(0) as usize).map(|pod| (pod, why.clone())));
        plan
    }

    /// Puts new pods beside old ones. `manage` deletes each old one when its replacement is available.
    fn surge(&self, cx: &mut Context, max_surge: i64, eligible: i64) -> Plan<'a> {
        let (id, mut plan) = (self.object.id, Plan::default());
        let (mut others, mut misplaced, mut surging, mut available) =
            (Vec::new(), Vec::new(), 0, self.pod_index.steady());
        for (slot, pods_here) in self.dirty_nodes() {
            available +=
                i64::from(matches!(pods_here, NodePods::Old(pod) | NodePods::New(pod) if self.is_available(pod)));
            match pods_here {
                NodePods::Old(pod) => match (slot.fit == Fit::Eligible, self.is_available(pod)) {
                    (true, true) => others.push(slot.node),
                    (true, false) => {
                        plan.create.push((slot.node, why!("it replaces {}, which is old and not available", pod.id)))
                    }
                    (false, true) => misplaced.push(pod.id),
                    (false, false) => {}
                },
                NodePods::Several => surging += 1,
                NodePods::New(_) | NodePods::Nothing => {}
            }
        }
        let (room, left) = (max_surge - surging, self.pod_index.outdated() + others.len() as i64);
        if room <= 0 {
            let rule = "{} {node waits|nodes wait} for a new pod to become available and maxSurge is {}, so {} more {node has|nodes have} not begun";
            cx.waits(why!(rule, surging, max_surge, left));
        }
        let why = why!(
            "{} has a newer template; {} {node has|nodes have} two pods, and maxSurge allows {}",
            id,
            surging,
            max_surge
        );
        let why = if left > room { why.chosen(ARBITRARY, true) } else { why };
        let candidates = self.pod_index.next_to_update().map(|(node, _)| node).chain(others);
        plan.create.extend(candidates.take(room.max(0) as usize).map(|node| (node, why.clone())));

        let why = why!(
            "it is old and its node is no longer eligible; {} has {} of {} pods available",
            id,
            available,
            eligible
        );
        plan.delete
            .extend(misplaced.into_iter().take((available - eligible).max(0) as usize).map(|pod| (pod, why.clone())));
        plan
    }
}

//! One step of a DaemonSet's rolling update. It counts nodes, and overlooks terminating pods.

use super::{
    Plan, Sync,
    placing::{Fit, Slot},
};
use crate::{api::Object, apiserver::why, math::Bounds, runtime::Context};

/// The real controller visits nodes in the order of a hash map.
const ARBITRARY: &str = "any node could have been picked";

/// What a node has (upstream: `findUpdatedPodsOnNode`).
enum Holding<'a> {
    Nothing,
    Old(&'a Object),
    New(&'a Object),
    Several,
}

impl<'a> Sync<'a> {
    /// Both percentages round up, unlike a Deployment's: 25% of 10 nodes is 3 (upstream: `rollingUpdate`).
    pub(super) fn roll(&self, cx: &mut Context) -> Plan<'a> {
        let eligible =
            self.pod_index.resting() + self.pod_index.busy().filter(|slot| slot.fit == Fit::Eligible).count() as i64;
        let (surge, unavailable) = self.set.spec.update_strategy.limits();
        let bounds = Bounds::daemon_set(eligible, surge, unavailable);
        if bounds.surge > 0 { self.surge(cx, bounds.surge, eligible) } else { self.replace(cx, bounds.unavailable) }
    }

    /// What each node has that is not at rest.
    fn holdings(&self) -> impl Iterator<Item = (Slot<'a>, Holding<'a>)> {
        self.pod_index.busy().map(|slot| {
            let mut pods = slot.pods.iter().filter(|pod| !pod.meta.is_deleting());
            let holding = match (pods.next(), pods.next()) {
                (None, _) => Holding::Nothing,
                (Some(pod), None) if self.is_new(pod) => Holding::New(pod),
                (Some(pod), None) => Holding::Old(pod),
                _ => Holding::Several,
            };
            (slot, holding)
        })
    }

    /// Deletes old pods, for upkeep to replace: all that are unavailable anyway, and as many more as the limit allows.
    fn replace(&self, cx: &mut Context, max_unavailable: i64) -> Plan<'a> {
        let (id, mut plan, mut others, mut down) = (self.object.id, Plan::default(), Vec::new(), 0);
        for (_, holding) in self.holdings() {
            match holding {
                Holding::Old(pod) if self.is_available(pod) => others.push(pod.id),
                Holding::New(pod) if self.is_available(pod) => {}
                Holding::Old(pod) => {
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

    /// Puts new pods beside old ones. Upkeep deletes each old one when its successor is available.
    fn surge(&self, cx: &mut Context, max_surge: i64, eligible: i64) -> Plan<'a> {
        let (id, mut plan) = (self.object.id, Plan::default());
        let (mut others, mut misplaced, mut doubled, mut available) =
            (Vec::new(), Vec::new(), 0, self.pod_index.resting());
        for (slot, holding) in self.holdings() {
            available += i64::from(matches!(holding, Holding::Old(pod) | Holding::New(pod) if self.is_available(pod)));
            match holding {
                Holding::Old(pod) => match (slot.fit == Fit::Eligible, self.is_available(pod)) {
                    (true, true) => others.push(slot.node),
                    (true, false) => {
                        plan.create.push((slot.node, why!("it replaces {}, which is old and not available", pod.id)))
                    }
                    (false, true) => misplaced.push(pod.id),
                    (false, false) => {}
                },
                Holding::Several => doubled += 1,
                Holding::New(_) | Holding::Nothing => {}
            }
        }
        let (room, left) = (max_surge - doubled, self.pod_index.outdated() + others.len() as i64);
        if room <= 0 {
            let rule = "{} {node waits|nodes wait} for a new pod to become available and maxSurge is {}, so {} more {node has|nodes have} not begun";
            cx.waits(why!(rule, doubled, max_surge, left));
        }
        let why = why!(
            "{} has a newer template; {} {node has|nodes have} two pods, and maxSurge allows {}",
            id,
            doubled,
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

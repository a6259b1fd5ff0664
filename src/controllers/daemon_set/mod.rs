//! The DaemonSet controller: one pod on each eligible node, whether or not there is room for it.

mod placing;
mod rolling;
mod status;
mod upkeep;

use std::{sync::Arc, time::Duration};

use self::{placing::Slot, upkeep::BackOffs};
use super::{
    claiming::{claim, suitors},
    expectations::Expectations,
    history::{self, History},
    pods,
};
use crate::{
    api::{ApiError, DaemonSet, Id, Kind, Object, StrategyType, Text, Time, annotation::REVISION_HASH, seconds},
    engine::{Change, Context, Controller, Queue, Why},
};

/// The most pods that one step creates, and the most that it deletes.
const BURST: usize = 250;

#[derive(Clone, Default)]
pub struct DaemonSets {
    expectations: Expectations,
    back_offs: BackOffs,
}

/// What one sync knows.
struct Sync<'a> {
    object: &'a Object,
    set: &'a DaemonSet,
    /// That of the newest template.
    hash: &'a str,
    slots: Vec<Slot<'a>>,
    now: Time,
}

/// What a step has decided.
#[derive(Default)]
struct Plan<'a> {
    /// By the name of the node.
    create: Vec<(&'a str, Why)>,
    delete: Vec<(Id, Why)>,
}

impl Controller for DaemonSets {
    fn name(&self) -> &'static str {
        "daemonset-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["DaemonSet", "Pod", "Node", "ControllerRevision"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if queue.view.count(Kind::DaemonSet) == 0 {
            return;
        }
        if change.object.class() != Kind::Node {
            self.expectations.observe(change);
            queue.wake_self_or_controller(change, "DaemonSet");
            pods::wake_when_available(change, queue, Kind::DaemonSet);
            suitors(change, queue, Kind::DaemonSet).for_each(|set| queue.wake(set.id));
        } else if change.alters(|it| (&it.meta.labels, it.node().map(|node| &node.spec.taints))) {
            queue.view.all(Kind::DaemonSet).for_each(|set| queue.wake(set.id));
        }
    }

    /// Upstream: `syncDaemonSet`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let object = cx.view().get(key).filter(|it| !it.meta.is_deleting());
        let Some((object, set)) = object.and_then(|it| Some((it, it.daemon_set()?))) else { return Ok(()) };
        let pods = claim(cx, object, Kind::Pod)?;
        let history = History::sync(cx, object, &set.spec.template, || reported_hash(object, set, &pods))?;
        let hash = history.newest.meta.labels.get(REVISION_HASH).unwrap_or(history::hash_of(&history.newest));
        let sync = Sync { object, set, hash, slots: placing::slots(cx.view(), set, &pods), now: cx.now() };
        if !self.expectations.are_met(key, sync.now) {
            return sync.write_status(cx, set.status.observed_generation);
        }
        let acted = self.act(cx, &sync).and_then(|()| prune(cx, &sync, &history, &pods));
        acted.and(sync.write_status(cx, object.meta.generation))
    }
}

impl DaemonSets {
    fn act(&mut self, cx: &mut Context, sync: &Sync) -> Result<(), ApiError> {
        let upkeep = sync.upkeep(cx, &mut self.back_offs);
        self.carry_out(cx, sync, upkeep)?;
        if self.expectations.are_met(sync.object.id, sync.now)
            && sync.set.spec.update_strategy.kind == StrategyType::RollingUpdate
        {
            cx.blame_template();
            let step = sync.roll(cx);
            self.carry_out(cx, sync, step)?;
        }
        Ok(())
    }

    /// Upstream: `syncNodes`.
    fn carry_out(&mut self, cx: &mut Context, sync: &Sync, plan: Plan) -> Result<(), ApiError> {
        let (id, expectations) = (sync.object.id, &mut self.expectations);
        expectations.reset(id, sync.now);
        let wanted = plan.create.into_iter().take(BURST).map(|(node, why)| Ok((sync.new_pod(node)?, why)));
        let wanted = wanted.collect::<Result<Vec<_>, ApiError>>()?;
        let mut turn = 0..;
        let created =
            pods::create(cx, expectations, id, wanted.len() as i64, || wanted[turn.next().unwrap_or(0)].clone());
        let deleted =
            plan.delete.into_iter().take(BURST).map(|(pod, why)| pods::delete(cx, expectations, id, pod, why));
        deleted.fold(created, Result::and)
    }
}

impl Sync<'_> {
    fn is_new(&self, pod: &Object) -> bool {
        history::label_of(pod) == self.hash
    }

    fn min_ready(&self) -> Duration {
        seconds(self.set.spec.min_ready_seconds)
    }

    fn is_available(&self, pod: &Object) -> bool {
        pod.pod().is_some_and(|pod| pod.is_available(self.min_ready(), self.now))
    }

    fn surges(&self) -> bool {
        let strategy = &self.set.spec.update_strategy;
        strategy.kind == StrategyType::RollingUpdate && strategy.limits().0.written() > 0
    }
}

/// Revisions that pods use count toward the limit, but are passed over (upstream: `cleanupHistory`).
fn prune(cx: &mut Context, sync: &Sync, history: &History, pods: &[Arc<Object>]) -> Result<(), ApiError> {
    let limit = sync.set.spec.revision_history_limit;
    let excess = history.older().len().saturating_sub(limit.max(0) as usize);
    let unused =
        history.older().iter().filter(|it| pods.iter().all(|pod| history::label_of(pod) != history::hash_of(it)));
    history::prune(cx, sync.object, limit, unused.take(excess))
}

/// The hash on the pods that were made from the present template, if the status says that there are any.
fn reported_hash(object: &Object, set: &DaemonSet, pods: &[Arc<Object>]) -> Option<Text> {
    let generation = object.meta.annotations.get("deprecated.daemonset.template.generation");
    let images = set.spec.template.spec.images();
    let fits = |pod: &&Arc<Object>| match (generation, pod.meta.labels.get("pod-template-generation")) {
        (Some(wanted), Some(has)) if wanted == has => true,
        _ => set.status.updated_number_scheduled > 0 && pod.pod_spec().is_some_and(|spec| spec.images() == images),
    };
    let newest = pods.iter().filter(fits).max_by_key(|pod| pod.meta.created)?;
    newest
        .meta
        .labels
        .get(REVISION_HASH)
        .filter(|_| set.status.observed_generation >= object.meta.generation)
        .map(Text::from)
}

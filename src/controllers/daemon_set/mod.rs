//! The DaemonSet controller: one pod on each eligible node, whether or not there is room for it.

mod manage;
mod placement;
mod pod_index;
mod rolling;
mod status;

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use self::{
    manage::BackOffs,
    placement::{Fit, fit},
    pod_index::PodIndex,
};
use super::{
    claiming::{claim, possible_adopters},
    expectations::Expectations,
    history::{self, History},
    pods,
};
use crate::{
    api::{ApiError, DaemonSet, Id, Kind, Object, StrategyType, Text, Time, annotation::REVISION_HASH, seconds},
    apiserver::{Store, Why},
    runtime::{Change, Context, Controller, Queue},
};

pub use self::placement::may_run_on;

/// The most pods that one step creates, and the most that it deletes.
const BURST: usize = 250;

#[derive(Clone, Default)]
pub struct DaemonSets {
    expectations: Expectations,
    back_offs: BackOffs,
    /// An index is dropped and rebuilt after a change that can affect every node, or which pods the DaemonSet owns.
    pod_indexes: FxHashMap<Id, PodIndex>,
}

/// What one sync knows.
struct Sync<'a> {
    object: &'a Object,
    set: &'a DaemonSet,
    pod_index: &'a PodIndex,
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
        let object = change.object;
        match object.built_in_kind() {
            Kind::Node => return self.observe_node(change, queue),
            Kind::Pod => self.observe_pod(change, queue),
            Kind::DaemonSet if change.alters(|it| it.meta.generation) => {
                self.pod_indexes.remove(&object.id);
            }
            _ => {}
        }
        self.expectations.observe(change);
        queue.wake_self_or_controller(change, "DaemonSet");
        for set in possible_adopters(change, queue, Kind::DaemonSet) {
            self.pod_indexes.remove(&set.id);
            queue.wake(set.id);
        }
    }

    /// Upstream: `syncDaemonSet`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let store = cx.store();
        let object = store.get(key).filter(|it| !it.meta.is_deleting());
        let Some((object, set)) = object.and_then(|it| Some((it, it.daemon_set()?))) else { return Ok(()) };
        let history = History::sync(cx, object, &set.spec.template, || reported_hash(store, object, set))?;
        let hash = history.newest.meta.labels.get(REVISION_HASH).unwrap_or(history::hash_of(&history.newest));
        let mut pod_index = match self.pod_indexes.remove(&key).filter(|pod_index| pod_index.hash == hash) {
            Some(pod_index) => pod_index,
            None => PodIndex::new(store, hash, claim(cx, object, Kind::Pod)?),
        };
        pod_index.refresh(store, object, cx.now());
        let sync = Sync { object, set, pod_index: &pod_index, now: cx.now() };
        let result = if self.expectations.are_met(key, sync.now) {
            let acted = self.act(cx, &sync).and_then(|()| prune(cx, &sync, &history));
            acted.and(sync.write_status(cx, object.meta.generation))
        } else {
            sync.write_status(cx, set.status.observed_generation)
        };
        self.pod_indexes.insert(key, pod_index);
        result
    }
}

impl DaemonSets {
    /// A change to a node triggers a sync only if a pod must be created or deleted, so the status can be stale
    /// (upstream: `syncNodeUpdate`).
    fn observe_node(&mut self, change: &Change, queue: &mut Queue) {
        if !change.alters(|it| (&it.meta.labels, it.node().map(|node| &node.spec.taints))) {
            return;
        }
        let node = change.object;
        for (id, object, set) in queue.store.all(Kind::DaemonSet).filter_map(|it| Some((it.id, it, it.daemon_set()?))) {
            let occupied = self.pod_indexes.get_mut(&id).map(|pod_index| {
                pod_index.mark_dirty(&node.meta.name);
                pod_index.has_pod_on(node.name())
            });
            let matters = match (fit(object, node), occupied) {
                (_, None) | (Fit::Eligible, Some(false)) | (Fit::Ineligible, Some(true)) => true,
                (_, Some(occupied)) => occupied && set.status.number_misscheduled > 0,
            };
            if matters && !change.removed {
                queue.wake(id);
            }
        }
    }

    fn observe_pod(&mut self, change: &Change, queue: &mut Queue) {
        let (earlier, pod) = (change.before.unwrap_or(change.object), change.object);
        let is_relabelled =
            (&earlier.meta.labels, earlier.meta.controller_id()) != (&pod.meta.labels, pod.meta.controller_id());
        let owner = || queue.store.get(pod.meta.controller_id()?).filter(|it| it.built_in_kind() == Kind::DaemonSet);
        if is_relabelled || change.before.is_none() && owner().is_some_and(|set| !set.selects(pod)) {
            for set in [earlier, pod].iter().filter_map(|it| it.meta.controller_id()) {
                self.pod_indexes.remove(&set);
            }
        } else if let Some(pod_index) = pod.meta.controller_id().and_then(|set| self.pod_indexes.get_mut(&set)) {
            pod_index.update_pod(earlier, queue.store.get(pod.id));
        }
        pods::wake_when_available(change, queue, Kind::DaemonSet);
    }

    fn act(&mut self, cx: &mut Context, sync: &Sync) -> Result<(), ApiError> {
        let manage = sync.manage(cx, &mut self.back_offs);
        self.sync_nodes(cx, sync, manage)?;
        if self.expectations.are_met(sync.object.id, sync.now)
            && sync.set.spec.update_strategy.kind == StrategyType::RollingUpdate
        {
            cx.blame_template();
            let step = sync.roll(cx);
            self.sync_nodes(cx, sync, step)?;
        }
        Ok(())
    }

    /// Upstream: `syncNodes`.
    fn sync_nodes(&mut self, cx: &mut Context, sync: &Sync, plan: Plan) -> Result<(), ApiError> {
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
        history::label_of(pod) == self.pod_index.hash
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

/// Revisions that pods use count toward the limit, but are not deleted (upstream: `cleanupHistory`).
fn prune(cx: &mut Context, sync: &Sync, history: &History) -> Result<(), ApiError> {
    let limit = sync.set.spec.revision_history_limit;
    let excess = history.older().len().saturating_sub(limit.max(0) as usize);
    let store = cx.store();
    let in_use = |hash: &str| store.controlled(sync.object.id, Kind::Pod).any(|pod| history::label_of(pod) == hash);
    let unused = history.older().iter().filter(|it| !in_use(history::hash_of(it)));
    history::prune(cx, sync.object, limit, unused.take(excess))
}

/// The hash on the pods that were made from the present template, if the status says that there are any.
fn reported_hash(store: &Store, object: &Object, set: &DaemonSet) -> Option<Text> {
    let generation = object.meta.annotations.get("deprecated.daemonset.template.generation");
    let images = set.spec.template.spec.images();
    let fits = |pod: &&Arc<Object>| match (generation, pod.meta.labels.get("pod-template-generation")) {
        (Some(wanted), Some(has)) if wanted == has => true,
        _ => set.status.updated_number_scheduled > 0 && pod.pod_spec().is_some_and(|spec| spec.images() == images),
    };
    let newest = store.controlled(object.id, Kind::Pod).filter(fits).max_by_key(|pod| pod.meta.created)?;
    newest
        .meta
        .labels
        .get(REVISION_HASH)
        .filter(|_| set.status.observed_generation >= object.meta.generation)
        .map(Text::from)
}

//! The disruption controller: it works out how many evictions each PodDisruptionBudget allows.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
    time::Duration,
};

use rustc_hash::FxHashMap;

use crate::{
    api::{ApiError, BudgetStatus, Condition, Id, Kind, Object, PodDisruptionBudget, Text, Time, Uid},
    apiserver::{IdSet, Store, why},
    math::{Amount, Rounding},
    runtime::{
        Change, Context, Controller, Queue,
        label_index::{LabelKey, label_keys_for, label_keys_of},
    },
};

/// How long a granted eviction counts against a budget if its pod is not deleted.
const DELETION_TIMEOUT: Duration = Duration::from_secs(120);
const ALLOWED: &str = "DisruptionAllowed";

#[derive(Clone, Default)]
pub struct Disruptions {
    members: FxHashMap<Id, Members>,
    /// The budgets that may select a pod with a label.
    budgets_by_label: FxHashMap<LabelKey, IdSet>,
}

/// The pods that a budget selects, kept as they change so that no sync has to walk them.
#[derive(Clone, Debug, Default, PartialEq)]
struct Members {
    by_controller: BTreeMap<Option<Uid>, IdSet>,
    healthy: IdSet,
}

impl Members {
    fn of(budget: &Object, store: &Store) -> Self {
        let mut members = Self::default();
        for pod in store.all(Kind::Pod).filter(|pod| budget.selects(pod)) {
            members.add(pod);
        }
        members
    }

    fn add(&mut self, pod: &Object) {
        self.by_controller.entry(pod.meta.controller().map(|it| it.uid)).or_default().insert(pod.id);
        if pod.is_active_pod() && pod.pod().is_some_and(|it| it.status.ready) {
            self.healthy.insert(pod.id);
        }
    }

    fn remove(&mut self, pod: &Object) {
        self.healthy.remove(pod.id);
        if let Entry::Occupied(mut siblings) = self.by_controller.entry(pod.meta.controller().map(|it| it.uid)) {
            siblings.get_mut().remove(pod.id);
            if siblings.get().is_empty() {
                siblings.remove();
            }
        }
    }

    fn len(&self) -> usize {
        self.by_controller.values().map(IdSet::len).sum()
    }
}

impl Controller for Disruptions {
    fn name(&self) -> &'static str {
        "disruption-controller"
    }

    /// It does not watch workloads, so a change to `replicas` alone triggers no sync.
    fn watches(&self) -> &'static [&'static str] {
        &["PodDisruptionBudget", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        if object.built_in_kind() == Kind::Pod {
            return self.observe_pod(change, queue);
        }
        if change.alters(Object::selector) {
            let label_keys = |budget: &Object| budget.selector().map(label_keys_for).unwrap_or_default();
            for it in change.before.into_iter().flat_map(label_keys) {
                self.budgets_by_label.entry(it).or_default().remove(object.id);
            }
            self.members.remove(&object.id);
            if change.removed {
                return;
            }
            for it in label_keys(object) {
                self.budgets_by_label.entry(it).or_default().insert(object.id);
            }
            self.members.insert(object.id, Members::of(object, queue.store));
        }
        queue.wake(object.id);
    }

    /// Upstream: `trySync`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let store = cx.store();
        let Some((object, budget)) = store.get(key).and_then(|it| Some((it, it.budget()?))) else { return Ok(()) };
        let Some(pods) = self.members.get(&key) else { return Ok(()) };
        debug_assert_eq!(*pods, Members::of(object, store));
        if pods.len() == 0 {
            cx.event(key, "NoPods", why!("No matching pods found"));
        }
        let status = match expected_and_desired(cx, key, budget, pods) {
            Ok((expected, desired)) => compute_status(cx, object, budget, pods, expected, desired),
            Err(error) => fail_safe(cx, key, budget, &error),
        };
        if status != budget.status {
            let rule = "{} {pod is|pods are} healthy and the minimum is {}, so {} can be evicted";
            let why = why!(rule, status.current_healthy, status.desired_healthy, status.disruptions_allowed);
            cx.put_status(object, why, |it| it.edit_budget(|budget| budget.status = status))?;
        }
        Ok(())
    }
}

impl Disruptions {
    fn observe_pod(&mut self, change: &Change, queue: &mut Queue) {
        let (store, now) = (queue.store, Some(change.object).filter(|_| !change.removed));
        let relabelled = change.before.filter(|it| it.meta.labels != change.object.meta.labels);
        let label_keys = relabelled.into_iter().chain([change.object]).flat_map(label_keys_of);
        let budgets: IdSet = label_keys.filter_map(|it| self.budgets_by_label.get(&it)).flat_map(IdSet::iter).collect();
        for budget in budgets.iter().filter_map(|id| store.get(id)) {
            let [was, is] = [change.before, now].map(|pod| pod.filter(|pod| budget.selects(pod)));
            if was.or(is).is_some() {
                let members = self.members.entry(budget.id).or_default();
                if let Some(pod) = was {
                    members.remove(pod);
                }
                if let Some(pod) = is {
                    members.add(pod);
                }
                queue.wake(budget.id);
            }
        }
    }
}

/// How many pods are expected, and how many must be healthy. Percentages round up (upstream: `getExpectedPodCount`).
fn expected_and_desired(
    cx: &mut Context,
    id: Id,
    budget: &PodDisruptionBudget,
    pods: &Members,
) -> Result<(i64, i64), String> {
    let limit = match (budget.spec.max_unavailable, budget.spec.min_available) {
        (None, Some(Amount::Count(count))) => return Ok((pods.len() as i64, count)),
        (None, None) => return Ok((0, 0)),
        (Some(limit), _) | (_, Some(limit)) => limit,
    };
    let scale = expected_scale(cx, id, budget, pods)?;
    let limit = limit.of(scale, Rounding::Up);
    Ok((scale, if budget.spec.max_unavailable.is_some() { (scale - limit).max(0) } else { limit }))
}

/// The replicas that the pods' controllers ask for, so surge does not raise it (upstream: `getExpectedScale`).
fn expected_scale(cx: &mut Context, id: Id, budget: &PodDisruptionBudget, pods: &Members) -> Result<i64, String> {
    let (mut scales, mut unmanaged) = (BTreeMap::new(), false);
    let one_of_each: IdSet = pods.by_controller.values().filter_map(|siblings| siblings.iter().next()).collect();
    for pod in one_of_each.iter().filter_map(|id| cx.store().get(id)) {
        match (pod.meta.controller(), scaled_by(cx.store(), pod)) {
            (None, _) => unmanaged = true,
            (_, Some(workload)) => {
                let unscalable = || format!("{} does not implement the scale subresource", workload.resource());
                scales.insert(workload.id, workload.replicas().ok_or_else(unscalable)?);
            }
            // A dump that leaves out the owner still says what the real controller found.
            (Some(owner), None) if cx.server().is_unseen(owner.uid) => return Ok(budget.status.expected_pods),
            (Some(_), None) => return Err(format!("found no controllers for pod {:?}", pod.name())),
        }
    }
    if unmanaged {
        let rule = "Pods selected by this PodDisruptionBudget (selector: {}) were found to be unmanaged. As a result, the \
                    status of the PDB cannot be calculated correctly, which may result in undefined behavior. To account \
                    for these pods please set \".spec.minAvailable\" field of the PDB to an integer value.";
        cx.warn(id, "UnmanagedPods", why!(rule, budget.spec.selector.clone().unwrap_or_default().to_string()));
    }
    Ok(scales.values().sum())
}

/// A pod's controller, or the Deployment behind that.
fn scaled_by<'a>(store: &'a Store, pod: &Object) -> Option<&'a Arc<Object>> {
    let controller = store.controller_of(pod)?;
    Some(store.controller_of(controller).filter(|it| it.built_in_kind() == Kind::Deployment).unwrap_or(controller))
}

fn compute_status(
    cx: &mut Context,
    object: &Object,
    budget: &PodDisruptionBudget,
    pods: &Members,
    expected_pods: i64,
    desired_healthy: i64,
) -> BudgetStatus {
    let disrupted = still_disrupted(cx, object, budget);
    let current_healthy =
        (pods.healthy.len() - disrupted.iter().filter(|it| pods.healthy.contains(it.0.id)).count()) as i64;
    let disrupted_pods = disrupted.into_iter().map(|(pod, granted)| (pod.meta.name.clone(), granted)).collect();
    let disruptions_allowed = if expected_pods > 0 { (current_healthy - desired_healthy).max(0) } else { 0 };
    let reason = if disruptions_allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
    if disruptions_allowed == 0 && pods.len() > 0 {
        cx.waits(why!(
            "it allows no eviction: {} {pod is|pods are} healthy and the minimum is {}",
            current_healthy,
            desired_healthy
        ));
    }
    let mut conditions = budget.status.conditions.clone();
    conditions.set(Condition::new(ALLOWED, disruptions_allowed > 0, reason, Text::default(), cx.now()));
    let observed_generation = object.meta.generation;
    BudgetStatus {
        expected_pods,
        desired_healthy,
        current_healthy,
        disruptions_allowed,
        observed_generation,
        disrupted_pods,
        conditions,
    }
}

/// The pods whose eviction was granted, but that the cache does not yet show as terminating (upstream: `buildDisruptedPodMap`).
fn still_disrupted<'a>(
    cx: &mut Context<'a>,
    object: &Object,
    budget: &PodDisruptionBudget,
) -> Vec<(&'a Arc<Object>, Time)> {
    let mut disrupted = Vec::new();
    for (name, &granted) in &budget.status.disrupted_pods {
        let pod = cx.store().find(Kind::Pod, &object.meta.namespace, name);
        let Some(pod) = pod.filter(|it| !it.meta.is_deleting() && object.selects(it)) else { continue };
        if cx.now() < granted + DELETION_TIMEOUT {
            disrupted.push((pod, granted));
            cx.requeue_at(granted + DELETION_TIMEOUT);
        } else {
            cx.warn(pod.id, "NotDeleted", why!("Pod was expected by PDB to be deleted but it wasn't"));
        }
    }
    disrupted
}

/// If the status cannot be computed, no disruption is allowed (upstream: `failSafe`).
fn fail_safe(cx: &mut Context, id: Id, budget: &PodDisruptionBudget, error: &str) -> BudgetStatus {
    cx.warn(id, "CalculateExpectedPodCountFailed", why!("Failed to calculate the number of expected pods: {}", error));
    cx.waits(why!("it allows no eviction: {}", error));
    let mut status = BudgetStatus { disruptions_allowed: 0, ..budget.status.clone() };
    status.conditions.set(Condition::new(ALLOWED, false, "SyncFailed", error.into(), cx.now()));
    status
}

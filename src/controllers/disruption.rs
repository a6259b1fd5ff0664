//! The disruption controller: it works out how many evictions each PodDisruptionBudget allows.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    api::{ApiError, Budget, BudgetStatus, Condition, Id, Kind, Object, Text, Time},
    engine::{Change, Context, Controller, Queue, View, why},
    math::{Amount, Rounding},
};

/// How long a granted eviction counts against a budget while its pod shows no sign of it.
const DELETION_TIMEOUT: Duration = Duration::from_secs(120);
const ALLOWED: &str = "DisruptionAllowed";

#[derive(Clone, Default)]
pub struct Disruptions {
    /// The pods that each budget selects.
    members: BTreeMap<Id, BTreeSet<Id>>,
}

impl Controller for Disruptions {
    fn name(&self) -> &'static str {
        "disruption-controller"
    }

    /// A change to a workload's replicas alone wakes nothing.
    fn watches(&self) -> &'static [&'static str] {
        &["PodDisruptionBudget", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let (object, view) = (change.object, queue.view);
        if object.class() == Kind::Pod {
            let relabelled = !self.members.is_empty() && change.alters(|it| &it.meta.labels);
            for (&budget, members) in &mut self.members {
                let was = if relabelled { members.remove(&object.id) } else { members.contains(&object.id) };
                let joins = relabelled && !change.removed && view.get(budget).is_some_and(|it| it.selects(object));
                members.extend(joins.then_some(object.id));
                if was || joins {
                    queue.wake(budget);
                }
            }
        } else if change.removed {
            self.members.remove(&object.id);
        } else {
            if change.alters(Object::selector) {
                self.members
                    .insert(object.id, view.all(Kind::Pod).filter(|it| object.selects(it)).map(|it| it.id).collect());
            }
            queue.wake(object.id);
        }
    }

    /// Upstream: `trySync`.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let view = cx.view();
        let Some((object, budget)) = view.get(key).and_then(|it| Some((it, it.budget()?))) else { return Ok(()) };
        let pods: Vec<_> = self.members.get(&key).into_iter().flatten().filter_map(|&pod| view.get(pod)).collect();
        if pods.is_empty() {
            cx.event(key, "NoPods", why!("No matching pods found"));
        }
        let status = match demands(cx, key, budget, &pods) {
            Ok((expected, desired)) => allowance(cx, object, budget, &pods, expected, desired),
            Err(error) => fail_safe(cx, key, budget, &error),
        };
        if status != budget.status {
            let rule = "{} pods are healthy and {} must be, so {} may be evicted";
            let why = why!(rule, status.current_healthy, status.desired_healthy, status.disruptions_allowed);
            cx.put_status(object, why, |it| it.edit_budget(|budget| budget.status = status))?;
        }
        Ok(())
    }
}

/// How many pods are expected, and how many must be healthy. Percentages round up (upstream: `getExpectedPodCount`).
fn demands(cx: &mut Context, id: Id, budget: &Budget, pods: &[&Arc<Object>]) -> Result<(i64, i64), String> {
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
fn expected_scale(cx: &mut Context, id: Id, budget: &Budget, pods: &[&Arc<Object>]) -> Result<i64, String> {
    let (mut scales, mut unmanaged) = (BTreeMap::new(), Vec::new());
    for pod in pods {
        match (pod.meta.controller(), scaled_by(cx.view(), pod)) {
            (None, _) => unmanaged.push(pod.name()),
            (_, Some(workload)) => {
                let unscalable = || format!("{} does not implement the scale subresource", workload.resource());
                scales.insert(workload.id, workload.replicas().ok_or_else(unscalable)?);
            }
            // A dump that leaves out the owner still says what the real controller found.
            (Some(owner), None) if cx.server().is_unseen(owner.uid) => return Ok(budget.status.expected_pods),
            (Some(_), None) => return Err(format!("found no controllers for pod {:?}", pod.name())),
        }
    }
    if !unmanaged.is_empty() {
        let rule = "Pods selected by this PodDisruptionBudget (selector: {}) were found to be unmanaged. As a result, the \
                    status of the PDB cannot be calculated correctly, which may result in undefined behavior. To account \
                    for these pods please set \".spec.minAvailable\" field of the PDB to an integer value.";
        cx.warn(id, "UnmanagedPods", why!(rule, budget.spec.selector.clone().unwrap_or_default().to_string()));
    }
    Ok(scales.values().sum())
}

/// A pod's controller, or the Deployment behind that.
fn scaled_by<'a>(view: &'a View, pod: &Object) -> Option<&'a Arc<Object>> {
    let controller = view.controller_of(pod)?;
    Some(view.controller_of(controller).filter(|it| it.class() == Kind::Deployment).unwrap_or(controller))
}

fn allowance(
    cx: &mut Context,
    object: &Object,
    budget: &Budget,
    pods: &[&Arc<Object>],
    expected_pods: i64,
    desired_healthy: i64,
) -> BudgetStatus {
    let disrupted_pods = still_disrupted(cx, budget, pods);
    let is_healthy = |it: &Object| {
        it.is_active_pod() && it.pod().is_some_and(|pod| pod.status.ready) && !disrupted_pods.contains_key(it.name())
    };
    let current_healthy = pods.iter().filter(|it| is_healthy(it)).count() as i64;
    let disruptions_allowed = if expected_pods > 0 { (current_healthy - desired_healthy).max(0) } else { 0 };
    let reason = if disruptions_allowed > 0 { "SufficientPods" } else { "InsufficientPods" };
    if disruptions_allowed == 0 && !pods.is_empty() {
        cx.waits(why!("it allows no eviction: {} pods are healthy and {} must be", current_healthy, desired_healthy));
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

/// The pods whose eviction was granted, and that are not yet seen to be going (upstream: `buildDisruptedPodMap`).
fn still_disrupted(cx: &mut Context, budget: &Budget, pods: &[&Arc<Object>]) -> BTreeMap<Text, Time> {
    let mut disrupted = BTreeMap::new();
    for pod in pods.iter().filter(|it| !it.meta.is_deleting()) {
        let Some(&granted) = budget.status.disrupted_pods.get(pod.name()) else { continue };
        if cx.now() < granted + DELETION_TIMEOUT {
            disrupted.insert(pod.meta.name.clone(), granted);
            cx.requeue_at(granted + DELETION_TIMEOUT);
        } else {
            cx.warn(pod.id, "NotDeleted", why!("Pod was expected by PDB to be deleted but it wasn't"));
        }
    }
    disrupted
}

/// A budget that cannot be worked out allows nothing.
fn fail_safe(cx: &mut Context, id: Id, budget: &Budget, error: &str) -> BudgetStatus {
    cx.warn(id, "CalculateExpectedPodCountFailed", why!("Failed to calculate the number of expected pods: {}", error));
    cx.waits(why!("it allows no eviction, since {}", error));
    let mut status = BudgetStatus { disruptions_allowed: 0, ..budget.status.clone() };
    status.conditions.set(Condition::new(ALLOWED, false, "SyncFailed", error.into(), cx.now()));
    status
}

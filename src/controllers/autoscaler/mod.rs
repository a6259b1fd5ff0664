//! The HorizontalPodAutoscaler. It writes `spec.replicas` every 15 s, and knows nothing of rollouts or other writers.

mod damping;
mod metrics;

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use self::{
    damping::{Decision, Memory},
    metrics::Reading,
};
use crate::{
    api::{
        ApiError, AutoscalerStatus, Condition, HorizontalPodAutoscaler, Id, Kind, Object, ScaleTarget, Text, catalog,
        text,
    },
    apiserver::{ApiServer, Why, why},
    environment::{Environment, Load},
    runtime::{Change, Context, Controller, Queue},
};

const TICK: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Autoscalers {
    environment: Arc<Environment>,
    memories: FxHashMap<Id, Memory>,
}

/// One evaluation of one autoscaler.
struct Tick<'a, 'b> {
    cx: &'a mut Context<'b>,
    id: Id,
    autoscaler: &'a HorizontalPodAutoscaler,
    status: AutoscalerStatus,
    /// A later evaluation may give another result, even if nothing else changes.
    unsettled: bool,
}

/// A new number of replicas, with the event's reason for it and ours.
struct Rescale {
    replicas: i64,
    reason: &'static str,
    why: Why,
}

impl Controller for Autoscalers {
    fn name(&self) -> &'static str {
        "horizontal-pod-autoscaler"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["HorizontalPodAutoscaler"]
    }

    /// Even the first evaluation waits for one period.
    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if change.removed {
            self.memories.remove(&change.object.id);
        } else if change.alters(|it| it.meta.generation) {
            queue.wake_after(change.object.id, TICK);
        }
    }

    /// Upstream: `reconcileAutoscaler`. It is not tried again before the next tick, whatever fails.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some((object, autoscaler)) = cx.store().get(key).and_then(|it| Some((it, it.autoscaler()?))) else {
            return Ok(());
        };
        let reference = &autoscaler.spec.scale_target_ref;
        let target = cx.server().store().find(reference.group_kind(), &object.meta.namespace, &reference.name).cloned();
        let mut tick = Tick { cx, id: key, autoscaler, status: autoscaler.status.clone(), unsettled: false };
        match target.as_ref().and_then(|target| Some((target, target.replicas()?))) {
            Some((target, _)) if !is_in_served_group(reference, target, tick.cx.server()) => {
                let group = catalog::group_of(&reference.api_version);
                tick.miss_target(&format!("no matches for kind {:?} in group {group:?}", reference.kind));
            }
            Some((target, current)) => {
                let memory = self.memories.entry(key).or_insert_with(|| Memory::starting_at(current, tick.cx.now()));
                tick.evaluate(target, current, memory, &self.environment.loads);
            }
            None => tick.miss_target(&format!("{} {:?} not found", reference.kind, reference.name)),
        }
        let Tick { status, mut unsettled, .. } = tick;
        if status != autoscaler.status {
            let why = why!(
                "its target has {} {replica|replicas} and needs {}",
                status.current_replicas,
                status.desired_replicas
            );
            unsettled |= cx.put_status(object, why, |it| it.edit_autoscaler(|it| it.status = status)).is_err();
        }
        if unsettled {
            cx.requeue_after(TICK);
        } else {
            cx.requeue_periodically(TICK);
        }
        Ok(())
    }
}

/// A target is looked up by its group and kind, whatever the version.
fn is_in_served_group(reference: &ScaleTarget, target: &Object, server: &ApiServer) -> bool {
    catalog::group_of(&reference.api_version) == target.group_kind().group
        || reference.api_version.is_empty()
        || server.registry().require_served(&reference.api_version, &reference.kind).is_ok()
}

fn selects_pods_of(workload: &Object, other: &Object) -> bool {
    workload.namespace() == other.namespace() && workload.selector().is_some_and(|it| it.matches(other.pod_labels()))
}

impl Autoscalers {
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self { environment: environment.clone(), memories: FxHashMap::default() }
    }
}

impl Tick<'_, '_> {
    fn evaluate(&mut self, target: &Object, current: i64, memory: &mut Memory, loads: &[Load]) {
        let (id, min, max) = (self.id, self.autoscaler.spec.min_replicas, self.autoscaler.spec.max_replicas);
        (self.status.current_replicas, self.status.desired_replicas) = (current, current);
        let rescale = if current == 0 {
            self.cx.waits(why!("it does not scale while {} has 0 replicas", target.id));
            let message = "scaling is disabled since the replica count of the target is zero";
            self.note("ScalingActive", false, "ScalingDisabled", message.into());
            None
        } else if current > max {
            let why = why!("{} has maxReplicas {}, and the count was {}", id, max, current);
            Some(Rescale { replicas: max, reason: "Current number of replicas above Spec.MaxReplicas", why })
        } else if current < min {
            let why = why!("{} has minReplicas {}, and the count was {}", id, min, current);
            Some(Rescale { replicas: min, reason: "Current number of replicas below Spec.MinReplicas", why })
        } else {
            self.follow_load(target, current, memory, loads)
        };
        match rescale {
            Some(rescale) => self.rescale(target, current, rescale, memory),
            None if self.status.conditions.is_true("AbleToScale") => {}
            None => {
                self.able("SucceededGetScale", "the HPA controller was able to get the target's current scale".into())
            }
        }
    }

    fn follow_load(&mut self, target: &Object, current: i64, memory: &mut Memory, loads: &[Load]) -> Option<Rescale> {
        let (spec, now) = (&self.autoscaler.spec, self.cx.now());
        let own = || {
            loads.iter().filter(|load| {
                (&*load.kind, &load.namespace, &load.name) == (target.kind(), &target.meta.namespace, &target.meta.name)
            })
        };
        self.unsettled |= own().any(|load| load.from > now);
        let load = own().rfind(|load| load.from <= now).map(|load| load.cpu.milli);
        if load.is_some() && self.is_ambiguous(target) {
            return None;
        }
        let reading = metrics::read(self.cx.store(), target, spec, load, current, now);
        let reading = reading.inspect_err(|cause| self.miss_metrics(cause)).ok()?;
        let decision = memory.decide(spec, current, reading.recommended, now);
        self.unsettled |= Memory::default().decide(spec, current, reading.recommended, now).replicas != current;
        self.explain(&reading, &decision);

        let reason = match reading.recommended.cmp(&current) {
            std::cmp::Ordering::Greater if reading.utilization.is_none() => "cpu resource above target",
            std::cmp::Ordering::Greater => "cpu resource utilization (percentage of request) above target",
            std::cmp::Ordering::Less => "All metrics below target",
            std::cmp::Ordering::Equal => "",
        };
        let rule = match reading.utilization {
            Some(_) => "{} measures {} {pod|pods} at {}% of requested CPU; its target of {}% needs {} {pod|pods}",
            None => "{} measures {} {pod|pods} at {}m of CPU each; its target of {}m needs {} {pod|pods}",
        };
        let why = why!(rule, self.id, reading.pods, reading.value, reading.target, reading.recommended);
        let why = why.chosen(decision.restraint(), false);
        if decision.replicas == current && reading.recommended != current {
            self.cx.waits(why.clone());
        }
        (decision.replicas != current).then_some(Rescale { replicas: decision.replicas, reason, why })
    }

    fn rescale(
        &mut self,
        target: &Object,
        current: i64,
        Rescale { replicas, reason, why }: Rescale,
        memory: &mut Memory,
    ) {
        self.unsettled = true;
        match self.cx.put(target, why, |it| it.set_replicas(replicas)) {
            Ok(_) => {
                memory.note_change(replicas - current, self.cx.now());
                (self.status.desired_replicas, self.status.last_scale_time) = (replicas, Some(self.cx.now().stored()));
                self.able(
                    "SucceededRescale",
                    text!("the HPA controller was able to update the target scale to {replicas}"),
                );
                self.cx.event(self.id, "SuccessfulRescale", why!("New size: {}; reason: {}", replicas, reason));
            }
            Err(error) => {
                let message = why!("New size: {}; reason: {}; error: {}", replicas, reason, error.to_string());
                self.cx.warn(self.id, "FailedRescale", message);
            }
        }
    }

    fn explain(&mut self, reading: &Reading, decision: &Decision) {
        self.status.utilization = reading.utilization;
        let message = "the HPA was able to successfully calculate a replica count from cpu resource";
        let detail = if reading.utilization.is_some() { " utilization (percentage of request)" } else { "" };
        self.note("ScalingActive", true, "ValidMetricFound", text!("{message}{detail}"));
        let (reason, message) = decision.stabilization();
        self.able(reason, message.into());
        let (reason, message) = decision.limit.words();
        self.note("ScalingLimited", decision.replicas != decision.stabilized, reason, message.into());
    }

    /// Stops if another autoscaler selects one of the target's pods too (upstream: `validateAndParseSelector`).
    fn is_ambiguous(&mut self, target: &Object) -> bool {
        let store = self.cx.store();
        let shares_pods = |other: &&Arc<Object>| {
            let reference = other.autoscaler().map(|it| &it.spec.scale_target_ref);
            let theirs = reference.and_then(|it| store.find(it.group_kind(), other.namespace(), &it.name));
            other.id == self.id || theirs.is_some_and(|theirs| selects_pods_of(theirs, target))
        };
        let all = store.all(Kind::HorizontalPodAutoscaler).filter(shares_pods);
        let names: Vec<String> = all.map(|it| format!("{}/{}", it.namespace(), it.name())).collect();
        if let (Some(selector), 2..) = (target.selector(), names.len()) {
            let names = names.join(" ");
            let message = text!("pods by selector {selector} are controlled by multiple HPAs: [{names}]");
            self.cx.waits(why!("it only enforces minReplicas and maxReplicas: {}", &message));
            self.cx.warn(self.id, "AmbiguousSelector", why!("{}", &message));
            self.note("ScalingActive", false, "AmbiguousSelector", message);
        }
        names.len() > 1
    }

    fn miss_target(&mut self, error: &str) {
        self.cx.waits(why!("it has nothing to scale: {}", error));
        self.cx.warn(self.id, "FailedGetScale", why!("{}", error));
        let message = text!("the HPA controller was unable to get the target's current scale: {error}");
        self.note("AbleToScale", false, "FailedGetScale", message);
    }

    fn miss_metrics(&mut self, cause: &str) {
        let error = format!("failed to get cpu utilization: {cause}");
        self.status.utilization = None;
        self.cx.waits(why!("it has no metrics, so it only enforces minReplicas and maxReplicas: {}", cause));
        self.cx.warn(self.id, "FailedGetResourceMetric", why!("{}", error.as_str()));
        let rule = "invalid metrics (1 invalid out of 1), first error is: failed to get cpu resource metric value: {}";
        self.cx.warn(self.id, "FailedComputeMetricsReplicas", why!(rule, error.as_str()));
        let message = text!("the HPA was unable to compute the replica count: {error}");
        self.note("ScalingActive", false, "FailedGetResourceMetric", message);
    }

    fn able(&mut self, reason: &'static str, message: Text) {
        self.note("AbleToScale", true, reason, message);
    }

    fn note(&mut self, name: &'static str, holds: bool, reason: &'static str, message: Text) {
        self.status.conditions.set(Condition::new(name, holds, reason, message, self.cx.now()));
    }
}

//! Rolls a Deployment from image to image.

use std::collections::BTreeSet;

use rollsim::{ApiError, Change, Context, Controller, Id, Object, Queue};
use serde_json::{Value, json};

use super::Bug::{self, *};

const REVISION: &str = "deployment.kubernetes.io/revision";

#[derive(Clone)]
pub struct Deployments {
    bug: Option<Bug>,
    /// The Deployments whose image it has seen change.
    rolling: BTreeSet<Id>,
}

fn size(object: &Object) -> i64 {
    object.replicas().unwrap_or(0)
}

fn status(set: &Object, field: &str) -> i64 {
    set.status::<Value>().unwrap()[field].as_i64().unwrap_or(0)
}

fn revision(object: &Object) -> i64 {
    object.annotation(REVISION).map_or(0, |it| it.parse().unwrap())
}

fn pods(amount: &Value, replicas: i64, round_up: bool) -> i64 {
    let percent = || amount.as_str().unwrap().trim_end_matches('%').parse::<i64>().unwrap();
    amount.as_i64().unwrap_or_else(|| (percent() * replicas + if round_up { 99 } else { 0 }) / 100)
}

fn resize(cx: &mut Context, set: &Object, to: i64) -> Result<(), ApiError> {
    if to == size(set) { Ok(()) } else { cx.scale(set, to, "the rollout goes on").map(drop) }
}

impl Deployments {
    pub fn new(bug: Option<Bug>) -> Self {
        Self { bug, rolling: BTreeSet::new() }
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn available(&self, set: &Object) -> i64 {
        status(set, if self.has(ReadyIsAvailable) { "readyReplicas" } else { "availableReplicas" }).min(size(set))
    }

    fn recreate(&self, cx: &mut Context, replicas: i64, new: &Object, old: &[&Object]) -> Result<(), ApiError> {
        old.iter().try_for_each(|set| resize(cx, set, 0))?;
        let is_gone = |set: &&Object| {
            let mut pods = cx.live().controlled_by(set.id(), "Pod");
            size(set) == 0
                && status(set, "observedGeneration") == set.generation()
                && pods.all(|pod| self.has(RecreateEarly) && pod.is_deleting())
        };
        if old.iter().all(is_gone) { resize(cx, new, replicas) } else { Ok(()) }
    }

    fn roll(&self, cx: &mut Context, spec: &Value, new: &Object, old: &[&Object]) -> Result<(), ApiError> {
        let (replicas, limits) = (spec["replicas"].as_i64().unwrap(), &spec["strategy"]["rollingUpdate"]);
        let surge = pods(&limits["maxSurge"], replicas, !self.has(SurgeRoundedDown));
        let unavailable = pods(&limits["maxUnavailable"], replicas, self.has(UnavailableRoundedUp));
        let floor = (replicas - unavailable.max((surge == 0).into())).max(0);
        let sum = |figure: &dyn Fn(&Object) -> i64| old.iter().map(|set| figure(set)).sum::<i64>();

        let taken = if self.has(SurgeFromStatus) {
            sum(&|set| status(set, "replicas").min(size(set))) + status(new, "replicas")
        } else {
            sum(&size) + size(new)
        };
        let to = replicas.min(size(new) + (replicas + surge - taken).max(0));
        if to != size(new) {
            return resize(cx, new, to);
        }
        let mut sick_may_go = if self.has(NoCleanUp) { 0 } else { sum(&size) + self.available(new) - floor };
        let mut well_may_go = sum(&|set| self.available(set)) + self.available(new) - floor;
        for set in old {
            let sick = (size(set) - self.available(set)).min(sick_may_go).max(0);
            let well = self.available(set).min(well_may_go).max(0);
            resize(cx, set, size(set) - sick - well)?;
            (sick_may_go, well_may_go) = (sick_may_go - sick - well, well_may_go - well);
        }
        Ok(())
    }
}

impl Controller for Deployments {
    fn name(&self) -> &'static str {
        "deployment-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Deployment", "ReplicaSet", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object();
        if change.before().is_some_and(|before| before.image() != object.image()) {
            self.rolling.insert(object.id());
        }
        if change.is_removal() {
            queue.cache().list("Deployment").for_each(|it| queue.wake(it.id()));
        }
        queue.wake_self_or_controller(change, "Deployment");
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(deployment) = cx.cache().get(key) else { return Ok(()) };
        let spec: Value = deployment.spec()?;
        let (new, old): (Vec<_>, Vec<_>) =
            cx.cache().controlled_by(key, "ReplicaSet").partition(|it| it.image() == deployment.image());
        if self.has(RolloutInMemory) && !old.is_empty() && !self.rolling.contains(&key) {
            return Ok(());
        }
        let next = old.iter().map(|it| revision(it)).max().unwrap_or(0) + 1;
        let numbered = |number: i64| json!({"annotations": {REVISION: number.to_string()}});
        let Some(new) = new.first() else {
            let hash = deployment.image().unwrap().replace("web:", "v");
            let (mut template, mut selector, mut metadata) =
                (spec["template"].clone(), spec["selector"].clone(), numbered(next));
            template["metadata"]["labels"]["pod-template-hash"] = json!(hash);
            selector["matchLabels"]["pod-template-hash"] = json!(hash);
            metadata["name"] = json!(format!("{}-{hash}", deployment.name()));
            metadata["ownerReferences"] = json!([deployment.controller_reference()]);
            let min_ready = spec["minReadySeconds"].as_i64().unwrap_or(0);
            let spec = json!({"replicas": 0, "minReadySeconds": min_ready, "selector": selector, "template": template});
            let set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec});
            return cx.create(set, "the image is new").map(drop);
        };
        if revision(new) < next && !self.has(RevisionReused) {
            return cx.update(new, json!({"metadata": numbered(next)}), "it is the newest again").map(drop);
        }
        if revision(deployment) != revision(new) {
            return cx
                .update(deployment, json!({"metadata": numbered(revision(new))}), "its new set has that number")
                .map(drop);
        }
        match spec["strategy"]["type"].as_str() {
            Some("Recreate") => self.recreate(cx, size(deployment), new, &old),
            _ => self.roll(cx, &spec, new, &old),
        }
    }
}

//! Keeps a ReplicaSet's pods at its replicas.

use std::{cmp::Reverse, collections::BTreeMap};

use rollsim::{ApiError, Change, Context, Controller, Id, Object, Queue};
use serde_json::{Value, json};

use super::Bug::{self, *};
use crate::seconds;

#[derive(Clone)]
pub struct ReplicaSets {
    bug: Option<Bug>,
    /// The pods that it has created (true) or deleted, until its cache shows that.
    expected: BTreeMap<Id, bool>,
}

impl ReplicaSets {
    pub fn new(bug: Option<Bug>) -> Self {
        Self { bug, expected: BTreeMap::new() }
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    /// Whether its cache lacks some of its own writes. A pod that came and went unseen is not waited for.
    fn is_behind(&mut self, cx: &Context) -> bool {
        self.expected.retain(|&pod, created| match created {
            true => cx.cache().get(pod).is_none() && cx.live().get(pod).is_some(),
            false => cx.cache().get(pod).is_some_and(|it| !it.is_deleting()),
        });
        !self.expected.is_empty() && !self.has(NoExpectations)
    }

    fn manage(&mut self, cx: &mut Context, set: &Object, spec: &Value, pods: &[&Object]) -> Result<(), ApiError> {
        let (wanted, template) = (set.replicas().unwrap() as usize, &spec["template"]);
        let why = format!("rs/{} wants {wanted} and sees {}", set.name(), pods.len());
        for _ in pods.len()..wanted {
            let (prefix, labels) = (format!("{}-", set.name()), &template["metadata"]["labels"]);
            let metadata =
                json!({"generateName": prefix, "labels": labels, "ownerReferences": [set.controller_reference()]});
            match cx.create(
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}),
                &why,
            ) {
                Err(_) if self.has(SwallowsErrors) => {}
                created => self.expected.extend([(created?.id(), true)]),
            }
        }
        for pod in pods.iter().take(pods.len().saturating_sub(wanted)) {
            cx.delete(pod.id(), &why)?;
            self.expected.insert(pod.id(), false);
        }
        Ok(())
    }
}

impl Controller for ReplicaSets {
    fn name(&self) -> &'static str {
        "replicaset-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["ReplicaSet", "Pod"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if !(change.is_removal() && self.has(IgnoresRemovals)) {
            queue.wake_self_or_controller(change, "ReplicaSet");
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(set) = cx.cache().get(key) else { return Ok(()) };
        let spec: Value = set.spec()?;
        let selector = spec["selector"]["matchLabels"].as_object().unwrap();
        let is_free = |pod: &Object| pod.controller().is_none_or(|owner| owner != key && self.has(StealsPods));
        let is_selected = |pod: &Object| selector.iter().all(|(key, value)| pod.label(key) == value.as_str());
        if let Some(pod) = cx.cache().list("Pod").find(|pod| is_free(pod) && is_selected(pod) && !pod.is_deleting()) {
            let patch = json!({"metadata": {"ownerReferences": [set.controller_reference()]}});
            return cx.update(pod, patch, "its labels match").map(drop);
        }

        let mut pods: Vec<_> = cx.cache().controlled_by(key, "Pod").filter(|pod| !pod.is_deleting()).collect();
        pods.sort_by_key(|pod| pod.ready_since().map(Reverse));
        if self.is_behind(cx) {
            cx.requeue_after(seconds(5));
            return Ok(());
        }
        self.manage(cx, set, &spec, &pods)?;

        let (now, min_ready) = (cx.time(), seconds(spec["minReadySeconds"].as_u64().unwrap_or(0)));
        let ready: Vec<_> = pods.iter().filter_map(|pod| pod.ready_since()).collect();
        let waits: Vec<_> = ready.iter().filter(|&&since| since + min_ready > now).collect();
        waits.iter().for_each(|&&since| cx.requeue_after((since + min_ready).duration_since(now).unwrap()));
        let status = json!({
            "observedGeneration": set.generation(),
            "replicas": pods.len(),
            "readyReplicas": ready.len(),
            "availableReplicas": ready.len() - waits.len(),
        });
        let written: Value = set.status()?;
        if status.as_object().unwrap().iter().any(|(field, count)| *count != written[field].as_i64().unwrap_or(0)) {
            cx.update_status(set, status, "its pods have changed")?;
        }
        Ok(())
    }
}

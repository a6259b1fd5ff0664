//! Which nodes should have a DaemonSet's pod, and how a pod is tied to its node.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Sync;
use crate::{
    api::{
        ApiError, Effect, NOT_READY, Object, PodSpec, StatusReason, Taint, UNREACHABLE, UNSCHEDULABLE,
        annotation::{NO_DAEMONS, REVISION_HASH},
    },
    apiserver::edit_pod_spec,
    controllers::pods,
};

/// One node, and the set's pods that are on it or meant for it.
pub struct Slot<'a> {
    pub node: &'a str,
    pub fit: Fit,
    pub pods: &'a [Arc<Object>],
}

/// Upstream: `NodeShouldRunDaemonPod`.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Eligible,
    /// It has a NoSchedule taint, so an existing pod stays but no new one is created.
    NoSchedule,
    Ineligible,
    Missing,
}

pub fn is_bound(pod: &Object) -> bool {
    pod.pod().is_some_and(|pod| pod.is_scheduled())
}

pub fn may_run_on(set: &Object, node: &Object) -> bool {
    fit(set, node) == Fit::Eligible
}

pub fn fit(set: &Object, node: &Object) -> Fit {
    let is_elsewhere =
        node.meta.annotations.get(NO_DAEMONS).is_some_and(|sets| sets.split(',').any(|it| it == set.name()));
    let Some(spec) = set.pod_spec().filter(|_| !is_elsewhere) else { return Fit::Ineligible };
    let tolerated = |taint: &Taint| {
        spec.toleration_of(taint).is_some() || added_tolerations(spec).any(|added| added == (&taint.key, taint.effect))
    };
    let taints = node.node().map_or(&[][..], |node| &node.spec.taints);
    let has_untolerated = |effect| taints.iter().any(|taint| taint.effect == effect && !tolerated(taint));
    let named = spec.node_name.is_empty() || spec.node_name == node.name();
    if !named || !spec.accepts_node(node.name(), &node.meta.labels) || has_untolerated(Effect::NoExecute) {
        Fit::Ineligible
    } else if has_untolerated(Effect::NoSchedule) {
        Fit::NoSchedule
    } else {
        Fit::Eligible
    }
}

/// A daemon's pod goes to a cordoned node, and is never evicted from a dead one (upstream: `AddOrUpdateDaemonPodTolerations`).
fn added_tolerations(spec: &PodSpec) -> impl Iterator<Item = (&'static str, Effect)> {
    let always = [
        (NOT_READY, Effect::NoExecute),
        (UNREACHABLE, Effect::NoExecute),
        ("node.kubernetes.io/disk-pressure", Effect::NoSchedule),
        ("node.kubernetes.io/memory-pressure", Effect::NoSchedule),
        ("node.kubernetes.io/pid-pressure", Effect::NoSchedule),
        (UNSCHEDULABLE, Effect::NoSchedule),
    ];
    always
        .into_iter()
        .chain(spec.host_network.then_some(("node.kubernetes.io/network-unavailable", Effect::NoSchedule)))
}

impl Sync<'_> {
    /// A pod for one node. The scheduler binds it, guided by a node affinity.
    pub(super) fn new_pod(&self, node: &str) -> Result<Object, ApiError> {
        let template = &self.set.spec.template;
        let added = || {
            added_tolerations(&template.spec)
                .map(|(key, effect)| json!({"key": key, "operator": "Exists", "effect": effect}))
        };
        let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
        let spec = edit_pod_spec(&template.spec, |spec| {
            let replaced = |own: &Value| added().any(|it| it["key"] == own["key"] && it["effect"] == own["effect"]);
            let own = spec["tolerations"].as_array().into_iter().flatten().filter(|own| !replaced(own));
            let tolerations: Value = own.cloned().chain(added()).collect();
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
            json_patch::merge(spec, &json!({"tolerations": tolerations, "affinity": {"nodeAffinity": required}}));
        });
        let mut pod = pods::from_template(self.object, template);
        pod.set_pod_spec(spec.map_err(|error| ApiError::new(StatusReason::Invalid, error))?);
        pod.meta.labels.set(REVISION_HASH, &self.pod_index.hash);
        Ok(pod)
    }
}

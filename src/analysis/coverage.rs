//! What a diagnosis has looked at, and what its dump lacks.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{api::Kind, findings::RuleContext};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    /// How many objects of each kind the dump holds.
    pub looked_at: BTreeMap<String, usize>,
    pub not_in_dump: Vec<Lack>,
}

#[derive(Serialize)]
pub struct Lack {
    /// As `kubectl get` takes it.
    pub resource: &'static str,
    /// The trouble that only it would show.
    pub hides: &'static str,
}

/// Each kind that is evidence of something, with its name for kubectl.
const EVIDENCE: [(&str, &str, &str); 7] = [
    ("Pod", "pods", "crashes, restarts and evictions"),
    ("Event", "events", "failed probes, mounts and scale-ups"),
    ("Node", "nodes", "node pressure and blocked drains"),
    ("Service", "services", "Services with no endpoints"),
    ("PersistentVolumeClaim", "pvc", "Pending claims"),
    ("PodDisruptionBudget", "pdb", "budgets that block drains"),
    ("HorizontalPodAutoscaler", "hpa", "autoscalers without metrics"),
];

impl Coverage {
    pub fn of(cx: &RuleContext) -> Self {
        let mut looked_at = BTreeMap::new();
        let mut by_helm = false;
        for (object, _) in cx.now.compiled.start.dump.objects.iter().filter(|it| it.1.is_some()) {
            *looked_at.entry(object.kind().to_string()).or_default() += 1;
            by_helm |= object.built_in_kind() != Kind::Other
                && object.meta.annotations.has(crate::api::annotation::HELM_RELEASE);
        }
        let releases = by_helm.then_some(("Secret", "secrets -l owner=helm", "unfinished Helm releases"));
        let lacking = EVIDENCE.into_iter().chain(releases).filter(|it| !looked_at.contains_key(it.0));
        Self { not_in_dump: lacking.map(|(_, resource, hides)| Lack { resource, hides }).collect(), looked_at }
    }
}

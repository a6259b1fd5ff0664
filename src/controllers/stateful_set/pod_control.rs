//! Making and deleting one pod of a StatefulSet, with the events that go with it (upstream: `StatefulPodControl`).

use serde_json::json;

use super::Sync;
use crate::{
    api::{ApiError, Object, StatusReason, StrategyType, Template, Text, annotation::REVISION_HASH, text, unless_gone},
    apiserver::{Deletion, Named, Why, edit_pod_spec, why},
    controllers::pods,
    runtime::Context,
};

/// The number in a name such as `web-2`.
pub fn ordinal(set: &Object, pod: &Object) -> Option<i64> {
    let digits = pod.name().strip_prefix(set.name())?.strip_prefix('-').filter(|it| !it.starts_with(['+', '-']))?;
    digits.parse::<i32>().ok().map(i64::from)
}

impl Sync<'_> {
    pub(super) fn pod_name(&self, ordinal: i64) -> Text {
        text!("{}-{ordinal}", self.object.name())
    }

    pub(super) fn create_pod(&self, cx: &mut Context, ordinal: i64) -> Result<(), ApiError> {
        let (id, name) = (self.object.id, self.pod_name(ordinal));
        let why = why!("{} needs {} {pod|pods}, and ordinal {} is missing", id, self.set.spec.replicas, ordinal);
        // If the last status counted this ordinal, the update is replacing its pod. Otherwise scaling adds it.
        if self.is_updating() && ordinal - self.ordinals().start < self.set.status.replicas {
            cx.blame_template();
        }
        let created = self.create_claims(cx, ordinal).and_then(|()| cx.post(self.new_pod(ordinal)?, why));
        cx.blame_key();
        match &created {
            Ok(pod) => {
                let message = why!("create Pod {} in StatefulSet {} successful", Named(pod.id), Named(id));
                cx.event(id, "SuccessfulCreate", message);
            }
            Err(error) => {
                cx.waits(why!("it cannot create pod/{}: {}", &name, error));
                if !error.is_already_exists() {
                    let rule = "create Pod {} in StatefulSet {} failed error: {}";
                    cx.warn(id, "FailedCreate", why!(rule, &name, Named(id), error.to_string()));
                }
            }
        }
        created.map(drop)
    }

    pub(super) fn delete_pod(&self, cx: &mut Context, pod: &Object, why: Why) -> Result<(), ApiError> {
        let (id, name) = (self.object.id, Named(pod.id));
        let deleted = unless_gone(cx.remove(pod.id, Deletion::default(), why));
        match &deleted {
            Ok(_) => {
                cx.event(id, "SuccessfulDelete", why!("delete Pod {} in StatefulSet {} successful", name, Named(id)))
            }
            Err(error) => {
                let rule = "delete Pod {} in StatefulSet {} failed error: {}";
                cx.warn(id, "FailedDelete", why!(rule, name, Named(id), error.to_string()));
            }
        }
        deleted.map(drop)
    }

    fn is_updating(&self) -> bool {
        self.current_revision() != self.update_revision()
    }

    /// Any new pod at or above the partition gets the new template, even out of turn (upstream: `newVersionedStatefulSetPod`).
    fn revision_for(&self, ordinal: i64) -> (&str, &Template) {
        let strategy = &self.set.spec.update_strategy;
        let kept = match strategy.rolling_update {
            None if strategy.kind == StrategyType::RollingUpdate => self.set.status.current_replicas,
            _ => strategy.partition(),
        };
        match self.history.template_named(self.current_revision()) {
            Some(template) if ordinal - self.ordinals().start < kept => (self.current_revision(), template),
            _ => (self.update_revision(), &self.set.spec.template),
        }
    }

    fn new_pod(&self, ordinal: i64) -> Result<Object, ApiError> {
        let (name, (revision, template)) = (self.pod_name(ordinal), self.revision_for(ordinal));
        let claims = &self.set.spec.volume_claim_templates;
        let spec = edit_pod_spec(&template.spec, |spec| {
            let claimed = claims.iter().map(|claim| {
                json!({"name": claim.metadata.name, "persistentVolumeClaim": {"claimName": self.claim_name(claim, ordinal)}})
            });
            let own = spec["volumes"].as_array().into_iter().flatten();
            let own = own.filter(|volume| claims.iter().all(|claim| volume["name"] != claim.metadata.name.as_str()));
            let volumes = claimed.chain(own.cloned()).collect();
            if let Some(fields) = spec.as_object_mut() {
                fields.insert("volumes".into(), volumes);
                fields.insert("hostname".into(), name.as_str().into());
                fields.insert("subdomain".into(), self.set.spec.service_name.as_str().into());
            }
        });
        let mut pod = pods::from_template(self.object, template);
        pod.set_pod_spec(spec.map_err(|error| ApiError::new(StatusReason::Invalid, error))?);
        pod.meta.labels.set(REVISION_HASH, revision);
        pod.meta.labels.set("statefulset.kubernetes.io/pod-name", &name);
        pod.meta.labels.set("apps.kubernetes.io/pod-index", text!("{ordinal}"));
        pod.meta.name = name;
        Ok(pod)
    }
}

//! The claims of `volumeClaimTemplates`. They outlive their pods unless the retention policy gives them an owner.

use super::Sync;
use crate::{
    api::{
        ApiError, Body, ClaimStatus, ClaimTemplate, Kind, Meta, Object, OwnerRef, PersistentVolumeClaim, Retention,
        StatusReason, Text, annotation::CLAIM_PROTECTION, text, unless_gone,
    },
    apiserver::{Named, why},
    runtime::Context,
};

impl Sync<'_> {
    pub(super) fn claim_name(&self, template: &ClaimTemplate, ordinal: i64) -> Text {
        text!("{}-{}", template.metadata.name, self.pod_name(ordinal))
    }

    /// Creates the missing claims of one ordinal (upstream: `createPersistentVolumeClaims`).
    pub(super) fn create_claims(&self, cx: &mut Context, ordinal: i64) -> Result<(), ApiError> {
        for template in &self.set.spec.volume_claim_templates {
            let name = self.claim_name(template, ordinal);
            match cx.store().find(Kind::PersistentVolumeClaim, &self.object.meta.namespace, &name) {
                Some(claim) if !self.pod_index.pods.contains_key(&ordinal) && is_stale(claim) => {
                    return Err(ApiError::new(StatusReason::Forbidden, format!("pvc {name} is being deleted")));
                }
                Some(_) => {}
                None => self.create_claim(cx, template, name, ordinal)?,
            }
        }
        Ok(())
    }

    fn create_claim(
        &self,
        cx: &mut Context,
        template: &ClaimTemplate,
        name: Text,
        ordinal: i64,
    ) -> Result<(), ApiError> {
        let (id, pod) = (self.object.id, self.pod_name(ordinal));
        let selected = self.object.selector().into_iter().flat_map(|selector| selector.match_labels.iter());
        let mut meta = Meta {
            labels: template.metadata.labels.iter().chain(selected).collect(),
            annotations: template.metadata.annotations.clone(),
            owner_references: self.claim_owner(ordinal).into_iter().collect(),
            ..Meta::named(&self.object.meta.namespace, name.clone())
        };
        meta.set_finalizer(CLAIM_PROTECTION, true);
        let claim = PersistentVolumeClaim {
            spec: template.spec.clone(),
            status: ClaimStatus { phase: "Bound".into(), ..ClaimStatus::default() },
        };
        let why = why!("{} has a volumeClaimTemplate, and ordinal {} has no claim yet", id, ordinal);
        match cx.post(Object::new(meta, Body::PersistentVolumeClaim(claim)), why) {
            Ok(_) => {
                let message = why!("create Claim {} Pod {} in StatefulSet {} success", &name, &pod, Named(id));
                cx.event(id, "SuccessfulCreate", message);
                Ok(())
            }
            Err(error) if error.is_already_exists() => Ok(()),
            Err(error) => {
                let rule = "create Claim {} for Pod {} in StatefulSet {} failed error: {}";
                cx.warn(id, "FailedCreate", why!(rule, &name, &pod, Named(id), error.to_string()));
                Err(error)
            }
        }
    }

    /// Sets the owner of each pod's claims, as the retention policy requires (upstream: `UpdatePodClaimForRetentionPolicy`).
    ///
    /// Upstream checks every pod in every sync, so it undoes a manual edit to a claim's owners sooner.
    pub(super) fn update_claim_owners(&self, cx: &mut Context) -> Result<(), ApiError> {
        let (policy, pods) = (&self.set.spec.retention, &self.pod_index.pods);
        let retains = policy.when_deleted == Retention::Retain && policy.when_scaled == Retention::Retain;
        if retains && self.set.status.observed_generation == self.object.meta.generation {
            return Ok(());
        }
        for (&ordinal, pod) in self.pod_index.changed.iter().filter_map(|ordinal| pods.get_key_value(ordinal)) {
            for template in &self.set.spec.volume_claim_templates {
                let name = self.claim_name(template, ordinal);
                let Some(claim) = cx.store().find(Kind::PersistentVolumeClaim, &pod.meta.namespace, &name) else {
                    continue;
                };
                let is_ours = |owner: &OwnerRef| owner.uid == self.object.meta.uid || owner.uid == pod.meta.uid;
                let wanted = self.claim_owner(ordinal);
                let present = claim.meta.owner_references.iter().filter(|it| is_ours(it)).map(|it| it.uid);
                if claim.meta.controller().is_none_or(is_ours) && !present.eq(wanted.iter().map(|it| it.uid)) {
                    let why = why!("the persistentVolumeClaimRetentionPolicy of {} decides its owners", self.object.id);
                    unless_gone(cx.patch(claim.id, why, |it| {
                        it.meta.owner_references =
                            it.meta.owner_references.iter().filter(|it| !is_ours(it)).cloned().chain(wanted).collect();
                    }))?;
                }
            }
        }
        Ok(())
    }

    fn claim_owner(&self, ordinal: i64) -> Option<OwnerRef> {
        let policy = &self.set.spec.retention;
        if policy.when_scaled == Retention::Delete && !self.ordinals().contains(&ordinal) {
            return self.pod_index.pods.get(&ordinal).map(|pod| pod.as_controller());
        }
        (policy.when_deleted == Retention::Delete).then(|| self.object.as_controller())
    }
}

/// Whether a claim is being deleted, or soon will be because an earlier pod owns it (upstream: `PodClaimIsStale`).
fn is_stale(claim: &Object) -> bool {
    claim.meta.is_deleting() || claim.meta.controller().is_some_and(|owner| owner.kind == "Pod")
}

//! Making up the claims and quotas that a dump's pods tell of.

use std::collections::BTreeSet;

use super::{Draft, evidence::Evidence};
use crate::api::*;

impl Draft {
    pub(super) fn surround(&mut self, evidence: &Evidence) {
        let named = self.all().filter_map(|it| Some((it, it.pod_spec()?))).flat_map(|(it, spec)| {
            let is_own = |claim: &str| {
                it.stateful_set()
                    .is_some_and(|set| set.spec.volume_claim_templates.iter().any(|own| own.metadata.name == claim))
            };
            spec.claims()
                .filter(move |claim| !is_own(claim))
                .map(|claim| (it.meta.namespace.clone(), Text::from(claim)))
        });
        for claim in named.collect::<BTreeSet<_>>() {
            if self.find("PersistentVolumeClaim", &claim.0, &claim.1).is_none() {
                let mode = if evidence.contested.contains(&claim) {
                    AccessMode::ReadWriteOnce
                } else {
                    AccessMode::ReadWriteMany
                };
                let spec = ClaimSpec { access_modes: vec![mode], ..ClaimSpec::default() };
                self.assume(
                    Meta::named(&claim.0, claim.1),
                    Body::PersistentVolumeClaim(PersistentVolumeClaim {
                        spec: spec.into(),
                        ..PersistentVolumeClaim::default()
                    }),
                );
            }
        }
        for (namespace, QuotaExceeded { quota: name, used, hard, .. }) in &evidence.full_quotas {
            if self.find("ResourceQuota", namespace, name).is_none() {
                let spec = QuotaSpec { hard: hard.clone(), ..QuotaSpec::default() }.into();
                let quota = ResourceQuota { spec, status: QuotaStatus { hard: hard.clone(), used: used.clone() } };
                self.assume(Meta::named(namespace, name.clone()), Body::ResourceQuota(quota));
            }
        }
    }
}

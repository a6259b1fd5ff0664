//! Making up the claims, quotas, ConfigMaps and Secrets that a dump's pods tell of.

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
        for (namespace, lacking) in evidence.missing.iter().filter(|it| it.1.key.is_some()) {
            if self.find(lacking.kind.name(), namespace, &lacking.name).is_none() {
                let body = self.without_key(namespace, lacking);
                self.assume(Meta::named(namespace, lacking.name.clone()), body);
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

    /// A ConfigMap or a Secret with every key that pods read but one.
    fn without_key(&self, namespace: &Text, lacking: &ObjectReference) -> Body {
        let specs = self.all().filter(|it| it.meta.namespace == *namespace).filter_map(Object::pod_spec);
        let same =
            specs.flat_map(|it| it.references.iter()).filter(|it| it.path() == lacking.path() && it.key != lacking.key);
        // With no key at all, it would be taken for one that a controller has yet to fill.
        let keys = same.filter_map(|it| it.key.as_deref()).chain(["assumed"]);
        let fields = [("data".into(), keys.map(|key| (key, "")).collect())].into_iter().collect();
        Body::Other(Untyped { api_version: "v1".into(), kind: lacking.kind.name().into(), fields }.into())
    }
}

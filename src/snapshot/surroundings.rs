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
        for (namespace, message) in &evidence.refusals {
            if let Some((name, quota)) =
                quota_in(message).filter(|(name, _)| self.find("ResourceQuota", namespace, name).is_none())
            {
                self.assume(Meta::named(namespace, name), Body::ResourceQuota(quota));
            }
        }
    }
}

/// Reads `exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2`.
fn quota_in(message: &str) -> Option<(&str, ResourceQuota)> {
    let (name, rest) = message.split_once("exceeded quota: ")?.1.split_once(", requested: ")?;
    let (used, hard) = rest.split_once(", used: ")?.1.split_once(", limited: ")?;
    let amount =
        |pair: &str| pair.split_once('=').and_then(|(name, amount)| Some((name.into(), amount.trim().parse().ok()?)));
    let amounts = |list: &str| Resources(list.split(',').filter_map(amount).collect());
    let spec = QuotaSpec { hard: amounts(hard), ..QuotaSpec::default() };
    Some((name, ResourceQuota { spec: spec.into(), status: QuotaStatus { hard: amounts(hard), used: amounts(used) } }))
}

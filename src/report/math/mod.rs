//! `rollsim math`: one rollout's arithmetic, with its working.

mod tables;
mod text;

use serde::Serialize;
use serde_json::json;

use crate::{
    api::{ApiError, strip_nulls},
    apiserver::{decode, validation::validate},
    math::{
        Amount, Bounds,
        proportional::{self, Holder},
        waves::{Roller, Wave, waves},
    },
};

pub use tables::{by_kind, by_replicas};
pub use text::{sums, text};

/// maxSurge and maxUnavailable as they are written.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_surge: Amount,
    pub max_unavailable: Amount,
}

impl Limits {
    /// What the API server makes of these settings: it fills in the kind's defaults, and may refuse the result.
    pub fn admit(kind: Roller, surge: Option<Amount>, unavailable: Option<Amount>) -> Result<Self, ApiError> {
        let (labels, limits) = (json!({"app": "web"}), json!({"maxSurge": surge, "maxUnavailable": unavailable}));
        let selector = json!({"matchLabels": labels});
        let (api_version, mut spec) = match kind {
            Roller::Deployment => ("apps/v1", json!({"selector": selector, "strategy": {"rollingUpdate": limits}})),
            Roller::DaemonSet => {
                ("apps/v1", json!({"selector": selector, "updateStrategy": {"rollingUpdate": limits}}))
            }
            Roller::DeploymentConfig => {
                ("apps.openshift.io/v1", json!({"selector": labels, "strategy": {"rollingParams": limits}}))
            }
        };
        spec["template"] =
            json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
        let metadata = json!({"name": "web", "namespace": "default"});
        let mut manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
        strip_nulls(&mut manifest);
        let object = decode(manifest)?;
        validate(&object, None)?;
        let (max_surge, max_unavailable) = object.limits().unwrap_or_default();
        Ok(Self { max_surge, max_unavailable })
    }

    fn bounds(self, kind: Roller, replicas: i64) -> Bounds {
        let resolve = if kind == Roller::DaemonSet { Bounds::daemon_set } else { Bounds::rolling };
        resolve(replicas, self.max_surge, self.max_unavailable)
    }
}

/// Everything that follows from one kind, one size and one pair of limits.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Working {
    kind: Roller,
    replicas: i64,
    written: Limits,
    #[serde(skip)]
    bounds: Bounds,
    max_surge: i64,
    max_unavailable: i64,
    max_pods: i64,
    min_available: i64,
    both_zero: bool,
    waves: Vec<Wave>,
    /// Where it comes to rest if no new pod ever gets ready.
    if_never_ready: Sizes,
    #[serde(skip_serializing_if = "Option::is_none")]
    scaled: Option<Scaled>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Sizes {
    old: i64,
    new: i64,
}

/// A change of replicas in mid-rollout.
#[derive(Serialize)]
struct Scaled {
    /// Counted from 1.
    wave: usize,
    replicas: i64,
    #[serde(flatten)]
    to: Sizes,
    #[serde(skip)]
    from: Sizes,
    /// The shares before they are made to add up. There are none if only one version has pods.
    #[serde(skip)]
    fair: Option<Sizes>,
}

impl Working {
    pub fn new(kind: Roller, replicas: i64, written: Limits) -> Self {
        let bounds = written.bounds(kind, replicas);
        let waves: Vec<Wave> = waves(kind, bounds).collect();
        let if_never_ready = match waves.first() {
            // The deployer gives up, and the last good version is scaled back.
            Some(first) if kind == Roller::DeploymentConfig && first.old > 0 => Sizes { old: replicas, new: 0 },
            Some(first) => Sizes { old: first.old, new: first.new },
            None => Sizes::default(),
        };
        Self {
            kind,
            replicas,
            written,
            bounds,
            max_surge: bounds.surge,
            max_unavailable: bounds.max_unavailable(),
            max_pods: bounds.max_pods(),
            min_available: bounds.min_available(),
            both_zero: bounds.both_zero,
            waves,
            if_never_ready,
            scaled: None,
        }
    }

    pub fn sums(&self) -> Vec<(&'static str, String)> {
        sums(self.written, self.bounds)
    }

    /// Adds what a Deployment does when it is scaled to `replicas` during a wave, counted from 1.
    pub fn scale(&mut self, wave: usize, replicas: i64) -> Result<(), String> {
        if self.kind != Roller::Deployment {
            return Err("only a Deployment scales in proportion, so --scale-to needs --kind deployment".into());
        }
        if replicas == self.replicas {
            return Err(format!("--scale-to {replicas} changes nothing: give a number other than --replicas"));
        }
        let Some(&Wave { old, new, .. }) = wave.checked_sub(1).and_then(|index| self.waves.get(index)) else {
            return Err(format!("there is no wave {wave}: this rollout has {}", self.waves.len()));
        };
        let (mut to, mut fair) = (Sizes { old: 0, new: replicas }, None);
        if old > 0 {
            let holders = [old, new].map(|wanted| Holder { wanted, former_ceiling: self.max_pods });
            let mut shares = proportional::shares(self.written.bounds(self.kind, replicas), &holders);
            shares.sort_by_key(|share| share.index);
            to = Sizes { old: shares[0].to, new: shares[1].to };
            fair = Some(Sizes { old: shares[0].fair, new: shares[1].fair });
        }
        self.scaled = Some(Scaled { wave, replicas, to, from: Sizes { old, new }, fair });
        Ok(())
    }
}

//! Kubernetes' messages, read into types. Nothing else in rollsim looks inside a message.

use crate::api::{ApiError, Denial, DenialCause, FitError, ProbeKind, QuotaExceeded, ReferenceKind, Resources, Unfit};

/// What each clause of the scheduler's message begins with or holds, in any version. The first match counts.
///
/// Taints come first, because their clauses quote keys and values that may hold any word.
const CLAUSES: [(Unfit, &[&str]); 12] = [
    (Unfit::Taint, &["taint", "PodToleratesNodeTaints", " pressure"]),
    (Unfit::Insufficient, &["Insufficient"]),
    (Unfit::ClaimMissing, &["\" not found"]),
    (Unfit::VolumeInUse, &["no available disk", "NoDiskConflict", "ReadWriteOncePod"]),
    (Unfit::VolumeUnavailable, &["PersistentVolume", "persistentvolumeclaim", "volume", "VolumeZone", "free storage"]),
    (Unfit::TopologySpread, &["topology spread"]),
    (Unfit::AntiAffinity, &["anti-affinity", "MatchInterPodAffinity"]),
    (Unfit::Affinity, &["pod affinity"]),
    (Unfit::HostPort, &["free ports", "PodFitsHostPorts"]),
    (Unfit::TooManyPods, &["Too many pods"]),
    (Unfit::NoNodes, &["were unschedulable", "no nodes available"]),
    (Unfit::NodeSelector, &["node affinity", "node selector", "MatchNodeSelector"]),
];

/// Reads `0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint {disktype: ssd}. preemption: …`.
pub fn fit_error(message: &str) -> FitError {
    let summary =
        [" no new claims", " preemption:"].iter().fold(message, |text, tail| text.split(tail).next().unwrap_or(text));
    let cause = |clause: &str| CLAUSES.iter().find(|(_, signs)| signs.iter().any(|sign| clause.contains(sign)));
    let causes = summary.split([',', '\n']).filter_map(cause).map(|it| it.0).collect();
    FitError { message: message.into(), summary: summary.trim_end_matches('.').into(), causes }
}

/// Reads what a controller reports when it cannot create a pod: `pods "web-1" is forbidden: exceeded quota: …`.
pub fn denial(message: &str) -> ApiError {
    let verdict = message.split_once("is forbidden: ").map_or(message, |(_, verdict)| verdict);
    let container = || verdict.split_once("must specify ")?.1.split(" for: ").nth(1)?.split([',', ';']).next();
    let cause = match quota_exceeded(verdict) {
        Some(exceeded) => DenialCause::QuotaExceeded(exceeded),
        // Old versions name no container.
        None if verdict.contains("failed quota: ") => {
            DenialCause::ResourcesRequired { container: container().unwrap_or_default().into() }
        }
        None => DenialCause::Other,
    };
    ApiError::forbidden(message, Denial { message: verdict.into(), cause })
}

/// Reads `exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2`.
fn quota_exceeded(verdict: &str) -> Option<QuotaExceeded> {
    let (quota, rest) = verdict.split_once("xceeded quota: ")?.1.split_once(", requested: ")?;
    let (requested, rest) = rest.split_once(", used: ")?;
    let (used, hard) = rest.split_once(", limited: ")?;
    let amount =
        |pair: &str| pair.split_once('=').and_then(|(name, amount)| Some((name.into(), amount.trim().parse().ok()?)));
    let amounts = |list: &str| Resources(list.split(',').filter_map(amount).collect());
    Some(QuotaExceeded { quota: quota.into(), requested: amounts(requested), used: amounts(used), hard: amounts(hard) })
}

/// The kind and name of a missing object, or of one that lacks the key.
pub type Missing<'a> = (ReferenceKind, &'a str, Option<&'a str>);

/// Reads `configmap "settings" not found`, or `couldn't find key level in ConfigMap shop/settings`.
pub fn missing(message: &str) -> Option<Missing<'_>> {
    let kinds = [ReferenceKind::ConfigMap, ReferenceKind::Secret, ReferenceKind::ServiceAccount];
    kinds.into_iter().find_map(|kind| {
        if let Some((_, rest)) = message.split_once("couldn't find key ") {
            let (key, object) = rest.split_once(&format!(" in {} ", kind.name()))?;
            return Some((kind, object.rsplit('/').next()?.trim(), Some(key)));
        }
        let (before, _) = message.split_once("\" not found")?;
        let (before, name) = before.rsplit_once(" \"")?;
        before.trim_end_matches('s').ends_with(&kind.name().to_lowercase()).then_some((kind, name, None))
    })
}

/// Reads `Container web failed liveness probe, will be restarted`, with the container's name, or `Liveness probe failed: …`.
pub fn fatal_probe(message: &str) -> Option<(ProbeKind, Option<&str>)> {
    [ProbeKind::Liveness, ProbeKind::Startup].into_iter().find_map(|probe| {
        match message.split_once(&format!(" failed {} probe", probe.name())) {
            Some((before, _)) => Some((probe, before.rsplit(' ').next())),
            // A startup probe fails in many a healthy start.
            None => {
                (probe == ProbeKind::Liveness && message.starts_with("Liveness probe failed")).then_some((probe, None))
            }
        }
    })
}

//! Deployments, ReplicaSets, StatefulSets and DaemonSets.

use super::{Fields, Fill, core, pod};

pub fn replica_set(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill_absent("replicas", 1);
    pod::template(spec)
}

pub fn deployment(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill_absent("replicas", 1);
    spec.fill_absent("revisionHistoryLimit", 10);
    spec.fill_absent("progressDeadlineSeconds", 600);
    if let Some(limits) = spec.part("strategy").and_then(rolling_update) {
        limits.fill_absent("maxSurge", "25%");
        limits.fill_absent("maxUnavailable", "25%");
    }
    pod::template(spec)
}

pub fn daemon_set(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill_absent("revisionHistoryLimit", 10);
    if let Some(limits) = spec.part("updateStrategy").and_then(rolling_update) {
        limits.fill_absent("maxSurge", 0);
        limits.fill_absent("maxUnavailable", 1);
    }
    pod::template(spec)
}

pub fn stateful_set(root: &mut Fields) -> Option<()> {
    let spec = root.part("spec")?;
    spec.fill_absent("replicas", 1);
    spec.fill_absent("revisionHistoryLimit", 10);
    spec.fill("podManagementPolicy", "OrderedReady");
    let retention = spec.part("persistentVolumeClaimRetentionPolicy")?;
    retention.fill("whenDeleted", "Retain");
    retention.fill("whenScaled", "Retain");
    let strategy = spec.part("updateStrategy")?;
    // With the type spelled out and no block, the block stays absent.
    if (!strategy.contains_key("type") || strategy.contains_key("rollingUpdate"))
        && let Some(update) = rolling_update(strategy)
    {
        update.fill_absent("partition", 0);
    }
    if let Some(update) = strategy.existing("rollingUpdate") {
        // Its feature gate is off, so the server drops it.
        update.remove("maxUnavailable");
    }
    for claim in spec.items("volumeClaimTemplates") {
        claim.insert("apiVersion".into(), "v1".into());
        claim.insert("kind".into(), "PersistentVolumeClaim".into());
        claim.part("status")?.fill("phase", "Pending");
        core::claim_template(claim);
    }
    pod::template(spec)
}

/// Defaults a strategy's type, and gives its `rollingUpdate` block if it is a rolling one.
fn rolling_update(strategy: &mut Fields) -> Option<&mut Fields> {
    strategy.fill("type", "RollingUpdate");
    if strategy.text("type") == "RollingUpdate" { strategy.part("rollingUpdate") } else { None }
}

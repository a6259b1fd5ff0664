//! The steps of a rolling update: how far the new version may grow, and how far the old ones may shrink.

use super::Bounds;

/// A ReplicaSet or ReplicationController, as the arithmetic sees it. Pods are never counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// `spec.replicas`.
    pub wanted: i64,
    /// `status.availableReplicas`.
    pub available: i64,
}

/// The size that a Deployment's new ReplicaSet should have now (upstream: `NewRSNewReplicas`).
///
/// With 10 replicas, a surge of 3, and 11 asked for in all, of which 3 are new, it grows to 5.
pub fn grow_new(bounds: Bounds, asked_for: i64, new: i64) -> i64 {
    let room = bounds.max_pods() - asked_for;
    if room <= 0 { new } else { (new + room).min(bounds.replicas) }
}

/// One reduction of an old ReplicaSet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    /// Its place in the list of old ReplicaSets.
    pub index: usize,
    pub to: i64,
    pub ground: Ground,
}

/// Why replicas may be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// They are not available anyway, and up to `budget` such replicas may go.
    Unhealthy { unhealthy: i64, budget: i64 },
    /// More are available than must be.
    Spare { available: i64, spare: i64 },
}

/// How the active old ReplicaSets, oldest first, shrink now (upstream: `reconcileOldReplicaSets`).
///
/// With 10 replicas of which 8 must stay, 10 old ones available and 3 new ones not yet, the old set goes to 8.
pub fn shrink_old(bounds: Bounds, new: Size, old: &[Size]) -> Vec<Cut> {
    let asked_for = new.wanted + old.iter().map(|set| set.wanted).sum::<i64>();
    let budget = asked_for - bounds.min_available() - (new.wanted - new.available);
    let mut cuts = Vec::new();
    if budget > 0 {
        let mut old = old.to_vec();
        if cut_unhealthy(&mut old, budget, &mut cuts) {
            cut_spare(bounds, new.available, &old, &mut cuts);
        }
    }
    cuts
}

/// Removes replicas that serve nobody (upstream: `cleanupUnhealthyReplicas`).
///
/// Returns false on meeting a set whose status lags its spec: upstream then gives up on this round.
pub(super) fn cut_unhealthy(old: &mut [Size], budget: i64, cuts: &mut Vec<Cut>) -> bool {
    let mut left = budget;
    for (index, set) in old.iter_mut().enumerate() {
        let unhealthy = set.wanted - set.available;
        match unhealthy {
            _ if left <= 0 => break,
            ..0 => return false,
            0 => {}
            1.. => {
                let removed = unhealthy.min(left);
                set.wanted -= removed;
                cuts.push(Cut { index, to: set.wanted, ground: Ground::Unhealthy { unhealthy, budget: left } });
                left -= removed;
            }
        }
    }
    true
}

/// Removes available replicas down to the floor (upstream: `scaleDownOldReplicaSetsForRollingUpdate`).
pub(super) fn cut_spare(bounds: Bounds, new_available: i64, old: &[Size], cuts: &mut Vec<Cut>) {
    let available = new_available + old.iter().map(|set| set.available).sum::<i64>();
    let spare = available - bounds.min_available();
    let mut left = spare;
    for (index, set) in old.iter().enumerate() {
        let removed = set.wanted.min(left);
        if removed > 0 {
            cuts.push(Cut { index, to: set.wanted - removed, ground: Ground::Spare { available, spare } });
            left -= removed;
        }
    }
}

/// The size that a DeploymentConfig's deployer gives the new RC (upstream: `RollingUpdater.scaleUp`).
///
/// With 4 wanted, a surge of 1, 3 old and 1 new, it grows to 2. Once the old RC is empty it goes straight to 4.
pub fn deployer_grow(bounds: Bounds, old: i64, new: i64) -> i64 {
    if old == 0 && new < bounds.replicas { bounds.replicas } else { grow_new(bounds, old + new, new) }
}

/// The size that the deployer gives the old RC (upstream: `RollingUpdater.scaleDown`).
///
/// With 3 to keep and 1 new pod available, 2 old ones stay, healthy or not.
pub fn deployer_shrink(bounds: Bounds, old: i64, new_available: i64) -> i64 {
    (bounds.min_available() - new_available).clamp(0, old)
}

/// The batches in which pods are created: 1, 2, 4, … and the remainder (upstream: `slowStartBatch`).
pub fn slow_start(pods: i64) -> impl Iterator<Item = i64> {
    (0..62).map(move |round| (1 << round).min(pods + 1 - (1 << round))).take_while(|&batch| batch > 0)
}

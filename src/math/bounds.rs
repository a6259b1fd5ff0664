//! The floor and the ceiling of a rollout.

use super::{Amount, Rounding};

/// maxSurge and maxUnavailable resolved to pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub replicas: i64,
    pub surge: i64,
    pub unavailable: i64,
    /// Both came to 0, so `unavailable` was made 1: otherwise nothing could ever move.
    pub both_zero: bool,
}

impl Bounds {
    /// A Deployment or DeploymentConfig rounds surge up and unavailable down (upstream: `ResolveFenceposts`).
    ///
    /// 25% and 25% of 6 replicas are a surge of 2 and 1 unavailable.
    pub fn rolling(replicas: i64, surge: Amount, unavailable: Amount) -> Self {
        Self::new(replicas, surge.of(replicas, Rounding::Up), unavailable.of(replicas, Rounding::Down))
    }

    /// A DaemonSet rounds both up (upstream: `SurgeCount`, `UnavailableCount`).
    ///
    /// 25% of 10 nodes is 3.
    pub fn daemon_set(nodes: i64, surge: Amount, unavailable: Amount) -> Self {
        Self::new(nodes, surge.of(nodes, Rounding::Up), unavailable.of(nodes, Rounding::Up))
    }

    /// Recreate has no surge, and counts as available only with every replica.
    pub fn recreate(replicas: i64) -> Self {
        Self { replicas, surge: 0, unavailable: 0, both_zero: false }
    }

    fn new(replicas: i64, surge: i64, unavailable: i64) -> Self {
        let both_zero = surge == 0 && unavailable == 0;
        Self { replicas, surge, unavailable: if both_zero { 1 } else { unavailable }, both_zero }
    }

    /// The most pods that may be asked for. Terminating pods come on top.
    pub fn max_pods(self) -> i64 {
        self.replicas + self.surge
    }

    /// How many pods may be missing, at most all of them (upstream: `MaxUnavailable`).
    pub fn max_unavailable(self) -> i64 {
        self.unavailable.min(self.replicas)
    }

    /// How many pods must stay available (upstream: `MinAvailable`).
    pub fn min_available(self) -> i64 {
        self.replicas - self.max_unavailable()
    }
}

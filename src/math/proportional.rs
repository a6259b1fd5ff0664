//! Scaling a Deployment that has several active ReplicaSets.

use std::cmp::Reverse;

use super::Bounds;

/// An active ReplicaSet.
#[derive(Clone, Copy, Debug)]
pub struct Holder {
    pub wanted: i64,
    /// The ceiling when it was last sized: its `max-replicas` annotation, else the Deployment's `status.replicas`.
    pub former_ceiling: i64,
}

/// What one ReplicaSet gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// Its place in the list of holders.
    pub index: usize,
    /// Its size times the new ceiling over the former one, rounded.
    pub fair: i64,
    /// The same after making the total come out right.
    pub to: i64,
}

/// The total that the sets are scaled to: replicas plus surge, however healthy they are.
pub fn ceiling(bounds: Bounds) -> i64 {
    if bounds.replicas == 0 { 0 } else { bounds.max_pods() }
}

/// Shares the new ceiling among sets given oldest first, in the order written (upstream: `scale`, `GetProportion`).
///
/// With 8 old, 5 new and a surge of 3, going from 10 to 15 replicas gives 8 × 18/13 = 11 and 5 × 18/13 = 7.
pub fn shares(bounds: Bounds, sets: &[Holder]) -> Vec<Share> {
    let ceiling = ceiling(bounds);
    let change = ceiling - sets.iter().map(|set| set.wanted).sum::<i64>();
    let mut order: Vec<usize> = (0..sets.len()).collect();
    match change {
        1.. => order.sort_by_key(|&index| Reverse((sets[index].wanted, index))),
        ..0 => order.sort_by_key(|&index| (Reverse(sets[index].wanted), index)),
        0 => {}
    }
    let mut left = change;
    let mut share = |index: usize| {
        let Holder { wanted, former_ceiling } = sets[index];
        let fair = match former_ceiling {
            _ if ceiling == 0 => 0,
            ..=0 => wanted,
            former => (2 * wanted * ceiling + former) / (2 * former),
        };
        let step = match (left, change) {
            (0, _) => 0,
            (_, 1..) => (fair - wanted).min(left),
            _ => (fair - wanted).max(left),
        };
        left -= step;
        Share { index, fair, to: wanted + step }
    };
    let mut shares: Vec<Share> = order.into_iter().map(&mut share).collect();
    if let Some(largest) = shares.first_mut() {
        largest.to = (largest.to + left).max(0);
    }
    shares
}

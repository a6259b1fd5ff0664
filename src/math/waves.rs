//! A whole rollout worked out ahead, for pods that all take the same time to become available.

use serde::Serialize;

use super::{
    Bounds,
    rolling::{Size, deployer_grow, deployer_shrink, grow_new, shrink_old},
};

/// Who moves the pods. Each has its own order of steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "lower"))]
pub enum Roller {
    #[cfg_attr(feature = "cli", value(alias = "deploy"))]
    Deployment,
    #[cfg_attr(feature = "cli", value(alias = "dc"))]
    DeploymentConfig,
    #[cfg_attr(feature = "cli", value(alias = "ds"))]
    DaemonSet,
}

/// Where a rollout stands when nothing more can be done until its newest pods are available.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    pub old: i64,
    pub new: i64,
    pub new_available: i64,
    /// The steps that led here from the wave before.
    #[serde(skip)]
    pub moves: Vec<Move>,
}

/// One version going from one size to another. The new one only grows, and the old one only shrinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: i64,
    pub to: i64,
}

impl Wave {
    /// Returns whether that changed anything.
    fn resize(&mut self, version: fn(&mut Self) -> &mut i64, to: i64) -> bool {
        let from = std::mem::replace(version(self), to);
        self.moves.extend((from != to).then_some(Move { from, to }));
        from != to
    }

    fn grow(&mut self, to: i64) -> bool {
        self.resize(|wave| &mut wave.new, to)
    }

    fn shrink(&mut self, to: i64) -> bool {
        self.resize(|wave| &mut wave.old, to)
    }

    /// One step of the controller. Returns false if it has to wait.
    fn step(&mut self, roller: Roller, bounds: Bounds) -> bool {
        let Self { old, new, new_available, .. } = *self;
        match roller {
            Roller::Deployment => {
                let sizes = (Size { wanted: new, available: new_available }, [Size { wanted: old, available: old }]);
                self.grow(grow_new(bounds, old + new, new))
                    || shrink_old(bounds, sizes.0, &sizes.1).last().is_some_and(|cut| self.shrink(cut.to))
            }
            Roller::DeploymentConfig => {
                self.grow(deployer_grow(bounds, old, new)) || self.shrink(deployer_shrink(bounds, old, new_available))
            }
            // A node loses its old pod before the new one is made, or with a surge once the new one is available.
            Roller::DaemonSet => {
                let (gap, overlap) = if bounds.surge == 0 { (bounds.unavailable, 0) } else { (0, bounds.surge) };
                let begun = (new_available + gap + overlap).min(bounds.replicas);
                self.shrink((bounds.replicas - new_available - gap).max(0)) || self.grow(begun)
            }
        }
    }
}

/// The waves of a rollout. After the last one's pods are available, whatever is left of the old version goes.
///
/// 10 replicas with a surge of 3 and 2 unavailable take two: 8 old and 5 new, then 3 old and 10 new.
pub fn waves(roller: Roller, bounds: Bounds) -> impl Iterator<Item = Wave> {
    let after = move |last: &Wave| {
        let mut wave = Wave { old: last.old, new: last.new, new_available: last.new, moves: Vec::new() };
        while wave.step(roller, bounds) {}
        (wave.new > last.new).then_some(wave)
    };
    std::iter::successors(after(&Wave { old: bounds.replicas, ..Wave::default() }), after)
}

//! The RollingUpdate strategy.

use super::{Sync, size};
use crate::{
    api::ApiError,
    apiserver::{Why, why},
    math::rolling::{Ground, grow_new, shrink_old},
};

impl Sync<'_, '_> {
    /// Scales the new ReplicaSet up if there is room. Otherwise scales old ones down if it can (upstream: `rolloutRolling`).
    pub(super) fn roll(&mut self) -> Result<(), ApiError> {
        if self.old().any(|index| self.wanted(index) > 0) {
            self.cx.blame_template();
        }
        let new = match self.new {
            Some(new) => new,
            None => {
                let (to, why) = self.growth(0);
                self.create_set(to, why)?
            }
        };
        let (to, why) = self.growth(self.wanted(new));
        if self.resize(new, to, why)? || self.shrink_old(new)? {
            return Ok(());
        }
        if self.was_complete() {
            return self.prune_history();
        }
        self.explain_wait(new);
        Ok(())
    }

    /// The size that the new set should have, and the sum behind it (upstream: `reconcileNewReplicaSet`).
    fn growth(&self, has: i64) -> (i64, Why) {
        let (bounds, requested) = (self.bounds, self.requested());
        let to = if has > bounds.replicas { bounds.replicas } else { grow_new(bounds, requested, has) };
        let (replicas, surge, limit) = (bounds.replicas, bounds.surge, bounds.max_pods());
        let room = limit - requested;
        let why = match room {
            _ if has > replicas || requested == has => why!("{} needs {} {pod|pods}", self.object.id, replicas),
            ..=0 => why!(
                "no room yet, because the limit is {} {pod|pods} ({} + surge {}) and old and new ask for {}",
                limit,
                replicas,
                surge,
                requested
            ),
            _ if to - has < room => why!(
                "adds the last {}, because the limit is {} {pod|pods} ({} + surge {}) and old and new ask for {}",
                to - has,
                limit,
                replicas,
                surge,
                requested
            ),
            _ => why!(
                "adds {}, because the limit is {} {pod|pods} ({} + surge {}) and old and new ask for {}",
                room,
                limit,
                replicas,
                surge,
                requested
            ),
        };
        (to, why)
    }

    fn shrink_old(&mut self, new: usize) -> Result<bool, ApiError> {
        let active: Vec<usize> = self.old().filter(|&index| self.wanted(index) > 0).collect();
        let sizes: Vec<_> = active.iter().map(|&index| size(&self.sets[index])).collect();
        let cuts = shrink_old(self.bounds, size(&self.sets[new]), &sizes);
        for cut in &cuts {
            let why = match cut.ground {
                Ground::Unhealthy { unhealthy, budget } if budget < unhealthy => {
                    why!(
                        "{} of its pods are not available, so removing them costs nothing; {} can be removed now",
                        unhealthy,
                        budget
                    )
                }
                Ground::Unhealthy { unhealthy, .. } => {
                    why!("{} of its pods {is|are} not available, so removing {it|them} costs nothing", unhealthy)
                }
                Ground::Spare { available, spare } => {
                    why!(
                        "{} {pod is|pods are} available and the minimum is {}, so {} can be removed",
                        available,
                        self.bounds.min_available(),
                        spare
                    )
                }
            };
            self.resize(active[cut.index], cut.to, why)?;
        }
        Ok(!cuts.is_empty())
    }

    fn explain_wait(&mut self, new: usize) {
        let (set, floor) = (self.sets[new].id, self.bounds.min_available());
        let new = size(&self.sets[new]);
        if new.available < new.wanted && self.requested() > new.wanted {
            let rule = "the rollout waits, because {} has {} of {} new {pod|pods} available; removing an old pod would leave fewer than the required {}";
            self.cx.waits(why!(rule, set, new.available, new.wanted, floor));
        } else if new.available < new.wanted {
            self.cx.waits(why!(
                "it waits for {}, which has {} of {} {pod|pods} available",
                set,
                new.available,
                new.wanted
            ));
        }
    }
}

//! The RollingUpdate strategy.

use super::{Sync, size};
use crate::{
    api::ApiError,
    apiserver::{Why, why},
    math::rolling::{Ground, grow_new, shrink_old},
};

impl Sync<'_, '_> {
    /// One step: up if there is room, else down if pods can be spared (upstream: `rolloutRolling`).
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
        let (bounds, asked_for) = (self.bounds, self.asked_for());
        let to = if has > bounds.replicas { bounds.replicas } else { grow_new(bounds, asked_for, has) };
        let (replicas, surge, room) = (bounds.replicas, bounds.surge, bounds.max_pods() - asked_for);
        let why = match room {
            _ if has > replicas || asked_for == has => why!("{} wants {}", self.object.id, replicas),
            ..=0 => why!("no room yet: replicas {} + surge {}, and {} asked for", replicas, surge, asked_for),
            _ if to - has < room => why!(
                "room for replicas {} + surge {} − {} asked for = {}, and only {} more needed",
                replicas,
                surge,
                asked_for,
                room,
                to - has
            ),
            _ => why!("room for replicas {} + surge {} − {} asked for = {} more", replicas, surge, asked_for, room),
        };
        (to, why)
    }

    fn shrink_old(&mut self, new: usize) -> Result<bool, ApiError> {
        let active: Vec<usize> = self.old().filter(|&index| self.wanted(index) > 0).collect();
        let sizes: Vec<_> = active.iter().map(|&index| size(&self.sets[index])).collect();
        let cuts = shrink_old(self.bounds, size(&self.sets[new]), &sizes);
        for cut in &cuts {
            let why = match cut.ground {
                Ground::Unhealthy { unhealthy, budget } => {
                    why!(
                        "{} of this old version's pods are not available anyway, and up to {} such may go",
                        unhealthy,
                        budget
                    )
                }
                Ground::Spare { available, spare } => {
                    why!("{} available and {} must stay, so {} may go", available, self.bounds.min_available(), spare)
                }
            };
            self.resize(active[cut.index], cut.to, why)?;
        }
        Ok(!cuts.is_empty())
    }

    fn explain_wait(&mut self, new: usize) {
        let (set, floor) = (self.sets[new].id, self.bounds.min_available());
        let (new, available) = (size(&self.sets[new]), self.sets.iter().map(|set| size(set).available).sum::<i64>());
        if new.available < new.wanted && self.asked_for() > new.wanted {
            let rule = "it waits for {} to have more than {} of {} available: with {} available in all and {} that must stay, no old pod may go";
            self.cx.waits(why!(rule, set, new.available, new.wanted, available, floor));
        } else if new.available < new.wanted {
            self.cx.waits(why!("it waits for {}, which has {} of {} available", set, new.available, new.wanted));
        }
    }
}

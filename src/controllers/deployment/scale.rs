//! A change of `replicas`, which comes before any rollout step.

use super::{Sync, size};
use crate::{
    api::{
        ApiError,
        annotation::{DESIRED_REPLICAS, MAX_REPLICAS},
    },
    apiserver::why,
    math::proportional::{self, Holder},
};

impl Sync<'_, '_> {
    /// Whether some active set was sized for another number of replicas (upstream: `isScalingEvent`).
    pub(super) fn is_scaling_event(&self) -> bool {
        let active = self.sets.iter().filter(|set| size(set).wanted > 0);
        active
            .filter_map(|set| set.meta.annotations.number(DESIRED_REPLICAS))
            .any(|sized_for| sized_for != self.spec.replicas)
    }

    /// Upstream: `scale`.
    pub(super) fn scale(&mut self) -> Result<(), ApiError> {
        let (id, replicas) = (self.object.id, self.spec.replicas);
        let active: Vec<usize> = (0..self.sets.len()).filter(|&index| self.wanted(index) > 0).collect();
        if active.len() < 2 {
            let Some(only) = active.first().copied().or(self.new).or(self.old().last()) else { return Ok(()) };
            if !self.resize(only, replicas, why!("{} needs {} {pod|pods}", id, replicas))? && !self.spec.paused {
                let rule = "{} already has {} {replica|replicas}, but its desired-replicas annotation has another number. The controller waits for that scaling to finish, and never rolls. Change replicas to end this";
                self.cx.waits(why!(rule, self.sets[only].id, replicas));
            }
        } else if self.new.is_some_and(|new| self.is_saturated(new)) {
            for old in self.old() {
                self.resize(old, 0, why!("the new version is fully available, with {} {pod|pods}", replicas))?;
            }
        } else if !self.spec.is_recreate() {
            self.scale_proportionally(&active)?;
        }
        Ok(())
    }

    fn is_saturated(&self, index: usize) -> bool {
        let (set, replicas) = (&self.sets[index], self.spec.replicas);
        size(set).wanted == replicas
            && size(set).available == replicas
            && set.meta.annotations.number(DESIRED_REPLICAS) == Some(replicas)
    }

    fn scale_proportionally(&mut self, active: &[usize]) -> Result<(), ApiError> {
        let fallback = self.object.deployment().map_or(0, |deployment| deployment.status.replicas);
        let holder = |&index: &usize| {
            let noted = self.sets[index].meta.annotations.number(MAX_REPLICAS).filter(|&ceiling| ceiling > 0);
            Holder { wanted: self.wanted(index), former_ceiling: noted.unwrap_or(fallback) }
        };
        let holders: Vec<Holder> = active.iter().map(holder).collect();
        let ceiling = proportional::ceiling(self.bounds);
        for share in proportional::shares(self.bounds, &holders) {
            let Holder { wanted, former_ceiling } = holders[share.index];
            let rule = if share.to == share.fair {
                "scaling during a rollout keeps each version's share of replicas + surge: {} × {}/{} ≈ {}"
            } else {
                "scaling during a rollout keeps each version's share of replicas + surge: {} × {}/{} ≈ {}, adjusted so that the total is {}"
            };
            let choice = if share.to < wanted { "the health of the pods plays no part" } else { "" };
            let why = why!(rule, wanted, ceiling, former_ceiling, share.fair, ceiling).chosen(choice, false);
            self.write_size(active[share.index], share.to, why)?;
        }
        Ok(())
    }
}

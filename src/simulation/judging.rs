//! Judging a run's expectations: at their time, after each write, or at the end.

use super::{Simulation, expectations::Verdict};
use crate::scenario::file::When;

impl Simulation {
    pub(super) fn judge(&mut self, index: usize) {
        let expectation = &self.compiled.expectations[index];
        let seen = match expectation.judge(self) {
            Verdict::Holds => return,
            Verdict::Fails(seen) => seen,
            Verdict::Early(reason) => reason.into(),
        };
        self.failures.push(expectation.failure(index, self.end_time() - self.start(), &seen));
    }

    pub(super) fn judge_standing(&mut self) {
        let mut standing = std::mem::take(&mut self.standing_expectations);
        standing.retain_mut(|(index, early)| {
            let expectation = &self.compiled.expectations[*index];
            match expectation.judge(self) {
                Verdict::Holds => *early = None,
                Verdict::Early(reason) => *early = early.and(Some(reason)),
                Verdict::Fails(seen) => {
                    self.failures.push(expectation.failure(*index, self.elapsed(), &seen));
                    return false;
                }
            }
            true
        });
        self.standing_expectations = standing;
    }

    pub(super) fn judge_at_end(&mut self) {
        // Requests go on failing after the last write.
        self.judge_standing();
        let compiled = self.compiled.clone();
        for (index, early) in std::mem::take(&mut self.standing_expectations) {
            self.failures
                .extend(early.map(|reason| compiled.expectations[index].failure(index, self.elapsed(), reason)));
        }
        (0..compiled.expectations.len())
            .filter(|&index| compiled.expectations[index].when == When::End)
            .for_each(|index| self.judge(index));
    }
}

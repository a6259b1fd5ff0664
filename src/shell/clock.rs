//! Moving the clock for a page that shows the run by itself.

use std::time::Duration;

use super::{Frontend, Shell};
use crate::{report::timeline::Cursor, simulation::Simulation};

impl<F: Frontend> Shell<F> {
    /// Moves on to the last state at a time in which at most so many writes have been made, or to the end of the
    /// reconcile that passes them. It prints nothing, and is no line for `undo`.
    pub fn go_to(&mut self, time: Duration, writes: usize) {
        let written = |simulation: &Simulation| simulation.cluster.server().journal().len();
        let before = self.session.bookmark();
        self.session.wait(time.saturating_sub(self.simulation().elapsed()));
        if written(self.simulation()) > writes {
            self.session.go_back(before);
            self.session.run_until(|it| it.elapsed() >= time && written(it) >= writes);
        }
        self.shown = Cursor::of(self.simulation());
    }
}

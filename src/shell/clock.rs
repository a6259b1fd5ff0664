//! Moving the clock for a page that shows the run by itself.

use std::time::Duration;

use super::{Frontend, Shell};
use crate::report::timeline::Cursor;

impl<F: Frontend> Shell<F> {
    /// Moves on to a time, or to a number of writes within it. It prints nothing, and is no line for `undo`.
    pub fn go_to(&mut self, time: Duration, writes: Option<usize>) {
        if let Some(writes) = writes {
            self.session.run_until(|it| it.cluster.server().journal().len() >= writes);
        }
        if writes.is_none() || self.simulation().elapsed() < time {
            self.session.wait(time.saturating_sub(self.simulation().elapsed()));
        }
        self.shown = Cursor::of(self.simulation());
    }
}

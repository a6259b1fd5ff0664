//! What went wrong in a run.

use std::{fmt, time::Duration};

use crate::api::human_duration;

/// A step or an expectation that did not go as the scenario says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(crate) time: Duration,
    /// The place of the expectation in the file, if it was one.
    pub(crate) expectation: Option<usize>,
    /// What was broken, if it is one of the things that `check` looks for.
    pub(crate) property: Option<String>,
    pub(crate) message: String,
}

impl Failure {
    /// When it happened, counted from the start.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The name of the invariant or closure that was broken, or the text of an "always" expectation.
    pub fn property(&self) -> Option<&str> {
        self.property.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at {}: {}", human_duration(self.time), self.message)
    }
}

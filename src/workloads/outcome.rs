//! How a workload stands.

use std::fmt;

/// How a workload stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// It has what it asks for, or as a Job has finished.
    Complete,
    /// It has not got there yet, and will if it is left alone.
    Progressing,
    /// It is paused.
    Paused,
    /// It has not got there, and never will if it is left alone.
    Stuck,
    /// A Job or a DeploymentConfig's rollout has given up.
    Failed,
    /// It has been deleted.
    Deleted,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

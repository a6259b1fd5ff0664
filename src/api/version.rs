//! Kubernetes versions.

use std::{fmt, str::FromStr};

/// The minor version of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let minor =
            text.trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split('.').next()?.parse().ok());
        match minor {
            // Nothing of a cluster that old is simulated, and TOML reads an unquoted 1.30 as 1.3.
            Some(minor @ ..5) => {
                Err(format!("Kubernetes 1.{minor} is too old; if 1.{minor}0 is meant, put it in quotes"))
            }
            _ => minor.map(Self).ok_or_else(|| format!("{text:?} is not a Kubernetes version such as \"1.34\"")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl Version {
    /// The one that is simulated.
    pub const SIMULATED: Self = Self(34);
}

//! A number of pods, written as a count or as a percentage.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

/// Kubernetes' `IntOrString`, as used for maxSurge, maxUnavailable and minAvailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Amount {
    /// A number of pods.
    Count(i64),
    /// A percentage of the replicas.
    Percent(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Up,
    Down,
}

impl Amount {
    /// In pods, out of `total` (upstream: `GetScaledValueFromIntOrPercent`).
    ///
    /// 25% of 6 is 1.5: 2 rounded up, 1 rounded down.
    pub(crate) fn of(self, total: i64, rounding: Rounding) -> i64 {
        match (self, rounding) {
            (Self::Count(count), _) => count,
            (Self::Percent(percent), Rounding::Up) => (percent * total + 99) / 100,
            (Self::Percent(percent), Rounding::Down) => percent * total / 100,
        }
    }

    /// The number as it was written, without its `%`.
    pub(crate) fn written(self) -> i64 {
        let (Self::Count(number) | Self::Percent(number)) = self;
        number
    }
}

impl Default for Amount {
    fn default() -> Self {
        Self::Count(0)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_suffix('%').unwrap_or(text);
        match digits.parse::<i32>() {
            Ok(number) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(if digits == text { Self::Count(number.into()) } else { Self::Percent(number.into()) })
            }
            _ => Err(format!("{text:?} is neither a whole number, such as 1, nor a percentage, such as 25%")),
        }
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_i64(*count),
            Self::Percent(_) => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if let Some(count) = value.as_i64().filter(|&count| i32::try_from(count).is_ok()) {
            return Ok(Self::Count(count));
        }
        match value.as_str().map(str::parse) {
            Some(Ok(percent @ Self::Percent(_))) => Ok(percent),
            _ => Err(D::Error::custom(format!(
                "Invalid value: {value}: a valid percent string must be a numeric string followed by an ending '%' \
                 (e.g. '1%',  or '93%', regex used for validation is '[0-9]+%')"
            ))),
        }
    }
}

//! Amounts of CPU, memory and other resources.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use super::Text;

/// A resource quantity such as `500m` or `2Gi`, exact to a thousandth.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Quantity {
    pub milli: i64,
    /// Written in powers of 1024.
    binary: bool,
}

const DECIMAL: [&str; 6] = ["k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

impl Quantity {
    pub fn count(count: i64) -> Self {
        Self { milli: count.saturating_mul(1000), binary: false }
    }

    pub fn plus(self, other: Self, times: i64) -> Self {
        let binary = if self.milli == 0 { other.binary } else { self.binary };
        Self { milli: self.milli.saturating_add(other.milli.saturating_mul(times)), binary }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.milli == other.milli
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let exact = || {
            let end = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
            let (number, suffix) = text.split_at(end);
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
            let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
            let place = |units: [&str; 6]| units.iter().position(|&unit| unit == suffix).map(|at| at as u32 + 1);
            let (factor, exponent) = match (suffix, place(BINARY), place(DECIMAL)) {
                (_, Some(power), _) => (1024_i128.pow(power), 0),
                (_, _, Some(power)) => (1, 3 * i64::from(power)),
                ("", ..) => (1, 0),
                ("m", ..) => (1, -3),
                ("u", ..) => (1, -6),
                ("n", ..) => (1, -9),
                _ => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
            };
            let shift = exponent + 3 - fraction.len() as i64;
            let (scaled, ten) = (digits.saturating_mul(factor), 10_i128.saturating_pow(shift.unsigned_abs() as u32));
            let milli =
                if shift >= 0 { scaled.saturating_mul(ten) } else { scaled / ten + i128::from(scaled % ten > 0) };
            Some(Self { milli: milli.clamp(-i128::from(i64::MAX), i64::MAX.into()) as i64, binary: factor > 1 })
        };
        exact().ok_or_else(|| {
            format!(
                "{text:?}: quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
            )
        })
    }
}

/// The server's canonical form: the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.milli % 1000 != 0 {
            return write!(f, "{}m", self.milli);
        }
        let (base, units) = if self.binary { (1024, BINARY) } else { (1000, DECIMAL) };
        let (mut number, mut suffix) = (self.milli / 1000, "");
        for unit in units {
            if number == 0 || number % base != 0 {
                break;
            }
            (number, suffix) = (number / base, unit);
        }
        write!(f, "{number}{suffix}")
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.trim().parse(),
            other => other.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}

/// Quantities by resource name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources(pub BTreeMap<Text, Quantity>);

impl Resources {
    /// The amount of one resource, zero if absent.
    pub fn of(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// Adds `other` so many times; a negative number subtracts.
    pub fn add(&mut self, other: &Self, times: i64) {
        for (name, &amount) in &other.0 {
            let sum = self.0.entry(name.clone()).or_default();
            *sum = sum.plus(amount, times);
        }
    }

    /// Raises each amount to at least that in `other`.
    pub fn raise_to(&mut self, other: &Self) {
        for (name, &amount) in &other.0 {
            if amount.milli > self.of(name).milli {
                self.0.insert(name.clone(), amount);
            }
        }
    }
}

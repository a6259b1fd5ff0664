//! Instants in whole milliseconds, and durations as people write them.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// Milliseconds since 1970, on the simulated clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

/// Longer than any run, and short enough that sums of durations cannot overflow.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

impl Time {
    /// Where the clock starts unless a dump says otherwise: 2025-01-01T00:00:00Z.
    pub const START: Self = Self(1_735_689_600_000);

    /// Later than any run ends. Adding `Duration::MAX` to a time gives it.
    pub const NEVER: Self = Self(i64::MAX / 2);

    /// As the API server stores it, in whole seconds.
    pub fn stored(self) -> Self {
        Self(self.0 - self.0.rem_euclid(1000))
    }

    pub fn millis(self) -> i64 {
        self.0
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        if duration == Duration::MAX {
            return Self::NEVER;
        }
        Self(self.0 + duration.min(LONGEST).as_millis() as i64).min(Self::NEVER)
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration.min(LONGEST).as_millis() as i64)
    }
}

/// The time that has passed, or zero if the other instant is later.
impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const LAST_PRINTABLE: i64 = 253_402_300_799_000;
        let since_1970 = Duration::from_millis(self.0.clamp(0, LAST_PRINTABLE) as u64);
        humantime::format_rfc3339_seconds(UNIX_EPOCH + since_1970).fmt(f)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a time such as 2025-01-31T09:30:00Z");
        let zone = text.len().checked_sub(6).and_then(|at| text.split_at_checked(at));
        let (local, offset) = match zone.filter(|(_, zone)| zone.starts_with(['+', '-']) && zone.contains(':')) {
            Some((local, zone)) => {
                let hhmm: i64 = zone.replace(':', "").parse().map_err(|_| wrong())?;
                (local, (hhmm / 100 * 60 + hhmm % 100) * 60_000)
            }
            None => (text, 0),
        };
        let moment = humantime::parse_rfc3339_weak(local).map_err(|_| wrong())?;
        Ok(Self(moment.duration_since(UNIX_EPOCH).map_err(|_| wrong())?.as_millis() as i64 - offset))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// A field such as `minReadySeconds` as a duration.
pub fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.max(0) as u64).min(LONGEST)
}

/// Reads `90s`, `1m30s`, `1.5s` or `250ms`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration > LONGEST => Err(format!("{text:?} is longer than the limit of 100 years")),
        Ok(duration) if duration.subsec_nanos() % 1_000_000 != 0 => {
            Err(format!("{text:?} is finer than the clock, which counts milliseconds"))
        }
        Ok(duration) => Ok(duration),
        Err(_) => Err(format!("{text:?} is not a duration: write a number and a unit, as in 500ms, 30s, 10m or 1h30m")),
    }
}

/// Writes a duration exactly, in a form that [`parse_duration`] reads: `5s`, `0.25s`, `10m1s`.
pub fn human_duration(duration: Duration) -> String {
    let (whole, millis) = (duration.as_secs(), duration.subsec_millis());
    let (hours, minutes, seconds) =
        if whole < 120 { (0, 0, whole) } else { (whole / 3600, whole / 60 % 60, whole % 60) };
    let part = |count: u64, unit: &str| if count > 0 { format!("{count}{unit}") } else { String::new() };
    let rest = match millis {
        0 if whole > 0 => part(seconds, "s"),
        0 => "0s".into(),
        _ => format!("{seconds}.{}s", format!("{millis:03}").trim_end_matches('0')),
    };
    part(hours, "h") + &part(minutes, "m") + &rest
}

/// Writes a duration as kubectl's AGE column does, to about two figures (upstream: `HumanDuration`).
pub fn human_age(age: Duration) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    let age = age.as_secs();
    let two = |big: u64, big_unit: &str, small: u64, small_unit: &str| match age % big / small {
        0 => format!("{}{big_unit}", age / big),
        rest => format!("{}{big_unit}{rest}{small_unit}", age / big),
    };
    match age {
        _ if age < 2 * MINUTE => format!("{age}s"),
        _ if age < 10 * MINUTE => two(MINUTE, "m", 1, "s"),
        _ if age < 3 * HOUR => format!("{}m", age / MINUTE),
        _ if age < 8 * HOUR => two(HOUR, "h", MINUTE, "m"),
        _ if age < 2 * DAY => format!("{}h", age / HOUR),
        _ if age < 8 * DAY => two(DAY, "d", HOUR, "h"),
        _ if age < 730 * DAY => format!("{}d", age / DAY),
        _ => two(365 * DAY, "y", DAY, "d"),
    }
}

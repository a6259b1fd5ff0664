//! A CronJob's schedule and time zone. The errors are in the API server's words.

use std::time::Duration;

use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{TimeZone, TimeZoneDatabase},
};

use super::Time;

const MINUTE: Duration = Duration::from_secs(60);
/// A schedule that has no time within this long has none at all, as with the 30th of February.
const HORIZON: Duration = Duration::from_secs(5 * 366 * 86_400);

/// The least and the greatest value of a field, and the names of its values.
type Limits = (u32, u32, &'static str);

#[derive(Clone, Debug)]
pub enum Schedule {
    Calendar(Calendar),
    /// `@every 90m`, which counts from the last run.
    Every(Duration),
}

#[derive(Clone, Debug)]
pub struct Calendar {
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
    zone: TimeZone,
}

/// The values that one field allows.
#[derive(Clone, Copy, Debug, Default)]
struct Values {
    bits: u64,
    /// It was written as `*` or `?`, with no step.
    is_any: bool,
}

impl Schedule {
    /// A `TZ=` in front of the schedule wins over `zone`.
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, String> {
        let prefixed = text.strip_prefix("TZ=").or(text.strip_prefix("CRON_TZ=")).and_then(|it| it.split_once(' '));
        let (zone, text) = match prefixed {
            Some((name, rest)) => {
                (time_zone(name).map_err(|fault| format!("provided bad location {name}: {fault}"))?, rest.trim())
            }
            None => (zone, text),
        };
        if let Some(period) = text.strip_prefix("@every ") {
            let period = humantime::parse_duration(period)
                .map_err(|_| format!("failed to parse duration {text}: time: invalid duration {period:?}"))?;
            return Ok(Self::Every(Duration::from_secs(period.as_secs().max(1))));
        }
        let text = match text {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            "@hourly" => "0 * * * *",
            _ if text.starts_with('@') => return Err(format!("unrecognized descriptor: {text}")),
            _ => text,
        };
        let words: Vec<&str> = text.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = words[..] else {
            return Err(format!("expected exactly 5 fields, found {}: [{}]", words.len(), words.join(" ")));
        };
        Ok(Self::Calendar(Calendar {
            minutes: Values::parse(minutes, (0, 59, ""))?,
            hours: Values::parse(hours, (0, 23, ""))?,
            days: Values::parse(days, (1, 31, ""))?,
            months: Values::parse(months, (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"))?,
            weekdays: Values::parse(weekdays, (0, 6, "sun mon tue wed thu fri sat"))?,
            zone,
        }))
    }

    /// Its first time that is later than `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        match self {
            Self::Calendar(calendar) => calendar.next_after(time),
            Self::Every(period) => Some(time.stored() + *period),
        }
    }
}

impl Calendar {
    /// It follows the local clock. So a time that a change to summer time skips is missed, and one that repeats comes twice.
    fn next_after(&self, after: Time) -> Option<Time> {
        let mut time = after - Duration::from_millis(after.millis().rem_euclid(60_000) as u64) + MINUTE;
        while time - after < HORIZON {
            let local = self.zone.to_datetime(Timestamp::from_millisecond(time.millis()).ok()?);
            let to_next_hour = 60 - local.minute() as u32;
            let minutes = if !self.allows_day(local) {
                // It stops an hour before midnight, in case this day is an hour short.
                to_next_hour + 60 * (22 - local.hour()).max(0) as u32
            } else if !self.hours.has(local.hour()) {
                to_next_hour
            } else if !self.minutes.has(local.minute()) {
                1
            } else {
                return Some(time);
            };
            time = time + minutes * MINUTE;
        }
        None
    }

    /// If both the day of the month and the day of the week are restricted, either one is enough.
    fn allows_day(&self, local: DateTime) -> bool {
        let (day, weekday) = (self.days.has(local.day()), self.weekdays.has(local.weekday().to_sunday_zero_offset()));
        self.months.has(local.month())
            && if self.days.is_any || self.weekdays.is_any { day && weekday } else { day || weekday }
    }
}

impl Values {
    fn parse(text: &str, limits: Limits) -> Result<Self, String> {
        let mut values = Self::default();
        for range in text.split(',').filter(|range| !range.is_empty()) {
            values.add(range, limits)?;
        }
        Ok(values)
    }

    /// Adds one of `*`, `5`, `1-5` and `mon-fri`, with an optional `/step`.
    fn add(&mut self, text: &str, (least, most, names): Limits) -> Result<(), String> {
        let number = |word: &str| {
            word.parse::<u32>()
                .map_err(|_| format!("failed to parse int from {word}: strconv.Atoi: parsing {word:?}: invalid syntax"))
        };
        let value = |word: &str| match names.split_whitespace().position(|name| name.eq_ignore_ascii_case(word)) {
            Some(place) => Ok(least + place as u32),
            None => number(word),
        };
        let (range, step) = text.split_once('/').unwrap_or((text, "1"));
        let (start, end) = match range.split('-').collect::<Vec<_>>()[..] {
            ["*" | "?", ..] => (least, most),
            [only] if text.contains('/') => (value(only)?, most),
            [only] => (value(only)?, value(only)?),
            [start, end] => (value(start)?, value(end)?),
            _ => return Err(format!("too many hyphens: {text}")),
        };
        let fault = match () {
            _ if step.contains('/') => "too many slashes".into(),
            _ if number(step)? == 0 => "step of range should be a positive number".into(),
            _ if start < least => format!("beginning of range ({start}) below minimum ({least})"),
            _ if end > most => format!("end of range ({end}) above maximum ({most})"),
            _ if start > end => format!("beginning of range ({start}) beyond end of range ({end})"),
            _ => {
                let step = number(step)? as usize;
                self.bits |= (start..=end).step_by(step).map(|value| 1 << value).sum::<u64>();
                self.is_any |= range.starts_with(['*', '?']) && step == 1;
                return Ok(());
            }
        };
        Err(format!("{fault}: {text}"))
    }

    fn has(self, value: i8) -> bool {
        self.bits >> value & 1 == 1
    }
}

/// Looks a zone up in the database that is built in, so that every machine gives the same answer.
pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    match name {
        "" => Err("timeZone must be nil or non-empty string".into()),
        "Local" => Err("timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones".into()),
        _ => {
            let found = TimeZoneDatabase::bundled().get(name).ok();
            found.filter(|it| it.iana_name() == Some(name)).ok_or_else(|| format!("unknown time zone {name}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_follows_the_calendar_of_its_zone() {
        let rows = [
            ("*/5 * * * *", "UTC", "2025-01-01T00:00:00Z", Some("2025-01-01T00:05:00Z")),
            ("@hourly", "Asia/Kolkata", "2025-01-01T00:00:00Z", Some("2025-01-01T00:30:00Z")),
            ("@every 90m", "UTC", "2025-01-01T00:00:07Z", Some("2025-01-01T01:30:07Z")),
            ("0 9 * * mon-fri", "America/New_York", "2025-01-03T15:00:00Z", Some("2025-01-06T14:00:00Z")),
            ("CRON_TZ=Asia/Tokyo 0 0 * * *", "UTC", "2025-01-01T00:00:00Z", Some("2025-01-01T15:00:00Z")),
            // The 13th or a Friday, whichever comes first.
            ("0 0 13 * fri", "UTC", "2025-01-01T00:00:00Z", Some("2025-01-03T00:00:00Z")),
            ("0 0 29 feb *", "UTC", "2025-01-01T00:00:00Z", Some("2028-02-29T00:00:00Z")),
            ("0 0 30 2 *", "UTC", "2025-01-01T00:00:00Z", None),
            // Berlin has no 02:30 on 30 March, and has two on 26 October.
            ("30 2 * * *", "Europe/Berlin", "2025-03-29T12:00:00Z", Some("2025-03-31T00:30:00Z")),
            ("30 2 * * *", "Europe/Berlin", "2025-10-26T00:30:00Z", Some("2025-10-26T01:30:00Z")),
            ("0 0 31 3 *", "Europe/Berlin", "2025-03-29T12:00:00Z", Some("2025-03-30T22:00:00Z")),
        ];
        for (text, zone, after, expected) in rows {
            let next = Schedule::parse(text, time_zone(zone).unwrap()).unwrap().next_after(after.parse().unwrap());
            assert_eq!(next.map(|it| it.to_string()).as_deref(), expected, "{text} in {zone}");
        }
    }

    #[test]
    fn a_misspelt_zone_is_unknown() {
        for name in ["Europe/Berln", "europe/berlin", "Etc/Unknown "] {
            assert_eq!(time_zone(name).unwrap_err(), format!("unknown time zone {name}"));
        }
    }
}

//! A description before its tabs are lined up, and the parts that most kinds share.

use std::fmt::Display;

use crate::api::{Conditions, Labels, Object, Time, annotation::LAST_APPLIED};

#[derive(Default)]
pub struct Page {
    pub text: String,
}

/// Adds a line to a page.
macro_rules! put {
    ($page:expr, $($line:tt)*) => {
        $page.line(format_args!($($line)*))
    };
}
pub(super) use put;

impl Page {
    pub fn line(&mut self, line: impl Display) {
        self.text += &format!("{line}\n");
    }

    /// A title, and items below one another beside it.
    pub fn list(&mut self, title: &str, items: impl IntoIterator<Item = String>) {
        let items: Vec<String> = items.into_iter().collect();
        put!(self, "{title}:\t{}", if items.is_empty() { "<none>".into() } else { items.join("\n\t") });
    }

    pub fn labels(&mut self, title: &str, labels: &Labels) {
        self.list(title, labels.iter().map(|(key, value)| format!("{key}={value}")));
    }

    /// A long value goes on lines of its own, and is cut short.
    pub fn annotations(&mut self, title: &str, annotations: &Labels) {
        const WIDEST: usize = 140;
        let shortened = |line: &str| match line.floor_char_boundary(WIDEST - 2) {
            end if end < line.len() => format!("\n\t  {}...", &line[..end]),
            _ => format!("\n\t  {line}"),
        };
        let shown = annotations.iter().filter(|(key, _)| *key != LAST_APPLIED).map(|(key, value)| {
            let value = value.trim_end_matches('\n');
            if key.len() + value.len() + 2 > WIDEST || value.contains('\n') {
                format!("{key}:{}", value.lines().map(shortened).collect::<String>())
            } else {
                format!("{key}: {value}")
            }
        });
        self.list(title, shown);
    }

    /// Labels and annotations.
    pub fn marks(&mut self, object: &Object) {
        self.labels("Labels", &object.meta.labels);
        let printable = serde_json::from_value(object.to_json()["metadata"]["annotations"].take());
        self.annotations("Annotations", &printable.unwrap_or_default());
    }

    pub fn created(&mut self, object: &Object) {
        put!(self, "CreationTimestamp:\t{}", Date::of(object.meta.created).rfc1123());
    }

    pub fn controlled_by(&mut self, object: &Object) {
        if let Some(owner) = object.meta.controller() {
            put!(self, "Controlled By:\t{}/{}", owner.kind, owner.name);
        }
    }

    pub fn conditions(&mut self, conditions: &Conditions) {
        if conditions.iter().next().is_some() {
            put!(self, "Conditions:\n  Type\tStatus\tReason\n  ----\t------\t------");
            conditions.iter().for_each(|it| put!(self, "  {} \t{}\t{}", it.name, it.status, it.reason));
        }
    }
}

/// A moment in the formats of Go's `time` package, always in UTC.
pub struct Date {
    weekday: &'static str,
    month: &'static str,
    /// As in `2025-01-31T09:30:00Z`.
    stamp: String,
}

impl Date {
    pub fn of(time: Time) -> Self {
        let (stamp, days) = (time.to_string(), time.millis().div_euclid(86_400_000));
        let month = stamp.get(5..7).and_then(|month| month.parse::<usize>().ok()).unwrap_or(1);
        let nth = |names: &'static str, index: usize| names.split(' ').nth(index).unwrap_or_default();
        Self {
            weekday: nth("Thu Fri Sat Sun Mon Tue Wed", days.rem_euclid(7) as usize),
            month: nth("- Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", month),
            stamp,
        }
    }

    fn year_day_and_clock(&self) -> [&str; 3] {
        [0..4, 8..10, 11..19].map(|range| self.stamp.get(range).unwrap_or_default())
    }

    /// `Wed, 01 Jan 2025 09:30:00 +0000`.
    pub fn rfc1123(&self) -> String {
        let [year, day, clock] = self.year_day_and_clock();
        format!("{}, {day} {} {year} {clock} +0000", self.weekday, self.month)
    }

    /// `Wed Jan  1 09:30:00 2025`.
    pub fn ansic(&self) -> String {
        let [year, day, clock] = self.year_day_and_clock();
        format!("{} {} {:>2} {clock} {year}", self.weekday, self.month, day.trim_start_matches('0'))
    }

    /// `2025-01-01 09:30:00 +0000 UTC`.
    pub fn numeric(&self) -> String {
        self.stamp.replace('T', " ").replace('Z', " +0000 UTC")
    }
}

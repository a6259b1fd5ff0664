//! The string formats that the server checks in a custom resource. It accepts any value for a format that it lacks.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use regex_lite::Regex;

use crate::api::Time;

const PATTERNS: [(&str, &str); 9] = [
    ("byte", r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"),
    ("duration", r"0|.*\d\s*(?i:ns|us|µs|ms|s|m|h|d|w|nano|micro|milli).*"),
    ("email", r"[^@\s]+@[^@\s]+|.*<[^@\s]+@[^@\s]+>"),
    ("hostname", r"([^\W_]([\w-]{0,61}[^\W_])?\.)*[^\W_]([\w-]{0,61}[^\W_])?"),
    ("k8slongname", r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"),
    ("k8sshortname", r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"),
    ("mac", r"[[:xdigit:]]{2}([:-][[:xdigit:]]{2}){5,19}|[[:xdigit:]]{4}(\.[[:xdigit:]]{4}){2,9}"),
    ("uri", r"(/|[A-Za-z][A-Za-z0-9+.-]*:).*"),
    ("uuid", r"[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}"),
];

static REGEXES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let compile = |(name, pattern)| Some((name, Regex::new(&format!("^({pattern})$")).ok()?));
    PATTERNS.into_iter().filter_map(compile).collect()
});

pub fn accepts(format: &str, text: &str) -> bool {
    match format.replace('-', "").as_str() {
        "" => true,
        "date" => is_date(text),
        "datetime" => is_date_time(text),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => text.split_once('/').is_some_and(|(address, bits)| match (address.parse(), bits.parse::<u8>()) {
            (Ok(IpAddr::V4(_)), Ok(bits)) => bits <= 32,
            (Ok(IpAddr::V6(_)), Ok(bits)) => bits <= 128,
            _ => false,
        }),
        "uuid3" | "uuid4" | "uuid5" => accepts("uuid", text),
        other => REGEXES.iter().find(|(name, _)| *name == other).is_none_or(|(_, regex)| regex.is_match(text)),
    }
}

fn is_date(text: &str) -> bool {
    is_date_time(&format!("{text}T00:00:00Z"))
}

fn is_date_time(text: &str) -> bool {
    let text = text.to_uppercase();
    let Some((year, rest)) = text.split_at_checked(4) else { return false };
    let has_zone = text.ends_with('Z') || rest.rfind(['+', '-']).is_some_and(|at| at > "-01-01".len());
    // `Time` starts in 1970, and the calendar repeats every 400 years.
    let parses = |year: u32| format!("{}{rest}", 2000 + year % 400).parse::<Time>().is_ok();
    has_zone && text.contains('T') && year.parse().is_ok_and(parses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        assert_eq!(REGEXES.len(), PATTERNS.len());
    }

    #[test]
    fn a_time_needs_a_zone_and_may_be_before_1970() {
        assert!(accepts("date-time", "0001-01-01T00:00:00Z"));
        assert!(accepts("date-time", "2020-01-02T03:04:05.6-01:00"));
        assert!(!accepts("date-time", "2020-01-02T03:04:05"));
        assert!(accepts("date", "1904-02-29") && !accepts("date", "1900-02-29"));
    }
}

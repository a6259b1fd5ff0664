//! A dump's conditions and Events as sentences.

use super::RuleContext;
use crate::{
    api::{Condition, Time, human_duration},
    apiserver::Event,
};

/// As in `Ready=False for 5m (Failed): no such issuer`.
pub fn tell(cx: &RuleContext, condition: &Condition) -> String {
    let mut text = format!("{}={}", condition.name, condition.status);
    if condition.since != Time::default() {
        text += &format!(" for {}", human_duration(cx.ago(condition.since)));
    }
    if !condition.reason.is_empty() {
        text += &format!(" ({})", condition.reason);
    }
    if !condition.message.is_empty() {
        text += &format!(": {}", condition.message.trim());
    }
    text
}

/// As in `Event FailedMount, 3 times, last 2m ago: no such volume`.
pub fn tell_event(cx: &RuleContext, event: &Event) -> String {
    let times = if event.count > 1 { format!("{} times, last ", event.count) } else { String::new() };
    let when = match cx.ago(event.last) {
        ago if ago.is_zero() => "just now".into(),
        ago => format!("{} ago", human_duration(ago)),
    };
    format!("Event {}, {times}{when}: {}", event.reason, event.message.trim())
}

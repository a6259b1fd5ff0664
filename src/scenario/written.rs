//! The values of a scenario file that have a written form of their own: times, waits, versions.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{
    api::{human_duration, parse_duration},
    environment::Wait,
};

/// A value that is written as text, or as a number where that is natural.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Written<T>(pub T);

impl<T: fmt::Display> Serialize for Written<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.0.to_string();
        if let Ok(number) = text.parse() { serializer.serialize_i64(number) } else { serializer.serialize_str(&text) }
    }
}

impl<'de, T: FromStr<Err = String>> Deserialize<'de> for Written<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map(Self).map_err(D::Error::custom)
    }
}

impl<T> JsonSchema for Written<T> {
    fn schema_name() -> Cow<'static, str> {
        "Written".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"]})
    }
}

/// An exact duration, or a time counted from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Length(pub Duration);

impl FromStr for Length {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_duration(text).map(Self)
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&human_duration(self.0))
    }
}

impl From<Duration> for Written<Length> {
    fn from(duration: Duration) -> Self {
        Self(Length(duration))
    }
}

impl Written<Length> {
    pub fn get(self) -> Duration {
        self.0.0
    }
}

impl FromStr for Wait {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "never" { Ok(Self::Never) } else { text.parse().map(Self::For) }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Self::For(span) = self { span.fmt(f) } else { f.write_str("never") }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum When {
    Always,
    #[default]
    End,
    At(Duration),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "always" => Ok(Self::Always),
            "end" => Ok(Self::End),
            _ => parse_duration(text)
                .map(Self::At)
                .map_err(|_| format!("{text:?} is not \"always\", \"eventually\", \"end\" or a time such as \"30s\"")),
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Always => f.write_str("always"),
            Self::End => f.write_str("end"),
            Self::At(time) => Length(*time).fmt(f),
        }
    }
}

/// The key `when`: the moments at which an expectation is judged, and whether `check` judges it too.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    pub when: When,
    /// It is meant for every order of work and under any faults. That tells "eventually" from "end".
    pub is_property: bool,
}

impl FromStr for Timing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let when = if text == "eventually" { When::End } else { text.parse()? };
        Ok(Self { when, is_property: matches!(text, "always" | "eventually") })
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_property && self.when == When::End { f.write_str("eventually") } else { self.when.fmt(f) }
    }
}

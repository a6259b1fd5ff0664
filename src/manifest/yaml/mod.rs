//! The one door to the YAML library: documents as JSON values, and the lines of their fields.

mod bounded;

use std::fmt;

use bounded::Bounded;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options, Spanned};

/// A parse error and its line.
pub struct Broken {
    pub line: usize,
    pub message: String,
}

/// As kubectl reads: YAML 1.1's octals and booleans, and the last of two equal keys.
fn options() -> Options {
    let mut options = Options::default();
    options.legacy_octal_numbers = true;
    options.with_snippet = false;
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    if let Some(budget) = &mut options.budget {
        budget.max_documents = 1_000_000;
        budget.max_nodes = 20_000_000;
        budget.max_events = 40_000_000;
        budget.max_total_scalar_bytes = 256 << 20;
        budget.enforce_alias_anchor_ratio = false;
    }
    options
}

fn is_json(text: &str) -> bool {
    text.trim_start().strip_prefix(['{', '[']).is_some_and(|rest| rest.trim_start().starts_with(['"', '{']))
}

/// The documents of a YAML file, or the values of a JSON stream. Empty ones are left out.
pub fn documents(text: &str) -> Result<Vec<Value>, Broken> {
    let plain = |all: Vec<Bounded>| all.into_iter().map(|it| it.0).collect();
    let as_yaml = || {
        bounded::reset();
        serde_saphyr::from_multiple_with_options(text, options()).map(plain).map_err(|error| Broken {
            line: error.location().map_or(1, |location| location.line() as usize),
            message: error.without_snippet().to_string(),
        })
    };
    if !is_json(text) {
        return as_yaml();
    }
    bounded::reset();
    let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().map(plain);
    values.or_else(|error| {
        let flow_style = error.is_syntax().then(as_yaml).and_then(Result::ok);
        flow_style.ok_or_else(|| Broken { line: error.line(), message: error.to_string() })
    })
}

/// A value as `kubectl -o yaml` prints it.
pub fn write(json: &Value) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(json, options).unwrap_or_default()
}

/// The lines on which a document's fields and list items start.
#[derive(Debug, Default)]
pub struct Outline {
    line: usize,
    /// List items have no name.
    parts: Vec<(String, Outline)>,
}

impl Outline {
    pub fn line(&self, path: &str) -> usize {
        let mut outline = self;
        for step in path.split(['.', '[']) {
            let part = match step.strip_suffix(']').and_then(|index| index.parse::<usize>().ok()) {
                Some(index) => outline.parts.get(index),
                None => outline.parts.iter().find(|(name, _)| name == step),
            };
            let Some((_, inner)) = part else { break };
            outline = inner;
        }
        outline.line.max(1)
    }

    fn move_down(&mut self, lines: usize) {
        self.line += lines;
        self.parts.iter_mut().for_each(|(_, part)| part.move_down(lines));
    }
}

/// The outline of each of the [`documents`]. Only messages need these, so they are made on demand.
pub fn outlines(text: &str) -> Vec<Outline> {
    let parse = |text: &str| serde_saphyr::from_multiple_with_options::<Outline>(text, options());
    parse(text).unwrap_or_else(|_| {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let (mut found, mut start, mut lines) = (Vec::new(), 0, 0);
        while let Some(Ok(_)) = stream.next() {
            let value = &text[start..stream.byte_offset()];
            let mut outline = parse(value).ok().and_then(|mut all| all.pop()).unwrap_or_default();
            outline.move_down(lines);
            found.push(outline);
            (start, lines) = (stream.byte_offset(), lines + value.matches('\n').count());
        }
        found
    })
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Outliner)
    }
}

struct Outliner;

macro_rules! scalars {
    ($($method:ident($($type:ty)?))*) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Outline, E> {
            Ok(Outline::default())
        }
    )*};
}

impl<'de> Visitor<'de> for Outliner {
    type Value = Outline;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) visit_unit() visit_none());

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Outline, A::Error> {
        let mut parts = Vec::new();
        while let Some(item) = items.next_element::<Spanned<Outline>>()? {
            parts.push((String::new(), Outline { line: item.referenced.line() as usize, ..item.value }));
        }
        Ok(Outline { line: parts.first().map_or(0, |(_, first)| first.line), parts })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Outline, A::Error> {
        let mut parts = Vec::new();
        while let Some((key, value)) = fields.next_entry::<Spanned<String>, Outline>()? {
            parts.push((key.value, Outline { line: key.referenced.line() as usize, ..value }));
        }
        Ok(Outline { line: parts.first().map_or(0, |(_, first)| first.line), parts })
    }
}

//! The lines of a document's fields.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

/// A key that one map has twice.
pub struct Repeat<'a> {
    pub key: &'a str,
    pub first_line: usize,
    pub second_line: usize,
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
                None => outline.parts.iter().rfind(|(name, _)| name == step),
            };
            let Some((_, inner)) = part else { break };
            outline = inner;
        }
        outline.line.max(1)
    }

    /// Adds the repeated keys of each map that has some.
    pub fn find_repeats<'a>(&'a self, into: &mut Vec<Vec<Repeat<'a>>>) {
        let (mut lines, mut repeats) = (BTreeMap::new(), Vec::new());
        for (key, part) in self.parts.iter().filter(|(key, _)| !key.is_empty()) {
            if let Some(first_line) = lines.insert(key, part.line) {
                repeats.push(Repeat { key, first_line, second_line: part.line });
            }
        }
        if !repeats.is_empty() {
            into.push(repeats);
        }
        self.parts.iter().for_each(|(_, part)| part.find_repeats(into));
    }

    fn move_down(&mut self, lines: usize) {
        self.line += lines;
        self.parts.iter_mut().for_each(|(_, part)| part.move_down(lines));
    }
}

/// The outline of each of the [`documents`](super::documents). Only messages need these, so they are made on demand.
pub fn outlines(text: &str) -> Vec<Outline> {
    let placed = |it: Spanned<Outline>| Outline { line: it.value.line.max(it.referenced.line() as usize), ..it.value };
    let parse = |text: &str| super::parse(text).0.map(|all| all.into_iter().map(placed).collect::<Vec<_>>());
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

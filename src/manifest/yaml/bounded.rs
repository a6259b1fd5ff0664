//! JSON values that are counted as they are read, since a small text can stand for many that each take memory.

use std::{cell::RefCell, collections::BTreeSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, map::Entry};

/// A dumped pod has some 40 maps and 200 values. Each map takes over 600 bytes.
const MAX_MAPS: u32 = 1_500_000;
const MAX_VALUES: u32 = 8_000_000;

/// What has been met in one file.
#[derive(Default)]
pub struct Tally {
    maps: u32,
    values: u32,
    /// How many maps and lists are open. After an error, that is how deep the error is.
    pub depth: u32,
    /// The keys that a map has twice, with two values.
    pub repeated: BTreeSet<String>,
}

impl Tally {
    /// The limit that it is past, if any.
    pub fn excess(&self) -> Option<String> {
        let is_past = self.maps > MAX_MAPS || self.values > MAX_VALUES;
        is_past.then(|| format!("the limit is {MAX_MAPS} maps and {MAX_VALUES} values"))
    }
}

thread_local! {
    /// For the file being read. The YAML library has no way to pass it down.
    static TALLY: RefCell<Tally> = RefCell::default();
}

/// Reads one file, and says what was met in it.
pub fn tallied<T>(read: impl FnOnce() -> T) -> (T, Tally) {
    TALLY.take();
    (read(), TALLY.take())
}

fn count<E: Error>(add: impl FnOnce(&mut Tally)) -> Result<(), E> {
    TALLY.with_borrow_mut(|tally| {
        add(tally);
        tally.excess().map_or(Ok(()), |limit| Err(E::custom(limit)))
    })
}

pub struct Bounded(pub Value);

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        count(|tally| tally.values += 1)?;
        deserializer.deserialize_any(Reader).map(Self)
    }
}

struct Reader;

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_str(&str) visit_string(String));

    /// kubectl sends `3.0` on as `3`.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(if number.fract() == 0.0 && number.abs() < 1e15 { (number as i64).into() } else { number.into() })
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        count(|tally| tally.depth += 1)?;
        let mut list = Vec::new();
        while let Some(Bounded(item)) = items.next_element()? {
            list.push(item);
        }
        count(|tally| tally.depth -= 1).map(|()| list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        count(|tally| (tally.maps, tally.depth) = (tally.maps + 1, tally.depth + 1))?;
        let mut map = Map::new();
        while let Some((key, Bounded(value))) = fields.next_entry::<String, _>()? {
            match map.entry(key) {
                Entry::Vacant(entry) => drop(entry.insert(value)),
                // The last of two equal keys wins, as in kubectl.
                Entry::Occupied(mut entry) => {
                    if entry.insert(value) != *entry.get() {
                        TALLY.with_borrow_mut(|tally| tally.repeated.insert(entry.key().clone()));
                    }
                }
            }
        }
        count(|tally| tally.depth -= 1).map(|()| map.into())
    }
}

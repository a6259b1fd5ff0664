//! JSON values that are counted as they are read, since a small text can stand for many that each take memory.

use std::{cell::Cell, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// A dumped pod has some 40 maps and 200 values. Each map takes over 600 bytes.
const MAX_MAPS: u32 = 1_500_000;
const MAX_VALUES: u32 = 8_000_000;

thread_local! {
    /// The maps and values of the file being read. The YAML library has no way to pass a counter down.
    static READ: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
}

/// Begins a file.
pub fn reset() {
    READ.set((0, 0));
}

fn count<E: Error>(maps: u32, values: u32) -> Result<(), E> {
    READ.set((READ.get().0 + maps, READ.get().1 + values));
    let within = READ.get().0 <= MAX_MAPS && READ.get().1 <= MAX_VALUES;
    within.then_some(()).ok_or_else(|| E::custom(format!("the limit is {MAX_MAPS} maps and {MAX_VALUES} values")))
}

pub struct Bounded(pub Value);

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        count(0, 1)?;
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
        std::iter::from_fn(|| items.next_element::<Bounded>().transpose()).map(|item| Ok(item?.0)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        count(1, 0)?;
        let mut map = Map::new();
        while let Some((key, Bounded(value))) = fields.next_entry::<String, _>()? {
            map.insert(key, value);
        }
        Ok(map.into())
    }
}

//! Reads the protobuf bodies that Go clients send, as the JSON that they would have sent otherwise.
//!
//! The table of fields has each field's number, so no generated code is needed. Replies are always JSON: every client
//! that sends protobuf accepts that too.

use std::time::{Duration, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Map, Value, json};

use crate::apiserver::fields::{self, Empty, Field, Shape, Type};

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// A schema in a CustomResourceDefinition nests without limit.
const DEEPEST: usize = 60;
/// The last second of the year 9999.
const LATEST: u64 = 253_402_300_799;

/// Reads `k8s\0` and the envelope after it, which names the kind and holds the object (upstream: `runtime.Unknown`).
pub fn to_json(body: &[u8]) -> Result<Value, String> {
    let envelope = Message::read(body.strip_prefix(b"k8s\0").ok_or("it does not start with \"k8s\\0\"")?)?;
    let type_meta = envelope.last(1).message()?;
    let (api_version, kind) = (type_meta.last(1).text()?, type_meta.last(2).text()?);
    // DeleteOptions comes under the API version of whatever is deleted.
    let known = fields::of(api_version, kind).or_else(|| fields::of("meta.k8s.io/v1", kind));
    let known = known.ok_or_else(|| format!("no kind {kind:?} is registered for version {api_version:?}"))?;
    let mut json = object(&envelope.last(2).message()?, known, 0)?;
    (json["apiVersion"], json["kind"]) = (api_version.into(), kind.into());
    Ok(json)
}

/// The fields of a message by their numbers, in the order in which they came.
struct Message<'a>(Vec<(u32, Wire<'a>)>);

#[derive(Clone, Copy)]
enum Wire<'a> {
    Absent,
    Number(u64),
    Bytes(&'a [u8]),
}

impl<'a> Message<'a> {
    fn read(mut rest: &'a [u8]) -> Result<Self, String> {
        let varint = |rest: &mut &[u8]| decode_varint(rest).map_err(|error| error.to_string());
        let take = |rest: &mut &'a [u8], length: u64| rest.split_off(..length as usize).ok_or("a field is cut short");
        let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let mut fields = Vec::new();
        while !rest.is_empty() {
            let (number, wire_type) = decode_key(&mut rest).map_err(|error| error.to_string())?;
            let wire = match wire_type {
                WireType::Varint => Wire::Number(varint(&mut rest)?),
                WireType::SixtyFourBit => Wire::Number(little_endian(take(&mut rest, 8)?)),
                WireType::ThirtyTwoBit => Wire::Number(little_endian(take(&mut rest, 4)?)),
                WireType::LengthDelimited => {
                    let length = varint(&mut rest)?;
                    Wire::Bytes(take(&mut rest, length)?)
                }
                WireType::StartGroup | WireType::EndGroup => return Err("it has a group, which no kind uses".into()),
            };
            fields.push((number, wire));
        }
        Ok(Self(fields))
    }

    fn all(&self, number: u32) -> Vec<Wire<'a>> {
        self.0.iter().filter(|(own, _)| *own == number).map(|&(_, wire)| wire).collect()
    }

    fn last(&self, number: u32) -> Wire<'a> {
        self.0.iter().rfind(|(own, _)| *own == number).map_or(Wire::Absent, |&(_, wire)| wire)
    }

    /// The values at a path of numbers such as `2.1`.
    fn at(&self, path: &str) -> Result<Vec<Wire<'a>>, String> {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let Ok(number) = first.parse() else { return Ok(Vec::new()) };
        if rest.is_empty() { Ok(self.all(number)) } else { self.last(number).message()?.at(rest) }
    }
}

impl<'a> Wire<'a> {
    fn number(self) -> Result<u64, String> {
        match self {
            Self::Absent => Ok(0),
            Self::Number(number) => Ok(number),
            Self::Bytes(_) => Err("a number was expected".into()),
        }
    }

    fn bytes(self) -> Result<&'a [u8], String> {
        match self {
            Self::Absent => Ok(&[]),
            Self::Number(_) => Err("a string or a message was expected".into()),
            Self::Bytes(bytes) => Ok(bytes),
        }
    }

    fn text(self) -> Result<&'a str, String> {
        str::from_utf8(self.bytes()?).map_err(|error| error.to_string())
    }

    fn message(self) -> Result<Message<'a>, String> {
        Message::read(self.bytes()?)
    }
}

fn object(message: &Message, of: &Type, depth: usize) -> Result<Value, String> {
    if depth > DEEPEST {
        return Err(format!("it nests more than {DEEPEST} deep"));
    }
    let mut json = Map::new();
    for field in of.fields() {
        let value = field_value(message, field, depth + 1).map_err(|error| format!("{}: {error}", field.name))?;
        // Go sends every field that is no pointer, even those that its JSON would leave out.
        let is_zero = value == "" || value == 0 || value == false;
        if !(value.is_null() || is_zero && field.empty == Empty::Dropped) {
            json.insert(field.name.into(), value);
        }
    }
    Ok(json.into())
}

fn field_value(message: &Message, field: &Field, depth: usize) -> Result<Value, String> {
    let wires = message.at(field.number)?;
    let Some(&last) = wires.last() else { return Ok(Value::Null) };
    match &field.shape {
        Shape::List(items) => wires.into_iter().map(|wire| value(wire, items, depth)).collect(),
        Shape::Map(items) => {
            let mut map = Map::new();
            for wire in wires {
                let entry = wire.message()?;
                map.insert(entry.last(1).text()?.into(), value(entry.last(2), items, depth)?);
            }
            Ok(map.into())
        }
        Shape::Any => schema_or_other(&last.message()?, field.name, depth),
        shape => value(last, shape, depth),
    }
}

fn value(wire: Wire, shape: &Shape, depth: usize) -> Result<Value, String> {
    Ok(match shape {
        Shape::Bool => json!(wire.number()? != 0),
        Shape::Int32 => json!(wire.number()? as i32),
        Shape::Int64 => json!(wire.number()? as i64),
        Shape::Float => match f64::from_bits(wire.number()?) {
            whole if whole == whole as i64 as f64 => json!(whole as i64),
            fraction => json!(fraction),
        },
        Shape::String(_) => json!(wire.text()?),
        Shape::Bytes => json!(BASE64_STANDARD.encode(wire.bytes()?)),
        Shape::Quantity => json!(wire.message()?.last(1).text()?),
        Shape::IntOrString => {
            let either = wire.message()?;
            let is_string = either.last(1).number()? == 1;
            if is_string { json!(either.last(3).text()?) } else { json!(either.last(2).number()? as i32) }
        }
        Shape::Time | Shape::MicroTime if wire.bytes()?.is_empty() => Value::Null,
        Shape::Time => json!(humantime::format_rfc3339_seconds(UNIX_EPOCH + since_epoch(wire)?).to_string()),
        Shape::MicroTime => json!(humantime::format_rfc3339_micros(UNIX_EPOCH + since_epoch(wire)?).to_string()),
        Shape::Raw => match wire.message()?.last(1).bytes()? {
            [] => Value::Null,
            text => serde_json::from_slice(text).map_err(|error| error.to_string())?,
        },
        Shape::Object(of) => object(&wire.message()?, of, depth)?,
        // A list that is a map's value is wrapped in a message.
        Shape::List(items) => {
            wire.message()?.all(1).into_iter().map(|item| value(item, items, depth)).collect::<Result<_, _>>()?
        }
        Shape::Map(_) | Shape::Any => return Err("it can be sent only as JSON".into()),
    })
}

fn since_epoch(time: Wire) -> Result<Duration, String> {
    let time = time.message()?;
    match (time.last(1).number()?, time.last(2).number()?) {
        (seconds @ ..=LATEST, nanos @ ..1_000_000_000) => Ok(Duration::new(seconds, nanos as u32)),
        _ => Err("the time is not between 1970 and 9999".into()),
    }
}

/// The unions in a custom resource's schema (upstream: `JSONSchemaPropsOrArray` and `JSONSchemaPropsOrBool`).
fn schema_or_other(union: &Message, name: &str, depth: usize) -> Result<Value, String> {
    let of = fields::named("apiextensions.k8s.io/v1.JSONSchemaProps").ok_or("schemas are not known")?;
    let schema = |wire: Wire| object(&wire.message()?, of, depth);
    match (name, union.last(1), union.last(2)) {
        ("items", Wire::Absent, _) => union.all(2).into_iter().map(schema).collect(),
        ("items", only, _) => schema(only),
        (_, allows, Wire::Absent) => Ok(json!(allows.number()? != 0)),
        (_, _, only) => schema(only),
    }
}

//! An OpenAPI 2 document in the protobuf form that kubectl and Helm ask for. The numbers are those of gnostic's
//! `OpenAPIv2.proto`, and only what those clients read is written.

use prost::encoding::{WireType, encode_key, encode_varint};
use serde_json::Value;

pub const MEDIA_TYPE: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn bytes(mut self, number: u32, bytes: &[u8]) -> Self {
        encode_key(number, WireType::LengthDelimited, &mut self.0);
        encode_varint(bytes.len() as u64, &mut self.0);
        self.0.extend(bytes);
        self
    }

    fn message(self, number: u32, inner: Self) -> Self {
        self.bytes(number, &inner.0)
    }

    /// Adds a string, or each of a list of them.
    fn text(self, number: u32, json: &Value) -> Self {
        match json {
            Value::String(text) => self.bytes(number, text.as_bytes()),
            Value::Array(items) => items.iter().fold(self, |message, item| message.text(number, item)),
            _ => self,
        }
    }

    /// Adds a pair of a name and a value.
    fn named(self, number: u32, name: &str, value: Self) -> Self {
        self.message(number, Self::default().bytes(1, name.as_bytes()).message(2, value))
    }

    /// Adds the `x-` keys. Their values are given as YAML, which JSON is too.
    fn extensions(mut self, number: u32, json: &Value) -> Self {
        for (name, value) in entries(json).filter(|(name, _)| name.starts_with("x-")) {
            self = self.named(number, name, Self::default().bytes(2, value.to_string().as_bytes()));
        }
        self
    }
}

fn entries(json: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json.as_object().into_iter().flatten()
}

pub fn encode(document: &Value) -> Vec<u8> {
    let info = Message::default().text(1, &document["info"]["title"]).text(2, &document["info"]["version"]);
    let mut paths = Message::default();
    for (path, item) in entries(&document["paths"]).filter(|(_, item)| item["patch"].is_object()) {
        paths = paths.named(2, path, Message::default().message(8, operation(&item["patch"])));
    }
    let head = Message::default().text(1, &document["swagger"]).message(2, info);
    head.message(8, paths).message(9, named_schemas(&document["definitions"])).0
}

fn operation(json: &Value) -> Message {
    let mut operation = Message::default().text(7, &json["consumes"]);
    for parameter in json["parameters"].as_array().into_iter().flatten() {
        let query =
            Message::default().text(2, &parameter["in"]).text(4, &parameter["name"]).text(6, &parameter["type"]);
        let wrapped = [3, 2, 1].into_iter().fold(query, |inner, number| Message::default().message(number, inner));
        operation = operation.message(8, wrapped);
    }
    operation.extensions(13, json)
}

fn named_schemas(json: &Value) -> Message {
    entries(json).fold(Message::default(), |all, (name, one)| all.named(1, name, schema(one)))
}

fn schema(json: &Value) -> Message {
    let mut message = Message::default().text(1, &json["$ref"]).text(2, &json["format"]);
    message = message.text(4, &json["description"]).text(19, &json["required"]);
    if json["type"].is_string() {
        message = message.message(22, Message::default().text(1, &json["type"]));
    }
    for (key, number) in [("additionalProperties", 21), ("items", 23)] {
        if json[key].is_object() {
            message = message.message(number, Message::default().message(1, schema(&json[key])));
        }
    }
    if json["properties"].is_object() {
        message = message.message(25, named_schemas(&json["properties"]));
    }
    message.extensions(31, json)
}

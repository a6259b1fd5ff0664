//! What a round trip through the server's Go types does to JSON: types are checked, and empty values come or go.

use serde_json::{Map, Value};

use crate::{
    api::{FieldError, HIDDEN, Quantity},
    apiserver::fields::{Empty, Shape, Type},
};

/// A value that the server cannot read.
#[derive(Debug)]
pub struct WrongType {
    /// With its place in each list, and advice where there is some.
    pub error: FieldError,
    /// In the server's words.
    pub message: String,
}

/// Puts an object in the form in which the server writes it, but for nulls, which are left out.
///
/// Unknown fields and unreadable values stay as they are. The first of the latter is returned.
pub fn normalize(json: &mut Value, of: &'static Type) -> Option<WrongType> {
    let mut walk = Walk { path: Vec::new(), owner: of, wrong: None };
    walk.value(json, &Shape::Object(of));
    walk.wrong
}

enum Step {
    Field(&'static str),
    Index(usize),
    Key(String),
}

struct Walk {
    path: Vec<Step>,
    /// The type that has the last field of the path.
    owner: &'static Type,
    wrong: Option<WrongType>,
}

impl Walk {
    fn value(&mut self, json: &mut Value, shape: &Shape) {
        if json.is_null() {
            *json = zero(shape);
        }
        match (shape, &mut *json) {
            (Shape::Raw | Shape::Any, _)
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Float, Value::Number(_))
            | (Shape::String(_) | Shape::IntOrString, Value::String(_))
            | (Shape::Time | Shape::MicroTime, Value::String(_) | Value::Null) => {}
            (Shape::Int32 | Shape::Int64 | Shape::IntOrString, Value::Number(number)) => {
                let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 9e18).map(|it| it as i64);
                match number.as_i64().or(whole) {
                    Some(whole) if matches!(shape, Shape::Int64) || i32::try_from(whole).is_ok() => {
                        *json = whole.into()
                    }
                    _ => self.mismatch(&format!("number {number}"), shape),
                }
            }
            (Shape::Bytes, Value::String(text)) => {
                if let Some(at) = base64_fault(text) {
                    self.refuse(format!("illegal base64 data at input byte {at}"), None);
                }
            }
            (Shape::Quantity, _) => match canonical_quantity(json) {
                Ok(text) => *json = text.into(),
                Err(message) => self.refuse(message.into(), Some(format!("{json}: {message}"))),
            },
            (Shape::Object(of), Value::Object(fields)) => self.object(fields, of),
            (Shape::List(of), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.step(Step::Index(index), item, of);
                }
            }
            (Shape::Map(of), Value::Object(entries)) => {
                for (key, value) in entries {
                    if !(value.is_string() && matches!(**of, Shape::String(_))) {
                        self.step(Step::Key(key.clone()), value, of);
                    }
                }
            }
            (_, Value::Bool(_)) => self.mismatch("bool", shape),
            (_, Value::Number(_)) => self.mismatch("number", shape),
            (_, Value::Array(_)) => self.mismatch("array", shape),
            (_, Value::Object(_)) => self.mismatch("object", shape),
            (_, Value::String(_) | Value::Null) => self.mismatch("string", shape),
        }
    }

    fn step(&mut self, step: Step, json: &mut Value, shape: &Shape) {
        self.path.push(step);
        self.value(json, shape);
        self.path.pop();
    }

    fn object(&mut self, fields: &mut Map<String, Value>, of: &'static Type) {
        fields.retain(|_, value| !value.is_null());
        for field in of.fields().iter().filter(|field| field.empty == Empty::Always) {
            let is_null = matches!(field.shape, Shape::List(_) | Shape::Map(_) | Shape::Bytes | Shape::Raw);
            if !is_null && !fields.contains_key(field.name) {
                fields.insert(field.name.into(), Value::Null);
            }
        }
        let outer = self.owner;
        fields.retain(|name, value| {
            let Some(field) = of.field(name) else { return true };
            self.owner = of;
            self.step(Step::Field(field.name), value, &field.shape);
            !value.is_null() && (field.empty != Empty::Dropped || *value != zero(&field.shape))
        });
        self.owner = outer;
    }

    fn mismatch(&mut self, given: &str, shape: &Shape) {
        let mut place = self.owner.version_and_name().1.to_string();
        for step in &self.path {
            if let Step::Field(name) = step {
                place += &format!(".{name}");
            }
        }
        let wanted = go_name(shape);
        let advice = match shape {
            Shape::String(_) | Shape::Bytes if given == "number" || given == "bool" => ": put it in quotes",
            _ => "",
        };
        self.refuse(
            format!("json: cannot unmarshal {given} into Go struct field {place} of type {wanted}"),
            Some(format!("cannot unmarshal {given} into a field of type {wanted}{advice}")),
        );
    }

    fn refuse(&mut self, message: String, problem: Option<String>) {
        if self.wrong.is_some() {
            return;
        }
        let mut field = String::new();
        for step in &self.path {
            field += &match step {
                Step::Field(name) => format!(".{name}"),
                Step::Key(key) => format!(".{key}"),
                Step::Index(index) => format!("[{index}]"),
            };
        }
        let problem = problem.unwrap_or_else(|| message.clone());
        self.wrong =
            Some(WrongType { error: FieldError { field: field.trim_start_matches('.').into(), problem }, message });
    }
}

fn zero(shape: &Shape) -> Value {
    match shape {
        Shape::Bool => false.into(),
        Shape::Int32 | Shape::Int64 | Shape::Float | Shape::IntOrString | Shape::Quantity => 0.into(),
        Shape::String(_) | Shape::Bytes => "".into(),
        Shape::Time | Shape::MicroTime | Shape::Raw | Shape::Any => Value::Null,
        Shape::List(_) => Value::Array(Vec::new()),
        Shape::Object(_) | Shape::Map(_) => Value::Object(Map::new()),
    }
}

fn go_name(shape: &Shape) -> String {
    match shape {
        Shape::Bool => "bool".into(),
        Shape::Int32 | Shape::IntOrString => "int32".into(),
        Shape::Int64 => "int64".into(),
        Shape::Float => "float64".into(),
        Shape::String(name) => (*name).into(),
        Shape::Bytes => "[]uint8".into(),
        Shape::Quantity => "resource.Quantity".into(),
        Shape::Time | Shape::MicroTime | Shape::Raw | Shape::Any => "string".into(),
        Shape::Object(of) => of.name.rsplit('/').next().unwrap_or_default().into(),
        Shape::List(of) => format!("[]{}", go_name(of)),
        Shape::Map(of) if matches!(**of, Shape::Quantity) => "v1.ResourceList".into(),
        Shape::Map(of) => format!("map[string]{}", go_name(of)),
    }
}

/// `0.5` is written `500m`, and `1024Mi` is written `1Gi`.
fn canonical_quantity(json: &Value) -> Result<String, &'static str> {
    let text = json.as_str().map_or_else(|| json.to_string(), |text| text.trim().into());
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    // The number may be left out, as when a chart prints `Mi` after a value that is not set.
    let has_digits = text[..text.len() - suffix.len()].contains(|c: char| c.is_ascii_digit());
    let parsed = if has_digits || text.is_empty() { text.parse() } else { format!("0{suffix}").parse::<Quantity>() };
    let exponent = suffix.trim_start_matches(|c| "eEinumkKMGTP".contains(c)).trim_start_matches(['+', '-']);
    match parsed {
        Ok(quantity) if quantity.milli.abs() == i64::MAX => Ok(text),
        Ok(quantity) if json.is_string() && !exponent.is_empty() => Ok(with_exponent(quantity.milli)),
        Ok(quantity) => Ok(quantity.to_string()),
        Err(_) if !suffix.is_empty() && exponent.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err("unable to parse quantity's suffix")
        }
        Err(_) => Err("quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"),
    }
}

fn with_exponent(milli: i64) -> String {
    let (mut digits, mut exponent) = (milli, -3);
    while digits != 0 && digits % 1000 == 0 {
        (digits, exponent) = (digits / 1000, exponent + 3);
    }
    if digits == 0 || exponent == 0 { digits.to_string() } else { format!("{digits}e{exponent}") }
}

/// Where a text stops being padded base64. Line breaks may be anywhere, and a saved scenario has hidden values.
fn base64_fault(text: &str) -> Option<usize> {
    let (mut count, mut padding) = (0, 0);
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| !b"\r\n".contains(byte)) {
        match byte {
            _ if text == HIDDEN => return None,
            b'=' if count % 4 >= 2 => padding += 1,
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' if padding == 0 => {}
            _ => return Some(at),
        }
        count += 1;
    }
    (count % 4 != 0).then(|| text.len() - if padding == 0 { count % 4 } else { 0 })
}

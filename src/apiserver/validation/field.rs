//! A place in an object that is being checked, and the kinds of fault that can be reported at it.

use std::{
    cell::RefCell,
    fmt::{Display, Write},
};

use serde::Serialize;
use serde_json::Value;

use super::formats::Format;
use crate::api::{FieldError, Quantity};

/// Collects the faults of one object. A path is only spelled out when there is a fault at it.
#[derive(Default)]
pub struct Report<'a> {
    /// Each place that has been visited, with the number of its parent. The root is number 0, and is not listed.
    places: RefCell<Vec<(usize, Step<'a>)>>,
    faults: RefCell<Vec<FieldError>>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Index(usize),
    Key(&'a str),
}

impl<'a> Report<'a> {
    pub fn root(&'a self, value: &'a Value) -> Field<'a> {
        Field { value, place: 0, report: self }
    }

    /// The faults in the order in which they were found, each once.
    pub fn faults(&self) -> Vec<FieldError> {
        let mut seen = std::collections::BTreeSet::new();
        self.faults.take().into_iter().filter(|fault| seen.insert(fault.to_string())).collect()
    }

    fn path(&self, place: usize) -> String {
        let Some((parent, step)) = place.checked_sub(1).map(|at| self.places.borrow()[at]) else {
            return String::new();
        };
        let mut path = self.path(parent);
        _ = match step {
            Step::Field(name) if path.is_empty() => write!(path, "{name}"),
            Step::Field(name) => write!(path, ".{name}"),
            Step::Index(index) => write!(path, "[{index}]"),
            Step::Key(key) => write!(path, "[{key}]"),
        };
        path
    }
}

/// A value and its path. An absent field is null, and reads as empty or as zero.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub value: &'a Value,
    place: usize,
    report: &'a Report<'a>,
}

/// Moving about and reading.
impl<'a> Field<'a> {
    fn step(self, step: Step<'a>, value: &'a Value) -> Self {
        let mut places = self.report.places.borrow_mut();
        places.push((self.place, step));
        Self { value, place: places.len(), report: self.report }
    }

    pub fn at(self, name: &'a str) -> Self {
        self.step(Step::Field(name), &self.value[name])
    }

    /// A field, if it is there.
    pub fn get(self, name: &'a str) -> Option<Self> {
        Some(self.step(Step::Field(name), self.value.get(name).filter(|value| !value.is_null())?))
    }

    /// Those of these fields that are there.
    pub fn present(self, names: &'a [&'a str]) -> impl Iterator<Item = (&'a str, Self)> {
        names.iter().filter_map(move |&name| Some((name, self.get(name)?)))
    }

    /// The items of the list in a field.
    pub fn each(self, name: &'a str) -> impl Iterator<Item = Self> {
        self.get(name).into_iter().flat_map(Self::items)
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.list().iter().enumerate().map(move |(index, item)| self.step(Step::Index(index), item))
    }

    pub fn index(self, index: usize) -> Self {
        self.step(Step::Index(index), &self.value[index])
    }

    pub fn key(self, key: &'a str) -> Self {
        self.step(Step::Key(key), &self.value[key])
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(move |(key, value)| (key.as_str(), self.step(Step::Key(key), value)))
    }

    /// Another value, to be reported at this path. The server's paths are not always those of the JSON.
    pub fn holding(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    /// Runs checks on a value that was made for them, and reports its faults under this path.
    pub fn check_instead(self, value: &Value, check: impl FnOnce(Field)) {
        let report = Report::default();
        check(report.root(value));
        for FieldError { field, problem } in report.faults() {
            self.report.faults.borrow_mut().push(FieldError { field: format!("{}.{field}", self.path()), problem });
        }
    }

    /// The place with no path.
    pub fn root(self) -> Self {
        Self { place: 0, ..self }
    }

    pub fn path(self) -> String {
        self.report.path(self.place)
    }

    pub fn is_set(self) -> bool {
        !self.value.is_null()
    }

    pub fn has(self, name: &str) -> bool {
        !self.value[name].is_null()
    }

    pub fn text(self) -> &'a str {
        text(self.value)
    }

    pub fn int(self) -> i64 {
        self.value.as_i64().unwrap_or(0)
    }

    pub fn list(self) -> &'a [Value] {
        list(self.value)
    }

    /// A quantity, in thousandths.
    pub fn milli(self) -> i64 {
        quantity(self.value).milli
    }

    /// Whether `check` finds no fault.
    pub fn passes(self, check: impl FnOnce(Self)) -> bool {
        let before = self.report.faults.borrow().len();
        check(self);
        self.report.faults.borrow().len() == before
    }
}

/// Reporting a fault.
impl Field<'_> {
    pub fn report(self, problem: impl Display) {
        self.report.faults.borrow_mut().push(FieldError { field: self.path(), problem: problem.to_string() });
    }

    pub fn missing(self) {
        self.report("Required value");
    }

    pub fn missing_because(self, why: impl Display) {
        self.report(format_args!("Required value: {why}"));
    }

    pub fn forbidden(self, why: impl Display) {
        self.report(format_args!("Forbidden: {why}"));
    }

    pub fn invalid(self, why: impl Display) {
        self.invalid_as(self.value, why);
    }

    /// As [`Self::invalid`], quoting another value.
    pub fn invalid_as(self, value: impl Serialize, why: impl Display) {
        self.report(format_args!("Invalid value: {}: {why}", serde_json::to_string(&value).unwrap_or_default()));
    }

    pub fn unsupported(self, supported: &[&str]) {
        let value = if self.is_set() { self.value.to_string() } else { "\"\"".into() };
        let supported: Vec<String> = supported.iter().map(|it| format!("{it:?}")).collect();
        self.report(format_args!("Unsupported value: {value}: supported values: {}", supported.join(", ")));
    }

    pub fn duplicate(self) {
        self.report(format_args!("Duplicate value: {}", if self.is_set() { self.value } else { &EMPTY }));
    }

    pub fn too_long(self, most: usize) {
        self.within_size(self.text().len(), most);
    }

    pub fn within_size(self, bytes: usize, most: usize) {
        if bytes > most {
            self.report(format_args!("Too long: may not be more than {most} bytes"));
        }
    }

    pub fn too_many(self, most: usize) {
        if self.list().len() > most {
            self.report(format_args!("Too many: {}: must have at most {most} items", self.list().len()));
        }
    }
}

static EMPTY: Value = Value::String(String::new());

/// The common rules. Those that return the field can be followed by another.
impl<'a> Field<'a> {
    /// The field, or else a fault if it is absent, `""`, `0` or `[]`.
    pub fn required(self) -> Option<Self> {
        let is_empty =
            !self.is_set() || self.value == "" || self.value == 0 || self.value.as_array().is_some_and(Vec::is_empty);
        if is_empty {
            self.missing();
        }
        (!is_empty).then_some(self)
    }

    pub fn must_be(self, format: Format) {
        self.check_text(self.text(), format);
    }

    /// Checks a text that is part of this field, such as a key of it.
    pub fn check_text(self, text: &str, format: Format) {
        for fault in format(text) {
            self.invalid_as(text, fault);
        }
    }

    /// Checks a field if it is there.
    pub fn optional(self, name: &'a str, format: Format) {
        if let Some(field) = self.get(name) {
            field.must_be(format);
        }
    }

    /// Checks a field that must be there.
    pub fn needs(self, name: &'a str, format: Format) {
        if let Some(field) = self.at(name).required() {
            field.must_be(format);
        }
    }

    pub fn one_of(self, supported: &[&str]) {
        if !supported.contains(&self.text()) {
            self.unsupported(supported);
        }
    }

    pub fn optional_choice(self, name: &'a str, supported: &[&str]) {
        if let Some(field) = self.get(name) {
            field.one_of(supported);
        }
    }

    pub fn needs_choice(self, name: &'a str, supported: &[&str]) {
        if let Some(field) = self.at(name).required() {
            field.one_of(supported);
        }
    }

    /// Checks those of these fields that are there.
    pub fn not_negative(self, names: &'a [&'a str]) {
        for (_, field) in self.present(names).filter(|(_, field)| field.int() < 0) {
            field.invalid(NOT_NEGATIVE);
        }
    }

    pub fn between(self, least: i64, most: i64) {
        if !(least..=most).contains(&self.int()) {
            self.invalid_as(self.int(), format_args!("must be between {least} and {most}, inclusive"));
        }
    }

    /// Adds its text to those that were seen, unless it is a duplicate.
    pub fn unique_among(self, seen: &mut Seen<'a>) {
        if !seen.insert(self.text()) {
            self.duplicate();
        }
    }

    /// Checks that these fields are as in the old version of this object.
    pub fn immutable(self, names: &'a [&'a str], old: &Value) {
        for &name in names.iter().filter(|&name| !same(&self.value[name], &old[name])) {
            self.at(name).invalid("field is immutable");
        }
    }
}

pub type Seen<'a> = std::collections::BTreeSet<&'a str>;

pub const NOT_NEGATIVE: &str = "must be greater than or equal to 0";

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn quantity(value: &Value) -> Quantity {
    text(value).parse().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Equal as the server compares: `1Gi` of a resource is `1073741824`, and an empty list is none.
pub fn same(a: &Value, b: &Value) -> bool {
    a.is_object() == b.is_object() && same_but_for(a, b, &[])
}

/// As [`same`], apart from some top-level fields.
pub fn same_but_for(a: &Value, b: &Value, free: &[&str]) -> bool {
    let amount = |value: &Value| text(value).parse::<Quantity>().ok();
    match (a, b) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys = [a, b].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
            keys.filter(|key| !free.contains(&key.as_str())).all(|key| match key.as_str() {
                _ if a[key] == b[key] => true,
                "storage" | "memory" | "ephemeral-storage" | "sizeLimit" => {
                    amount(&a[key]).is_some_and(|it| Some(it) == amount(&b[key]))
                }
                _ => same(&a[key], &b[key]),
            })
        }
        (Value::Array(_) | Value::Null, Value::Array(_) | Value::Null) => {
            list(a).len() == list(b).len() && list(a).iter().zip(list(b)).all(|(a, b)| same(a, b))
        }
        _ => a == b,
    }
}

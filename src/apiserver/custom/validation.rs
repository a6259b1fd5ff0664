//! Checks a custom resource against its schema, in the server's words.

use std::collections::BTreeSet;

use serde_json::{Map, Number, Value};

use super::{JsonType, Schema, formats, schema::join};
use crate::api::FieldError;

impl Schema {
    /// What is wrong with `value`, which is at `path`.
    ///
    /// A value that is as it was in `old` passes, so that a stricter schema does not freeze the objects that exist
    /// (upstream: validation ratcheting).
    pub fn validate(&self, value: &Value, old: Option<&Value>, path: &str) -> Vec<FieldError> {
        let mut errors = Vec::new();
        if old == Some(value) || value.is_null() && self.nullable {
            return errors;
        }
        errors.extend(self.check_type(value, path));
        if value.is_null() {
            return errors;
        }
        self.check_alternatives(value, path, &mut errors);
        match value {
            Value::String(text) => self.check_string(text, path, &mut errors),
            Value::Number(number) => self.check_number(number, path, &mut errors),
            Value::Array(items) => self.check_list(items, old, path, &mut errors),
            Value::Object(fields) => self.check_object(fields, old, path, &mut errors),
            _ => {}
        }
        if !self.choices.is_empty() && !self.choices.contains(value) {
            let spelt = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), str::to_string);
            errors.push(FieldError::unsupported(
                path,
                value.clone(),
                &self.choices.iter().map(spelt).collect::<Vec<_>>(),
            ));
        }
        errors
    }

    fn check_type(&self, value: &Value, path: &str) -> Option<FieldError> {
        let given = JsonType::of(value);
        let wanted = match (self.json_type(), given) {
            (_, Some(JsonType::Integer | JsonType::String)) if self.int_or_string => return None,
            _ if self.int_or_string => "integer,string",
            (None, _) | (Some(JsonType::Number), Some(JsonType::Integer)) => return None,
            (wanted, given) if wanted == given => return None,
            (Some(wanted), _) => wanted.name(),
        };
        Some(wrong_type(path, wanted, given.map_or("null", JsonType::name)))
    }

    fn check_alternatives(&self, value: &Value, path: &str, errors: &mut Vec<FieldError>) {
        let tried = |schemas: &[Self]| -> Vec<_> { schemas.iter().map(|it| it.validate(value, None, path)).collect() };
        let passed = |results: &[Vec<FieldError>]| results.iter().filter(|errors| errors.is_empty()).count();
        let nearest = |results: Vec<Vec<FieldError>>| results.into_iter().min_by_key(Vec::len).unwrap_or_default();
        let must = |what: &str| FieldError::invalid("<nil>", "", format!("{path:?} must {what}"));

        let results = tried(&self.any_of);
        if !results.is_empty() && passed(&results) == 0 {
            errors.push(must("validate at least one schema (anyOf)"));
            errors.extend(nearest(results));
        }
        let results = tried(&self.one_of);
        match passed(&results) {
            0 if !results.is_empty() => {
                errors.push(must("validate one and only one schema (oneOf). Found none valid"));
                errors.extend(nearest(results));
            }
            0 | 1 => {}
            n => errors.push(must(&format!("validate one and only one schema (oneOf). Found {n} valid alternatives"))),
        }
        let results = tried(&self.all_of);
        if passed(&results) < results.len() {
            let none = if passed(&results) == 0 { ". None validated" } else { "" };
            errors.extend(results.into_iter().flatten());
            errors.push(must(&format!("validate all the schemas (allOf){none}")));
        }
        if self.not.as_ref().is_some_and(|schema| schema.validate(value, None, path).is_empty()) {
            errors.push(must("not validate the schema (not)"));
        }
    }

    fn check_string(&self, text: &str, path: &str, errors: &mut Vec<FieldError>) {
        let length = text.chars().count() as i64;
        let unmet = self.pattern.as_ref().filter(|it| it.regex.as_ref().is_ok_and(|regex| !regex.is_match(text)));
        if let Some(most) = self.max_length.filter(|&most| length > most) {
            errors.push(FieldError::too_long(path, most));
        } else if let Some(least) = self.min_length.filter(|&least| length < least) {
            errors.push(should(path, text, format!("be at least {least} chars long")));
        } else if let Some(pattern) = unmet {
            errors.push(should(path, text, format!("match '{}'", pattern.text)));
        }
        if !formats::accepts(&self.format, text) {
            errors.push(wrong_type(path, &self.format, text));
        }
    }

    fn check_number(&self, number: &Number, path: &str, errors: &mut Vec<FieldError>) {
        let float = |number: &Number| number.as_f64().unwrap_or_default();
        let mut report = |what: String| errors.push(should(path, number.clone(), what));
        let value = float(number);
        if let Some(step) = self.multiple_of.as_ref().map(float).filter(|&step| step > 0.0)
            && (value / step - (value / step).round()).abs() > 1e-9
        {
            report(format!("be a multiple of {step}"));
        }
        match self.minimum.as_ref().map(float) {
            Some(least) if self.exclusive_minimum && value <= least => report(format!("be greater than {least}")),
            Some(least) if value < least => report(format!("be greater than or equal to {least}")),
            _ => {}
        }
        match self.maximum.as_ref().map(float) {
            Some(most) if self.exclusive_maximum && value >= most => report(format!("be less than {most}")),
            Some(most) if value > most => report(format!("be less than or equal to {most}")),
            _ => {}
        }
    }

    fn check_list(&self, items: &[Value], old: Option<&Value>, path: &str, errors: &mut Vec<FieldError>) {
        let key = |item: &Value| match self.list_map_keys.as_slice() {
            [] => item.clone(),
            keys => keys.iter().filter_map(|key| Some((key.clone(), item.get(key)?.clone()))).collect(),
        };
        let is_keyed = matches!(self.list_type.as_deref(), Some("set" | "map"));
        // Only an item that has a key can be told to be the one that was there before.
        let earlier = old.and_then(Value::as_array).filter(|_| is_keyed).map_or(&[][..], Vec::as_slice);
        let earlier: rustc_hash::FxHashMap<Value, &Value> = earlier.iter().map(|item| (key(item), item)).collect();
        let mut seen = BTreeSet::new();
        for (index, item) in items.iter().enumerate() {
            let (path, key) = (format!("{path}[{index}]"), key(item));
            if let Some(schema) = &self.items {
                errors.extend(schema.validate(item, earlier.get(&key).copied(), &path));
            }
            if is_keyed && !seen.insert(key.to_string()) {
                errors.push(FieldError::duplicate(&path, key));
            }
        }
        errors.extend(check_count(items.len(), (self.min_items, self.max_items), "items", path));
    }

    fn check_object(&self, fields: &Map<String, Value>, old: Option<&Value>, path: &str, errors: &mut Vec<FieldError>) {
        errors.extend(check_count(fields.len(), (self.min_properties, self.max_properties), "properties", path));
        for (name, value) in fields {
            if let Some(schema) = self.key(name) {
                errors.extend(schema.validate(value, old.and_then(|old| old.get(name)), &join(path, name)));
            }
        }
        let implied: &[&str] = if self.embedded_resource { &["apiVersion", "kind"] } else { &[] };
        for name in self.required.iter().map(String::as_str).chain(implied.iter().copied()) {
            if !fields.contains_key(name) {
                errors.push(FieldError::required(&join(path, name), ""));
            }
        }
    }
}

fn check_count(count: usize, (least, most): (Option<i64>, Option<i64>), what: &str, path: &str) -> Option<FieldError> {
    match (least, most) {
        (Some(least), _) if (count as i64) < least => {
            Some(should(path, count, format!("have at least {least} {what}")))
        }
        (_, Some(most)) if count as i64 > most => Some(FieldError::too_many(path, count, most)),
        _ => None,
    }
}

fn should(path: &str, value: impl Into<Value>, what: String) -> FieldError {
    FieldError::invalid(path, value.into(), format!("{path} in body should {what}"))
}

fn wrong_type(path: &str, wanted: &str, given: &str) -> FieldError {
    FieldError::invalid(path, given, format!("{path} in body must be of type {wanted}: {given:?}"))
}

//! What a definition's schema must itself be like (upstream: structural schemas).

use super::{JsonType, Schema, schema::Pattern};
use crate::api::FieldError;

impl Schema {
    /// What is wrong with this as the root of a definition's schema.
    pub fn check_as_root(&self, path: &str) -> Vec<FieldError> {
        let mut errors = Vec::new();
        match self.json_type() {
            None if self.type_name.is_empty() && self.preserve_unknown_fields.is_none() => {
                errors.push(FieldError::required(&format!("{path}.type"), "must not be empty at the root"));
            }
            None | Some(JsonType::Object) => {}
            Some(other) => {
                errors.push(FieldError::invalid(&format!("{path}.type"), other.name(), "must be object at the root"));
            }
        }
        let is_name = |field: &String| field == "name" || field == "generateName";
        if self.properties.get("metadata").is_some_and(|metadata| !metadata.properties.keys().all(is_name)) {
            errors.push(FieldError::forbidden(
                &format!("{path}.properties[metadata]"),
                "must not specify anything other than name and generateName, but metadata is implicitly specified",
            ));
        }
        self.check(path, &mut errors);
        errors
    }

    fn check(&self, path: &str, errors: &mut Vec<FieldError>) {
        self.check_keywords(path, errors);
        self.check_list_type(path, errors);
        self.check_default(path, errors);
        let fields = self.properties.iter().map(|(name, it)| (format!("{path}.properties[{name}]"), it));
        let values = self.values().map(|it| (format!("{path}.additionalProperties"), it));
        for (path, schema) in fields.chain(values) {
            schema.check_part(&path, "object fields", errors);
        }
        match &self.items {
            Some(items) => items.check_part(&format!("{path}.items"), "array items", errors),
            None if self.json_type() == Some(JsonType::Array) => {
                errors.push(FieldError::required(&format!("{path}.items"), "must be specified"));
            }
            None => {}
        }
        // The only alternatives that may name a type are the two that spell out an integer or a string.
        for (keyword, schemas) in [("allOf", &self.all_of), ("anyOf", &self.any_of), ("oneOf", &self.one_of)] {
            for (index, schema) in schemas.iter().enumerate() {
                let is_int_or_string =
                    keyword == "anyOf" && schemas.iter().map(|it| &it.type_name).eq(["integer", "string"]);
                if !schema.type_name.is_empty() && !is_int_or_string {
                    let path = format!("{path}.{keyword}[{index}].type");
                    errors.push(FieldError::forbidden(&path, "must be empty to be structural"));
                }
            }
        }
    }

    fn check_part(&self, path: &str, of: &str, errors: &mut Vec<FieldError>) {
        let may_be_anything = self.int_or_string || self.preserve_unknown_fields.is_some() || self.reference.is_some();
        if self.type_name.is_empty() && !may_be_anything {
            errors.push(FieldError::required(&format!("{path}.type"), format!("must not be empty for specified {of}")));
        }
        self.check(path, errors);
    }

    fn check_keywords(&self, path: &str, errors: &mut Vec<FieldError>) {
        let at = |keyword: &str| format!("{path}.{keyword}");
        let forbidden = [
            (self.reference.is_some(), "$ref", "$ref is not supported"),
            (
                self.unique_items,
                "uniqueItems",
                "uniqueItems cannot be set to true since the runtime complexity becomes quadratic",
            ),
            (
                !self.properties.is_empty() && self.additional_properties.is_some() && !self.keeps_unknown_fields(),
                "additionalProperties",
                "additionalProperties and properties are mutual exclusive",
            ),
        ];
        for (_, keyword, detail) in forbidden.into_iter().filter(|(is_there, ..)| *is_there) {
            errors.push(FieldError::forbidden(&at(keyword), detail));
        }
        if !self.type_name.is_empty() && self.json_type().is_none() {
            errors.push(FieldError::unsupported(&at("type"), self.type_name.as_str(), &JsonType::NAMES));
        }
        if self.preserve_unknown_fields == Some(false) {
            errors.push(FieldError::invalid(
                &at("x-kubernetes-preserve-unknown-fields"),
                false,
                "must be true or undefined",
            ));
        }
        if let Some(Pattern { text, regex: Err(error) }) = &self.pattern
            && is_wrong_in_go_too(text)
        {
            let detail = format!("must be a valid regular expression, but isn't: error parsing regexp: {error}");
            errors.push(FieldError::invalid(&at("pattern"), text.as_str(), detail));
        }
    }

    fn check_list_type(&self, path: &str, errors: &mut Vec<FieldError>) {
        const LIST_TYPES: [&str; 3] = ["atomic", "set", "map"];
        match self.list_type.as_deref() {
            Some("map") if self.list_map_keys.is_empty() => errors.push(FieldError::required(
                &format!("{path}.x-kubernetes-list-map-keys"),
                "must not be empty if x-kubernetes-list-type is map",
            )),
            Some(other) if !LIST_TYPES.contains(&other) => {
                errors.push(FieldError::unsupported(&format!("{path}.x-kubernetes-list-type"), other, &LIST_TYPES));
            }
            _ => {}
        }
        let Some(items) = &self.items else { return };
        for key in self.list_map_keys.iter().filter(|key| !items.required.contains(key)) {
            if items.properties.get(key).is_some_and(|it| it.default.is_none()) {
                errors.push(FieldError::required(
                    &format!("{path}.items.properties[{key}].default"),
                    "this property is in x-kubernetes-list-map-keys, so it must have a default or be a required property",
                ));
            }
        }
    }

    fn check_default(&self, path: &str, errors: &mut Vec<FieldError>) {
        let Some(default) = &self.default else { return };
        let (path, mut unknown) = (format!("{path}.default"), Vec::new());
        self.prune(&mut default.clone(), "", self.embedded_resource, &mut unknown);
        if !unknown.is_empty() {
            errors.push(FieldError::invalid(&path, default.clone(), "must not have unknown fields"));
        }
        for mut error in self.validate(default, None, "") {
            error.field = format!("{path}.{}", error.field).trim_end_matches('.').into();
            errors.push(error);
        }
    }
}

/// Whether a pattern that cannot be compiled here is refused by the real server too.
///
/// Go reads more escapes, classes and counts than the library does, so a fault in one of those proves nothing.
fn is_wrong_in_go_too(pattern: &str) -> bool {
    ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| pattern.contains(it)) || !pattern.contains(['\\', '[', '{'])
}

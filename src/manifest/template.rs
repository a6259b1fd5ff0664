//! OpenShift Templates and their parameters.

use serde_json::Value;

use super::{
    Manifest,
    objects::flatten,
    source::{Error, Origin},
};
use crate::api::Text;

/// Replaces each OpenShift Template by its objects, as `oc process` does.
pub fn process_templates(manifests: Vec<Manifest>, given: &[(Text, Text)]) -> Result<Vec<Manifest>, Error> {
    let mut all = Vec::new();
    for template in manifests {
        let Some(objects) = template.json["objects"].as_array().filter(|_| template.kind() == "Template") else {
            all.push(template);
            continue;
        };
        let mut values = Vec::new();
        for (index, parameter) in template.json["parameters"].as_array().into_iter().flatten().enumerate() {
            let name = parameter["name"].as_str().unwrap_or_default();
            let set = given.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str());
            let generated = parameter.get("generate").map(|_| "generated");
            let value = set.or(parameter["value"].as_str().filter(|value| !value.is_empty())).or(generated);
            if value.is_none() && parameter["required"] == true {
                let message = format!(
                    "the template's parameter {name} is required and has no value: give one with `--param {name}=VALUE`"
                );
                return Err(template.origin.error(&format!("parameters[{index}]"), message));
            }
            values.push((name, value.unwrap_or_default()));
        }
        for (index, object) in objects.iter().enumerate() {
            let mut json = object.clone();
            substitute(&mut json, &values);
            let prefix = format!("{}objects[{index}].", template.origin.prefix);
            flatten(Manifest::new(json, Origin { prefix, ..template.origin.clone() }), &mut all)?;
        }
    }
    Ok(all)
}

/// `${NAME}` becomes text, and `${{NAME}}` whatever its value is as JSON.
fn substitute(json: &mut Value, values: &[(&str, &str)]) {
    match json {
        Value::String(text) if text.contains("${") => {
            let whole = text.strip_prefix("${{").and_then(|rest| rest.strip_suffix("}}"));
            let value_of = |wanted: &str| values.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
            *json = match whole.and_then(value_of) {
                Some(value) => serde_json::from_str(value).unwrap_or_else(|_| value.into()),
                None => {
                    let mut parts = text.split("${");
                    let first = parts.next().unwrap_or_default().to_string();
                    let filled = parts.fold(first, |done, part| {
                        let known = part.split_once('}').and_then(|(name, rest)| Some((value_of(name)?, rest)));
                        known.map_or_else(|| format!("{done}${{{part}"), |(value, rest)| format!("{done}{value}{rest}"))
                    });
                    filled.into()
                }
            };
        }
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, values)),
        Value::Object(fields) => fields.values_mut().for_each(|value| substitute(value, values)),
        _ => {}
    }
}

//! Metadata, labels and selectors.

use serde_json::Value;

use super::{
    field::{Field, list, text},
    formats::{self, Format},
};

const MOST_ANNOTATED: usize = 256 * 1024;

/// With `strict_finalizers`, as most built-in kinds have it, a finalizer needs a domain.
pub fn metadata(meta: Field, name: Format, strict_finalizers: bool) {
    if let Some(prefix) = meta.get("generateName") {
        for fault in name(&with_suffix(prefix.text())) {
            prefix.invalid(fault);
        }
    }
    match meta.get("name") {
        Some(given) => given.must_be(name),
        None if meta.has("generateName") => {}
        None => meta.at("name").missing_because("name or generateName is required"),
    }
    meta.optional("namespace", formats::dns_label);
    labels_and_annotations(meta);
    owners(meta.at("ownerReferences"));
    finalizers(meta.at("finalizers"), strict_finalizers);
}

/// A prefix may end in a dash, since more follows.
pub fn with_suffix(prefix: &str) -> String {
    prefix.strip_suffix('-').filter(|rest| !rest.is_empty()).map_or_else(|| prefix.into(), |rest| format!("{rest}a"))
}

pub fn metadata_update(meta: Field, old: &Value) {
    let finalizers = meta.at("finalizers");
    let added: Vec<String> =
        finalizers.list().iter().filter(|it| !list(&old["finalizers"]).contains(it)).map(Value::to_string).collect();
    if !added.is_empty() && !old["deletionTimestamp"].is_null() {
        finalizers.forbidden(format_args!(
            "no new finalizers can be added if the object is being deleted, found new finalizers []string{{{}}}",
            added.join(", ")
        ));
    }
}

pub fn labels_and_annotations(meta: Field) {
    labels(meta.at("labels"));
    let Some(annotations) = meta.get("annotations") else { return };
    let mut size = 0;
    for (key, value) in annotations.entries() {
        size += key.len() + value.text().len();
        for fault in formats::qualified_name(&key.to_ascii_lowercase()) {
            annotations.invalid_as(key, fault);
        }
    }
    annotations.within_size(size, MOST_ANNOTATED);
}

pub fn labels(labels: Field) {
    for (key, value) in labels.entries() {
        labels.check_text(key, formats::qualified_name);
        labels.check_text(value.text(), formats::label_value);
    }
}

fn owners(owners: Field) {
    let mut controller = None;
    for owner in owners.list() {
        let version = text(&owner["apiVersion"]);
        if version.is_empty() || version.ends_with('/') || version.matches('/').count() > 1 {
            owners.at("apiVersion").invalid_as(version, "version must not be empty");
        }
        for key in ["kind", "name", "uid"].into_iter().filter(|key| text(&owner[key]).is_empty()) {
            owners.at(key).invalid_as("", "must not be empty");
        }
        let this = || format!("{}/{}", text(&owner["kind"]), text(&owner["name"]));
        match &controller {
            _ if owner["controller"] != true => {}
            None => controller = Some(this()),
            Some(first) => owners.invalid(format_args!(
                "Only one reference can have Controller set to true. Found \"true\" in references for {first} and {}",
                this()
            )),
        }
    }
}

fn finalizers(finalizers: Field, strict: bool) {
    for name in finalizers.list() {
        finalizers.check_text(text(name), formats::qualified_name);
    }
    if ["orphan", "foregroundDeletion"].iter().all(|name| finalizers.list().iter().any(|it| it == name)) {
        finalizers.invalid("finalizer orphan and foregroundDeletion cannot be both set");
    }
    for name in finalizers.items().filter(|name| strict && !name.text().contains('/')) {
        if !["kubernetes", "orphan", "foregroundDeletion"].contains(&name.text()) {
            name.invalid("name is neither a standard finalizer name nor is it fully qualified");
        }
    }
}

/// Checks a label selector, and says whether it is valid.
pub fn selector(selector: Field) -> bool {
    selector.passes(|selector| {
        labels(selector.at("matchLabels"));
        for rule in selector.each("matchExpressions") {
            match rule.at("operator").text() {
                "In" | "NotIn" | "Exists" | "DoesNotExist" => values_fit_operator(rule),
                _ => rule.at("operator").invalid("not a valid selector operator"),
            }
            rule.at("key").must_be(formats::qualified_name);
            for value in rule.each("values") {
                value.must_be(formats::label_value);
            }
        }
    })
}

/// For a rule of a label selector or a node selector.
pub fn values_fit_operator(rule: Field) {
    let values = rule.at("values");
    match (rule.at("operator").text(), values.list().len()) {
        ("In" | "NotIn", 0) => values.missing_because("must be specified when `operator` is 'In' or 'NotIn'"),
        ("Exists" | "DoesNotExist", 1..) => {
            values.forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        ("Gt" | "Lt", 0 | 2..) => {
            values.missing_because("must be specified single value when `operator` is 'Lt' or 'Gt'")
        }
        _ => {}
    }
}

/// Whether a valid label selector takes in these labels. One that is absent takes in none.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |rule: &Value| {
        let label = labels.get(text(&rule["key"]));
        let is_listed = label.is_some_and(|label| list(&rule["values"]).contains(label));
        match text(&rule["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    !selector.is_null()
        && is_within(&selector["matchLabels"], labels)
        && list(&selector["matchExpressions"]).iter().all(holds)
}

pub fn is_within(some: &Value, all: &Value) -> bool {
    some.as_object().into_iter().flatten().all(|(key, value)| all[key] == *value)
}

/// Checks a number of pods or a percentage, and gives the number as it is written. One that is not valid counts as 0.
pub fn amount(amount: Field) -> i64 {
    if amount.value.is_string() {
        amount.must_be(formats::percent);
    } else if amount.int() < 0 {
        amount.invalid(super::field::NOT_NEGATIVE);
    }
    let digits = amount.text().strip_suffix('%').unwrap_or(amount.text());
    digits.parse().unwrap_or(amount.int())
}

pub fn at_most_all(amount: Field, number: i64) {
    if amount.text().ends_with('%') && number > 100 {
        amount.invalid("must not be greater than 100%");
    }
}

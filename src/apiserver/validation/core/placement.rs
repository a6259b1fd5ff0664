//! What decides where a pod may run: affinity, spreading, tolerations and taints.

use std::collections::BTreeSet;

use super::{
    field::{Field, list},
    formats, meta,
};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub fn affinity(affinity: Field) {
    if let Some(nodes) = affinity.get("nodeAffinity") {
        if let Some(terms) = nodes.get(REQUIRED).map(|selector| selector.at("nodeSelectorTerms")) {
            if terms.list().is_empty() {
                terms.missing_because("must have at least one node selector term");
            }
            terms.items().for_each(|term| node_term(term, formats::label_value));
        }
        for preference in nodes.each(PREFERRED) {
            weight(preference.at("weight"));
            node_term(preference.at("preference"), formats::any);
        }
    }
    for (_, pods) in affinity.present(&["podAffinity", "podAntiAffinity"]) {
        pods.each(REQUIRED).for_each(pod_term);
        for preference in pods.each(PREFERRED) {
            weight(preference.at("weight"));
            pod_term(preference.at("podAffinityTerm"));
        }
    }
}

fn weight(weight: Field) {
    if !(1..=100).contains(&weight.int()) {
        weight.invalid("must be in the range 1-100");
    }
}

fn node_term(term: Field, values: formats::Format) {
    for rule in term.each("matchExpressions") {
        match rule.at("operator").text() {
            "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt" => meta::values_fit_operator(rule),
            _ => rule.at("operator").invalid("not a valid selector operator"),
        }
        rule.at("key").must_be(formats::qualified_name);
        rule.each("values").for_each(|value| value.must_be(values));
    }
    for rule in term.each("matchFields") {
        if !matches!(rule.at("operator").text(), "In" | "NotIn") {
            rule.at("operator").invalid("not a valid selector operator");
        } else if rule.at("values").list().len() != 1 {
            rule.at("values")
                .missing_because("must be only one value when `operator` is 'In' or 'NotIn' for node field selector");
        }
        if rule.value["key"] == "metadata.name" {
            rule.each("values").for_each(|name| name.must_be(formats::subdomain));
        } else {
            rule.at("key").invalid("not a valid field selector key");
        }
    }
}

fn pod_term(term: Field) {
    meta::selector(term.at("labelSelector"));
    meta::selector(term.at("namespaceSelector"));
    for name in term.each("namespaces") {
        term.at("namespace").check_text(name.text(), formats::dns_label);
    }
    term.present(&["matchLabelKeys", "mismatchLabelKeys"]).for_each(|(_, keys)| label_keys(keys, term));
    for key in term.each("matchLabelKeys").filter(|key| list(&term.value["mismatchLabelKeys"]).contains(key.value)) {
        key.invalid("exists in both matchLabelKeys and mismatchLabelKeys");
    }
    let key = term.at("topologyKey");
    if key.text().is_empty() {
        key.missing_because("can not be empty");
    }
    key.must_be(formats::qualified_name);
}

fn label_keys(keys: Field, owner: Field) {
    if owner.has("labelSelector") {
        keys.items().for_each(|key| key.must_be(formats::qualified_name));
    } else {
        keys.forbidden("must not be specified when labelSelector is not set");
    }
}

pub fn spread(constraints: Field) {
    let pair = |it: &serde_json::Value| (it["topologyKey"].clone(), it["whenUnsatisfiable"].clone());
    for (index, constraint) in constraints.items().enumerate() {
        let (key, action) = (constraint.at("topologyKey"), constraint.at("whenUnsatisfiable"));
        if constraint.at("maxSkew").int() <= 0 {
            constraint.at("maxSkew").invalid("must be greater than zero");
        }
        if key.text().is_empty() {
            key.missing_because("can not be empty");
        }
        action.one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        if constraints.list()[index + 1..].iter().any(|later| pair(later) == pair(constraint.value)) {
            let both = constraint.at("{topologyKey, whenUnsatisfiable}");
            both.report(format_args!("Duplicate value: \"{{{}, {}}}\"", key.text(), action.text()));
        }
        if let Some(domains) = constraint.get("minDomains") {
            if domains.int() <= 0 {
                domains.invalid("must be greater than zero");
            }
            if action.text() != "DoNotSchedule" {
                let given = action.text();
                domains
                    .invalid(format_args!("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {given}"));
            }
        }
        constraint.optional_choice("nodeAffinityPolicy", &["Honor", "Ignore"]);
        constraint.optional_choice("nodeTaintsPolicy", &["Honor", "Ignore"]);
        if let Some(keys) = constraint.get("matchLabelKeys") {
            label_keys(keys, constraint);
        }
        meta::selector(constraint.at("labelSelector"));
    }
}

pub fn toleration(toleration: Field) {
    let (operator, effect) = (toleration.at("operator"), toleration.at("effect"));
    toleration.optional("key", formats::qualified_name);
    if !toleration.has("key") && operator.text() != "Exists" {
        let why = "operator must be Exists when `key` is empty, which means \"match all values and all keys\"";
        operator.invalid_as(operator.text(), why);
    }
    if toleration.has("tolerationSeconds") && effect.text() != "NoExecute" {
        effect.invalid_as(effect.text(), "effect must be 'NoExecute' when `tolerationSeconds` is set");
    }
    let value = toleration.at("value").text();
    match (operator.text(), formats::label_value(value)) {
        ("" | "Equal", faults) if !faults.is_empty() => operator.invalid_as(value, faults.join(";")),
        ("Exists", _) if !value.is_empty() => {
            operator.invalid_as(value, "value must be empty when `operator` is 'Exists'")
        }
        ("" | "Equal" | "Exists", _) => {}
        _ => operator.unsupported(&["Equal", "Exists"]),
    }
    toleration.optional_choice("effect", &EFFECTS);
}

pub fn node(object: Field) {
    let mut seen = BTreeSet::new();
    // The server reports a node's taints under its metadata.
    for taint in object.at("metadata").holding(&object.value["spec"]).each("taints") {
        taint.at("key").must_be(formats::qualified_name);
        taint.optional("value", formats::label_value);
        taint.needs_choice("effect", &EFFECTS);
        if !seen.insert((taint.at("key").text(), taint.at("effect").text())) {
            taint
                .report(format_args!("Duplicate value: {}: taints must be unique by key and effect pair", taint.value));
        }
    }
}

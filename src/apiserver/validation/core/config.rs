//! ConfigMaps and Secrets.

use serde_json::Value;

use super::{
    field::{Field, same},
    formats,
};

const MOST_BYTES: usize = 1 << 20;

pub fn config_map(object: Field) {
    let size = data(object.at("data"), str::len) + data(object.at("binaryData"), decoded_length);
    for (key, entry) in object.at("data").entries().filter(|(key, _)| object.at("binaryData").has(key)) {
        entry.invalid_as(key, "duplicate of key present in binaryData");
    }
    object.key("").within_size(size, MOST_BYTES);
}

pub fn secret(object: Field) {
    let entries = object.at("data");
    entries.within_size(data(entries, decoded_length), MOST_BYTES);
    let needed: &[&str] = match object.at("type").text() {
        "kubernetes.io/dockercfg" => &[".dockercfg"],
        "kubernetes.io/dockerconfigjson" => &[".dockerconfigjson"],
        "kubernetes.io/ssh-auth" => &["ssh-privatekey"],
        "kubernetes.io/tls" => &["tls.crt", "tls.key"],
        "kubernetes.io/basic-auth" if !entries.has("username") && !entries.has("password") => &["username", "password"],
        "kubernetes.io/service-account-token" => {
            object.at("metadata").at("annotations").key("kubernetes.io/service-account.name").required();
            &[]
        }
        _ => &[],
    };
    for key in needed.iter().filter(|key| !entries.has(key)) {
        entries.key(key).missing();
    }
}

/// Checks the keys, and gives the size of the values. No fault quotes a value.
fn data(entries: Field, size: fn(&str) -> usize) -> usize {
    let mut total = 0;
    for (key, entry) in entries.entries() {
        entry.check_text(key, formats::config_key);
        total += size(entry.text());
    }
    total
}

fn decoded_length(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

pub fn secret_update(object: Field, old: &Value) {
    object.immutable(&["type"], old);
    data_update(object, old);
}

pub fn data_update(object: Field, old: &Value) {
    for name in ["immutable", "data", "binaryData"] {
        if old["immutable"] == true && !same(&object.value[name], &old[name]) {
            object.at(name).forbidden("field is immutable when `immutable` is set");
        }
    }
}

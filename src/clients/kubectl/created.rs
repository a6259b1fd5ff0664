//! What a command prints of an object that it has created, or with `--dry-run=client` would have.

use serde_json::Value;

use super::get::indented;
use crate::{
    api::{Object, catalog, hide_secret},
    apiserver::{normalize, patch},
    clients::{
        call::{Call, reference},
        writing::Output,
    },
    manifest::yaml,
};

pub fn print(call: &mut Call, object: &Object, result: &str) {
    let Some(output) = call.task.writing.output else { return call.announce(object, result) };
    let json = call.client.server().render_without_owners(object, object.api_version());
    print_as(call, output, &reference(object), json);
}

pub fn print_unsent(call: &mut Call, mut json: Value, result: &str) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
    let kind = catalog::with_group(&text(&json["kind"]).to_lowercase(), &text(&json["apiVersion"]));
    let reference = format!("{kind}/{}", text(&json["metadata"]["name"]));
    let Some(output) = call.task.writing.output else {
        return call.say(format_args!("{reference} {result} (dry run)"));
    };
    // kubectl names the namespace only if the command line does.
    if call.task.namespace.is_none() && json["metadata"]["namespace"] == "default" {
        json["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
    }
    if let Some(of) = patch::type_of(&json) {
        normalize(&mut json, of);
    }
    print_as(call, output, &reference, json);
}

fn print_as(call: &mut Call, output: Output, reference: &str, mut json: Value) {
    hide_secret(&mut json);
    let separator = if call.task.stdout.is_empty() { "" } else { "---\n" };
    call.task.stdout += &match output {
        Output::Yaml => format!("{separator}{}", yaml::write(&json)),
        Output::Json => indented(&json),
        Output::Name => format!("{reference}\n"),
    };
}

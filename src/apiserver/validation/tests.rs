//! Edited objects, with what the real API server did with each. `tests/conformance/edits.py` describes the files.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::{
    api::{ApiError, Time},
    apiserver::{Actor, ApiServer, Cause, Options, Patch, Payload, Response, Verb, patch::json_patch, why},
};

fn send(server: &mut ApiServer, verb: Verb) -> Result<Response, ApiError> {
    server.handle(verb.with(Options::default()), Cause::outside(Actor::Step(1), why!("")))
}

fn create(mut json: Value) -> (ApiServer, Result<Response, ApiError>) {
    let mut server = ApiServer::new(0, Time::START);
    json["metadata"]["namespace"] = "default".into();
    let response = send(&mut server, Verb::Create(Payload::Json(json)));
    (server, response)
}

/// Each value in a spec by its path, apart from those that the server draws.
fn leaves(value: &Value, path: String, found: &mut BTreeMap<String, Value>) {
    let is_drawn = ["/clusterIP", "/clusterIPs/0", "controller-uid", "odePort"].iter().any(|it| path.ends_with(it));
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                leaves(value, format!("{path}/{}", key.replace('/', "~1")), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                leaves(item, format!("{path}/{index}"), found);
            }
        }
        _ if value.is_null() || is_drawn => {}
        _ => drop(found.insert(path, value.clone())),
    }
}

fn difference(before: &Response, after: &Response) -> Value {
    let [old, new] = [before, after].map(|response| {
        let mut found = BTreeMap::new();
        leaves(&response.object.encode()["spec"], String::new(), &mut found);
        found
    });
    let changed = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path));
    changed.map(|path| (path.clone(), new.get(path).cloned().unwrap_or_default())).collect()
}

/// Whether the recorded start of a refusal has our words. Values that are objects are printed in Go's form there.
fn is_worded_alike(recorded: &str, error: &ApiError) -> bool {
    let faults: Vec<String> = error.fields().iter().map(ToString::to_string).collect();
    let Some((_, listed)) = recorded.split_once(" is invalid: ") else {
        return error.to_string().starts_with(recorded);
    };
    let listed = listed.trim_start_matches('[');
    let listed = listed.split_once("value: {\"").map_or(listed.trim_end_matches(']'), |(start, _)| start);
    faults.join(", ").starts_with(listed)
}

/// How many rows there are, and those that go otherwise here: in their result, and in their words alone.
fn differences(objects: &str, edits: &str) -> (usize, Vec<String>, Vec<String>) {
    let read = |name| std::fs::read_to_string(format!("tests/conformance/edits/{name}")).unwrap();
    let objects: BTreeMap<String, Value> = serde_json::from_str(&read(objects)).unwrap();
    let plain: BTreeMap<_, _> = objects.iter().map(|(name, json)| (name.as_str(), create(json.clone()))).collect();
    let compare = |line: &str| {
        let row: Value = serde_json::from_str(line).unwrap();
        let name = row["object"].as_str().unwrap();
        let (server, stored) = (&plain[name].0, plain[name].1.as_ref().unwrap());
        let edit: json_patch::Patch = serde_json::from_value(json!([row["edit"]])).unwrap();
        let (_, created) = create(json_patch(objects[name].clone(), &edit).unwrap());
        let patched = send(&mut server.clone(), Verb::Patch(stored.object.id, Patch::Json(edit)));
        let (is_right, is_worded, ours) = match &created {
            Ok(created) => {
                let changes = difference(stored, created);
                let is_warned = row.get("warnings").is_none_or(|real| *real == json!(created.warnings));
                (changes == row["stored"], is_warned, format!("{changes} {:?}", created.warnings))
            }
            Err(error) => {
                let recorded = row["refusal"].as_str();
                (recorded.is_some(), recorded.is_some_and(|it| is_worded_alike(it, error)), error.to_string())
            }
        };
        let is_right = is_right && row["patched"] == patched.is_ok();
        (!is_right || !is_worded)
            .then(|| (is_right, format!("{line}\n  here: {ours}; patch: {:?}", patched.err().map(|it| it.to_string()))))
    };
    let edits = read(edits);
    let (reworded, wrong): (Vec<_>, Vec<_>) =
        edits.par_lines().filter_map(compare).partition(|(is_right, _)| *is_right);
    let texts = |rows: Vec<(bool, String)>| rows.into_iter().map(|(_, text)| text).collect();
    (edits.lines().count(), texts(wrong), texts(reworded))
}

fn assert_score(objects: &str, edits: &str, score: (usize, usize, usize)) {
    let (rows, wrong, reworded) = differences(objects, edits);
    println!("Other results:\n{}\nOther words:\n{}", wrong.join("\n"), reworded.join("\n"));
    assert_eq!((rows, wrong.len(), reworded.len()), score, "docs/api-server.md gives these figures");
}

#[test]
fn edits_of_common_objects_go_as_on_the_real_server() {
    assert_score("objects.json", "edits.jsonl", (1524, 0, 2));
}

#[test]
fn edits_of_rarer_fields_and_kinds_go_as_on_the_real_server() {
    assert_score("more-objects.json", "more-edits.jsonl", (1201, 3, 28));
}

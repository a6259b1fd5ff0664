//! The requests in `exchanges/NAME.http` get the replies that the real API server gave, in `NAME.real.txt`.
//!
//! `tests/conformance/exchange.py` records those, and describes both formats.

use std::{collections::BTreeSet, fs, time::Duration};

use serde_json::{Value, json};

use crate::serve;

fn header(variant: &str) -> &'static str {
    match variant {
        "merge" => "Content-Type: application/merge-patch+json",
        "json" => "Content-Type: application/json-patch+json",
        "strategic" => "Content-Type: application/strategic-merge-patch+json",
        "apply" => "Content-Type: application/apply-patch+yaml",
        "table" => "Accept: application/json;as=Table;v=v1;g=meta.k8s.io",
        "metadata" => "Accept: application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io",
        "stranger" => "Authorization: Bearer wrong",
        _ => "",
    }
}

/// Masks what differs from run to run.
fn steady(json: &Value) -> Value {
    let varies = |key: &str| {
        let is_time = key.ends_with("Time") || key.ends_with("Timestamp");
        let names = ["uid", "resourceVersion", "continue", "time", "clusterIP", "clusterIPs", "nodePort"];
        !key.contains(':') && (is_time || names.contains(&key))
    };
    match json {
        Value::Object(fields) => {
            let masked = |key, value: &Value| {
                if varies(key) && !value.is_null() && value != "" { json!("*") } else { steady(value) }
            };
            fields.iter().map(|(key, value)| (key, masked(key, value))).collect()
        }
        Value::Array(items) => items.iter().map(steady).collect(),
        other => other.clone(),
    }
}

fn pick(json: &Value, path: &str) -> Value {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    match (json, first.parse::<usize>()) {
        _ if path.is_empty() => json.clone(),
        (Value::Array(_), Ok(index)) => pick(&json[index], rest),
        (Value::Array(items), Err(_)) => items.iter().map(|item| pick(item, path)).collect(),
        _ => pick(&json[first], rest),
    }
}

fn shown(mut reply: Value, fields: &[&str]) -> Value {
    if !fields.is_empty() {
        return fields.iter().map(|field| (*field, pick(&steady(&reply), field))).collect();
    }
    if reply["kind"] == "Status" {
        let causes = reply["details"]["causes"].as_array().into_iter().flatten();
        let fields: BTreeSet<_> = causes.map(|cause| cause["field"].as_str().unwrap_or_default()).collect();
        return json!({"status": reply["status"], "reason": reply["reason"], "fields": fields});
    }
    if let Some(Value::Object(metadata)) = reply.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    steady(&reply)
}

fn play(name: &str) {
    let read = |ending| fs::read_to_string(format!("tests/serve/exchanges/{name}.{ending}")).unwrap();
    let (requests, recording) = (read("http"), read("real.txt"));
    let (mut recorded, mut differences) = (recording.split("\n\n"), Vec::new());
    let (server, client) = serve("");
    let mut kept = vec![("$NS".to_string(), format!("x-{name}"))];
    client.send("POST", "/api/v1/namespaces", json!({"metadata": {"name": kept[0].1}}));
    for line in requests.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(seconds) = line.strip_prefix("SLEEP ") {
            server.advance(Duration::from_secs(seconds.parse().unwrap())).unwrap();
            continue;
        }
        let line = kept.iter().rfold(line.to_string(), |line, (name, value)| line.replace(name, value));
        let (request, wanted) = line.split_once(" => ").unwrap_or((&line, ""));
        let mut words = request.splitn(3, ' ');
        let [verb, url, body] = [(); 3].map(|()| words.next().unwrap_or_default());
        let (method, variant) = verb.split_once(':').unwrap_or((verb, ""));
        let reply = client.open(method, url, header(variant), body.as_bytes());
        let (code, text) = (reply.code, reply.text());
        let json = match text.parse() {
            _ if url.contains("watch=") => text.lines().map(|event| event.parse::<Value>().unwrap()).collect(),
            Ok(json) => json,
            Err(_) => json!(text.trim()),
        };
        for (name, field) in wanted.split(' ').filter_map(|word| word.split_once('=')) {
            kept.push((format!("${name}"), pick(&json, field).as_str().unwrap_or_default().into()));
        }
        let fields: Vec<&str> = wanted.split_whitespace().filter(|word| !word.contains('=')).collect();
        let (real_code, real) = recorded.next().unwrap().split_once('\n').unwrap().1.split_once(' ').unwrap();
        let (real, served) =
            (format!("{real_code} {}", real.parse::<Value>().unwrap()), format!("{code} {}", shown(json, &fields)));
        if real != served {
            differences.push(format!("{verb} {url}\n  real:   {real}\n  served: {served}"));
        }
    }
    assert_eq!(recorded.next(), None, "the recording is longer than its requests");
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

macro_rules! exchanges {
    ($($name:ident)*) => {
        $(#[test] fn $name() { play(stringify!($name)) })*

        #[test]
        fn every_file_is_played() {
            assert_eq!(fs::read_dir("tests/serve/exchanges").unwrap().count(), 2 * [$(stringify!($name)),*].len());
        }
    };
}

exchanges!(apply basics custom defaults definitions deletion discovery kinds lists merges namespaces owners paging patches pods refusals schemas watches);

//! Each expected result is the real server's or kubectl's.

use serde_json::{Value, json};

use super::*;
use crate::apiserver::fields;

fn patched(kind: &str, mut live: Value, patch: Value) -> Result<Value, String> {
    let (version, kind) = kind.rsplit_once('.').unwrap();
    strategic(&mut live, &patch, fields::of(version, kind)).map(|()| live)
}

fn applied(kind: &str, previous: Value, file: Value, live: Value) -> Value {
    let patch = three_way(&previous, &file, &live, fields::named(kind));
    patched(kind, live, patch).unwrap()
}

/// A container with variables: `Ax` is A with the value x.
fn env(words: &str) -> Value {
    let variables = words.split_whitespace().map(|word| json!({"name": word[..1], "value": word[1..]}));
    json!({"env": variables.collect::<Value>()})
}

#[test]
fn apply_orders_and_pairs_variables_as_kubectl_does() {
    for (previous, file, live, wanted) in [
        ("Aa", "Bb", "Aa Cc", "Cc Bb"),
        ("Aa", "Aa Bb", "Aa Cc", "Aa Bb Cc"),
        ("Aa Bb", "Bb Aa", "Aa Bb", "Bb Aa"),
        ("Aa Ab", "Ab", "Aa Ab", ""),
        ("By", "Ax Ay Bx", "By", "Ax Bx"),
        ("By Dx Ay Ex", "Dx Cx Cy Ey", "By Dx Ay Ex", "Dx Cx Ey"),
    ] {
        assert_eq!(applied("v1.Container", env(previous), env(file), env(live)), env(wanted), "{previous} to {file}");
    }
}

#[test]
fn apply_of_a_second_protocol_on_a_port_changes_the_first() {
    let live = json!({"ports": [{"containerPort": 53, "protocol": "TCP"}]});
    let file = json!({"ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]});
    let result = applied("v1.Container", json!({"ports": [{"containerPort": 53}]}), file, live);
    assert_eq!(result, json!({"ports": [{"containerPort": 53, "protocol": "UDP"}]}));
}

#[test]
fn apply_clears_what_a_strategy_or_a_volume_no_longer_has() {
    let live = json!({"replicas": 3, "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}});
    let result = applied("apps/v1.DeploymentSpec", json!({}), json!({"strategy": {"type": "Recreate"}}), live);
    assert_eq!(result, json!({"replicas": 3, "strategy": {"type": "Recreate"}}));
    let [old, new] = ["emptyDir", "secret"].map(|source| json!({"volumes": [{"name": "v", source: {}}]}));
    assert_eq!(applied("v1.PodSpec", Value::Null, new.clone(), old), new);
}

#[test]
fn apply_keeps_the_finalizers_of_others() {
    let [previous, file, live] = [["a", "b"], ["a", "c"], ["a", "x"]].map(|names| json!({"finalizers": names}));
    assert_eq!(applied("meta.k8s.io/v1.ObjectMeta", previous, file, live), json!({"finalizers": ["a", "c", "x"]}));
}

#[test]
fn an_unchanged_file_makes_an_empty_patch() {
    let live = json!({"name": "web", "tty": true, "env": [{"name": "A", "value": "a"}]});
    assert_eq!(three_way(&env("Aa"), &env("Aa"), &live, fields::of("v1", "Container")), json!({}));
}

#[test]
fn a_file_without_annotations_leaves_those_of_others() {
    let with = |metadata: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let live = with(json!({"annotations": {"theirs": "x"}}));
    let patch = for_apply(&with(json!({"annotations": {}})), &with(json!({})), &live);
    assert_eq!(patch.applied_to(live.clone()), Ok(live));
}

#[test]
fn a_custom_resources_lists_are_replaced() {
    let patch = three_way(&json!({"old": 1}), &env("Bb"), &env("Aa"), None);
    assert_eq!(patch, json!({"old": null, "env": [{"name": "B", "value": "b"}]}));
}

#[test]
fn a_strategic_patch_follows_its_directives() {
    let container = |patch| patched("v1.Container", env("Aa Bb"), json!({"env": patch}));
    let new = json!({"name": "C", "value": "c"});
    assert_eq!(container(json!([{"name": "A", "$patch": "delete"}, new])), Ok(env("Cc Bb")));
    assert_eq!(container(json!([{"$patch": "replace"}, new])), Ok(env("Cc")));
    assert_eq!(
        container(json!([{"value": "c"}])),
        Err("map: map[value:c] does not contain declared merge key: name".into())
    );
    assert_eq!(patched("v1.Container", json!({"args": ["a"]}), json!({"args": ["b"]})), Ok(json!({"args": ["b"]})));
}

#[test]
fn a_json_patch_may_replace_an_absent_key_and_count_from_the_end() {
    let run =
        |operation: Value| json_patch(json!({"spec": {"args": [1, 2]}}), &[serde_json::from_value(operation).unwrap()]);
    let replaced = run(json!({"op": "replace", "path": "/spec/new", "value": 5}));
    assert_eq!(replaced, Some(json!({"spec": {"args": [1, 2], "new": 5}})));
    assert_eq!(run(json!({"op": "remove", "path": "/spec/args/-1"})), Some(json!({"spec": {"args": [1]}})));
    assert_eq!(run(json!({"op": "replace", "path": "/status/new", "value": 5})), None);
    assert_eq!(run(json!({"op": "remove", "path": "/spec/new"})), None);
    assert!(run(json!({"op": "test", "path": "/spec/new", "value": null})).is_some());
}

#[test]
fn a_json_patch_cannot_double_an_object_without_end() {
    let copies = (0..60).map(|n| json!({"op": "copy", "from": "/a", "path": format!("/a/{n}")})).collect();
    let copies: Vec<_> = serde_json::from_value(copies).unwrap();
    assert_eq!(json_patch(json!({"a": {"text": "x".repeat(100_000)}}), &copies), None);
}

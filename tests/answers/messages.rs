//! `rollsim diagnose`, on the messages of several Kubernetes versions, which rollsim itself never writes.

use serde_json::{Value, json};

use crate::answer::{Answer, ask, deployment, list};

const CREATED: &str = "2025-01-31T09:00:00Z";

/// The rows of a table in `messages/`: the reason to give, the style of wording, and a message.
fn rows(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().skip(1).map(|row| match row.split('\t').collect::<Vec<_>>()[..] {
        [reason, _style, message] => (reason, message),
        _ => panic!("{row}"),
    })
}

fn metadata(name: &str, owner: &Value) -> Value {
    let reference = json!({
        "apiVersion": "apps/v1", "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"], "controller": true,
    });
    json!({
        "name": name, "namespace": "default", "uid": format!("uid-{name}"), "creationTimestamp": CREATED,
        "labels": {"app": "web", "pod-template-hash": "5d4b9c7f6"}, "ownerReferences": [reference],
    })
}

/// A Deployment and its ReplicaSet, which want one pod and have none that is available.
fn deployment_and_replica_set() -> (Value, Value) {
    let resources = json!({"requests": {"cpu": "500m"}});
    let containers = json!([{"name": "web", "image": "web:1", "resources": resources}]);
    let mut web = deployment(json!({"replicas": 1}), json!({"containers": containers}));
    let revision = json!({"deployment.kubernetes.io/revision": "1"});
    web["metadata"] = json!({
        "name": "web", "namespace": "default", "uid": "uid-web", "creationTimestamp": CREATED, "generation": 1,
        "annotations": revision,
    });
    web["status"] = json!({"observedGeneration": 1, "unavailableReplicas": 1});
    let mut set = web.clone();
    (set["kind"], set["metadata"]) = ("ReplicaSet".into(), metadata("web-5d4b9c7f6", &web));
    set["metadata"]["annotations"] = revision;
    set["spec"]["selector"]["matchLabels"] = set["metadata"]["labels"].clone();
    set["spec"]["template"]["metadata"]["labels"] = set["metadata"]["labels"].clone();
    set["status"] = json!({"replicas": 0});
    (web, set)
}

fn diagnose(objects: &[Value]) -> Answer {
    ask("diagnose - --now 2025-01-31T09:05:00Z", &list(objects))
}

fn diagnose_unschedulable(message: &str) -> Answer {
    let (mut web, mut set) = deployment_and_replica_set();
    (web["status"]["replicas"], web["status"]["updatedReplicas"]) = (1.into(), 1.into());
    set["status"]["replicas"] = 1.into();
    let condition = json!({
        "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message,
        "lastTransitionTime": CREATED,
    });
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": metadata("web-5d4b9c7f6-x2k8q", &set),
        "spec": set["spec"]["template"]["spec"], "status": {"phase": "Pending", "conditions": [condition]},
    });
    diagnose(&[web, set, pod])
}

fn diagnose_refused(message: &str) -> Answer {
    let (web, mut set) = deployment_and_replica_set();
    set["status"]["conditions"] = json!([{
        "type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message,
        "lastTransitionTime": CREATED,
    }]);
    diagnose(&[web, set])
}

fn assert_reasons(table: &str, diagnose: fn(&str) -> Answer) {
    let mut wrong = Vec::new();
    for (reason, message) in rows(table) {
        let codes = diagnose(message).codes();
        if codes != [format!("stuck:{reason}")] {
            wrong.push(format!("{codes:?}, not {reason}: {message}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_scheduler_is_understood_in_every_version() {
    assert_reasons(include_str!("messages/scheduler.tsv"), diagnose_unschedulable);
}

#[test]
fn a_refused_pod_is_understood_in_every_version() {
    assert_reasons(include_str!("messages/admission.tsv"), diagnose_refused);
}

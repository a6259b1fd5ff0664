//! `rollsim plan --on argocd` and `--on server-side`. What Argo CD does is taken from its manual.

use serde_json::{Value, json};

use crate::answer::{Answer, ask, deployment, list, says, write};

fn plan(flags: &str, items: &[Value]) -> Answer {
    ask(&format!("plan - {flags}"), &list(items))
}

fn from(file: &str, items: &[Value]) -> String {
    write(file, list(items));
    format!("--from {file}")
}

fn annotated(mut object: Value, annotations: &[(&str, &str)]) -> Value {
    for (key, value) in annotations {
        object["metadata"]["annotations"][format!("argocd.argoproj.io/{key}")] = json!(value);
    }
    object
}

fn named(name: &str) -> Value {
    serde_json::from_str(&web().to_string().replace("web", name)).unwrap()
}

fn web() -> Value {
    deployment(json!({"replicas": 2}), json!({}))
}

fn job(metadata: Value, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"backoffLimit": 0, "template": {"spec": pod}}})
}

fn outcome<'a>(answer: &'a Answer, name: &str) -> &'a Value {
    &answer.json["workloads"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["outcome"]
}

#[test]
fn a_hook_is_created_anew_and_its_annotations_choose_argo_cd() {
    let hook = |image| annotated(job(json!({"name": "migrate"}), image), &[("hook", "Sync"), ("sync-wave", "-1")]);
    let generated = annotated(job(json!({"generateName": "warm-"}), "warm:1"), &[("hook", "PreSync")]);
    let from = from("sync-hooks.json", &[hook("db:1"), web()]);
    let new = [hook("db:2"), generated, web()];
    let answer = plan(&from, &new);
    assert_eq!((answer.code, outcome(&answer, "migrate")), (0, &json!("complete")), "{:#}", answer.json);
    assert!(says(&answer.json["assumptions"], "Argo CD"));
    assert_eq!(plan(&format!("{from} --on apply"), &new).codes(), ["refused", "refused"]);
}

#[test]
fn a_wave_that_is_never_healthy_holds_back_the_next() {
    let mut first = annotated(named("db"), &[("sync-wave", "-1")]);
    first["spec"]["paused"] = true.into();
    let answer = plan("", &[first, web()]);
    assert!(says(&answer.finding("stuck")["message"], "deployment/db in wave -1 of Sync to be healthy"));
    assert!(says(&answer.finding("stuck")["why"], "deployment/web would not be applied"));
    assert_eq!(answer.code, 1);
}

#[test]
fn a_hook_that_fails_stops_the_sync() {
    let hook = annotated(job(json!({"name": "migrate"}), "db:2"), &[("hook", "PreSync")]);
    let answer = plan("--set image.*.exit_code=1", &[hook, web()]);
    assert!(says(&answer.json["findings"], "job/migrate in wave 0 of PreSync has failed"), "{:#}", answer.json);
}

#[test]
fn what_is_no_longer_in_the_manifests_is_pruned_unless_it_opts_out() {
    let old = [web(), named("old"), annotated(named("kept"), &[("sync-options", "Prune=false")])];
    let answer = plan(&format!("--on argocd {}", from("sync-prune.json", &old)), &[web()]);
    let deleted = answer.json["workloads"].as_array().unwrap().iter().filter(|it| it["outcome"] == "deleted");
    assert_eq!(deleted.map(|it| &it["name"]).collect::<Vec<_>>(), ["old"]);
}

#[test]
fn server_side_apply_refuses_a_key_that_a_list_has_twice() {
    let mut twice = web();
    twice["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "A"}, {"name": "A"}]);
    assert_eq!(plan("--on server-side", &[web()]).code, 0);
    assert!(says(&plan("--on server-side", &[twice]).finding("refused")["why"], "duplicate entries for key"));
}

#[test]
fn a_conflict_with_the_owners_in_a_dump_is_explained() {
    let mut live = web();
    let owner = json!({
        "manager": "keda", "operation": "Update", "apiVersion": "apps/v1", "subresource": "scale",
        "time": "2025-01-01T00:00:00Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:replicas": {}}},
    });
    let metadata = json!({"uid": "1", "resourceVersion": "7", "creationTimestamp": "2025-01-01T00:00:00Z"});
    json_patch::merge(&mut live, &json!({"metadata": metadata, "spec": {"replicas": 0}}));
    let on =
        |name, live: &Value| plan(&format!("--on server-side {}", from(name, std::slice::from_ref(live))), &[web()]);
    assert!(!on("sync-unowned.json", &live).codes().contains(&"refused".into()));
    live["metadata"]["managedFields"] = json!([owner]);
    assert!(says(&on("sync-owned.json", &live).finding("refused")["why"][0], r#""keda" has owned .spec.replicas"#));
}

#[test]
fn a_custom_resource_is_checked_against_the_definition_beside_it() {
    let schema = json!({"type": "object", "properties": {"size": {"type": "integer", "minimum": 1}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"group": "example.com", "scope": "Cluster", "names": {"plural": "sites", "kind": "Site"}, "versions": [version]});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "sites.example.com"}, "spec": spec,
    });
    let site =
        |size: i32| json!({"apiVersion": "example.com/v1", "kind": "Site", "metadata": {"name": "blog"}, "size": size});
    assert_eq!(plan("", &[site(1), definition.clone()]).code, 0);
    assert_eq!(plan("", &[site(0), definition]).finding("refused")["field"]["path"], "size");
}

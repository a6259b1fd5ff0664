//! Each verb and each type of patch, against the server alone.

use serde_json::{Value, json};

use super::*;
use crate::api::{ApiError, GroupKind, Id, Kind, Time, Version};

fn web() -> Value {
    let containers = json!([{"name": "web", "image": "web:1"}, {"name": "proxy", "image": "proxy:1"}]);
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "default"}, "spec": spec})
}

fn with(mut json: Value, patch: Value) -> Payload {
    json_patch::merge(&mut json, &patch);
    Payload::Json(json)
}

fn send(server: &mut ApiServer, request: impl Into<Request>) -> Result<Response, ApiError> {
    server.handle(request.into(), Cause::outside(Actor::Step(1), why!("")))
}

/// A server that holds [`web`] at its second version.
fn server() -> (ApiServer, Id) {
    let mut server = ApiServer::new(0, Time::START);
    server.registry.version = Some(Version::SIMULATED);
    let id = send(&mut server, Verb::Create(Payload::Json(web()))).unwrap().object.id;
    send(&mut server, Verb::Patch(id, Patch::Merge(json!({"spec": {"replicas": 2}})))).unwrap();
    (server, id)
}

fn operations(json: Value) -> Patch {
    Patch::Json(serde_json::from_value(json).unwrap())
}

#[test]
fn a_refused_request_has_its_reason_and_code_and_changes_nothing() {
    let (mut server, id) = server();
    let strict = |verb: Verb| verb.with(Options { field_validation: FieldValidation::Strict, ..Options::default() });
    let stale = |verb: Verb| verb.with(Options { resource_version: Some(1), ..Options::default() });
    let cases: Vec<(Request, &str, u16)> = vec![
        (Verb::Create(Payload::Json(web())).into(), "AlreadyExists", 409),
        (Verb::Create(with(web(), json!({"apiVersion": "extensions/v1beta1"}))).into(), "NoMatch", 404),
        (Verb::Create(with(web(), json!({"kind": null}))).into(), "BadRequest", 400),
        (Verb::Create(with(web(), json!({"metadata": {"name": "Web"}}))).into(), "Invalid", 422),
        (strict(Verb::Update(id, with(web(), json!({"spec": {"replica": 1}})))), "BadRequest", 400),
        (Verb::Update(id, with(web(), json!({"metadata": {"resourceVersion": "1"}}))).into(), "Conflict", 409),
        (Verb::Update(id, with(web(), json!({"metadata": {"name": "other"}}))).into(), "BadRequest", 400),
        (Verb::Update(id, with(web(), json!({"spec": {"replicas": -1}}))).into(), "Invalid", 422),
        (Verb::Patch(id, Patch::Merge(json!({"metadata": {"resourceVersion": "1"}}))).into(), "Conflict", 409),
        (
            Verb::Patch(id, operations(json!([{"op": "test", "path": "/spec/replicas", "value": 9}]))).into(),
            "Invalid",
            422,
        ),
        (stale(Verb::Patch(id, Patch::Merge(json!({})))), "Conflict", 409),
        (stale(Verb::Delete(id, Deletion::default())), "Conflict", 409),
        (Verb::Delete(Id(9), Deletion::default()).into(), "NotFound", 404),
    ];
    for (place, (request, reason, code)) in cases.into_iter().enumerate() {
        let error = send(&mut server, request).err().unwrap_or_else(|| panic!("case {place} was accepted"));
        assert_eq!((error.reason(), error.code()), (reason, code), "case {place}: {error}");
    }
    assert_eq!(server.journal().len(), 2);
}

#[test]
fn each_type_of_patch_treats_a_list_in_its_own_way() {
    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "proxy", "image": "proxy:2"}]}}}});
    let replace = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "web:2"}]);
    for (patch, images) in [
        (Patch::Strategic(image.clone()), "web:1,proxy:2"),
        (Patch::Merge(image), "proxy:2"),
        (operations(replace), "web:2,proxy:1"),
    ] {
        let (mut server, id) = server();
        let object = send(&mut server, Verb::Patch(id, patch)).unwrap().object;
        assert_eq!((object.pod_spec().unwrap().images().as_str(), object.generation()), (images, 3));
    }
}

#[test]
fn an_update_writes_the_spec_or_the_status_and_never_both() {
    let both = json!({"metadata": {"resourceVersion": "2"}, "spec": {"replicas": 5}, "status": {"replicas": 7}});
    for (subresource, expected) in [(None, (5, 0, 3)), (Some(Subresource::Status), (2, 7, 2))] {
        let (mut server, id) = server();
        let request = Verb::Update(id, with(web(), both.clone())).with(Options { subresource, ..Options::default() });
        let object = send(&mut server, request).unwrap().object;
        let deployment = object.deployment().unwrap();
        assert_eq!((deployment.spec.replicas, deployment.status.replicas, object.generation()), expected);
    }
}

#[test]
fn an_unknown_field_is_dropped_with_a_warning() {
    let (mut server, id) = server();
    let response = send(&mut server, Verb::Patch(id, Patch::Merge(json!({"spec": {"replica": 1}})))).unwrap();
    assert_eq!(response.warnings, [r#"unknown field "spec.replica""#]);
    assert_eq!(server.journal().len(), 2);
}

#[test]
fn namesakes_in_two_groups_are_two_objects() {
    let (mut server, id) = server();
    let other = with(web(), json!({"apiVersion": "example.com/v1"}));
    let other = send(&mut server, Verb::Create(other)).unwrap().object.id;
    let found = |server: &ApiServer, kind: GroupKind| server.store().find(kind, "default", "web").map(|it| it.id);
    assert_eq!(found(&server, Kind::Deployment.into()), Some(id));
    assert_eq!(found(&server, GroupKind::of("extensions/v1beta1", "Deployment")), Some(id));
    assert_eq!(
        found(&server, server.registry().by_spelling("deployments.example.com").unwrap().group_kind()),
        Some(other)
    );
    send(&mut server, Verb::Delete(id, Deletion::default())).unwrap();
    assert_eq!(found(&server, Kind::Deployment.into()), None);
    assert_eq!(found(&server, GroupKind::of("example.com/v1", "Deployment")), Some(other));
}

#[test]
fn a_controllers_writes_leave_one_note_and_work_out_no_owners() {
    let mut server = ApiServer::new(0, Time::START);
    let options = Options { field_manager: "maker".into(), ..Options::default() };
    let mut object = send(&mut server, Verb::Create(Payload::Json(web())).with(options)).unwrap().object;
    for replicas in 1..100 {
        let mut next = (*object).clone();
        next.edit_deployment(|it| it.status.replicas = replicas);
        object = server.update(next, true, Cause::outside(Actor::Controller(0), why!(""))).unwrap();
    }
    let ownership = object.meta.managed_fields.get().unwrap();
    let before = ownership.note.as_ref().unwrap().before.as_ref().unwrap();
    assert_eq!(before.meta.resource_version, 1);
    assert!(ownership.entries.get().is_none() && before.meta.managed_fields.get().unwrap().entries.get().is_none());
    let managers: Vec<_> = server.managed_fields(&object).iter().map(|it| it.manager.name.as_str()).collect();
    assert_eq!(managers, ["kube-controller-manager", "maker"]);
}

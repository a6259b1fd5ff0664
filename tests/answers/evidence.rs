//! `diagnose` on each kind of evidence in a dump, beside a healthy look-alike.

use serde_json::{Value, json};

use crate::{
    answer::{Answer, ask, budget, claim, list, live, object, patched, says, web},
    program::rollsim,
};

const NONE: [&str; 0] = [];
const LONG_AGO: &str = "2025-01-01T00:01:00Z";
const JUST_NOW: &str = "2025-01-01T00:59:30Z";

/// Three healthy pods an hour after their start. `edit` gets the last of them, and returns more objects.
fn diagnose_with(container: Value, flags: &str, edit: impl FnOnce(&mut Value) -> Vec<Value>) -> Answer {
    let dump = live(&web("Deployment", json!({"replicas": 3}), json!({}), container), "get pods", "");
    let mut items = dump["items"].as_array().unwrap().clone();
    let more = edit(items.last_mut().unwrap());
    ask(&format!("diagnose - --now 2025-01-01T01:00:00Z {flags}"), &list(&[items, more].concat()))
}

fn beside(more: &[Value]) -> Answer {
    diagnose_with(json!({}), "", |_| more.to_vec())
}

fn old(version: &str, kind: &str, fields: Value) -> Value {
    patched(object(version, kind, "it", json!({"metadata": {"creationTimestamp": "2025-01-01T00:00:00Z"}})), fields)
}

fn event(about: &Value, kind: &str, reason: &str, message: &str, count: u32) -> Value {
    let about = json!({"kind": about["kind"], "name": about["metadata"]["name"]});
    let fields = json!({"involvedObject": about, "type": kind, "reason": reason, "message": message, "count": count, "lastTimestamp": JUST_NOW});
    object("v1", "Event", &reason.to_lowercase(), fields)
}

fn conditions(all: &[(&str, &str, &str)]) -> Value {
    let one = |&(name, status, since): &(&str, &str, &str)| json!({"type": name, "status": status, "reason": "Because", "lastTransitionTime": since});
    json!({"status": {"conditions": all.iter().map(one).collect::<Value>()}})
}

fn make_unready(pod: &mut Value, phase: &str, container: Value) {
    let status = json!({"phase": phase, "conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [patched(json!({"name": "web"}), container)]});
    json_patch::merge(&mut pod["status"], &status);
}

fn crashed(reason: &str) -> Value {
    let exit = json!({"exitCode": 137, "reason": reason, "finishedAt": JUST_NOW});
    json!({"name": "web", "restartCount": 2, "lastState": {"terminated": exit}, "state": {"waiting": {"reason": "CrashLoopBackOff"}}})
}

#[test]
fn nothing_is_wrong_only_as_far_as_the_dump_goes() {
    let dump = live(&web("Deployment", json!({"replicas": 2}), json!({}), json!({})), "get pods", "");
    let text = rollsim("diagnose -", &dump.to_string()).ok();
    assert!(text.contains("Nothing is wrong in what the dump holds: 1 deployment, 2 pods, 1 replicaset."), "{text}");
    assert!(text.contains("- events, which") && !text.contains("- pods, which"), "{text}");
}

#[test]
fn conditions_of_any_kind_are_read() {
    let codes = |status: Value| beside(&[old("example.org/v1", "Widget", status)]).codes();
    for bad in [
        conditions(&[("Ready", "False", LONG_AGO)]),
        conditions(&[("Degraded", "True", JUST_NOW)]),
        json!({"status": {"phase": "Degraded"}}),
    ] {
        assert_eq!(codes(bad), ["unhealthy"]);
    }
    let paused = patched(conditions(&[("Healthy", "False", LONG_AGO)]), json!({"status": {"phase": "Paused"}}));
    let idle =
        conditions(&[("Ready", "True", LONG_AGO), ("Active", "False", LONG_AGO), ("Degraded", "False", LONG_AGO)]);
    for well in [conditions(&[("Ready", "False", JUST_NOW)]), paused, idle] {
        assert_eq!(codes(well), NONE);
    }
}

#[test]
fn a_node_under_pressure_is_unhealthy() {
    let codes = |status| {
        beside(&[old(
            "v1",
            "Node",
            conditions(&[
                ("Ready", "True", LONG_AGO),
                ("EtcdIsVoter", "True", LONG_AGO),
                ("MemoryPressure", status, LONG_AGO),
            ]),
        )])
        .codes()
    };
    assert_eq!((codes("True"), codes("False")), (vec!["unhealthy".into()], vec![]));
}

#[test]
fn an_autoscaler_without_metrics_does_not_scale() {
    let spec = json!({"spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 9}});
    let codes = |status, since| {
        beside(&[old(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            patched(conditions(&[("ScalingActive", status, since)]), spec.clone()),
        )])
        .codes()
    };
    assert_eq!(codes("False", LONG_AGO), ["not-scaling"]);
    assert_eq!([codes("False", JUST_NOW), codes("True", LONG_AGO)], [NONE, NONE]);
}

#[test]
fn evictions_are_a_warning_while_they_are_recent() {
    let evicted = |created: &str| {
        let status =
            json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."});
        let spec = json!({"nodeName": "node-1", "containers": [{"name": "a", "image": "a"}]});
        beside(&[old("v1", "Pod", json!({"metadata": {"creationTimestamp": created}, "spec": spec, "status": status}))])
    };
    assert!(says(&evicted(LONG_AGO).finding("evicted")["why"], "low on resource: memory"));
    assert_eq!(
        (evicted(LONG_AGO).codes(), evicted("2024-12-01T00:00:00Z").notes()),
        (vec!["evicted".into()], vec!["evicted".into()])
    );
}

#[test]
fn a_finalizer_holds_any_kind() {
    let deleted = |time| {
        beside(&[old(
            "example.org/v1",
            "Bucket",
            json!({"metadata": {"deletionTimestamp": time, "finalizers": ["example.org/empty"]}}),
        )])
    };
    assert_eq!(deleted(LONG_AGO).tried("terminating", "finalizers")["works"], true);
    assert_eq!(deleted(JUST_NOW).codes(), NONE);
}

#[test]
fn a_claim_may_be_pending_for_a_good_reason() {
    let claim = old("v1", "PersistentVolumeClaim", json!({"spec": claim().0["spec"], "status": {"phase": "Pending"}}));
    let codes = |kind, reason| beside(&[claim.clone(), event(&claim, kind, reason, "no class", 9)]).codes();
    assert_eq!(
        (codes("Warning", "ProvisioningFailed"), codes("Normal", "WaitForFirstConsumer")),
        (vec!["pending-claim".into()], vec![])
    );
}

#[test]
fn a_claim_that_no_volume_fits_has_only_normal_events() {
    let claim = old("v1", "PersistentVolumeClaim", json!({"spec": claim().0["spec"], "status": {"phase": "Pending"}}));
    assert_eq!(beside(&[event(&claim, "Normal", "FailedBinding", "no volumes", 9), claim]).codes(), ["pending-claim"]);
}

#[test]
fn a_service_with_endpoints_has_them_although_the_dump_lacks_its_pods() {
    let service = old("v1", "Service", json!({"spec": {"selector": {"tier": "mail"}, "ports": [{"port": 80}]}}));
    let endpoints = old("v1", "Endpoints", json!({"subsets": [{"addresses": [{"ip": "10.0.0.9"}]}]}));
    assert_eq!(beside(&[service, endpoints]).codes(), NONE);
}

#[test]
fn a_budget_holds_a_cordoned_node() {
    let answer = |minimum: u32| {
        diagnose_with(json!({}), "", |pod| {
            pod["spec"]["nodeName"] = "it".into();
            let other = object("v1", "Node", "node-1", json!({}));
            vec![
                old("v1", "Node", json!({"spec": {"unschedulable": true}})),
                other,
                budget(json!({"minAvailable": minimum})),
            ]
        })
    };
    assert_eq!(answer(3).tried("blocked-drain", "--replicas=4")["works"], true);
    assert_eq!(answer(2).codes(), NONE);
}

#[test]
fn a_service_that_matches_no_dumped_pod_has_no_endpoints() {
    let codes = |selector: Value| {
        beside(&[old("v1", "Service", json!({"spec": {"selector": selector, "ports": [{"port": 80}]}}))]).codes()
    };
    assert_eq!((codes(json!({"tier": "mail"})), codes(json!({"app": "web"}))), (vec!["lost-requests".into()], vec![]));
}

#[test]
fn helms_secrets_tell_of_an_unfinished_release() {
    let revision = |number: u32, status: &str, created: &str| {
        let labels = json!({"owner": "helm", "name": "shop", "version": number.to_string(), "status": status});
        object(
            "v1",
            "Secret",
            &format!("shop.v{number}"),
            json!({"metadata": {"labels": labels, "creationTimestamp": created}}),
        )
    };
    let answer = |status, created, flags| {
        diagnose_with(json!({}), flags, |_| vec![revision(1, "superseded", LONG_AGO), revision(2, status, created)])
    };
    assert!(says(&answer("pending-upgrade", LONG_AGO, "").finding("helm-release")["why"], "helm rollback shop 1"));
    assert_eq!(
        [answer("pending-upgrade", JUST_NOW, "").codes(), answer("deployed", LONG_AGO, "").codes()],
        [NONE, NONE]
    );
    let history = answer("pending-upgrade", LONG_AGO, "--try 'helm history shop'");
    assert!(says(&history.json["rehearsal"]["commands"][0]["stdout"], "pending-upgrade"));
    let rollback = answer("pending-upgrade", LONG_AGO, "--try 'helm rollback shop 1'");
    assert!(says(&rollback.json["notes"], "the dump does not show what revision 1 of shop held"), "{}", rollback.json);
}

#[test]
fn an_event_names_the_probe_that_kills() {
    let probed = json!({"livenessProbe": {"tcpSocket": {"port": 80}}});
    let answer = |is_up: bool, has_event: bool| {
        diagnose_with(probed.clone(), "", |pod| {
            if is_up {
                pod["status"]["containerStatuses"] = json!([patched(
                    crashed("Error"),
                    json!({"ready": true, "state": {"waiting": null, "running": {}}})
                )]);
            } else {
                make_unready(pod, "Running", crashed("Error"));
            }
            let killing = event(pod, "Normal", "Killing", "Container web failed liveness probe, will be restarted", 2);
            has_event.then_some(killing).into_iter().collect()
        })
    };
    assert!(says(&answer(false, true).finding("stuck")["message"], "killed by its liveness probe"));
    assert!(says(&answer(false, false).finding("stuck")["why"], "look for a failed liveness probe"));
    assert_eq!((answer(true, true).codes(), answer(true, false).codes()), (vec!["restarting".into()], vec![]));
}

#[test]
fn a_missing_object_that_a_dump_names_is_missing_for_every_new_pod() {
    let reader =
        json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "level"}}}]});
    for message in ["configmap \"settings\" not found", "couldn't find key level in ConfigMap default/settings"] {
        let answer = diagnose_with(reader.clone(), "--try 'kubectl rollout restart deployment/web'", |pod| {
            make_unready(
                pod,
                "Pending",
                json!({"state": {"waiting": {"reason": "CreateContainerConfigError", "message": message}}}),
            );
            vec![]
        });
        let restart = answer.tried("stuck", "rollout restart");
        assert_eq!((&restart["works"], &restart["doubt"]), (&false.into(), &Value::Null), "{message}");
        assert_eq!(answer.tried("stuck", "configmap")["works"], true, "{message}");
    }
}

#[test]
fn a_change_that_might_mend_a_crash_is_never_marked_as_failing() {
    let dump = |crash: &str| {
        live(
            &web("Deployment", json!({}), json!({}), json!({"resources": {"limits": {"memory": "1Gi"}}})),
            "set image deploy/web web=web:2",
            &format!("[[image]]\nname = 'web:2'\n{crash}"),
        )
    };
    for (crash, command) in [
        ("needs_memory = '3Gi'", "set resources deploy/web --limits=memory=4Gi"),
        ("exits_in = '1s'\nexit_code = 1\nready_in = 'never'", "set env deploy/web A=b"),
    ] {
        let answer = ask(&format!("diagnose - --try 'kubectl {command}'"), &dump(crash).to_string());
        assert!(answer.tried("stuck", command)["doubt"].is_string(), "{:#}", answer.json["findings"]);
    }
}

#[test]
fn the_log_of_the_container_that_crashes_is_suggested() {
    let answer = diagnose_with(json!({}), "", |pod| {
        pod["spec"]["containers"] = json!([{"name": "proxy", "image": "proxy:1"}, {"name": "web", "image": "web:1"}]);
        make_unready(pod, "Running", crashed("Error"));
        pod["status"]["containerStatuses"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "proxy", "ready": true, "state": {"running": {}}}));
        vec![]
    });
    assert!(says(&answer.finding("stuck")["check"], "-c web --previous"));
}

#[test]
fn a_warning_event_that_nothing_else_explains_is_told() {
    let ingress = old("networking.k8s.io/v1", "Ingress", json!({}));
    let answer =
        |count| beside(&[ingress.clone(), event(&ingress, "Warning", "FailedBuildModel", "no certificate", count)]);
    assert_eq!((answer(40).codes(), answer(1).notes()), (vec!["warning-event".into()], vec!["warning-event".into()]));
    let over = diagnose_with(json!({}), "", |pod| {
        pod["status"]["conditions"] = json!([{"type": "Ready", "status": "True", "lastTransitionTime": JUST_NOW}]);
        vec![event(pod, "Warning", "Unhealthy", "Readiness probe failed", 9)]
    });
    assert_eq!(over.findings(), [Value::Null; 0]);
}

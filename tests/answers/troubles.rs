//! `diagnose` on what only a real kubelet, node or autoscaler reports, written into dumps of healthy runs.

use serde_json::{Value, json};

use crate::answer::{Answer, ask, list, live, says, web};

const LATER: &str = "--now 2025-01-01T00:10:00Z";

/// Three healthy pods, the last of them patched, and more objects made from it.
fn diagnose(kind: &str, patch: Value, more: impl Fn(&Value) -> Vec<Value>, flags: &str) -> Answer {
    let dump = live(&web(kind, json!({"replicas": 3}), json!({}), json!({})), "get pods", "");
    let mut items = dump["items"].as_array().unwrap().clone();
    let pod = items.last_mut().unwrap();
    json_patch::merge(pod, &patch);
    let more = more(pod);
    ask(&format!("diagnose - {flags}"), &list(&[items, more].concat()))
}

fn unready(phase: &str, containers: Value) -> Value {
    json!({"status": {"phase": phase, "conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": containers}})
}

fn waiting(name: &str, reason: &str, message: &str) -> Value {
    json!({"name": name, "ready": false, "state": {"waiting": {"reason": reason, "message": message}}})
}

fn with_pod(patch: Value, flags: &str) -> Answer {
    diagnose("Deployment", patch, |_| vec![], flags)
}

fn killed() -> Value {
    json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": "2025-01-01T00:00:50Z"}})
}

#[test]
fn what_has_gone_stops_a_replacement_although_other_pods_run() {
    for (reason, message) in
        [("ImagePullBackOff", "manifest unknown"), ("CreateContainerConfigError", "secret \"db\" not found")]
    {
        let answer = with_pod(unready("Pending", json!([waiting("web", reason, message)])), "");
        assert!(
            says(&answer.finding("stuck")["message"], "2 of 3 available")
                && answer.finding("stuck")["why"].as_array().unwrap().iter().any(|it| says(it, message))
        );
        assert_eq!(answer.tried("stuck", "delete pod")["works"], false, "{reason}");
    }
}

#[test]
fn a_fix_that_rests_on_the_application_is_in_doubt() {
    let mut crashing = waiting("web", "CrashLoopBackOff", "back-off");
    crashing["lastState"] = killed();
    let answer = with_pod(unready("Running", json!([crashing])), "");
    assert!(says(&answer.finding("stuck")["field"]["path"], "resources.limits.memory"));
    assert!(says(&answer.tried("stuck", "delete pod")["doubt"], "cannot tell"));
    let lacking = unready("Pending", json!([waiting("web", "CreateContainerConfigError", "no db")]));
    let answer = with_pod(lacking, "--try 'kubectl create configmap db'");
    assert!(says(&answer.tried("stuck", "create configmap")["doubt"], "if configmap/db was missing"));
}

#[test]
fn an_injected_sidecar_is_blamed_and_comes_back() {
    let mut patch = unready(
        "Pending",
        json!([{"name": "web", "ready": true, "state": {"running": {}}}, waiting("proxy", "ImagePullBackOff", "")]),
    );
    patch["spec"] = json!({"containers": [{"name": "web", "image": "web:1"}, {"name": "proxy", "image": "proxy:bad"}]});
    let answer = with_pod(patch, "");
    assert!(
        says(&answer.finding("stuck")["message"], "its image proxy:bad (")
            && answer.finding("stuck")["field"].is_null()
    );
    assert_eq!(answer.tried("stuck", "delete pod")["works"], false);
}

#[test]
fn an_init_container_between_two_back_offs_is_crashing() {
    let mut patch = unready("Pending", json!([waiting("web", "PodInitializing", "")]));
    patch["spec"] = json!({"initContainers": [{"name": "migrate", "image": "migrate:1"}]});
    patch["status"]["initContainerStatuses"] =
        json!([{"name": "migrate", "restartCount": 4, "state": {"terminated": {"exitCode": 1}}}]);
    assert_eq!(with_pod(patch, "").codes(), ["stuck:crash"]);
}

#[test]
fn a_ready_pod_that_keeps_restarting_is_pointed_out_while_that_is_recent() {
    let patch = json!({"status": {"containerStatuses": [{"name": "web", "ready": true, "restartCount": 9, "lastState": killed(), "state": {"running": {}}}]}});
    assert_eq!(with_pod(patch.clone(), "").codes(), ["restarting"]);
    assert_eq!(with_pod(patch, "--now 2025-01-02T00:00:00Z").codes(), [""; 0]);
}

#[test]
fn a_pod_that_is_promised_a_node_is_not_stuck() {
    let refusal = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes are available: 1 Insufficient cpu."});
    let patch = json!({"spec": {"nodeName": null}, "status": {"phase": "Pending", "conditions": [refusal], "containerStatuses": null}});
    let event = |pod: &Value| {
        let about = json!({"kind": "Pod", "name": pod["metadata"]["name"]});
        vec![
            json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "type": "Normal", "reason": "TriggeredScaleUp", "message": "1->2", "involvedObject": about}),
        ]
    };
    assert_eq!(with_pod(patch.clone(), "").codes(), ["stuck:capacity"]);
    let promised = diagnose("Deployment", patch, event, "");
    assert_eq!((promised.codes(), promised.notes()), (vec![], vec!["progressing".into()]));
}

#[test]
fn a_pod_that_stays_terminating_holds_a_stateful_set_up() {
    let deleted = |more: Value| {
        let mut patch =
            json!({"metadata": {"deletionTimestamp": "2025-01-01T00:01:00Z", "deletionGracePeriodSeconds": 30}});
        json_patch::merge(&mut patch, &more);
        patch
    };
    let (held, elsewhere) =
        (deleted(json!({"metadata": {"finalizers": ["a/b"]}})), deleted(json!({"spec": {"nodeName": "far"}})));
    assert_eq!(diagnose("StatefulSet", held.clone(), |_| vec![], "").code, 0);
    assert_eq!(diagnose("StatefulSet", held, |_| vec![], LATER).tried("stuck", "finalizers")["works"], true);
    let unseen = diagnose("StatefulSet", elsewhere.clone(), |_| vec![], LATER);
    assert_eq!(
        (&unseen.finding("stuck")["certainty"], &unseen.tried("stuck", "--force")["works"]),
        (&"likely".into(), &true.into())
    );
    let down =
        json!({"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": "2025-01-01T00:00:10Z"}]});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "far"}, "status": down});
    let seen = diagnose("StatefulSet", elsewhere, |_| vec![node.clone()], LATER);
    assert_eq!((seen.codes()[0].as_str(), &seen.finding("stuck")["certainty"]), ("node-down", &"proven".into()));
}

#[test]
fn a_stateful_set_is_undone_although_its_revisions_were_not_dumped() {
    let set = web("StatefulSet", json!({"replicas": 3}), json!({}), json!({}));
    let dump = live(&set, "set image sts/web web=web:2", "[[image]]\nname = 'web:2'\nstuck = 'ImagePullBackOff'");
    let answer = ask("diagnose -", &dump.to_string());
    assert_eq!(
        [&answer.tried("stuck", "undo")["works"], &answer.tried("stuck", "&& kubectl delete")["works"]],
        [false, true]
    );
    assert_eq!(answer.json["tree"].to_string().matches("the current version").count(), 1);
}

#[test]
fn a_failed_run_of_a_cron_job_is_history_once_a_later_one_has_succeeded() {
    let job = |name: &str, day: u32, end: &str| {
        let owner =
            json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": "backup", "uid": "c", "controller": true});
        let meta =
            json!({"name": name, "creationTimestamp": format!("2025-01-0{day}T00:00:00Z"), "ownerReferences": [owner]});
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
        let status = json!({"conditions": [{"type": end, "status": "True"}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": {"template": {"spec": pod}}, "status": status})
    };
    let code =
        |days: [u32; 2]| ask("diagnose -", &list(&[job("a", days[0], "Failed"), job("b", days[1], "Complete")])).code;
    assert_eq!([code([1, 2]), code([2, 1])], [0, 1]);
}

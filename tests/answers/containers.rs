//! Containers that cannot start or stay up, and the fixes that are tried for them.

use serde_json::{Value, json};

use crate::answer::{Answer, ask, list, says, web};

/// Applies the objects at 0s. `image` holds the keys of every image.
fn run(objects: &[Value], image: &str, more: &str) -> Answer {
    let scenario = format!(
        "{more}\n[[image]]\nname = '*'\n{image}\n[[step]]\nrun = 'kubectl apply -f web.json'\n[files]\n'web.json' = '''{}'''",
        list(objects)
    );
    ask("simulate -", &scenario)
}

fn deployment(pod: Value, container: Value) -> Value {
    web("Deployment", json!({}), pod, container)
}

fn secret(name: &str, key: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: "x"}})
}

fn reading(name: &str, key: &str) -> Value {
    deployment(json!({}), json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}]}))
}

const COMPLETE: &str = "[cluster]\ncomplete = true";

#[test]
fn a_startup_probe_saves_a_slow_starter() {
    let probe = json!({"httpGet": {"port": 80}});
    let web = deployment(json!({}), json!({"livenessProbe": probe, "readinessProbe": probe}));
    let answer = run(&[web], "listens_in = '50s'", "");
    assert!(says(answer.finding("stuck"), "liveness"));
    assert_eq!(answer.tried("stuck", "startupProbe")["works"], true);
}

#[test]
fn a_higher_limit_ends_oom_kills() {
    let web = deployment(json!({}), json!({"resources": {"limits": {"memory": "64Mi"}}}));
    let answer = run(&[web], "needs_memory = '100Mi'", "");
    assert_eq!(answer.tried("stuck", "memory")["works"], true);
}

#[test]
fn a_secret_is_assumed_unless_the_input_speaks_against_it() {
    let assumed = run(&[reading("db", "password")], "", "");
    assert!(assumed.codes().is_empty() && says(&assumed.json["assumptions"], "secret/db"));
    assert_eq!(run(&[reading("db-secret", "a"), secret("db-secrets", "a")], "", "").codes(), ["assumed-object"]);
    for missing in [
        run(&[reading("db", "password")], "", COMPLETE),
        run(&[reading("db", "password"), secret("db", "pass")], "", ""),
    ] {
        assert_eq!(missing.workload()["outcome"], "stuck");
        assert!(says(&missing.finding("stuck")["tried"], r#""works":true"#), "{:#}", missing.json);
    }
}

#[test]
fn a_complete_cluster_lacks_the_service_account_and_sets_no_gate() {
    for (pod, cause) in [
        (json!({"serviceAccountName": "robot"}), "robot"),
        (json!({"readinessGates": [{"conditionType": "example.com/healthy"}]}), "example.com/healthy"),
    ] {
        let web = [deployment(pod, json!({}))];
        assert_eq!(run(&web, "", "").workload()["outcome"], "complete");
        assert!(says(run(&web, "", COMPLETE).finding("stuck"), cause));
    }
}

#[test]
fn a_pods_own_requests_count_on_its_node() {
    let web = deployment(json!({"resources": {"requests": {"cpu": "3"}}}), json!({}));
    assert_eq!(run(&[web], "", "[[node]]\nname = 'small'\ncpu = 2").codes(), ["stuck:capacity"]);
}

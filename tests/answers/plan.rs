//! `rollsim plan`.

use serde_json::{Value, json};

use crate::{
    answer::{Answer, apart, ask, claim, deployment, list, live, says, web, write},
    program::rollsim,
};

fn plan(flags: &str, items: &[Value]) -> Answer {
    ask(&format!("plan - {flags}"), &list(items))
}

fn recreated() -> Value {
    deployment(json!({"replicas": 2, "strategy": {"type": "Recreate"}}), json!({}))
}

#[test]
fn the_figures_of_a_rolling_update() {
    let probe = json!({"tcpSocket": {"port": 80}, "periodSeconds": 1});
    let requests = json!({"resources": {"requests": {"cpu": "250m", "memory": "100Mi"}}, "readinessProbe": probe});
    let strategy = json!({"replicas": 4, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    let answer =
        plan("--starts-in 3s --ready-in 7s --stops-in 5s", &[web("Deployment", strategy, json!({}), requests)]);
    let expected = json!({
        "outcome": "complete", "minAvailable": 4, "maxPods": 5, "maxPodsWithTerminating": 6, "downtimeSeconds": 0,
        "durationSeconds": 40, "extraCpuMillicores": 500, "extraMemoryBytes": 200 << 20,
        "ifNeverReady": {"outcome": "stuck", "available": 4, "pods": 5, "newPods": 1},
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&answer.workload()[key], value, "{key}"));
    assert_eq!((answer.codes(), answer.code), (vec![], 0));
}

#[test]
fn pods_that_keep_apart_need_a_spare_node() {
    let items = [deployment(json!({"replicas": 3}), apart())];
    let (roomy, tight) = (plan("", &items), plan("--nodes 3", &items));
    assert_eq!((roomy.code, &roomy.json["nodesNeeded"]), (0, &4.into()));
    assert_eq!((tight.code, tight.codes()), (1, vec!["stuck:anti-affinity".into()]));
    assert_eq!(tight.tried("stuck", "maxSurge: 0")["works"], true);
    let line = list(&items).lines().position(|it| it.contains("podAntiAffinity")).unwrap() + 1;
    assert_eq!(tight.finding("stuck")["field"]["line"], line);
}

#[test]
fn the_worse_placement_is_reported() {
    let (claim, pod) = claim();
    let items = [claim, deployment(json!({}), pod)];
    assert_eq!(plan("--nodes 1", &items).code, 0);
    let answer = plan("", &items);
    assert_eq!(
        (answer.codes(), &answer.finding("stuck")["certainty"]),
        (vec!["stuck:volume".into()], &"likely".into())
    );
}

#[test]
fn node_objects_limit_what_fits() {
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "small"}, "status": {"allocatable": {"cpu": "1", "memory": "1Gi", "pods": "10"}}});
    let hungry = web("Deployment", json!({}), json!({}), json!({"resources": {"requests": {"cpu": "600m"}}}));
    assert_eq!(plan("", &[node, hungry]).codes(), ["stuck:capacity"]);
}

#[test]
fn the_gate_follows_severity_and_allowed_codes() {
    let code = |flags| plan(flags, &[recreated()]).code;
    assert_eq!([code(""), code("--fail-on warning"), code("--fail-on warning --allow downtime")], [0, 1, 0]);
    assert_eq!(plan("--set strategy=RollingUpdate --fail-on warning", &[recreated()]).code, 0);
}

#[test]
fn a_count_that_was_set_by_hand_is_reset_by_each_way_of_writing() {
    let file = deployment(json!({"replicas": 2}), json!({}));
    write("plan-live.yaml", live(&file, "scale deploy/web --replicas=5", "").to_string());
    for how in ["apply", "replace"] {
        let answer = plan(&format!("--from plan-live.yaml --on {how}"), std::slice::from_ref(&file));
        assert!(says(&answer.finding("replicas-reset")["message"], "from 5 replicas to 2"), "{how}");
    }
}

#[test]
fn dropping_replicas_from_the_file_falls_back_to_one() {
    write("plan-old.json", deployment(json!({"replicas": 4}), json!({})).to_string());
    for how in ["apply", "replace", "helm"] {
        let answer = plan(&format!("--from plan-old.json --on {how}"), &[deployment(json!({}), json!({}))]);
        assert!(says(&answer.finding("replicas-reset")["message"], "from 4 replicas to 1"), "{how}");
    }
    assert_eq!(plan("--from plan-old.json", &[deployment(json!({"replicas": 6}), json!({}))]).codes(), [""; 0]);
}

#[test]
fn replicas_that_are_also_an_autoscalers_get_a_warning() {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": {"scaleTargetRef": target, "maxReplicas": 9}});
    assert_eq!(
        plan("", &[autoscaler.clone(), deployment(json!({"replicas": 2}), json!({}))]).codes(),
        ["replicas-reset"]
    );
    assert_eq!(plan("", &[autoscaler, deployment(json!({}), json!({}))]).codes(), [""; 0]);
}

#[test]
fn a_change_that_the_server_refuses_is_an_error() {
    let mut moved = deployment(json!({}), json!({}));
    write("plan-before.json", moved.to_string());
    moved["spec"]["selector"]["matchLabels"]["tier"] = "a".into();
    moved["spec"]["template"]["metadata"]["labels"]["tier"] = "a".into();
    let answer = plan("--from plan-before.json", &[moved]);
    assert!(answer.code == 1 && says(&answer.finding("refused")["why"], "field is immutable"), "{:#}", answer.json);
    assert_eq!(answer.json["workloads"], json!([]));
}

#[test]
fn memory_in_thousandths_of_a_byte_is_a_warning_and_a_fraction_of_a_gibibyte_is_a_note() {
    for (memory, severity) in [("512m", "warning"), ("1.1Gi", "note")] {
        let mut web = deployment(json!({}), json!({}));
        web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": memory}});
        let answer = plan("", &[web]);
        let warnings = answer.json["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "server-warning");
        assert_eq!(warnings.map(|it| &it["severity"]).collect::<Vec<_>>(), [severity]);
    }
}

#[test]
fn an_openshift_template_is_processed_with_its_parameters() {
    let config = web("DeploymentConfig", json!({"replicas": "${{COUNT}}"}), json!({}), json!({}));
    let template = [
        json!({"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "t"}, "objects": [config], "parameters": [{"name": "COUNT", "value": "2"}]}),
    ];
    assert_eq!(
        [&plan("", &template).workload()["replicas"], &plan("--param COUNT=8", &template).workload()["replicas"]],
        [2, 8]
    );
}

#[test]
fn what_is_not_simulated_is_said() {
    let custom = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "canary"}});
    let answer = plan("", &[custom, recreated()]);
    assert!(says(&answer.finding("not-simulated")["message"], "Rollout"));
}

#[test]
fn markdown_keeps_a_users_text_as_text() {
    let custom = json!({"apiVersion": "example.org/v1", "kind": "Widget", "metadata": {"name": "<img>@all|"}});
    let page = rollsim("plan - -o markdown", &list(&[custom, recreated()])).stdout;
    assert!(page.contains("| deployment/web | complete | 0 |") && page.contains(r"\<img\>"), "{page}");
    assert!(!page.contains("@all") && !page.contains(" <img"), "{page}");
}

#[test]
fn manifests_without_a_namespace_go_where_their_namesakes_are() {
    let mut running = deployment(json!({"replicas": 2}), json!({}));
    let file = [running.clone()];
    running["metadata"]["namespace"] = "shop".into();
    write("plan-shop.json", live(&running, "get pods", "").to_string());
    let homes = |flags| {
        plan(flags, &file).json["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["namespace"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(homes("--from plan-shop.json"), ["shop"]);
    assert_eq!(homes("--from plan-shop.json -n test"), ["shop", "test"]);
}

#[test]
fn a_slow_start_misses_the_deadline_or_is_killed_by_a_probe() {
    let probed = |kind: &str| [web("Deployment", json!({}), json!({}), json!({kind: {"tcpSocket": {"port": 80}}}))];
    let slow = plan("--ready-in 700s", &probed("readinessProbe"));
    assert_eq!(slow.codes(), ["deadline"]);
    assert_eq!(slow.tried("deadline", "progressDeadlineSeconds: 1200")["works"], true);
    assert!(plan("--ready-in 20s", &probed("livenessProbe")).codes().is_empty());
    assert_eq!(plan("--ready-in 700s", &probed("livenessProbe")).codes(), ["downtime", "stuck:crash"]);
}

#[test]
fn every_workload_of_a_large_plan_gets_its_advice() {
    let one = |number| serde_json::from_str(&recreated().to_string().replace("web", &format!("web-{number}"))).unwrap();
    let answer = plan("", &(0..20).map(one).collect::<Vec<_>>());
    assert_eq!(answer.findings().iter().filter(|it| it["tried"][0]["works"] == true).count(), 20);
}

//! Probes, init containers, preStop hooks and back-off, to the second. `tests/kubelet` holds them to a real kubelet.

use serde_json::Value;

use crate::run::{Run, image, run, step};

/// Applies one pod at 0s. `pod` and `container` are further fields, each followed by a comma.
fn run_pod(scenario: &str, pod: &str, container: &str) -> Run {
    let spec = format!("{{{pod} containers: [{{{container} name: web, image: \"web:1\"}}]}}");
    let file =
        format!("[files]\n'pod.yaml' = '{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {spec}}}'\n");
    let (top, tables) = scenario.split_at(scenario.find("[[").unwrap_or(scenario.len()));
    run(&format!("{top}\n{}{tables}\n{file}", step(0, "kubectl apply -f pod.yaml")), &[])
}

/// What the pod's first unfinished container does, second by second.
fn life(run: &Run) -> Vec<String> {
    run.states("Pod", "web", |pod| {
        let list = |key: &str| pod["status"][key].as_array().into_iter().flatten();
        let is_done = |it: &&Value| it["state"]["terminated"]["exitCode"] == 0 || it["name"] == "sidecar";
        let Some(it) = list("initContainerStatuses").find(|it| !is_done(it)).or(list("containerStatuses").next())
        else {
            return "new".into();
        };
        let (state, detail) = it["state"].as_object().unwrap().iter().next().unwrap();
        let state = if it["ready"] == true { "ready" } else { detail["reason"].as_str().unwrap_or(state) };
        format!("{} {state}", it["name"].as_str().unwrap())
    })
}

fn ready_at(probes: &str) -> i64 {
    let probes = probes.replace("Probe: {", "Probe: {tcpSocket: {port: 80}, ");
    run_pod("", "", &probes).ready("web:1")[0]
}

#[test]
fn an_initial_delay_only_skips_ticks() {
    const STARTED: i64 = 2;
    assert_eq!(ready_at(""), STARTED);
    assert_eq!(ready_at("readinessProbe: {},"), STARTED + 1);
    assert_eq!(ready_at("readinessProbe: {initialDelaySeconds: 5},"), STARTED + 11);
    assert_eq!(ready_at("readinessProbe: {initialDelaySeconds: 5, periodSeconds: 2},"), STARTED + 5);
    assert_eq!(ready_at("readinessProbe: {periodSeconds: 5, successThreshold: 3},"), STARTED + 11);
}

#[test]
fn readiness_waits_for_the_startup_probe() {
    assert_eq!(ready_at("startupProbe: {initialDelaySeconds: 20, periodSeconds: 5},"), 25);
    assert_eq!(ready_at("startupProbe: {initialDelaySeconds: 20, periodSeconds: 5}, readinessProbe: {},"), 25);
}

#[test]
fn init_containers_run_one_by_one() {
    let images = image("a", "exits_in = '3s'") + &image("b", "exits_in = '4s'");
    let run = run_pod(&images, "initContainers: [{name: a, image: a}, {name: b, image: b}],", "");
    assert_eq!(life(&run), ["0 new", "0 a PodInitializing", "2 a running", "5 b running", "9 web ready"]);
}

#[test]
fn a_sidecar_is_not_waited_for_to_exit() {
    let sidecar = "initContainers: [{name: sidecar, image: a, restartPolicy: Always}],";
    let run = run_pod(&image("a", "ready_in = '5s'"), sidecar, "");
    let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
    let states = run.states("Pod", "web", |pod| {
        pod["status"]["conditions"].as_array().into_iter().flatten().any(is_ready).to_string()
    });
    assert_eq!((run.ready("web:1"), states), (vec![2], vec!["0 false".into(), "7 true".into()]));
}

#[test]
fn a_failing_init_container_keeps_the_pod_pending() {
    let inits = "initContainers: [{name: a, image: a}, {name: b, image: b}],";
    let run = run_pod(&format!("until = '60s'\n{}", image("b", "exit_code = 1")), inits, "");
    assert_eq!(life(&run).last().unwrap(), "51 b CrashLoopBackOff");
    assert_eq!(run.states("Pod", "web", |pod| pod["status"]["phase"].to_string()), ["0 \"Pending\""]);
}

#[test]
fn a_failing_init_container_fails_a_pod_that_never_restarts() {
    let pod = "restartPolicy: Never, initContainers: [{name: a, image: a}],";
    let run = run_pod(&image("a", "exits_in = '3s'\nexit_code = 1"), pod, "");
    assert_eq!(run.states("Pod", "web", |pod| pod["status"]["phase"].to_string()), ["0 \"Pending\"", "5 \"Failed\""]);
}

fn gone_at(pod: &str, container: &str, delete: &str) -> i64 {
    run_pod(&step(10, delete), pod, container).changes("Pod", "DELETED")[0].0
}

#[test]
fn a_pre_stop_sleep_delays_sigterm_up_to_the_grace_period() {
    let (sleep, delete) = ("lifecycle: {preStop: {sleep: {seconds: 15}}},", "kubectl delete pod web");
    assert_eq!(gone_at("", "", delete), 11);
    assert_eq!(gone_at("", sleep, delete), 26);
    assert_eq!(gone_at("", "lifecycle: {preStop: {exec: {command: [sh, -c, sleep 7]}}},", delete), 18);
    assert_eq!(gone_at("", sleep, "kubectl delete pod web --grace-period=5"), 16);
    assert_eq!(gone_at("", sleep, "kubectl delete pod web --grace-period=0 --force"), 10);
}

#[test]
fn a_pod_that_is_killed_at_the_end_of_its_grace_has_failed() {
    let run = run_pod(&(step(10, "kubectl delete pod web") + &image("web:1", "stops_in = 'never'")), "", "");
    assert_eq!(life(&run)[3..], ["40 web Error", "40 gone"]);
}

#[test]
fn restarts_come_at_the_first_sync_after_a_back_off_of_up_to_five_minutes() {
    let run = run_pod(&format!("until = '1000s'\n{}", image("web:1", "stuck = 'CrashLoopBackOff'")), "", "");
    let restarts = run.series("Pod", "/status/containerStatuses/0/restartCount");
    let waits: Vec<i64> = restarts[1..].windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    assert_eq!((restarts[1], waits), ((3, 1), vec![12, 24, 48, 84, 168, 300, 300]));
    assert_eq!(run.states("Pod", "web", |pod| pod["status"]["phase"].to_string()).last().unwrap(), "2 \"Running\"");
}

#[test]
fn a_long_run_resets_the_back_off() {
    let starts = |runs: &str| {
        let run = run_pod(&format!("until = '2200s'\n{}", image("web:1", &format!("exits_in = '{runs}'"))), "", "");
        run.times("Started")[..4].to_vec()
    };
    assert_eq!(starts("100s"), [2, 103, 215, 339]);
    assert_eq!(starts("700s"), [2, 703, 1404, 2105]);
}

#[test]
fn pulls_back_off_and_restart_nothing() {
    let run = run_pod(&format!("until = '1000s'\n{}", image("web:1", "stuck = 'ImagePullBackOff'")), "", "");
    assert_eq!(run.times("Pulling"), [2, 14, 38, 86, 170, 338, 638, 938]);
    assert_eq!(life(&run).last().unwrap(), "2 web ImagePullBackOff");
    assert_eq!(run.series("Pod", "/status/containerStatuses/0/restartCount"), [(0, 0)]);
}

#[test]
fn a_pod_that_turns_unready_is_not_restarted() {
    let run = run_pod(&image("web:1", "ready_for = '20s'"), "", "");
    assert_eq!(life(&run)[2..], ["2 web ready", "22 web running"]);
}

#[test]
fn only_a_new_image_restarts_a_pod() {
    let tolerate = step(10, r#"kubectl patch pod web -p "{\"spec\":{\"activeDeadlineSeconds\":900}}""#);
    let run = run_pod(&format!("until = '60s'\n{tolerate}{}", step(20, "kubectl set image pod/web web=web:2")), "", "");
    assert_eq!(run.series("Pod", "/status/containerStatuses/0/restartCount"), [(0, 0), (23, 1)]);
}

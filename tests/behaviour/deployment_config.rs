//! A DeploymentConfig's hooks and image triggers, and the ways in which its rollouts end early.

use crate::run::{Run, image, run, step};

const UPDATE: &str = "oc set image dc/web web=web:2";
const ON_IMAGE: &str = "triggers: [{type: ImageChange, imageChangeParams: \
    {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: 'web:latest'}}}],";
const STREAM: &str = "{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: web}, \
    spec: {tags: [{name: latest, from: {kind: DockerImage, name: 'web:1'}}]}}";

/// A DeploymentConfig of two replicas. `spec` is further fields, each followed by a comma.
fn config(spec: &str) -> String {
    format!(
        "{{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {{name: web}}, spec: {{{spec} replicas: 2, \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: 'web:1'}}]}}}}}}}}"
    )
}

/// Updates a DeploymentConfig that has gained hooks, so that they have not run for its first version.
fn roll_with_hooks(strategy: &str, stages: &[&str], policy: &str, images: &str) -> Run {
    let hook =
        |stage| format!(r#""{stage}": {{"failurePolicy": "{policy}", "execNewPod": {{"command": ["migrate"]}}}}"#);
    let hooks = stages.iter().map(hook).collect::<Vec<_>>().join(", ");
    let patch = format!(r#"{{"spec": {{"strategy": {{"{}Params": {{{hooks}}}}}}}}}"#, strategy.to_lowercase());
    let steps = step(1, &format!("oc patch dc/web -p {patch:?}")) + &step(10, UPDATE);
    run(&format!("until = '200s'\n{images}{steps}"), &[&config(&format!("strategy: {{type: {strategy}}},"))])
}

fn phases(run: &Run, rc: &str) -> Vec<String> {
    let phase = |rc: &serde_json::Value| rc["metadata"]["annotations"]["openshift.io/deployment.phase"].clone();
    run.states("ReplicationController", rc, |rc| phase(rc).as_str().unwrap().into())
}

fn sizes(run: &Run, rc: &str) -> Vec<String> {
    run.states("ReplicationController", rc, |rc| rc["spec"]["replicas"].to_string())
}

fn hook_pods(run: &Run) -> Vec<(i64, &str)> {
    run.changes("Pod", "ADDED").into_iter().filter(|(_, name)| name.contains("-hook-")).collect()
}

fn last_image(run: &Run, rc: &str) -> String {
    let image = |rc: &serde_json::Value| rc["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    run.states("ReplicationController", rc, |rc| image(rc).as_str().unwrap().into()).concat()
}

#[test]
fn recreate_runs_its_three_hooks_around_the_scalings() {
    let run = roll_with_hooks("Recreate", &["pre", "mid", "post"], "Abort", &image("hook-pre", "exits_in = '20s'"));
    assert_eq!(hook_pods(&run), [(12, "web-2-hook-pre"), (35, "web-2-hook-mid"), (41, "web-2-hook-post")]);
    assert_eq!(sizes(&run, "web-1"), ["0 2", "34 0"]);
    assert_eq!(sizes(&run, "web-2"), ["10 0", "38 1", "40 2"]);
    assert_eq!(phases(&run, "web-2").last().unwrap(), "44 Complete");
    assert_eq!(run.events("Completed")[0].1, "The pre-hook for rc default/web-2 completed successfully");
}

#[test]
fn a_failed_pre_hook_aborts_before_anything_is_scaled() {
    let run = roll_with_hooks("Rolling", &["pre"], "Abort", &image("hook-pre", "exit_code = 1"));
    assert_eq!(phases(&run, "web-2").last().unwrap(), "15 Failed");
    assert_eq!([sizes(&run, "web-1"), sizes(&run, "web-2")], [["0 2"], ["10 0"]]);
}

#[test]
fn a_failed_post_hook_brings_the_old_version_back() {
    let run = roll_with_hooks("Rolling", &["post"], "Abort", &image("hook-post", "exit_code = 1"));
    let failed = run.times("Failed")[0];
    assert!(sizes(&run, "web-1").iter().any(|size| size.ends_with(" 0")));
    assert_eq!(*sizes(&run, "web-1").last().unwrap(), format!("{failed} 2"));
    assert_eq!(*sizes(&run, "web-2").last().unwrap(), format!("{failed} 0"));
}

#[test]
fn an_ignored_hook_failure_lets_the_rollout_go_on() {
    let run = roll_with_hooks("Rolling", &["pre"], "Ignore", &image("hook-pre", "exit_code = 1"));
    assert!(run.events("Failed")[0].1.ends_with("(ignore), rollout of default/web-2 will continue"));
    assert!(phases(&run, "web-2").last().unwrap().ends_with("Complete"));
}

#[test]
fn a_retried_hook_restarts_in_its_pod_and_holds_the_rollout() {
    let run = roll_with_hooks("Rolling", &["pre"], "Retry", &image("hook-pre", "exit_code = 1"));
    let restarts =
        run.states("Pod", "web-2-hook", |pod| pod["status"]["containerStatuses"][0]["restartCount"].to_string());
    assert_eq!((hook_pods(&run).len(), restarts.last().unwrap().as_str()), (1, "188 5"));
    assert_eq!(phases(&run, "web-2").last().unwrap(), "12 Running");
}

#[test]
fn a_push_to_the_stream_starts_a_version() {
    let run = run(&step(10, "oc tag --source=docker web:2 web:latest"), &[STREAM, &config(ON_IMAGE)]);
    assert_eq!(last_image(&run, "web-2"), "10 web:2");
    assert_eq!(
        run.states("DeploymentConfig", "web", |it| it["status"]["details"]["message"].to_string())[1],
        "10 \"image change\""
    );
    assert!(run.lines("Pod").filter(|(time, _)| *time >= 10).all(|(_, line)| line["cause"]["step"] == 1));
}

#[test]
fn an_automatic_trigger_overwrites_an_image_set_by_hand() {
    let run = run(&step(10, UPDATE), &[STREAM, &config(ON_IMAGE)]);
    let images = run
        .states("DeploymentConfig", "web", |it| it["spec"]["template"]["spec"]["containers"][0]["image"].to_string());
    assert_eq!(images, ["0 \"web:1\"", "10 \"web:2\"", "10 \"web:1\""]);
    assert!(run.ready("web:2").is_empty());
}

#[test]
fn undo_switches_image_triggers_off() {
    let push = |at, image| step(at, &format!("oc tag --source=docker {image} web:latest"));
    let steps = push(10, "web:2") + &step(60, "oc rollout undo dc/web") + &push(120, "web:3");
    let run = run(&steps, &[STREAM, &config(ON_IMAGE)]);
    assert_eq!([last_image(&run, "web-3"), last_image(&run, "web-4")], ["60 web:1", ""]);
}

fn stuck_rollout(spec: &str, then: &str) -> Run {
    run(&(image("web:2", "ready_in = 'never'") + &step(10, UPDATE) + then), &[&config(spec)])
}

#[test]
fn cancel_fails_the_rollout_once_its_deployer_has_stopped() {
    let run = stuck_rollout("", &step(30, "oc rollout cancel dc/web"));
    assert_eq!(phases(&run, "web-2").last().unwrap(), "31 Failed");
    assert_eq!(sizes(&run, "web-2"), ["10 0", "12 1", "31 0"]);
    assert_eq!(run.events("RolloutCancelled"), [(31, "Rollout for \"default/web-2\" cancelled")]);
}

#[test]
fn a_newer_version_cancels_the_one_that_runs() {
    let run = stuck_rollout("", &step(30, "oc set image dc/web web=web:3"));
    assert_eq!(run.events("DeploymentCancelled"), [(30, "Cancelled deployment \"web-2\" superceded by version 3")]);
    assert_eq!(phases(&run, "web-3")[0], "31 New");
    // Nothing sizes the RCs in between: the next deployer empties the cancelled one.
    assert_eq!(sizes(&run, "web-2"), ["10 0", "12 1", "33 0"]);
    assert_eq!(run.ready("web:3").len(), 2);
}

#[test]
fn retry_runs_the_same_version_again_until_it_times_out() {
    let steps = step(15, "oc rollout cancel dc/web") + &step(20, "oc rollout retry dc/web");
    let run = stuck_rollout("strategy: {rollingParams: {timeoutSeconds: 20}},", &steps);
    assert_eq!(phases(&run, "web-2")[3..], ["16 Failed", "20 New", "20 Pending", "22 Running", "44 Failed"]);
    assert_eq!(run.series("DeploymentConfig", "/status/latestVersion"), [(0, 1), (10, 2)]);
}

/// The time allowed for making a deployer pod counts from the creation of the RC, and a retry does not renew it.
#[test]
fn a_retry_after_the_timeout_fails_at_once() {
    let run = stuck_rollout("strategy: {rollingParams: {timeoutSeconds: 20}},", &step(100, "oc rollout retry dc/web"));
    assert_eq!(phases(&run, "web-2")[3..], ["34 Failed", "100 New", "100 Failed"]);
}

#[test]
fn a_recreate_that_times_out_falls_back() {
    let run = stuck_rollout("strategy: {type: Recreate, recreateParams: {timeoutSeconds: 20}},", "");
    assert_eq!([sizes(&run, "web-1"), sizes(&run, "web-2")], [["0 2", "12 0", "34 2"], ["10 0", "13 1", "34 0"]]);
}

#[test]
fn a_deployer_pod_that_is_refused_fails_the_rollout_at_the_resync() {
    let quota = step(1, "oc create quota pods --hard=pods=2");
    let run = run(&(quota + &step(10, UPDATE)), &[&config("strategy: {rollingParams: {timeoutSeconds: 300}},")]);
    assert_eq!(run.times("RolloutTimeout").len(), 1);
    assert!(run.times("RolloutTimeout")[0] > 600);
    assert_eq!(sizes(&run, "web-1"), ["0 2"]);
}

#[test]
fn a_deployer_pod_that_vanishes_fails_the_rollout() {
    let run = stuck_rollout("", &step(30, "oc delete pod web-2-deploy --grace-period=0 --force"));
    assert_eq!(run.events("Failed"), [(30, "Deployer pod \"web-2-deploy\" has gone missing")]);
}

#[test]
fn history_is_pruned_with_its_deployer_pods() {
    let steps = step(10, UPDATE) + &step(60, "oc rollout latest dc/web");
    let run = run(&steps, &[&config("revisionHistoryLimit: 1,")]);
    let pruned = run.changes("ReplicationController", "DELETED");
    assert_eq!(pruned.iter().map(|(_, name)| *name).collect::<Vec<_>>(), ["web-1"]);
    assert!(run.changes("Pod", "DELETED").contains(&(pruned[0].0, "web-1-deploy")));
}

#[test]
fn a_hook_pod_gets_the_volumes_that_it_names_and_no_toleration() {
    let hook =
        "strategy: {rollingParams: {pre: {failurePolicy: Abort, execNewPod: {command: [migrate], volumes: [a]}}}},";
    let pod = "spec: {tolerations: [{operator: Exists}], volumes: [{name: a}, {name: b}], containers:";
    let run = run(&step(10, UPDATE), &[&config(hook).replace("spec: {containers:", pod)]);
    let parts = |pod: &serde_json::Value| format!("{} {}", pod["spec"]["volumes"], pod["spec"]["tolerations"]);
    assert_eq!(run.states("Pod", "web-2-hook-pre", parts)[0], r#"12 [{"emptyDir":{},"name":"a"}] null"#);
}

#[test]
fn a_pause_stops_neither_an_image_trigger_nor_a_cancel() {
    let steps = step(10, "oc tag --source=docker web:2 web:latest")
        + &step(20, "oc rollout pause dc/web")
        + &step(21, "oc rollout cancel dc/web")
        + "fails = true\n"
        + &step(22, "oc tag --source=docker web:3 web:latest");
    let run = run(&(image("web:2", "ready_in = 'never'") + &steps), &[STREAM, &config(ON_IMAGE)]);
    let image = |dc: &serde_json::Value| dc["spec"]["template"]["spec"]["containers"][0]["image"].to_string();
    assert_eq!(run.states("DeploymentConfig", "web", image).last().unwrap(), r#"22 "web:3""#);
    assert!(phases(&run, "web-2").last().unwrap().ends_with("Failed"));
    assert!(phases(&run, "web-3").is_empty());
}

#[test]
fn a_new_image_for_an_init_container_starts_no_rollout() {
    let config = config(&ON_IMAGE.replace("[web]", "[setup]"))
        .replace("spec: {containers:", "spec: {initContainers: [{name: setup, image: 'web:1'}], containers:");
    let run = run(&step(10, "oc tag --source=docker web:2 web:latest"), &[STREAM, &config]);
    assert_eq!(run.series("DeploymentConfig", "/status/latestVersion"), [(0, 1)]);
}

#[test]
fn helm_leaves_the_replicas_of_a_config_that_was_scaled_by_hand() {
    let chart = |version: &str| {
        let config = config("").replace("web:1", &format!("web:{version}"));
        format!("'{version}/Chart.yaml' = 'name: web'\n'{version}/templates/web.yaml' = \"{config}\"\n")
    };
    let steps =
        step(0, "helm install web 1") + &step(30, "oc scale dc/web --replicas=5") + &step(60, "helm upgrade web 2");
    let run = run(&format!("{steps}[files]\n{}{}", chart("1"), chart("2")), &[]);
    assert_eq!(run.series("DeploymentConfig", "/spec/replicas"), [(0, 2), (30, 5)]);
    assert_eq!(run.ready("web:2").len(), 5);
}

#[test]
fn a_trigger_that_is_made_automatic_again_catches_up() {
    let steps = step(1, "oc set triggers dc/web --manual")
        + &step(10, "oc tag --source=docker web:2 web:latest")
        + &step(20, "oc set triggers dc/web --auto");
    let run = run(&steps, &[STREAM, &config(ON_IMAGE)]);
    assert_eq!(run.series("DeploymentConfig", "/status/latestVersion"), [(0, 1), (20, 2)]);
}

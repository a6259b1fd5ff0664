//! OpenShift's image triggers on the kinds of Kubernetes itself.

use crate::run::{Run, run, step, workload};

const STREAM: &str = "{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: web}, \
    spec: {tags: [{name: latest, from: {kind: DockerImage, name: 'web:1'}}]}}";
const PUSH: &str = "oc tag --source=docker web:2 web:latest";
const BY_NAME: &str = r#"?(@.name==\"web\")"#;

/// Runs one command on a workload whose trigger picks its container in this way.
fn with_trigger(kind: &str, container: &str, paused: bool, command: &str) -> Run {
    let from = r#"{"kind": "ImageStreamTag", "name": "web:latest"}"#;
    let path = format!("spec.template.spec.containers[{container}].image");
    let triggers = format!(r#"[{{"from": {from}, "fieldPath": "{path}", "paused": {paused}}}]"#);
    let metadata = format!("metadata: {{name: web, annotations: {{image.openshift.io/triggers: '{triggers}'}}}}");
    run(&step(10, command), &[STREAM, &workload(kind, "", "").replace("metadata: {name: web}", &metadata)])
}

#[test]
fn a_pushed_image_is_rolled_out_unless_the_trigger_is_paused() {
    assert_eq!(with_trigger("Deployment", BY_NAME, false, PUSH).ready("web:2"), [12]);
    assert_eq!(with_trigger("StatefulSet", "0", false, PUSH).ready("web:2"), [13]);
    assert!(with_trigger("Deployment", BY_NAME, true, PUSH).ready("web:2").is_empty());
    assert!(with_trigger("Deployment", "1", false, PUSH).ready("web:2").is_empty());
}

#[test]
fn an_image_that_is_set_by_hand_is_set_back() {
    let run = with_trigger("Deployment", BY_NAME, false, "kubectl set image deployment/web web=web:2");
    let image = |it: &serde_json::Value| it["spec"]["template"]["spec"]["containers"][0]["image"].to_string();
    assert_eq!(run.states("Deployment", "web", image), [r#"0 "web:1""#, r#"10 "web:2""#, r#"10 "web:1""#]);
}

#[test]
fn oc_sets_a_trigger_and_takes_it_away() {
    let set = step(1, "oc set triggers deployment/web --from-image=web:latest -c web");
    let ready =
        |steps: String| run(&(steps + &step(10, PUSH)), &[STREAM, &workload("Deployment", "", "")]).ready("web:2");
    assert_eq!(ready(set.clone()), [12]);
    assert!(ready(set + &step(2, "oc set triggers deployment/web --from-image=web:latest --remove")).is_empty());
}

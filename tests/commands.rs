//! What no recording covers: refused command lines, roles, Secrets, and oc's own verbs.
#![cfg(feature = "cli")]

use std::{fs, path::Path, process::Command};

use serde_json::Value;

const START: &str = r#"
[[deployment]]
name = "web"
image = "web:1"

[files]
"app.yaml" = '''
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: app}
spec:
  replicas: 1
  triggers:
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [app], from: {kind: ImageStreamTag, name: "app:latest"}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: app, image: " "}]}
'''
"#;

/// Runs each line at its second, and returns the exit code, the watch stream and standard error.
fn simulate(name: &str, steps: &[(u32, &str)]) -> (Option<i32>, String, String) {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name).with_extension("toml");
    let steps: String = steps.iter().map(|(at, line)| format!("[[step]]\nat = \"{at}s\"\nrun = {line:?}\n")).collect();
    fs::write(&path, format!("{START}{steps}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    let run = command.arg("simulate").arg(path).args(["--output", "watch"]).output().unwrap();
    (run.status.code(), String::from_utf8(run.stdout).unwrap(), String::from_utf8(run.stderr).unwrap())
}

/// What the last of the steps prints. All of them must succeed.
fn last_output(name: &str, steps: &[(u32, &str)]) -> String {
    let (code, stream, errors) = simulate(name, steps);
    assert_eq!(code, Some(0), "{errors}");
    let mut lines = stream.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let last = lines.find(|line| line["type"] == "COMMAND" && line["step"] == steps.len()).unwrap();
    last["stdout"].as_str().unwrap().into()
}

#[test]
fn what_is_not_understood_stops_the_run_before_it_starts() {
    for (line, advice) in [
        ("kubectl aply -f app.yaml", "did you mean `kubectl apply`"),
        ("kubectl scale deploy/web --replica=2", "did you mean `--replicas`"),
        ("kubectl get deploymnet", "did you mean `deployment`"),
        ("kubectl delete pod web@nwe", "did you mean `new`"),
        ("kubectl get pods | grep web", "shell syntax"),
        ("kubectl apply --prune -f app.yaml", "--prune` is not simulated"),
        ("kubectl rollout latest dc/app", "a command of oc"),
        ("helm install app app.yaml --set a=1", "helm template"),
    ] {
        let (code, stream, errors) = simulate("refused", &[(1, line)]);
        assert!(code == Some(2) && stream.is_empty() && errors.contains(advice), "{line}: {errors}");
    }
}

#[test]
fn roles_tell_the_old_revision_from_the_new() {
    let get = "kubectl get rs/web@old rs/web@new pod/web@old pod/web@newest -o 'jsonpath={range .items[*]}\
               {.spec.template.spec.containers[0].image}{.spec.containers[0].image} {end}'";
    let steps = [(1, "kubectl set image deploy/web *=web:2"), (2, get)];
    assert_eq!(last_output("roles", &steps), "web:1 web:2 web:1 web:2 ");
}

#[test]
fn the_values_of_a_secret_are_never_printed() {
    let steps = [
        (1, "kubectl create secret generic login --from-literal=a=hunter2 --from-literal b=hunter2"),
        (2, r#"kubectl patch secret login -p '{"stringData":{"c":"hunter2"}}'"#),
        (3, "kubectl get secret login -o yaml"),
        (4, "kubectl describe secret login"),
    ];
    let (code, stream, errors) = simulate("secret", &steps);
    assert_eq!(code, Some(0), "{errors}");
    assert!(!stream.contains("hunter2") && !errors.contains("hunter2"));
}

#[test]
fn a_pushed_image_can_be_cancelled_retried_and_rolled_back() {
    let steps = [
        (1, "oc apply -f app.yaml"),
        (2, "oc tag registry/app:1 app:latest"),
        (20, "oc tag registry/app:2 app:latest"),
        (23, "oc rollout cancel dc/app"),
        (40, "oc rollout retry dc/app"),
        (70, "oc rollback app"),
        (100, "oc get rc -o 'jsonpath={.items[*].spec.template.spec.containers[0].image} {.items[*].spec.replicas}'"),
    ];
    assert_eq!(last_output("pushed", &steps), "registry/app:1 registry/app:2 registry/app:1 0 0 1");
}

#[test]
fn a_deleted_namespace_takes_its_contents() {
    let steps = [
        (1, "kubectl -n shop create deployment api --image=api:1"),
        (5, "kubectl delete namespace shop"),
        (15, "kubectl get deploy,rs,pods -n shop -o name"),
    ];
    assert_eq!(last_output("namespace", &steps), "");
}

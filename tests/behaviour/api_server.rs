//! Field managers, custom resources and namespaces, as commands meet them. The messages are the real tools'.

use serde_json::Value;

use crate::run::{Run, simulate};

const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1', env: [{name: A, value: b}], resources: {requests: {cpu: 500m}}}]}";

const SITES: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: sites, kind: Site, shortNames: [st]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
    additionalPrinterColumns:
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Mode, type: string, jsonPath: .spec.mode, priority: 1}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: self.size < 100}]
            properties: {size: {type: integer, minimum: 1}, mode: {type: string, default: safe}}";

const BLOG: &str = "apiVersion: example.com/v1\nkind: Site\nmetadata: {name: blog}\nspec: {size: 2}";

struct Session {
    run: Run,
    notes: String,
}

/// Runs a kubectl command every 20 seconds. `web.yaml` is [`WEB`], and `v2.yaml` has a new image and no `env`.
fn session(start: &[&str], commands: &[&str], more: &str) -> Session {
    let v2 = WEB.replace("web:1", "web:2").replace(" env: [{name: A, value: b}],", "");
    let files = [("web", WEB), ("v2", &v2), ("blog", BLOG), ("small", &BLOG.replace('2', "0"))];
    let mut scenario = more.to_string();
    for (index, command) in commands.iter().enumerate() {
        scenario += &format!("\n[[step]]\nat = '{}s'\nrun = {:?}\n", index * 20, format!("kubectl {command}"));
    }
    if !start.is_empty() {
        scenario += &format!("[start]\nfiles = ['start.yaml']\n[files]\n'start.yaml' = {:?}\n", start.join("\n---\n"));
    } else {
        scenario += "[files]\n";
    }
    for (name, text) in files {
        scenario += &format!("'{name}.yaml' = {text:?}\n");
    }
    let output = simulate(&scenario, &[], &[]);
    let notes = String::from_utf8(output.stderr).unwrap();
    assert_ne!(output.status.code(), Some(2), "{notes}");
    Session { run: Run::read(&output.stdout), notes: notes.split_whitespace().collect::<Vec<_>>().join(" ") }
}

impl Session {
    fn command(&self, step: u32) -> &Value {
        self.run.0.iter().find(|line| line["type"] == "COMMAND" && line["step"] == step).unwrap()
    }

    /// What a step printed, on standard output and then on standard error.
    fn said(&self, step: u32) -> String {
        ["stdout", "stderr"].map(|stream| self.command(step)[stream].as_str().unwrap_or_default()).concat()
    }
}

#[test]
fn an_autoscaler_takes_replicas_from_the_applier_and_the_conflict_says_since_when() {
    let commands = [
        "apply --server-side -f web.yaml",
        "autoscale deploy web --max=3 --cpu-percent=50",
        "get hpa",
        "apply --server-side -f v2.yaml",
        "apply --server-side --force-conflicts -f v2.yaml",
    ];
    let session = session(&[], &commands, "until = '81s'\n[[load]]\nobject = 'deployment/web'\ncpu = '1500m'");
    let conflict = r#"conflict with "kube-controller-manager" with subresource "scale" using apps/v1: .spec.replicas"#;
    assert!(session.said(4).starts_with(&format!("error: Apply failed with 1 conflict: {conflict}\n")));
    let replicas = session.run.states("Deployment", "web", |it| it["spec"]["replicas"].to_string());
    let scaled_at: u32 = replicas[1].strip_suffix(" 3").unwrap().parse().unwrap();
    let since = format!("has owned .spec.replicas for {}s. That is hpa/web", 60 - scaled_at);
    assert!(session.notes.contains(&since), "{}", session.notes);
    assert_eq!(replicas[2], "80 2");
}

#[test]
fn kubectl_takes_over_from_client_side_apply_and_another_manager_does_not() {
    let env =
        "get deploy web -o 'jsonpath={.spec.template.spec.containers[0].env}/{.metadata.managedFields[*].manager}'";
    let commands = ["apply --server-side --field-manager ci -f v2.yaml", "apply --server-side -f v2.yaml", env];
    let session = session(&[WEB], &commands, "");
    assert!(session.said(1).contains(r#"conflict with "kubectl-client-side-apply" using apps/v1"#));
    assert_eq!(session.said(2), "deployment.apps/web serverside-applied\n");
    assert_eq!(session.said(3), "/kubectl-last-applied kubectl kube-controller-manager");
}

#[test]
fn owners_stay_right_over_more_writes_than_are_kept_as_notes() {
    let labels: Vec<String> =
        (0..40).map(|n| format!("label deploy web n={n} --overwrite --field-manager=m{}", n % 3)).collect();
    let mut commands = vec!["apply --server-side -f web.yaml", "set image deploy/web web=web:3"];
    commands.extend(labels.iter().map(String::as_str));
    commands.extend([
        "get deploy web -o 'jsonpath={.metadata.managedFields[*].manager}'",
        "apply --server-side -f web.yaml",
    ]);
    let session = session(&[], &commands, "");
    assert_eq!(session.said(43), "kubectl kubectl-set kube-controller-manager m0");
    assert!(
        session.notes.contains(r#""kubectl-set" has owned .spec.template.spec.containers[name="web"].image for 14m."#)
    );
}

#[test]
fn a_dry_run_and_a_diff_store_nothing() {
    let commands = [
        "diff -f web.yaml",
        "diff -f v2.yaml",
        "apply --dry-run=server -f v2.yaml",
        "scale deploy web --replicas=9 --dry-run=server",
        "delete deploy web --dry-run=server",
        "create deployment api --image=api:1 --dry-run=server",
    ];
    let session = session(&[WEB], &commands, "");
    assert_eq!(session.said(1), "");
    assert!(session.said(2).contains("\n-        image: web:1\n+      - image: web:2\n"), "{}", session.said(2));
    assert!(!session.said(2).contains("-  annotations"));
    assert!((3..=6).all(|step| session.said(step).ends_with(" (server dry run)\n")));
    assert!(session.run.lines("Deployment").all(|(_, line)| line["object"]["metadata"]["generation"] == 1));
    assert_eq!(session.run.states("Deployment", "", |_| "there".into()), ["0 there"]);
}

#[test]
fn a_definition_gives_names_columns_defaults_and_a_scale() {
    let commands = [
        "apply -f small.yaml",
        "apply -f blog.yaml",
        "scale st blog --replicas=5",
        "get sites",
        "get site.example.com -o wide",
        r#"patch site blog -p '{"spec":{"size":1}}'"#,
        "delete crd sites.example.com",
        "apply -f blog.yaml",
    ];
    let session = session(&[SITES], &commands, "");
    let invalid = "spec.size: Invalid value: 0: spec.size in body should be greater than or equal to 1";
    assert_eq!(session.said(1), format!("The Site \"blog\" is invalid: {invalid}\n"));
    assert_eq!(session.said(4), "NAME   SIZE\nblog   5\n");
    assert_eq!(session.said(5), "NAME   SIZE   MODE\nblog   5      safe\n");
    assert!(session.said(6).contains("strategic-merge-patch+json is not supported by example.com/v1, Kind=Site"));
    assert_eq!(session.run.states("Site", "blog", |it| it["spec"]["size"].to_string()), ["20 2", "40 5", "120 gone"]);
    assert!(session.said(8).contains("no matches for kind \"Site\""));
    assert!(session.notes.contains("CEL rules (x-kubernetes-validations) are not run"));
}

#[test]
fn a_namespace_refuses_new_objects_until_a_finalizer_lets_it_go() {
    let commands = [
        "-n shop apply -f web.yaml",
        r#"-n shop patch deploy web -p '{"metadata":{"finalizers":["example.com/hold"]}}'"#,
        "delete ns shop --wait=false",
        "-n shop apply -f blog.yaml",
        r#"get ns shop -o 'jsonpath={.status.phase}: {.status.conditions[?(@.status=="True")].message}'"#,
        r#"-n shop patch deploy web -p '{"metadata":{"finalizers":null}}'"#,
        "-n shop apply -f blog.yaml",
        "get ns -o name",
    ];
    let session = session(&[], &commands, "");
    assert!(
        session.said(4).ends_with("unable to create new content in namespace shop because it is being terminated\n")
    );
    let remaining = "Terminating: Some resources are remaining: deployments.apps has 1 resource instances \
                     Some content in the namespace has finalizers remaining: example.com/hold in 1 resource instances";
    assert_eq!(session.said(5), remaining);
    assert!(session.said(7).ends_with("namespaces \"shop\" not found\n"));
    assert_eq!(
        session.said(8),
        "namespace/default\nnamespace/kube-node-lease\nnamespace/kube-public\nnamespace/kube-system\n"
    );
}

#[test]
fn helm_sends_a_custom_resource_only_what_differs_between_its_manifests() {
    let scenario = format!(
        "step = [{{at = '0s', run = 'helm install blog v1.yaml'}}, {{at = '1s', run = 'kubectl scale site blog --replicas=5'}}, \
         {{at = '2s', run = 'helm upgrade blog v2.yaml'}}]\nstart.files = ['sites.yaml']\n\
         [files]\n'sites.yaml' = {SITES:?}\n'v1.yaml' = {BLOG:?}\n'v2.yaml' = {:?}",
        BLOG.replace("2}", "2, mode: fast}")
    );
    let specs = crate::run::run(&scenario, &[]).states("Site", "blog", |it| it["spec"].to_string());
    assert_eq!(specs.last().unwrap(), r#"2 {"mode":"fast","size":5}"#);
}

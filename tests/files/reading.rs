//! Nothing is dropped in silence, ordinary input is taken, and a refusal names its cause and line.

use std::os::unix::fs::symlink;

use crate::folder::{Folder, WEB};

const SERVICE: &str = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n";
const DOWNTIME: [&str; 2] = ["downtime]", "deployment/web"];

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

#[test]
fn objects_that_are_joined_with_no_separator_are_refused() {
    let list = |item: &str| format!("apiVersion: v1\nitems:\n-\n{}kind: List\n", indented(item));
    let folder = Folder::with("joined", &[("step.toml", "step = [{ run = 'kubectl apply -f in.yaml' }]")]);
    for (text, line) in [
        (format!("{WEB}{SERVICE}"), 16),
        (format!("{WEB}\u{feff}{SERVICE}"), 16),
        (list(WEB) + &list(SERVICE), 20),
        (list(&format!("{WEB}{SERVICE}")), 19),
    ] {
        folder.write("in.yaml", &text);
        for command in ["plan in.yaml", "diagnose in.yaml", "plan .", "simulate step.toml"] {
            folder.expect(&format!("rollsim {command}"), 2, &["no `---` before it", &format!("in.yaml:{line}")]);
        }
    }
}

#[test]
fn a_key_that_loses_its_value_to_a_later_one_is_noted() {
    let twice = WEB.replace("spec:\n  selector", "spec:\n  replicas: 1\n  replicas: 3\n  selector");
    let files = [("web.yaml", &*twice), ("start.toml", "start = { files = ['web.yaml'] }")];
    let (folder, note) = (Folder::with("twice", &files), "web.yaml:7: `replicas` is also on line 6");
    folder.expect("rollsim plan web.yaml -o json", 0, &[note, "\"replicas\": 3"]);
    folder.expect("rollsim simulate start.toml", 0, &[note, "replicas 3"]);
    folder.expect("echo 'kubectl apply -f web.yaml' | rollsim shell", 0, &[note]);
    folder.write("web.yaml", &twice.replace("replicas: 1", "replicas: 3"));
    assert_eq!(folder.run("rollsim plan web.yaml").stderr, "");
}

#[test]
fn links_are_followed_once() {
    let folder = Folder::with("linked", &[("base/web.yaml", WEB), ("prod/service.yaml", SERVICE)]);
    for (target, link) in [("../base", "prod/base"), (".", "prod/loop"), ("nowhere", "prod/lost.yaml")] {
        symlink(target, folder.0.join(link)).unwrap();
    }
    let notes = ["read 2 files in prod: base/web.yaml, service.yaml", "(a broken link): lost.yaml", "path): loop/"];
    folder.expect("rollsim plan prod", 1, &[&DOWNTIME[..], &notes].concat());
}

#[test]
fn a_folder_s_other_files_are_passed_over_and_named() {
    let strays = [
        ("k8s/.sops.yaml", "creation_rules: []"),
        ("k8s/._web.yaml", "\0\x05\x16\x07"),
        ("k8s/.github/ci.yml", "on: push"),
        ("k8s/values.yaml", "kind: DaemonSet\nreplicas: 2"),
        ("k8s/skaffold.yaml", "apiVersion: skaffold/v4beta6\nkind: Config\nmetadata: {name: web}"),
        ("k8s/kind.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes: []"),
        ("k8s/dashboard.json", r#"{"panels": []}"#),
        ("k8s/helmfile.yaml", "releases: {{ .Values.releases"),
        ("k8s/empty.yaml", ""),
        ("k8s/API.YAML", WEB),
    ];
    let folder = Folder::with("strays", &strays);
    folder.write("k8s/web.yaml", WEB);
    folder.write("start.toml", "start = { files = ['k8s'] }");
    let names = strays.map(|(path, _)| path.split('/').nth(1).unwrap());
    folder.expect("rollsim plan k8s", 1, &[&DOWNTIME[..], &names, &["read 1 file in k8s: web.yaml"]].concat());
    folder.expect("rollsim simulate start.toml", 0, &[&names[..], &["deployment/web"]].concat());
    folder.expect("rollsim check start.toml --seeds 2", 0, &names);
    folder.expect("echo 'kubectl get deploy' | rollsim shell start.toml", 0, &["values.yaml", "1/1"]);

    // A faulty manifest is no stray, and neither is a part of something that must be built first.
    for (name, text, cause) in [
        ("bad.yaml", &*WEB.replace("kind: Deployment\n", ""), "it has no kind"),
        ("bad.yaml", &WEB.replace("apiVersion: apps/v1\n", ""), "it has no apiVersion"),
        ("bad.yaml", &WEB.replace("{app: web}", "{app: web"), "not valid YAML"),
        ("prod/kustomization.yaml", "resources: [../web.yaml]", "k8s/prod is a kustomization"),
        ("chart/Chart.yaml", "name: web", "k8s/chart is a Helm chart"),
    ] {
        folder.write(&format!("k8s/{name}"), text);
        folder.expect(&format!("rollsim plan k8s; code=$?; rm k8s/{name}; exit $code"), 2, &[cause]);
    }
}

#[test]
fn ordinary_files_are_taken() {
    let flux =
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\nspec: {path: .}\n";
    let folder = Folder::with("ordinary", &[]);
    for text in [
        format!("{WEB}---\n{flux}"),
        format!("\u{feff}{SERVICE}---\n\u{feff}{WEB}"),
        format!("\u{feff}{SERVICE}\u{feff}---\n{WEB}"),
    ] {
        folder.write("kustomization.yaml", &text);
        folder.expect("rollsim plan kustomization.yaml", 1, &DOWNTIME);
    }
}

#[test]
fn what_is_refused_is_named_with_its_line() {
    let forbidden = "Error from server (Forbidden): pods is forbidden: User \"a\" cannot list resource \"pods\"\n";
    let folder = Folder::with("refused", &[]);
    for (text, cause, line) in [
        (format!("Pulled: example.com/web:1\nDigest: sha256:ab\n---\n{WEB}"), "Helm prints `Pulled:`", 1),
        (format!("WARNING: The file is group-readable. Location: a\n---\n{WEB}"), "is a warning", 1),
        (format!("{WEB}---\nW0131 09:30:00.000000 1 a.go:7] old\n"), "is a warning", 17),
        (format!("NAME: web\nLAST DEPLOYED: now\nMANIFEST:\n---\n{WEB}"), "`helm template`", 1),
        (format!("{WEB}{forbidden}"), "objects may be missing", 16),
        (format!("{WEB}Error from server (NotFound): pods \"a\" not found\n"), "objects may be missing", 16),
        (format!("{WEB}---\n{{}}\n"), "an empty map", 17),
        (WEB.replace("Deployment", "Deployment."), "cannot be a kind", 2),
        (WEB.replace("Deployment\nmetadata:", "DEPLOYMENT\nmetadata:\n  uid: a"), "did you mean `Deployment`", 2),
        (format!("{WEB}---\n\nsome words\n"), "this is text", 18),
        (format!("apiVersion: v1\nkind: List\nitems:\n{}", indented(WEB)), "`items` must be a list", 3),
    ] {
        folder.write("in.yaml", &text);
        for command in ["rollsim plan in.yaml", "rollsim diagnose in.yaml"] {
            folder.expect(command, 2, &[cause, &format!("in.yaml:{line}:")]);
        }
    }
}

#[test]
fn a_backslash_continues_a_command() {
    let lines = "kubectl set image deployment/web \\\n  web=we\\\nb:2 \\\n\t--namespace default\n";
    let scenario = format!("start = {{ files = ['web.yaml'] }}\n[[step]]\nrun = '''\n{lines}'''\n");
    let patch = "kubectl patch deploy web -p '{\n  \"spec\": {\"replicas\": 7}\n}'\n";
    let typed = format!("kubectl apply -f web.yaml\n{lines}{patch}kubectl get deploy \\");
    let folder = Folder::with("continued", &[("web.yaml", WEB), ("s.toml", &scenario), ("typed", &typed)]);
    let words = ["kubectl set image deployment/web web=web:2 --namespace default\n", "image updated"];
    folder.expect("rollsim simulate s.toml", 0, &words);
    let printed = folder.expect("rollsim shell < typed", 0, &[&words[..], &["web patched", "0/7"]].concat());
    assert!(!printed.contains("error"), "{printed}");
}

#[test]
fn a_comment_needs_no_space_before_it() {
    let tight = WEB.replace("name: web\nspec", "name: 'web'# café\nspec").replace("{app: web}", "{app: web}# ours");
    let notes =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: \"'b'#c\"# d\n  e: |\n    \"f\"# g\n";
    let folder = Folder::with("tight", &[("in.yaml", &format!("{tight}---\n{notes}"))]);
    folder.expect("rollsim plan in.yaml", 1, &DOWNTIME);
    folder.expect("rollsim plan in.yaml", 1, &["maxUnavailable (in.yaml:9)"]);
    let look = "echo 'kubectl get cm a -o jsonpath={.data.a}{.data.e}' | rollsim shell in.yaml";
    folder.expect(look, 0, &["'b'#c\"f\"# g"]);
}

#[test]
fn a_mistake_in_a_scenario_is_not_blamed_on_the_manifests_in_it() {
    let scenario = format!("untill = '5s'\n[files]\n'web.yaml' = \"\"\"\n{WEB}\"\"\"\n");
    let folder =
        Folder::with("inline", &[("scenario", &scenario), ("broken", &scenario.replace("'5s'", "5s")), ("web", WEB)]);
    for command in ["simulate scenario", "simulate - < scenario", "shell scenario", "shell broken"] {
        folder.expect(&format!("rollsim {command}"), 2, &[":1:"]);
    }
    folder.expect("rollsim simulate - < web", 2, &["holds Kubernetes objects, not a scenario"]);
}

#[test]
fn a_script_for_the_shell_may_have_any_line_ending() {
    let lines = "# a comment\nkubectl scale deploy/web \\\n  --replicas=2\nkubectl get deploy\n";
    for ending in ["\n", "\r\n", "\r"] {
        let folder = Folder::with("endings", &[("typed", &lines.replace('\n', ending))]);
        folder.expect("rollsim shell playground < typed", 0, &["web scaled", "2/2"]);
    }
}

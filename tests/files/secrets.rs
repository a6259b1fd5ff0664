//! A marker is planted in every place where a Secret's value can be given, and looked for in every output.

use std::fs;

use rayon::prelude::*;

use crate::folder::{Folder, WEB};

/// The marker, and its base64.
const MARKERS: [&str; 2] = ["hunter2", "aHVudGVyMg"];
const HEAD: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n";

/// Manifests that the server takes.
fn sound() -> Vec<String> {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}";
    let annotated = |key: &str| HEAD.replace("db}", &format!("db, annotations: {{{key}: 'was hunter2'}}}}"));
    vec![
        format!("{HEAD}data: {{password: aHVudGVyMg==}}\n# It was hunter2 before.\n"),
        format!(
            "{HEAD}type: kubernetes.io/dockerconfigjson\nstringData: {{.dockerconfigjson: '{{\"a\": \"hunter2\"}}'}}\n"
        ),
        annotated("kapp.k14s.io/original"),
        format!("apiVersion: v1\nkind: List\nitems: [{secret}]\n"),
        "apiVersion: v1\nkind: SecretList\nitems: [{metadata: {name: db}, data: {a: aHVudGVyMg==}}]\n".into(),
        format!(
            "apiVersion: template.openshift.io/v1\nkind: Template\nmetadata: {{name: t}}\n\
             parameters: [{{name: NAME, value: db}}, {{name: PASSWORD, value: hunter2}}]\nobjects: [{}]\n",
            secret.replace("hunter2", "'${NAME}:${PASSWORD}'").replace("name: db", "name: '${NAME}'")
        ),
    ]
}

/// Manifests with a slip.
fn faulty() -> Vec<String> {
    let bodies = [
        "stringData:\n  password:hunter2\n",
        "stringData: {password:hunter2}\n",
        "stringData: [hunter2]\n",
        "stringData: {password: [hunter2]}\n",
        "stringdata: {password: hunter2}\n",
        "stringData:\npassword: hunter2\n",
        "data: {password: hunter2}\n",
        "stringData: {password: hunter2, password: hunter2x}\n",
        "stringData:\n  password: @hunter2\n",
        "stringData:\n  password: *hunter2\n",
        "stringData:\n  password: !!int hunter2\n",
    ];
    let kinds = ["'Secret'", " Secret", "secret"].map(|kind| HEAD.replace("Secret", kind));
    let miswritten =
        kinds.iter().flat_map(|head| ["@hunter2", "hunter2"].map(|it| format!("{head}data:\n  a: {it}\n")));
    let flow = "{apiVersion: v1, kind: Secret, metadata: {name: D_B}, stringData: {a: hunter2}}\n".to_string();
    bodies.iter().map(|body| format!("{HEAD}{body}")).chain(miswritten).chain([flow]).collect()
}

const SOUND_COMMANDS: [&str; 14] = [
    "kubectl create secret generic a --from-literal=a=hunter2 --from-literal b=hunter2",
    "kubectl -n default create secret generic b \\\n  --from-literal='a=say hunter2'",
    "kubectl create secret generic c --from-file=key.pem --from-file=keys",
    r#"kubectl patch secret db -p '{"stringData":{"password":"hunter2"}}'"#,
    r#"oc patch secrets/db --type merge '-p{"data":{"password":"aHVudGVyMg=="}}'"#,
    r#"kubectl patch -f db.yaml --patch='stringData: {password: hunter2}'"#,
    r#"kubectl patch secret db --type=json -p '[{"op":"add","path":"/data","value":{"a":"aHVudGVyMg=="}}]'"#,
    "kubectl patch secret db --patch-file patch.yaml",
    "kubectl patch -f db.yaml --patch-file patch.yaml",
    "kubectl apply --server-side --force-conflicts -f changed.yaml",
    "kubectl apply -f changed.yaml --dry-run=server",
    "helm install shop chart",
    "kubectl create -f changed.yaml --save-config --dry-run=client -o yaml",
    "kubectl create secret generic b --from-literal=a=hunter2 --dry-run=client -o json",
];

const FAILING_COMMANDS: [&str; 17] = [
    "kubectl edit secret db",
    "kubectl create secret generic a --from-literal=a=hunter2 --help",
    "kubectl diff -f changed.yaml",
    r#"kubectl patch secret db --type=json -p '[{"op":"test","path":"/data/old","value":"hunter2"}]'"#,
    r#"kubectl patch secret db -p '{"data":{"password":"hunter2"}}'"#,
    r#"kubectl patch secret db -p '{"data":"hunter2"}'"#,
    r#"kubectl patch -f db.yaml -p '{"data":{"a":"hunter2"}}' --oops"#,
    r#"kubectl patch secret db -p '{"data":{"a":"hunter2"'"#,
    "kubectl create secret docker-registry pull --docker-password=hunter2",
    "kubectl create secret docker-registry pull --docker-password hunter2",
    "kubectl create secret generic a --from-literal a hunter2",
    "kubectl create secret generic a --from-literal=hunter2",
    "kubectl create secret generic a --from-literal=a=hunter2 -o yaml | kubectl apply -f -",
    "kubectl create secrte generic a --from-literal=a='hunter2",
    "PASSWORD=hunter2 kubectl get pods",
    "oc set data secret/db password=hunter2",
    "helm install shop chart --set db.key=hunter2",
];

const LOOKS: [&str; 6] = [
    "kubectl get secrets -w -o yaml",
    "kubectl get secrets -o yaml",
    "kubectl get templates -o json",
    "kubectl get secrets -o jsonpath={.items}",
    "kubectl get secrets -o custom-columns=DATA:.data,NOTES:.metadata.annotations",
    "kubectl describe secrets",
];

const RUNS: &str = "rollsim simulate s.toml --html out.html --plot out.svg; rollsim simulate s.toml -o watch; \
    rollsim simulate s.toml -o json; rollsim why s.toml secret/db; rollsim check s.toml --seed 1 --save out-check.toml; \
    rollsim shell < typed; echo 'save out-both.toml' | rollsim shell s.toml";

fn prepare(name: &str, start: &[&str], commands: &[&str], rest: &str) -> Folder {
    let changed = format!("{HEAD}stringData: {{old: hunter2-new}}\n");
    let steps: String = commands.iter().chain(&LOOKS).map(|it| format!("[[step]]\nrun = '''\n{it}\n'''\n")).collect();
    let typed: Vec<String> = start.iter().map(|file| format!("kubectl apply -f {file}")).collect();
    let files = [
        ("s.toml", &*format!("start = {{ files = {start:?} }}\n{steps}{rest}")),
        (
            "typed",
            &format!(
                "{}\n{}\n{}\nsave out-shell.toml\nundo\nundo",
                typed.join("\n"),
                LOOKS.join("\n"),
                commands.join("\n")
            ),
        ),
        ("db.yaml", &format!("{HEAD}stringData: {{old: hunter2-old}}\n")),
        ("changed.yaml", &changed),
        ("patch.yaml", "stringData: {password: hunter2}"),
        ("key.pem", "hunter2"),
        ("keys/token", "hunter2"),
        ("chart/Chart.yaml", "name: shop"),
        ("chart/values.yaml", "key: hunter2"),
        ("chart/templates/key.yaml", &changed.replace("db", "shop")),
        ("k8s/web.yaml", WEB),
        ("k8s/values.yaml", "key: hunter2"),
    ];
    Folder::with(name, &files)
}

/// Runs every command, and searches what they printed and wrote.
#[track_caller]
fn assert_hidden(folder: &Folder, runs: &str, planted: &str) {
    let run = folder.run(runs);
    let written = folder.0.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let written = written.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("out"));
    let outputs: Vec<String> = written.map(|path| fs::read_to_string(path).unwrap()).collect();
    assert!(!outputs.is_empty() && !run.stdout.is_empty(), "{planted}: {}", run.stderr);
    for line in outputs.iter().chain([&run.stdout, &run.stderr]).flat_map(|output| output.lines()) {
        assert!(!MARKERS.iter().any(|marker| line.contains(marker)), "planted in\n{planted}\nand found in\n{line}");
    }
}

#[test]
fn no_value_in_a_manifest_is_shown_or_saved() {
    let runs = format!(
        "rollsim plan in.yaml; rollsim plan in.yaml --on helm -o markdown; rollsim diagnose in.yaml; \
        printf 'k get secrets -o yaml\\nsave out-dump.toml' | rollsim shell in.yaml; {RUNS}"
    );
    let sound = sound();
    [sound.clone(), faulty()].concat().into_par_iter().enumerate().for_each(|(index, manifest)| {
        let apply = ["kubectl apply -f in.yaml"];
        let inline = format!("[files]\n'in.yaml' = \"\"\"\n{manifest}\"\"\"\n");
        let at_start = prepare(&format!("start-{index}"), &["in.yaml", "k8s"], &[], "");
        let in_step = prepare(&format!("step-{index}"), &[], &apply, &inline);
        for (folder, runs) in [(&at_start, &*runs), (&in_step, RUNS)] {
            folder.write("in.yaml", &manifest);
            assert_hidden(folder, runs, &manifest);
        }
        if index < sound.len() {
            at_start.expect("rollsim simulate out-check.toml", 0, &["name: db"]);
        }
    });
}

#[test]
fn no_value_in_a_command_is_shown_or_saved() {
    [&SOUND_COMMANDS[..], &FAILING_COMMANDS].concat().into_par_iter().enumerate().for_each(|(index, command)| {
        let folder = prepare(&format!("command-{index}"), &["db.yaml"], &[command], "");
        folder.write("command", command);
        assert_hidden(&folder, &format!("rollsim diagnose db.yaml --try \"$(cat command)\"; {RUNS}"), command);
        if index < SOUND_COMMANDS.len() {
            folder.expect("rollsim simulate out-check.toml && rollsim simulate out-shell.toml", 0, &[]);
        }
    });
}

#[test]
fn a_replay_with_stand_ins_makes_the_same_changes() {
    let lines = [
        "kubectl apply -f db.yaml",
        "kubectl apply -f changed.yaml",
        r#"kubectl patch secret db -p '{"stringData":{"password":"hunter2"}}'"#,
        r#"kubectl patch secret db -p '{"data":{"password":"aHVudGVyMg=="}}'"#,
        "kubectl patch secret db --patch-file patch.yaml",
    ];
    let folder = prepare("replay", &[], &lines, "");
    folder.expect("echo 'save out.toml' | rollsim shell s.toml", 0, &["with stand-ins for the values of Secrets"]);
    let [given, saved] =
        ["s.toml", "out.toml"].map(|name| folder.run(&format!("rollsim simulate {name} -o watch")).stdout);
    assert!(given.contains("configured") && given.contains("no change"), "{given}");
    assert_eq!(given, saved);
}

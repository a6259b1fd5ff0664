//! The command: its kubeconfig, its COMMAND, its clock and what it saves.
#![cfg(all(unix, feature = "cli"))]

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Client, DEPLOYMENTS, MAPS, deployment};

const SECRETS: &str = "/api/v1/namespaces/default/secrets";

/// The program in a folder of its own, which is also its home.
pub fn rollsim(folder: &TempDir, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    command.args(shlex::split(line).unwrap()).current_dir(folder).env("HOME", folder.path());
    command
}

pub fn run(folder: &TempDir, line: &str) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = rollsim(folder, line).output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

struct Running {
    child: Child,
    kubeconfig: PathBuf,
    client: Client,
}

impl Running {
    fn start(folder: &TempDir, line: &str) -> Self {
        Self::start_with(folder, line, Stdio::null())
    }

    fn start_with(folder: &TempDir, line: &str, stderr: Stdio) -> Self {
        let mut child = rollsim(folder, line).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        let export = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let kubeconfig = PathBuf::from(export.strip_prefix("export KUBECONFIG=").unwrap());
        Self { client: Client::new(&fs::read_to_string(&kubeconfig).unwrap()), kubeconfig, child }
    }

    fn advance(&self, duration: &str) -> Value {
        self.client.send("POST", "/rollsim/clock", json!({"advance": duration}))
    }

    fn ctrl_c(&mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_command_gets_the_kubeconfig_and_standard_output_and_gives_the_exit_code() {
    let folder = TempDir::new().unwrap();
    let (code, stdout, stderr) = run(&folder, r#"serve -- sh -c 'grep -c 127.0.0.1 "$KUBECONFIG"; exit 7'"#);
    assert_eq!((code, stdout.as_str()), (Some(7), "1\n"));
    assert!(!Path::new(stderr.trim().strip_prefix("export KUBECONFIG=").unwrap()).exists());
    let (code, _, stderr) = run(&folder, "serve -- ./no-such-program");
    assert!(code == Some(2) && stderr.contains("cannot run ./no-such-program"), "{stderr}");
}

#[test]
fn ctrl_c_ends_the_command_too() {
    let folder = TempDir::new().unwrap();
    let mut server = Running::start(
        &folder,
        r#"serve --save s.toml -- sh -c 'echo "export KUBECONFIG=$KUBECONFIG"; exec sleep 600'"#,
    );
    assert_eq!(server.ctrl_c(), Some(128 + 15));
    assert!(folder.path().join("s.toml").exists());
}

#[test]
fn the_kubeconfig_is_private_and_new_each_time_and_replaces_only_its_like() {
    let folder = TempDir::new().unwrap();
    let [first, second] = [(); 2].map(|()| Running::start(&folder, "serve --seed 1 --kubeconfig mine"));
    assert_eq!(fs::metadata(&second.kubeconfig).unwrap().permissions().mode() & 0o777, 0o600);
    assert_ne!(first.client.token, second.client.token);

    fs::create_dir(folder.path().join(".kube")).unwrap();
    fs::write(folder.path().join("real"), "clusters: []").unwrap();
    for path in ["real", ".kube/config"] {
        let (code, _, stderr) = run(&folder, &format!("serve --kubeconfig {path} -- true"));
        assert!(code == Some(2) && stderr.contains("give another file"), "{stderr}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("real")).unwrap(), "clusters: []");
    assert!(!folder.path().join(".kube/config").exists());
}

#[test]
fn mistakes_are_told_before_anything_is_served() {
    let folder = TempDir::new().unwrap();
    let busy = Running::start(&folder, "serve");
    let port = format!("--port {}", busy.client.address.rsplit(':').next().unwrap());
    let mistakes = [
        (port.as_str(), "cannot listen on 127.0.0.1:"),
        ("--without deploymnt", "deployment"),
        ("--clock fast", "such as 10x"),
        ("--save no/such/folder.toml", "cannot write no/such/folder.toml"),
        ("missing.yaml", "missing.yaml"),
    ];
    for (flags, message) in mistakes {
        let (code, stdout, stderr) = run(&folder, &format!("serve {flags} -- echo served"));
        assert!(code == Some(2) && stdout.is_empty() && stderr.contains(message), "{flags}: {stderr}");
    }
}

#[test]
fn a_fast_clock_moves_with_no_request_and_a_manual_one_does_not() {
    let folder = TempDir::new().unwrap();
    let [fast, manual] = ["100x", "manual"].map(|pace| Running::start(&folder, &format!("serve --clock {pace}")));
    let mut events = fast.client.watch(DEPLOYMENTS, "timeoutSeconds=60");
    for server in [&manual, &fast] {
        server.client.send("POST", DEPLOYMENTS, deployment("web", 1));
    }
    assert!(events.any(|event| event["object"]["status"]["availableReplicas"] == 1));
    let available = || manual.client.get(&format!("{DEPLOYMENTS}/web"))["status"]["availableReplicas"].take();
    assert_eq!(
        (available(), manual.advance("2s")["elapsed"].take(), available()),
        (json!(null), json!("2s"), json!(1))
    );
}

#[test]
fn what_ctrl_c_saves_replays_to_the_same_objects_and_the_same_reasons() {
    let folder = TempDir::new().unwrap();
    let mut server = Running::start(&folder, "serve --clock manual --seed 5 --without job --save s.toml");
    let client = &server.client;
    let mut unnamed = deployment("web", 1);
    unnamed["metadata"] = json!({"generateName": "web-"});
    client.send("POST", &format!("{DEPLOYMENTS}?dryRun=All"), unnamed);
    client.open(
        "POST",
        DEPLOYMENTS,
        "User-Agent: my-operator/1.0 (linux)",
        deployment("web", 2).to_string().as_bytes(),
    );
    server.advance("7.5s");
    let mut web = client.get(&format!("{DEPLOYMENTS}/web"));
    web["spec"]["template"]["metadata"]["annotations"] = json!({"odd": "it's $HOME; `a` \\ \"b\"\n'''"});
    client.send("PUT", &format!("{DEPLOYMENTS}/web"), web.clone());
    let owner = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": web["metadata"]["uid"]});
    let map = client.send("POST", MAPS, json!({"metadata": {"generateName": "map-", "ownerReferences": [owner]}}));
    server.advance("1m");
    let pods = client.get("/api/v1/pods")["items"].take();
    let pod = pods[0]["metadata"]["name"].as_str().unwrap();
    let why = client.open("GET", &format!("/rollsim/why/pods/{pod}?namespace=default"), "", b"").text();
    assert!(
        client.open("GET", "/rollsim/why/deploy/web", "", b"").text().contains("`my-operator/1.0: POST /apis/apps/")
    );
    assert_eq!(server.ctrl_c(), Some(0));
    assert!(!server.kubeconfig.exists());

    assert_eq!(run(&folder, &format!("why s.toml pod/{pod}")), (Some(0), why, String::new()));
    let (code, stream, _) = run(&folder, "simulate s.toml --output watch");
    let last = |uid: &Value| {
        let mut objects = stream.lines().map(|line| line.parse::<Value>().unwrap()["object"].take());
        objects.rfind(|object| object["metadata"]["uid"] == *uid).unwrap()["metadata"].take()
    };
    assert_eq!(code, Some(0));
    for served in [&map["metadata"], &pods[0]["metadata"]] {
        let replayed = last(&served["uid"]);
        assert_eq!([&replayed["name"], &replayed["resourceVersion"]], [&served["name"], &served["resourceVersion"]]);
    }
}

#[test]
fn a_client_reads_secrets_as_they_are_and_the_saved_file_has_none() {
    let folder = TempDir::new().unwrap();
    let metadata =
        "{name: dumped, namespace: shop, uid: a, resourceVersion: '7', creationTimestamp: '2025-03-01T00:00:00Z'}";
    fs::write(
        folder.path().join("dump.yaml"),
        format!("apiVersion: v1\nkind: Secret\nmetadata: {metadata}\ndata: {{k: b25lb25l}}"),
    )
    .unwrap();
    let mut server = Running::start(&folder, "serve dump.yaml --save s.toml");
    let (client, secret) = (&server.client, format!("{SECRETS}/s"));
    assert_eq!(client.get("/api/v1/namespaces/shop/secrets/dumped")["data"]["k"], "b25lb25l");
    assert_eq!(client.get("/api/v1/namespaces/shop")["status"]["phase"], "Active");
    let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": "twotwo"});
    client.send(
        "POST",
        SECRETS,
        json!({"metadata": {"name": "s", "annotations": copy}, "stringData": {"k": "twotwo"}}),
    );
    client.send("PATCH", &secret, json!({"data": {"k": "dGhyZWVz"}, "dta": {"k": "fourfour"}}));
    let add = br#"[{"op": "add", "path": "/data/l", "value": "Zml2ZXMu"}]"#;
    let mut live = client.open("PATCH", &secret, "Content-Type: application/json-patch+json", add).json();
    assert_eq!(live["data"], json!({"k": "dGhyZWVz", "l": "Zml2ZXMu"}));
    live["metadata"]["labels"] = json!({"a": "b"});
    client.send("PUT", &secret, live);
    server.ctrl_c();

    let saved = fs::read_to_string(folder.path().join("s.toml")).unwrap();
    for value in ["b25lb25l", "twotwo", "dHdvdHdv", "dGhyZWVz", "fourfour", "Zml2ZXMu"] {
        assert!(!saved.contains(value), "{value} is in {saved}");
    }
    fs::remove_file(folder.path().join("dump.yaml")).unwrap();
    let (code, _, stderr) = run(&folder, "simulate s.toml");
    assert_eq!((code, saved.matches("[[step]]").count()), (Some(0), 4), "{stderr}");
}

#[test]
fn the_terminal_is_told_what_is_not_run_and_who_owns_a_field() {
    let folder = TempDir::new().unwrap();
    let notes = fs::File::create(folder.path().join("notes")).unwrap();
    let running = Running::start_with(&folder, "serve", notes.into());
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    running.client.send("POST", hooks, json!({"metadata": {"name": "policy"}}));
    let apply = |manager: &str| {
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": manager}});
        let (path, header) = (format!("{MAPS}/a?fieldManager={manager}"), "Content-Type: application/apply-patch+yaml");
        running.client.open("PATCH", &path, header, body.to_string().as_bytes()).code
    };
    assert_eq!([apply("first"), apply("second")], [201, 409]);
    let notes = fs::read_to_string(folder.path().join("notes")).unwrap();
    assert!(notes.contains("/policy: its webhooks are not called"), "{notes}");
    assert!(notes.contains(r#"conflict on configmap/a: "first" has owned .data.k since 2"#), "{notes}");
}

#[test]
fn a_controller_that_is_off_does_nothing_after_the_start() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("old.toml"), "[[deployment]]\nname = 'old'\nimage = 'old:1'").unwrap();
    let server = Running::start(&folder, "serve old.toml --without deployment");
    server.client.send("POST", DEPLOYMENTS, deployment("web", 1));
    server.advance("1m");
    let sets = server.client.get("/apis/apps/v1/replicasets")["items"].take();
    assert_eq!(json!([sets[0]["metadata"]["labels"]["app"], sets[1]]), json!(["old", null]));
}

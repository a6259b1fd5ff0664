//! `--operator`. The operator is this very test program, started again to run only [`copier`].
#![cfg(all(unix, feature = "cli"))]

use std::{env, fs, process::Stdio, thread::sleep, time::Duration};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Client, DEPLOYMENTS, MAPS,
    command::{rollsim, run},
};

const SCENARIO: &str = r#"
[[step]]
at = "1s"
run = "kubectl create configmap source --from-literal=k=one"

[[step]]
at = "10s"
run = """kubectl patch configmap source -p '{"data":{"k":"two"}}'"""

[[expect]]
when = "eventually"
object = "configmap/copy"
that = "data.k == two"
"#;

/// Keeps `configmap/copy` equal to `configmap/source`. `BUG` can make it leave out its retries or its first list, or
/// do something else for ever.
#[test]
#[ignore = "it is the operator of the other tests"]
fn copier() {
    let Ok(bug) = env::var("BUG") else { return };
    let client = Client::new(&fs::read_to_string(env::var("KUBECONFIG").unwrap()).unwrap());
    let copy = |source: &Value| {
        let body =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "copy"}, "data": source["data"]});
        let (path, header) = (format!("{MAPS}/copy?fieldManager=copier"), "Content-Type: application/apply-patch+yaml");
        while client.open("PATCH", &path, header, body.to_string().as_bytes()).code >= 300 && bug != "gives-up" {
            sleep(Duration::from_millis(20));
        }
    };
    if bug == "restless" {
        for count in 0..1_000_000 {
            copy(&json!({"data": {"k": count.to_string()}}));
        }
    }
    if bug == "fights" {
        for _ in client.watch(DEPLOYMENTS, "").filter(|event| event["object"]["spec"]["replicas"] != 1) {
            let (path, header) = (format!("{DEPLOYMENTS}/web"), "Content-Type: application/merge-patch+json");
            client.open("PATCH", &path, header, br#"{"spec": {"replicas": 1}}"#);
        }
    }
    loop {
        let only_source = "fieldSelector=metadata.name%3Dsource";
        let list = client.get(&format!("{MAPS}?{only_source}"));
        if bug != "forgets" {
            list["items"].as_array().unwrap().iter().for_each(copy);
        }
        let query = format!("{only_source}&resourceVersion={}", list["metadata"]["resourceVersion"].as_str().unwrap());
        for event in client.watch(MAPS, &query).take_while(|event| event["type"] != "ERROR") {
            copy(&event["object"]);
        }
    }
}

fn flag(bug: &str) -> String {
    format!("--operator 'BUG={bug} \"{}\" --ignored --exact operator::copier'", env::current_exe().unwrap().display())
}

fn folder_with(more: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("s.toml"), format!("{SCENARIO}\n{more}")).unwrap();
    folder
}

/// The exit codes of a right operator and of a wrong one, under a fault from 5s to 15s.
fn codes_under(fault: &str, bug: &str) -> [Option<i32>; 2] {
    let folder = folder_with(&format!("[[fault]]\ncontroller = 'operator'\nat = '5s'\nfor = '10s'\n{fault}"));
    ["none", bug].map(|bug| run(&folder, &format!("simulate s.toml {}", flag(bug))).0)
}

#[test]
fn a_failed_write_needs_a_retry() {
    assert_eq!(codes_under("kind = 'write-failure'", "gives-up"), [Some(0), Some(1)]);
}

#[test]
fn a_change_that_no_watch_has_told_needs_a_list() {
    for fault in ["kind = 'stop'", "kind = 'missed-events'", "kind = 'restart'\npercent = 100"] {
        assert_eq!(codes_under(fault, "forgets"), [Some(0), Some(1)], "{fault}");
    }
}

#[test]
fn a_process_that_has_been_killed_is_shown_nothing() {
    let folder = folder_with("[[fault]]\nkind = 'stop'\ncontroller = 'operator'\nat = '10s'\nfor = '5s'");
    let (_, stdout, _) = run(&folder, &format!("simulate s.toml {}", flag("forgets")));
    let (_, afterwards) = stdout.split_once("is killed").expect(&stdout);
    assert!(afterwards.contains("lists configmaps, and finds 1") && !afterwards.contains("is shown"), "{stdout}");
}

#[test]
fn a_late_watch_delays_the_write_and_a_lost_reply_does_not() {
    for (fault, delay) in [("kind = 'stale-cache'\ndelay = '3s'", 3), ("kind = 'lost-reply'", 0)] {
        let expect = |at: u32, value| {
            format!("[[expect]]\nwhen = '{at}500ms'\nobject = 'cm/copy'\nthat = 'data.k == {value}'\n")
        };
        let fault = format!("[[fault]]\ncontroller = 'operator'\nat = '5s'\nfor = '10s'\n{fault}");
        let folder = folder_with(&[expect(9 + delay, "one"), expect(10 + delay, "two"), fault].concat());
        let (code, stdout, stderr) = run(&folder, &format!("simulate s.toml {}", flag("gives-up")));
        assert_eq!((code, stdout.matches("the operator sent PATCH").count()), (Some(0), 2), "{stdout}{stderr}");
    }
}

#[test]
fn check_finds_a_bug_and_its_replay_fails_again() {
    let folder = folder_with("");
    let check =
        |bug| run(&folder, &format!("check s.toml --faults write-failure --seeds 4 --save f.toml {}", flag(bug)));
    let (code, stdout, stderr) = check("none");
    assert!(code == Some(0) && stdout.contains("No counterexample in 4 runs"), "{stdout}{stderr}");
    let (code, stdout, stderr) = check("gives-up");
    assert!(code == Some(1) && stdout.contains("failed again in 10 of 10"), "{stdout}{stderr}");
    assert!(stdout.contains("tries to apply configmap/copy: a fault makes the write fail"), "{stdout}");
    let replay = stdout.split_once("To replay it: rollsim ").unwrap().1;
    assert_eq!(run(&folder, replay).0, Some(1));
    assert_eq!(fs::read_to_string(folder.path().join("f.toml")).unwrap().matches("[[fault]]").count(), 1);
}

#[test]
fn an_object_that_it_leaves_terminating_is_a_failure() {
    let hold = r#"kubectl patch configmap copy -p '{"metadata":{"finalizers":["example.com/keep"]}}'"#;
    let steps = format!("[[step]]\nrun = \"\"\"{hold}\"\"\"\n[[step]]\nrun = 'kubectl delete configmap copy'");
    let (code, _, stderr) = run(&folder_with(&steps), &format!("simulate s.toml {}", flag("none")));
    assert!(code == Some(1) && stderr.contains("configmap/copy is left Terminating"), "{stderr}");
}

#[test]
fn a_fight_with_an_autoscaler_is_a_failure() {
    let folder = TempDir::new().unwrap();
    let scenario = "deployment = [{ name = 'web', image = 'web:1', cpu = '1' }]\n\
                    step = [{ at = '1s', run = 'kubectl autoscale deployment/web --min=2 --max=2' }]";
    fs::write(folder.path().join("s.toml"), scenario).unwrap();
    let (code, _, stderr) = run(&folder, &format!("simulate s.toml --settle 20ms {}", flag("fights")));
    assert!(code == Some(1) && stderr.contains("no-fight is broken") && stderr.contains("operator"), "{stderr}");
}

#[test]
fn one_that_changes_nothing_gets_a_warning() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("s.toml"), "step = [{ run = 'kubectl create configmap other' }]").unwrap();
    let (code, stdout, stderr) = run(&folder, &format!("check s.toml --seeds 2 {}", flag("none")));
    assert!(code == Some(0) && stdout.contains("warning: the operator changed nothing"), "{stdout}{stderr}");
}

#[test]
fn one_that_never_goes_quiet_is_an_error() {
    let (code, _, stderr) = run(&folder_with(""), &format!("check s.toml {}", flag("restless")));
    assert!(code == Some(2) && stderr.contains("never went quiet") && stderr.contains("configmaps/copy"), "{stderr}");
}

#[test]
fn a_command_that_ends_is_an_error_with_its_output() {
    let folder = folder_with("");
    for (command, said) in [
        ("echo hello; echo no config >&2; exit 3", "\n  | hello\n  | no config"),
        ("./missing", "not found"),
        ("true", "nothing"),
    ] {
        let (code, _, stderr) = run(&folder, &format!("check s.toml --operator '{command}'"));
        assert!(code == Some(2) && stderr.contains("ended by itself") && stderr.contains(said), "{stderr}");
    }
}

#[test]
fn no_child_outlives_rollsim_however_that_ends() {
    for signal in [Signal::INT, Signal::KILL] {
        let folder = folder_with("");
        let mut check = rollsim(&folder, "check s.toml --operator 'sleep 600 & echo $! > pid; wait'");
        let mut check = check.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let soon = || (0..600).inspect(|_| sleep(Duration::from_millis(50)));
        let pid = soon().find_map(|_| fs::read_to_string(folder.path().join("pid")).ok()?.trim().parse().ok()).unwrap();
        kill_process(Pid::from_child(&check), signal).unwrap();
        check.wait().unwrap();
        // One that has ended and that nobody has yet waited for still takes signals.
        let is_zombie = || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z"));
        assert!(soon().any(|_| test_kill_process(Pid::from_raw(pid).unwrap()).is_err() || is_zombie()));
    }
}

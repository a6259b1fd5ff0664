//! The shell, with piped input.
#![cfg(feature = "cli")]

mod program;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use program::rollsim;
use serde_json::Value;

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// What each line printed, in order.
fn answers(scenario: &str, lines: &[&str]) -> Vec<String> {
    let mut printed = rollsim(&format!("shell {scenario}"), &lines.join("\n")).ok();
    let mut answers: Vec<String> = Vec::new();
    for line in lines.iter().rev() {
        let (before, answer) = printed.rsplit_once(&format!("> {line}\n")).unwrap();
        answers.insert(0, answer.into());
        printed.truncate(before.rfind('\n').map_or(0, |end| end + 1));
    }
    answers
}

/// The commands that end in a scenario's run.
fn commands(scenario: &str) -> Vec<Value> {
    let watch = rollsim(&format!("simulate {scenario} -o watch"), "").ok();
    watch
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|it| it["type"] == "COMMAND")
        .collect()
}

const UPDATE: &str = "kubectl set image deployment/web web=web:2";
const AVAILABLE: &str = "kubectl get deployment web -o jsonpath='{.status.availableReplicas}'";

#[test]
fn the_clock_moves_only_when_told_to_or_when_a_command_waits() {
    let lines = [UPDATE, AVAILABLE, "wait 4.5s", "wait 500ms", "kubectl rollout status deployment/web", AVAILABLE];
    let answers = answers("playground", &lines);
    assert!(answers[0].starts_with("deployment.apps/web image updated\n") && answers[0].contains("4 → 3"));
    assert!(!answers[2].contains("ready") && answers[3].contains("ready"));
    assert!(answers[4].contains(" 10s ") && answers[4].ends_with("successfully rolled out\n"));
    assert_eq!([&answers[1], &answers[5]], ["3\n", "4\n"]);
}

#[test]
fn step_takes_one_decision_and_a_look_takes_none() {
    let lines = [&format!("step {UPDATE}"), "kubectl get rs -o name", "step", "kubectl get rs -o name", "step 2"];
    let lengths: Vec<_> = answers("playground", &lines).iter().map(|it| it.lines().count()).collect();
    assert_eq!(lengths, [1, 1, 2, 2, 2], "one sync of the Deployment creates a set and scales the other down");
}

#[test]
fn when_nothing_more_happens_the_clock_stands_at_the_last_thing_that_did() {
    for line in ["run", "step 99"] {
        let printed = rollsim("shell playground", &format!("{UPDATE}\nwait 1s\n{line}\nrun\nk get rs")).ok();
        assert!(printed.contains("\n11s> run\n11s> kubectl get rs\nNAME"), "{printed}");
    }
}

#[test]
fn a_scenario_s_own_steps_come_as_the_clock_moves_and_why_explains_them() {
    let answers = answers("rolling-update", &["wait 4s", "wait 2s", "why pod web@newest", "run", "summary"]);
    assert!(answers[0].is_empty() && answers[1].contains(UPDATE));
    assert!(answers[2].contains(UPDATE) && answers[2].contains("from 3 to 5"), "{}", answers[2]);
    assert!(answers[4].contains("complete"));
}

#[test]
fn a_command_that_times_out_in_the_background_is_told() {
    let lines = [
        "kubectl set image deploy/web web=web:unready",
        "wait 9s",
        "step kubectl rollout status deploy/web --timeout=5s",
        "step",
    ];
    assert!(answers("playground", &lines)[3].contains("timed out"));
}

#[test]
fn undo_takes_back_the_cluster_and_the_clock() {
    let answers = answers(
        "playground",
        &["kubectl get pods", UPDATE, "wait 7s", "kubectl get rs", "undo", "undo", "kubectl get pods", UPDATE],
    );
    assert_eq!((&answers[0], &answers[1]), (&answers[6], &answers[7]));
}

#[test]
fn a_mistake_ends_nothing_and_changes_nothing() {
    let mistakes = [
        ("kubctl get pods", "did you mean `kubectl`"),
        ("kubectl get pods | head", "shell syntax"),
        ("kubectl apply -f absent.yaml", "absent.yaml"),
        ("kubectl get pod absent", "NotFound"),
        ("kubectl scale deployment/web --replicas=900000", "limit"),
        ("get pods", "did you mean `kubectl get`"),
        ("wait soon", "not a duration"),
        ("step -1", "write it as"),
        ("why nobody", "nothing in this run"),
        ("undo", "nothing to undo"),
        ("save absent/saved.toml", "cannot write"),
        ("\u{1b}[2J 'open", "\\u001b"),
    ];
    let lines: String = mistakes.iter().map(|(line, _)| format!("{line}\n")).collect();
    let run = rollsim("shell playground", &format!("{lines}kubectl get deployment web\nexit\nhelp\n"));
    mistakes.iter().for_each(|(line, cause)| assert!(run.stderr.contains(cause), "{line}: {}", run.stderr));
    assert!(run.stdout.lines().last().unwrap().starts_with("web    4/4"));
    assert_eq!(run.code, 2, "the file could not be saved");
}

#[test]
fn a_secret_s_value_is_not_echoed() {
    let run = rollsim("shell", "kubectl create secret generic key --from-literal=a=hunter2\nundo\n");
    assert!(run.stdout.contains("secret/key created") && !(run.stdout + &run.stderr).contains("hunter2"));
}

#[test]
fn what_is_saved_prints_the_same_when_it_is_replayed() {
    let look = "kubectl get pods -o wide";
    let lines = [
        "wait 6.25s",
        "kubectl delete pod absent",
        "kubectl scale deploy/web --replicas=2",
        "undo",
        "kubectl rollout undo deploy/web",
        "step",
        "wait 1s",
        look,
        "save typed.toml",
    ];
    let (typed, replayed) = (answers("rolling-update --seed 7", &lines), commands("typed.toml"));
    assert_eq!(replayed.iter().map(|it| it["exitCode"].as_i64().unwrap()).collect::<Vec<_>>(), [0, 1, 0, 0]);
    assert_eq!(replayed[3]["stdout"], typed[7]);
    assert!(rollsim("shell typed.toml", "save typed.toml").stderr.contains("choose another file"));
}

#[test]
fn a_file_that_is_edited_between_two_commands_is_saved_twice() {
    let write = |value| {
        let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: notes}}\ndata: {{draft: {value}}}\n");
        fs::write(scratch("edited.yaml"), text).unwrap();
    };
    let mut program = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    let mut shell =
        program.arg("shell").current_dir(scratch("")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (shell.stdin.take().unwrap(), BufReader::new(shell.stdout.take().unwrap()).lines());
    for value in ["first", "second"] {
        write(value);
        writeln!(input, "kubectl apply -f edited.yaml\nkubectl get cm notes -o jsonpath='{{.data.draft}}'").unwrap();
        assert_eq!(output.nth(3).unwrap().unwrap(), value);
    }
    writeln!(input, "save edited.toml\nexit").unwrap();
    assert!(shell.wait().unwrap().success());
    fs::remove_file(scratch("edited.yaml")).unwrap();
    let replayed = commands("edited.toml");
    assert_eq!([&replayed[1]["stdout"], &replayed[3]["stdout"]], ["first", "second"]);
}

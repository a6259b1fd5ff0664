//! Runs whose timeline surprises people, and the cause that each is given.

use serde_json::{Value, json};

use crate::{
    answer::{Answer, ask, budget, deployment, list, says},
    program::rollsim,
};

/// The objects are running at the start, and are also the file `web.json`. The commands come a minute apart.
fn scenario(objects: &[Value], more: &str, commands: &[&str]) -> String {
    let step = |(place, line): (usize, &&str)| format!("[[step]]\nat = '{}m'\nrun = '{line}'\n", place + 1);
    let steps: String = commands.iter().enumerate().map(step).collect();
    format!(
        "{more}\n[start]\nfiles = ['web.json']\n{steps}[files]\n'web.json' = {}\n",
        toml::Value::from(list(objects))
    )
}

fn simulate(objects: &[Value], more: &str, commands: &[&str]) -> Answer {
    ask("simulate -", &scenario(objects, more, commands))
}

fn replicas(count: u32) -> Value {
    deployment(json!({"replicas": count}), json!({}))
}

const ROLL: &str = "kubectl set image deploy/web web=web:2";
const UNDO: &str = "kubectl rollout undo deploy/web";
const BROKEN: &str = "[[image]]\nname = 'web:2'\nstuck = 'CrashLoopBackOff'";

#[test]
fn the_timeline_names_the_field_that_a_file_has_changed() {
    let text = rollsim(
        "simulate -",
        &scenario(&[replicas(1)], "", &["kubectl rollout restart deploy/web", "kubectl replace -f web.json"]),
    )
    .ok();
    assert!(text.contains("restartedAt (removed)"), "{text}");
}

#[test]
fn a_second_undo_returns_to_what_the_first_had_left() {
    let commands = [ROLL, "kubectl set image deploy/web web=web:3", UNDO, UNDO];
    assert_eq!(simulate(&[replicas(1)], "", &commands).tried("undone-twice", "--to-revision=1")["works"], true);
    let by_number = [&commands[..3], &["kubectl rollout undo deploy/web --to-revision=1"]].concat();
    assert_eq!(simulate(&[replicas(1)], "", &by_number).notes(), [""; 0]);
}

#[test]
fn a_rollout_asks_no_budget() {
    let notes = |minimum: u32| simulate(&[replicas(4), budget(json!({"minAvailable": minimum}))], "", &[ROLL]).notes();
    assert_eq!((notes(4), notes(3)), (vec!["budget-ignored".into()], vec![]));
}

#[test]
fn an_old_replica_set_starts_old_pods() {
    let notes = |commands: &[&str]| simulate(&[replicas(4)], BROKEN, commands).notes();
    assert_eq!(
        (notes(&[ROLL, "kubectl scale deploy/web --replicas=9"]), notes(&[ROLL])),
        (vec!["old-pod".into()], vec![])
    );
}

#[test]
fn recreate_does_not_keep_two_pods_apart_after_a_deletion() {
    let single = [deployment(json!({"strategy": {"type": "Recreate"}}), json!({}))];
    let answer = |command| simulate(&single, "[[image]]\nname = '*'\nstops_in = '25s'", &[command]);
    let deleted = answer("kubectl delete pod web@newest");
    assert!(
        says(&deleted.finding("ran-together")["message"], "23s") && deleted.finding("downtime")["tried"] == json!([])
    );
    assert_eq!(answer(ROLL).codes(), ["downtime"]);
}

#[test]
fn old_pods_count_toward_a_spread() {
    let spread = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}});
    let workload = [deployment(json!({"replicas": 5}), json!({"topologySpreadConstraints": [spread]}))];
    let run = |seed| {
        let more =
            format!("seed = {seed}\n[[node]]\nname = 'node'\ncount = 3\n[[image]]\nname = '*'\nready_in = '3s..9s'");
        simulate(&workload, &more, &["kubectl rollout restart deploy/web"; 3])
    };
    let uneven = (0..20).map(run).find(|it| it.codes() == ["uneven-spread"]).unwrap();
    assert_eq!(uneven.tried("uneven-spread", "matchLabelKeys")["works"], true);
}

#[test]
fn helm_says_why_its_wait_ended_early() {
    let notes = |unavailable: u32| {
        let chart = deployment(json!({"strategy": {"rollingUpdate": {"maxUnavailable": unavailable}}}), json!({}));
        ask(
            "simulate -",
            &format!("[[step]]\nrun = 'helm install shop web.json --wait'\n[files]\n'web.json' = '{chart}'"),
        )
        .json["notes"]
            .clone()
    };
    assert!(says(&notes(1), "replicas − maxUnavailable = 0") && notes(0).is_null());
}

#[test]
fn a_drain_of_a_crashing_pod_is_judged_by_the_drain() {
    let recreated = deployment(json!({"replicas": 2, "strategy": {"type": "Recreate"}}), json!({}));
    let input = scenario(&[recreated, budget(json!({"maxUnavailable": 1}))], BROKEN, &[ROLL, "kubectl drain node-1"]);
    let answer = ask("simulate -", &input);
    let drain = answer.findings().iter().find(|it| it["reason"] == "budget").unwrap();
    assert!(says(&drain["tried"][0]["fix"], "AlwaysAllow") && drain["tried"][0]["works"] == true, "{drain:#}");
    assert_eq!(rollsim("simulate -", &input).stdout.matches("will retry after 5s").count(), 2);
}

#[test]
fn pods_of_nearly_one_age_are_tied() {
    let scale = |count| format!("kubectl scale deploy/web --replicas={count}");
    let steps = [(10, 2), (20, 3), (30, 4), (1800, 3)]
        .map(|(at, count)| format!("[[step]]\nat = '{at}s'\nrun = '{}'\n", scale(count)));
    let text = |seed| {
        rollsim(
            "simulate -",
            &format!("seed = {seed}\n[[deployment]]\nname = 'web'\nimage = 'web:1'\n{}", steps.concat()),
        )
        .ok()
    };
    assert!((0..10).any(|seed| text(seed).contains("powers of two")));
}

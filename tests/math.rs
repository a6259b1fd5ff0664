//! What `math` prints is what the simulator does.
#![cfg(feature = "cli")]

mod program;

use std::collections::BTreeMap;

use program::rollsim;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

/// How long a pod takes to get ready. Whatever a controller does in one wave is over in far less.
const WAVE: f64 = 60.0;

#[derive(Debug)]
struct Rollout {
    kind: &'static str,
    replicas: u32,
    surge: String,
    unavailable: String,
}

fn rollouts(kinds: &'static [&'static str]) -> impl Strategy<Value = Rollout> {
    let amount = || {
        let percent = (1..=100).prop_map(|percent| format!("{percent}%"));
        prop_oneof![1 => Just("0".into()), 2 => (1..6u32).prop_map(|count| count.to_string()), 3 => percent]
    };
    (prop::sample::select(kinds), 1..14u32, amount(), amount())
        .prop_filter("the server refuses two zeros", |(.., surge, unavailable)| surge != "0" || unavailable != "0")
        .prop_map(|(kind, replicas, surge, unavailable)| {
            let unavailable = if kind == "DaemonSet" && surge != "0" { "0".into() } else { unavailable };
            Rollout { kind, replicas, surge, unavailable }
        })
}

impl Rollout {
    fn math(&self, more: &str) -> Value {
        let Self { kind, replicas, surge, unavailable } = self;
        let flags = format!("--kind {kind} --replicas {replicas} --max-surge {surge} --max-unavailable {unavailable}");
        serde_json::from_str(&rollsim(&format!("math {flags} -o json {more}"), "").ok()).unwrap()
    }

    /// The watch stream of this rollout, which starts at 0s.
    fn simulate(&self, ready_in: &str, more: &str) -> Vec<Value> {
        let Self { kind, replicas, surge, unavailable } = self;
        let labels = json!({"app": "web"});
        let (api_version, selector) = match *kind {
            "DeploymentConfig" => ("apps.openshift.io/v1", labels.clone()),
            _ => ("apps/v1", json!({"matchLabels": labels})),
        };
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
        let spec = json!({"selector": selector, "template": pod});
        let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec});
        let scenario = format!(
            "start.files = ['web.json']\nfiles.'web.json' = '{manifest}'\nnode = [{{name = 'node', count = {replicas}}}]\n\
             image = [{{name = 'web:2', ready_in = '{ready_in}'}}]\n\
             [[step]]\nrun = 'oc set image {kind}/web web=web:2'\n{more}"
        );
        let size = if *kind == "DaemonSet" { String::new() } else { format!("--set replicas={replicas}") };
        let line = format!("simulate - -o watch --set maxSurge={surge} --set maxUnavailable={unavailable} {size}");
        rollsim(&line, &scenario).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// The pods, counted each time that they have stood still for half a wave, and at the end.
fn rests(watch: &[Value]) -> Vec<Value> {
    let image = |line: &Value| line["object"]["spec"]["containers"][0]["image"].as_str().unwrap_or("").to_string();
    let changes: Vec<_> = watch.iter().filter(|line| image(line).starts_with("web:")).collect();
    let (mut pods, mut rests) = (BTreeMap::new(), Vec::new());
    for (index, line) in changes.iter().enumerate() {
        let (pod, time) = (&line["object"], line["time"].as_f64().unwrap());
        let conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
        let ready = conditions.iter().any(|it| it["type"] == "Ready" && it["status"] == "True");
        pods.insert(pod["metadata"]["uid"].to_string(), (image(line), ready));
        if line["type"] == "DELETED" {
            pods.remove(&pod["metadata"]["uid"].to_string());
        }
        if changes.get(index + 1).is_none_or(|next| next["time"].as_f64().unwrap() > time + WAVE / 2.0) {
            let count = |image: &str, only_ready: bool| {
                pods.values().filter(|it| it.0 == image && (it.1 || !only_ready)).count()
            };
            rests.push(json!({"old": count("web:1", false), "new": count("web:2", false), "newAvailable": count("web:2", true)}));
        }
    }
    rests
}

const KINDS: &[&str] = &["Deployment", "Deployment", "DeploymentConfig", "DaemonSet"];

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn the_waves_are_those_that_the_simulator_runs(rollout in rollouts(KINDS)) {
        let mut waves = rollout.math("")["waves"].as_array().unwrap().clone();
        waves.push(json!({"old": 0, "new": rollout.replicas, "newAvailable": rollout.replicas}));
        prop_assert_eq!(waves, rests(&rollout.simulate(&format!("{WAVE}s"), "")));
    }
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn a_bad_version_rests_where_the_simulator_does(rollout in rollouts(KINDS)) {
        let end = rests(&rollout.simulate("never", "")).pop().unwrap();
        prop_assert_eq!(&rollout.math("")["ifNeverReady"], &json!({"old": end["old"], "new": end["new"]}));
    }

    #[test]
    fn scaling_gives_the_shares_that_the_simulator_does(
        rollout in rollouts(&["Deployment"]),
        replicas in 0..30u32,
        wave: prop::sample::Index,
    ) {
        prop_assume!(replicas != rollout.replicas);
        let wave = wave.index(rollout.math("")["waves"].as_array().unwrap().len());
        let at = (wave as f64 + 0.7) * (WAVE + 2.0);
        let step = format!("[[step]]\nat = '{at:.0}s'\nrun = 'kubectl scale deployment/web --replicas={replicas}'");
        // The scaling is over once every set that has pods is annotated with the new number.
        let mut sets = BTreeMap::new();
        for line in rollout.simulate(&format!("{WAVE}s"), &step).iter().filter(|it| it["object"]["kind"] == "ReplicaSet") {
            let (spec, notes) = (&line["object"]["spec"], &line["object"]["metadata"]["annotations"]);
            let done = spec["replicas"] == 0 || notes["deployment.kubernetes.io/desired-replicas"] == json!(replicas.to_string());
            sets.insert(spec["template"]["spec"]["containers"][0]["image"].to_string(), (spec["replicas"].clone(), done));
            if line["time"].as_f64() >= Some(at.round()) && sets.values().all(|(_, done)| *done) {
                break;
            }
        }
        let scaled = &rollout.math(&format!("--scale-to {replicas} --in-wave {}", wave + 1))["scaled"];
        prop_assert_eq!(vec![&scaled["old"], &scaled["new"]], sets.values().map(|it| &it.0).collect::<Vec<_>>());
    }
}

#[test]
fn the_limits_are_given_in_pods() {
    for (flags, expected) in [
        ("--replicas 6", [2, 1, 8, 5]),
        ("--replicas 1 --max-surge 1 --max-unavailable 1", [1, 1, 2, 0]),
        ("--replicas 3 --max-surge 0 --max-unavailable 25%", [0, 1, 3, 2]),
        ("--replicas 2 --max-surge 0 --max-unavailable 5", [0, 2, 2, 0]),
        ("--replicas 0", [0, 0, 0, 0]),
        ("--replicas 10 --max-unavailable 25% --kind ds", [0, 3, 10, 7]),
        ("--replicas 10 --max-unavailable 25% --kind dc", [0, 2, 10, 8]),
    ] {
        let working: Value = serde_json::from_str(&rollsim(&format!("math {flags} -o json"), "").ok()).unwrap();
        let figures = ["maxSurge", "maxUnavailable", "maxPods", "minAvailable"].map(|key| working[key].clone());
        assert_eq!(figures, expected.map(Value::from), "{flags}");
        assert!(rollsim(&format!("math {flags}"), "").ok().contains(&format!("= {} available", expected[3])));
    }
}

#[test]
fn what_cannot_be_worked_out_says_why() {
    for (flags, code, cause) in [
        ("--replicas 3 --max-surge 0 --max-unavailable 0%", 1, "may not be 0 when `maxSurge` is 0"),
        ("--replicas 3 --max-unavailable 101%", 1, "must not be greater than 100%"),
        ("--replicas 3 --max-surge 1 --kind ds", 1, "may not be set when maxUnavailable is non-zero"),
        ("--replicas -1", 2, "not a whole number"),
        ("--replicas 3 --max-surge 1.5", 2, "neither a whole number"),
        ("--replicas 9..2", 2, "2..9"),
        ("--replicas 1..5 --compare", 2, "not a range"),
        ("--replicas 4 --scale-to 8 --in-wave 9", 2, "there is no wave 9"),
        ("--replicas 4 --scale-to 8 --kind dc", 2, "only a Deployment"),
    ] {
        let run = rollsim(&format!("math {flags}"), "");
        assert!(run.code == code && run.stdout.is_empty() && run.stderr.contains(cause), "{flags}: {}", run.stderr);
    }
}

//! `rollsim check`.

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::program::rollsim;

const WEB: &str = r#"
[[deployment]]
name = "web"
image = "web:1"
replicas = 4

[[step]]
at = "5s"
run = "kubectl set image deployment/web web=web:2"
"#;

fn expecting(that: &str) -> String {
    format!("{WEB}\n[[expect]]\nwhen = 'always'\nobject = 'deployment/web'\nthat = '{that}'\n")
}

/// An empty folder within the one that the program runs in.
fn scratch(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn check(arguments: &str, input: &str) -> Value {
    let run = rollsim(&format!("check {arguments} --output json"), input);
    let json: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    assert_eq!(run.code, i32::from(!json["counterexample"].is_null()));
    json
}

fn failures(sweep: &Value) -> BTreeSet<(u64, String)> {
    let of = |it: &Value| {
        let seeds = it["failingSeeds"].as_array().unwrap().iter();
        seeds.map(|seed| (seed.as_u64().unwrap(), it["name"].to_string())).collect::<Vec<_>>()
    };
    sweep["properties"].as_array().unwrap().iter().flat_map(of).collect()
}

#[test]
fn the_floor_holds_until_a_pod_is_killed() {
    let scenario = expecting("available >= 3");
    assert_eq!(check("- --seeds 30", &scenario)["failed"], 0);
    let found = &check("- --seeds 30 --faults kill-pod --save killed.toml", &scenario)["counterexample"];
    assert_eq!(found["property"], "deployment/web: available >= 3");
    assert!(found["story"].as_str().unwrap().contains("a fault killed it"));
    assert_eq!(found["size"], 2);
}

#[test]
fn a_saved_counterexample_fails_in_the_same_way() {
    for (that, faults) in [
        ("pods <= 5", "none"),
        ("available >= 3", "flap"),
        ("available >= 3", "node-failure"),
        ("created <= 4", "lost-reply"),
    ] {
        let sweep = check(&format!("- --seeds 40 --faults {faults} --save replayed.toml"), &expecting(that));
        let found = &sweep["counterexample"];
        assert_eq!(found["replay"], "rollsim simulate replayed.toml", "{that}");
        let replay = rollsim("simulate replayed.toml", "");
        assert_eq!((replay.code, replay.stderr), (1, format!("error: {}\n", found["message"].as_str().unwrap())));
    }
}

#[test]
fn a_counterexample_and_a_saved_shell_hold_their_settings() {
    let folder = scratch("settings");
    let sweep = check("- --seeds 1 --set maxSurge=3 --save settings/checked.toml", &expecting("pods <= 5"));
    assert_eq!(sweep["counterexample"]["replay"], "rollsim simulate settings/checked.toml");
    assert!(rollsim("simulate settings/checked.toml", "").stderr.contains("but pods was 7"));
    check("settings/checked.toml --seeds 1 --set replicas=5 --save settings/again.toml", "");
    rollsim("shell settings/again.toml", "save settings/typed.toml\n").ok();
    for name in ["again.toml", "typed.toml"] {
        let saved: toml::Table = fs::read_to_string(folder.join(name)).unwrap().parse().unwrap();
        assert_eq!(saved["set"], vec!["maxSurge=3", "replicas=5"].into(), "{name}");
    }
}

#[test]
fn a_broken_invariant_is_saved_by_its_name() {
    let fight = r#"
        start.files = ["autoscalers.yaml"]
        deployment = [{ name = "web", image = "web:1", replicas = 2, cpu = "1" }]
        files."autoscalers.yaml" = '''
apiVersion: v1
kind: List
items:
- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: small}, spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: large}, spec: {minReplicas: 2, maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
'''"#;
    let (saved, sweep) = (scratch("fight").join("saved.toml"), check("- --seeds 1 --save fight/saved.toml", fight));
    assert!(fs::read_to_string(saved).unwrap().contains("invariant = \"no-fight\""));
    let replay = rollsim("simulate fight/saved.toml --output summary", "");
    assert_eq!(replay.code, 1);
    assert!(replay.stderr.contains(sweep["counterexample"]["message"].as_str().unwrap()), "{}", replay.stderr);
}

#[test]
fn only_what_should_always_hold_is_checked() {
    let others =
        "[[step]]\nrun = 'kubectl get deployment/missing'\n[[expect]]\nobject = 'deployment/web'\nthat = 'gone'";
    let scenario = format!("until = '6s'\n{WEB}{others}");
    assert_eq!(rollsim("simulate -", &scenario).code, 1);
    let sweep = check("- --seeds 5", &scenario);
    assert_eq!(sweep["workloads"][0]["outcomes"], json!({"complete": 5}));
    assert!(sweep["warnings"][0].as_str().unwrap().starts_with("step 2 failed in every run"));
}

#[test]
fn the_worst_seed_can_be_had_as_a_scenario() {
    let worst = &check("- --seeds 30 --faults all", WEB)["workloads"][0]["durationSeconds"];
    assert!(worst["most"].as_f64() > worst["least"].as_f64());
    check(&format!("- --faults all --seed {} --save worst.toml", worst["mostSeed"]), WEB);
    let replay: Value = serde_json::from_str(&rollsim("simulate worst.toml --output json", "").ok()).unwrap();
    assert_eq!(replay["workloads"][0]["durationSeconds"], worst["most"]);
}

#[test]
fn the_spread_includes_the_runs_that_miss_an_expectation() {
    let spread = |scenario: &str| check("- --seeds 30 --save spread.toml", scenario)["workloads"].clone();
    assert_eq!(spread(&expecting("pods <= 5")), spread(WEB));
}

#[test]
fn the_thread_count_changes_nothing() {
    let folder = scratch("threads");
    fs::write(folder.join("web.toml"), expecting("available >= 3")).unwrap();
    let [one, five] = ["1", "5"].map(|threads| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
        command.args("check web.toml --seeds 40 --faults all -o json".split(' ')).env("RAYON_NUM_THREADS", threads);
        (command.current_dir(&folder).output().unwrap(), fs::read(folder.join("counterexample.toml")).unwrap())
    });
    assert_eq!(one.0.status.code(), Some(1));
    assert_eq!(one, five);
}

/// It runs the Job's own arguments, with fewer seeds.
#[test]
fn the_shards_of_the_indexed_job_find_what_the_whole_sweep_finds() {
    let job: Value = serde_saphyr::from_str(include_str!("../../deploy/check-job.yaml")).unwrap();
    let arguments: Vec<String> =
        serde_json::from_value(job["spec"]["template"]["spec"]["containers"][0]["args"].clone()).unwrap();
    let line =
        arguments.join(" ").replace("/scenario/scenario.toml", "-").replace("1000000", "43").replace("/tmp/", "shard-");
    let scenario = expecting("available >= 3");
    let run = |line: String| serde_json::from_str::<Value>(&rollsim(&line, &scenario).stdout).unwrap();
    let count = job["spec"]["completions"].as_u64().unwrap();
    let shards: Vec<_> =
        (0..count).map(|index| run(line.replace("$(JOB_COMPLETION_INDEX)", &index.to_string()))).collect();
    let whole = run(line.replace(&format!("--shard=$(JOB_COMPLETION_INDEX)/{count}"), ""));

    assert_eq!(shards.iter().map(|it| it["runs"].as_u64().unwrap()).sum::<u64>(), 43);
    assert!(failures(&whole).len() > 1);
    assert_eq!(shards.iter().flat_map(failures).collect::<BTreeSet<_>>(), failures(&whole));
    assert!(shards.iter().any(|it| it["counterexample"] == whole["counterexample"]));
    let longest = |sweep: &Value| sweep["workloads"][0]["durationSeconds"]["most"].as_f64().unwrap();
    assert_eq!(shards.iter().map(longest).fold(0.0, f64::max), longest(&whole));
}

#[test]
fn the_search_shows_both_orders_of_the_race_for_an_rc() {
    let search = check("manual-rc-scale --exhaustive", "");
    assert_eq!((&search["complete"], &search["races"][0]["time"]), (&json!(true), &json!(5)));
    let ways = search["races"][0]["ways"].as_array().unwrap();
    let firsts: BTreeSet<_> = ways.iter().map(|it| it["first"].as_str().unwrap()).collect();
    let both =
        ["deploymentconfig-controller scales rc/myapp-1 2 → 1", "replication-controller creates a pod of rc/myapp-1"];
    assert_eq!(firsts, both.into());
    assert!(ways.iter().all(|it| it["sizes"] == "rc/myapp-1 at 1"));
}

#[test]
fn a_bounded_search_says_that_it_is_not_complete() {
    let search = check("- --exhaustive --bound 0", WEB);
    assert_eq!(
        [&search["interleavings"], &search["complete"], &search["bound"]],
        [&json!(1), &json!(false), &json!(0)]
    );
}

#[test]
fn a_counterexample_takes_its_files_along_but_no_secret() {
    let folder = scratch("travels");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: hunter2}}";
    fs::write(folder.join("key.yaml"), secret).unwrap();
    let scenario = "step = [{ run = 'kubectl apply -f key.yaml' }, { run = 'kubectl delete secret key' }]\n\
                    expect = [{ when = 'always', object = 'secret/key', that = 'gone' }]";
    fs::write(folder.join("key.toml"), scenario).unwrap();
    check("travels/key.toml --seeds 1 --save travelled.toml", "");
    fs::remove_dir_all(&folder).unwrap();
    assert!(!fs::read_to_string(folder.with_file_name("travelled.toml")).unwrap().contains("hunter2"));
    assert!(rollsim("simulate travelled.toml", "").stderr.contains("secret/key: gone, but it exists"));
}

#[test]
fn a_file_that_fills_a_secret_stays_behind() {
    let folder = scratch("stays");
    fs::write(folder.join("key.pem"), "hunter2").unwrap();
    let scenario = "step = [{ run = 'kubectl create secret generic key --from-file=key.pem' }]";
    fs::write(folder.join("key.toml"), scenario).unwrap();
    rollsim("check stays/key.toml --seed 1 --save stayed.toml", "").ok();
    assert!(!fs::read_to_string(folder.with_file_name("stayed.toml")).unwrap().contains("hunter2"));
    assert!(rollsim("simulate stayed.toml", "").ok().contains("secret/key created"));
}

#[test]
fn mistakes_are_explained() {
    fs::write(scratch("mistakes").join("web.toml"), WEB).unwrap();
    for (arguments, complaint) in [
        ("--faults kill-pods", "did you mean `kill-pod`?"),
        ("--shard 9/8", "such as 2/8"),
        ("--shard 0/0", "such as 2/8"),
        ("--seeds 0", "--seeds"),
        ("--bound 1", "--exhaustive"),
        ("--save mistakes/web.toml", "which is an input"),
    ] {
        let run = rollsim(&format!("check mistakes/web.toml {arguments}"), "");
        assert!(run.code == 2 && run.stderr.contains(complaint), "{arguments}: {}", run.stderr);
    }
}

#[test]
fn rules_that_are_not_run_get_their_note() {
    let schema = json!({"type": "object", "x-kubernetes-validations": [{"rule": "true"}]});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "sites.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "sites", "kind": "Site"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    });
    let run =
        rollsim("check - --seeds 1", &format!("start.files = ['crd.json']\nfiles.'crd.json' = '{definition}'\n{WEB}"));
    assert!(run.code == 0 && run.stderr.contains("CEL rules (x-kubernetes-validations) are not run"), "{}", run.stderr);
}

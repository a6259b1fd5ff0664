//! The promises of `--output watch`: the same bytes for the same seed, and a cause for every pod.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::Value;

use crate::run::{Run, run, step, watch, workload};

/// After a change that is meant to alter the stream, run this with `UPDATE_GOLDEN=1` and read the diff.
#[test]
fn one_seed_gives_the_pinned_bytes() {
    let scenario = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/behaviour/golden.toml");
    let stream = String::from_utf8(watch(&scenario, &[]).stdout).unwrap();
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(scenario.with_extension("jsonl"), &stream).unwrap();
    }
    let pinned = fs::read_to_string(scenario.with_extension("jsonl")).unwrap();
    stream.lines().zip(pinned.lines()).for_each(|(ours, pinned)| assert_eq!(ours, pinned));
    assert!(stream == pinned, "the stream has another length; if that is meant, set UPDATE_GOLDEN=1");
    assert!(watch(&scenario, &["--seed=8"]).stdout != pinned.as_bytes());
}

/// The lines in which a pod is created, or first shows that it has been deleted.
fn births_and_deaths(run: &Run) -> impl Iterator<Item = (i64, &Value)> {
    let mut deleted = BTreeSet::new();
    run.lines("Pod").filter(move |(_, line)| {
        let meta = &line["object"]["metadata"];
        let is_deleted = line["type"] == "DELETED" || !meta["deletionTimestamp"].is_null();
        line["type"] == "ADDED" || is_deleted && deleted.insert(meta["uid"].to_string())
    })
}

#[test]
fn every_pod_in_a_recorded_case_has_an_actor_a_reason_and_a_step() {
    let pattern = format!("{}/tests/conformance/[co]*/*.toml", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    let mut seen = 0;
    for case in glob::glob(&pattern).unwrap().flatten() {
        let file: toml::Table = fs::read_to_string(&case).unwrap().parse().unwrap();
        for (time, line) in births_and_deaths(&Run::read(&watch(&case, &[]).stdout)) {
            let (cause, place) = (&line["cause"], format!("{} at {time}s: {}", case.display(), line["cause"]));
            assert!(
                ["actor", "text"].iter().all(|key| cause[key].as_str().is_some_and(|it| !it.is_empty())),
                "{place}"
            );
            let step = &file["step"][cause["step"].as_u64().expect(&place) as usize - 1];
            let begun = humantime::parse_duration(step["at"].as_str().unwrap()).unwrap().as_secs();
            let verb = step["run"].as_str().unwrap().split(' ').nth(1).unwrap();
            assert!(begun as i64 <= time && !matches!(verb, "get" | "describe" | "wait"), "{place}");
            seen += 1;
        }
    }
    assert!(seen > 1000);
}

#[test]
fn the_step_to_blame_is_the_one_that_set_the_goal() {
    let steps = [
        step(5, "kubectl set image deployment/web web=web:2"),
        step(6, "kubectl get pods"),
        step(6, "kubectl scale deployment/api --replicas=2"),
        step(30, "kubectl delete pod web@newest"),
    ];
    let web = workload("Deployment", "replicas: 2,", "");
    let run = run(&steps.concat(), &[&web, &workload("Deployment", "", "").replace("web", "api")]);
    let causes = births_and_deaths(&run).filter(|(time, _)| *time > 0).map(|(time, line)| {
        format!(
            "{time} {} {}",
            line["cause"]["actor"].as_str().unwrap().replace("replicaset-controller", "rs"),
            line["cause"]["step"]
        )
    });
    assert_eq!(
        causes.collect::<Vec<_>>(),
        ["5 rs 1", "6 rs 3", "7 rs 1", "7 rs 1", "9 rs 1", "30 kubectl 4", "30 rs 4"]
    );
}

#[test]
fn a_long_stream_meets_the_same_expectations() {
    let expect = "[[expect]]\nobject = 'rs/web@new'\nthat = 'created == 400'\n";
    let scenario = step(5, "kubectl set image deployment/web web=web:2") + expect;
    assert!(run(&scenario, &[&workload("Deployment", "replicas: 400,", "")]).0.len() > 4000);
}

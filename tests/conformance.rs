//! Every recorded scenario gives the timeline that the real control plane gave.
//!
//! The timeline is the one that `conformance/oracle/timeline.py` defines: the two must be changed together.
#![cfg(feature = "cli")]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

/// Real controllers break ties between pods by random uid, so any of this many seeds may match.
const SEEDS: u32 = 8;

/// The status fields that are compared, for each kind that is.
fn counts(kind: &str) -> Option<&'static [&'static str]> {
    Some(match kind {
        "Deployment" => &["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "unavailableReplicas"],
        "DeploymentConfig" => &["latestVersion", "replicas", "updatedReplicas", "availableReplicas"],
        "ReplicaSet" | "ReplicationController" => &["replicas", "readyReplicas", "availableReplicas"],
        "StatefulSet" => &["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"],
        "DaemonSet" => &["desiredNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"],
        "Job" => &["active", "succeeded", "failed"],
        _ => return None,
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn images(spec: &Value) -> String {
    items(&spec["containers"]).map(|container| text(&container["image"])).collect::<Vec<_>>().join(",")
}

fn owner(object: &Value) -> &str {
    let controller = items(&object["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true);
    controller.map_or("none", |owner| text(&owner["kind"]))
}

fn is_served_pod(object: &Value) -> bool {
    object["kind"] == "Pod" && object["metadata"]["labels"]["openshift.io/deployer-pod-for.name"].is_null()
}

fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn pod_state(pod: &Value) -> String {
    let is_ready = items(&pod["status"]["conditions"]).any(|it| it["type"] == "Ready" && it["status"] == "True");
    match () {
        () if is_deleting(pod) => "terminating".into(),
        () if pod["spec"]["nodeName"].is_null() => "unscheduled".into(),
        () if is_ready => "ready".into(),
        () => pod["status"]["phase"].as_str().unwrap_or("Pending").to_lowercase(),
    }
}

fn describe(object: &Value) -> Option<String> {
    let (kind, meta, status) = (text(&object["kind"]), &object["metadata"], &object["status"]);
    let (fields, name) = (counts(kind)?, text(&meta["name"]));
    let is_generated = kind == "ReplicaSet" && !meta["labels"]["pod-template-hash"].is_null()
        || !meta["annotations"]["batch.kubernetes.io/cronjob-scheduled-timestamp"].is_null();
    let name = match name.rsplit_once('-') {
        Some((stem, _)) if is_generated => format!("{stem}-*"),
        _ => name.into(),
    };
    let mut words = vec![format!("{}/{name}", kind.to_lowercase()), images(&object["spec"]["template"]["spec"])];
    for (word, key) in [("revision", "deployment.kubernetes.io/revision"), ("phase", "openshift.io/deployment.phase")] {
        words.extend(meta["annotations"][key].as_str().map(|value| format!("{word}={value}")));
    }
    if matches!(kind, "ReplicaSet" | "ReplicationController") {
        words.push(format!("owner={}", owner(object)));
    }
    if !matches!(kind, "Job" | "DaemonSet") {
        words.push(format!("spec={}", number(&object["spec"]["replicas"])));
    }
    words.extend(
        fields.iter().map(|field| format!("{}={}", field.trim_end_matches("Replicas"), number(&status[field]))),
    );
    let mut conditions: Vec<String> = items(&status["conditions"])
        .filter(|_| kind != "DeploymentConfig")
        .map(|it| format!("{}={}:{}", text(&it["type"]), text(&it["status"]), text(&it["reason"])))
        .collect();
    conditions.sort();
    words.extend(conditions);
    words.extend(is_deleting(object).then(|| "deleting".into()));
    Some(words.join(" "))
}

type Tally = BTreeMap<String, u32>;

fn tallied(title: &str, tally: &Tally) -> String {
    tally.iter().fold(title.into(), |line, (key, count)| format!("{line} {key}={count}"))
}

fn state(objects: &BTreeMap<&str, &Value>, created: &Tally) -> Vec<String> {
    let mut lines: Vec<String> = objects.values().filter_map(|object| describe(object)).collect();
    lines.sort();
    let mut pods: Vec<_> = objects.values().filter(|object| is_served_pod(object)).collect();
    pods.sort_by_key(|pod| text(&pod["metadata"]["name"]));
    let mut groups: BTreeMap<(String, &str), Tally> = BTreeMap::new();
    for pod in pods {
        let (images, state) = (images(&pod["spec"]), pod_state(pod));
        match owner(pod) {
            "StatefulSet" => lines.push(format!("pod/{} {images} {state}", text(&pod["metadata"]["name"]))),
            owner => *groups.entry((images, owner)).or_default().entry(state).or_default() += 1,
        }
    }
    lines.extend(
        groups.iter().map(|((images, owner), states)| tallied(&format!("pods {images} owner={owner}"), states)),
    );
    lines.push(tallied("pods-ever-created", created));
    lines
}

/// The state at the end of each second in which it changed, then how each step ended.
fn timeline(stream: &[Value], steps: &[u64], until: u64) -> Vec<String> {
    let second = |line: &Value| line["time"].as_f64().unwrap() as u64;
    // A deployer polls on a clock of its own, so there only the order of its scalings is compared between steps.
    let by_order = stream.iter().any(|line| line["object"]["kind"] == "DeploymentConfig");
    let is_compared =
        |line: &&Value| line["object"]["kind"] == "Pod" || counts(text(&line["object"]["kind"])).is_some();
    let mut changes = stream.iter().filter(is_compared).peekable();
    let (mut objects, mut created, mut out, mut last) = (BTreeMap::new(), Tally::new(), Vec::new(), Vec::new());
    for now in 0..until {
        while let Some(line) = changes.next_if(|line| second(line) <= now) {
            let (object, uid) = (&line["object"], text(&line["object"]["metadata"]["uid"]));
            if line["type"] == "ADDED" && is_served_pod(object) {
                *created.entry(images(&object["spec"])).or_default() += 1;
            }
            let before = if line["type"] == "DELETED" { objects.remove(uid) } else { objects.insert(uid, object) };
            let replicas = |object: &Value| number(&object["spec"]["replicas"]);
            if let Some(from) = before.map(replicas).filter(|&from| from != replicas(object))
                && by_order
                && object["kind"] == "ReplicationController"
            {
                out.push(format!("scale {} {from} -> {}", text(&object["metadata"]["name"]), replicas(object)));
            }
        }
        let state = state(&objects, &created);
        if state != last && (!by_order || now + 1 == until || steps.contains(&(now + 1))) {
            out.push(format!("@{now}s"));
            out.extend(state.iter().map(|line| format!("  {line}")));
            last = state;
        }
    }
    let ending = |step: usize| match stream.iter().rfind(|line| line["type"] == "COMMAND" && line["step"] == step) {
        None => "unfinished",
        Some(line) if line["exitCode"] == 0 => "ok",
        Some(_) => "failed",
    };
    out.push(format!("steps {}", (1..=steps.len()).map(ending).collect::<Vec<_>>().join(" ")));
    out
}

fn simulated(case: &Path, seed: u32) -> Vec<String> {
    let file: toml::Table = fs::read_to_string(case).unwrap().parse().unwrap();
    let seconds = |time: &toml::Value| humantime::parse_duration(time.as_str().unwrap()).unwrap().as_secs();
    let steps: Vec<u64> = file["step"].as_array().unwrap().iter().map(|step| seconds(&step["at"])).collect();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    let run = command.arg("simulate").arg(case).args(["--output=watch", &format!("--seed={seed}")]).output().unwrap();
    assert!(matches!(run.status.code(), Some(0 | 1)), "{case:?}: {}", String::from_utf8_lossy(&run.stderr));
    let stream: Result<Vec<Value>, _> = serde_json::Deserializer::from_slice(&run.stdout).into_iter().collect();
    timeline(&stream.unwrap(), &steps, seconds(&file["until"]))
}

/// The first line in which a case departs from its recording, unless some seed matches it.
fn difference(case: &Path) -> Option<String> {
    let real = fs::read_to_string(case.with_extension("real.txt")).expect("every case has its recording");
    let real: Vec<&str> = real.lines().collect();
    if (0..SEEDS).any(|seed| simulated(case, seed) == real) {
        return None;
    }
    let ours = simulated(case, 0);
    let place = real.iter().zip(&ours).take_while(|(real, ours)| real == ours).count();
    let (real, ours) = (real.get(place).unwrap_or(&""), ours.get(place).map_or("", String::as_str));
    Some(format!("{}:{}\n  real      {real}\n  simulated {ours}", case.with_extension("real.txt").display(), place + 1))
}

fn cases(folder: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/tests/conformance/{folder}/*.toml", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    let cases: Vec<_> = glob::glob(&pattern).unwrap().flatten().collect();
    assert!(!cases.is_empty());
    cases
}

fn check(folder: &str) {
    let cases = cases(folder);
    let found: Vec<String> = cases.iter().filter_map(|case| difference(case)).collect();
    assert!(found.is_empty(), "{} of {} differ:\n{}", found.len(), cases.len(), found.join("\n"));
}

#[test]
fn the_base_cases_match() {
    check("cases");
}

#[test]
fn the_further_cases_match() {
    check("own");
}

#[test]
fn the_random_cases_match() {
    check("random");
}

/// Each line of a timeline's state, once for each second of the first minute in which it holds.
fn facts(timeline: &str) -> BTreeSet<(u32, &str)> {
    let states = timeline.split('@').filter_map(|block| block.split_once("s\n"));
    let states: BTreeMap<u32, &str> = states.map(|(second, state)| (second.parse().unwrap(), state)).collect();
    let at = |second| states.range(..=second).next_back().unwrap().1.lines().map(move |line| (second, line));
    (0..60).flat_map(at).collect()
}

#[test]
fn a_race_matches_wherever_its_takes_agree() {
    for case in cases("races") {
        let takes = ["take0.txt", "take1.txt"].map(|name| fs::read_to_string(case.with_extension(name)).unwrap());
        let (one, another, ours) = (facts(&takes[0]), facts(&takes[1]), simulated(&case, 0).join("\n"));
        assert_ne!(one, another, "{case:?} is no race");
        assert_eq!((&one & &another).difference(&facts(&ours)).next(), None, "{case:?}");
    }
}

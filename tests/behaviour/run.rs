//! Runs a scenario through the program, and reads its watch stream.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::Value;

/// The watch stream of one run.
pub struct Run(pub Vec<Value>);

/// Runs a scenario in which `manifests`, the file `app.yaml`, are running at the start.
pub fn run(scenario: &str, manifests: &[&str]) -> Run {
    run_with(scenario, manifests, &[])
}

pub fn run_with(scenario: &str, manifests: &[&str], flags: &[&str]) -> Run {
    let output = simulate(scenario, manifests, flags);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Run::read(&output.stdout)
}

pub fn simulate(scenario: &str, manifests: &[&str], flags: &[&str]) -> Output {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let name = format!("behaviour-{}-{}.toml", std::process::id(), RUNS.fetch_add(1, Ordering::Relaxed));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let start =
        format!("[start]\nfiles = ['app.yaml']\n[files]\n'app.yaml' = '''\n{}\n'''\n", manifests.join("\n---\n"));
    fs::write(&path, format!("{scenario}\n{}", if manifests.is_empty() { "" } else { &start })).unwrap();
    let output = watch(&path, flags);
    fs::remove_file(&path).unwrap();
    output
}

pub fn watch(scenario: &Path, flags: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollsim"));
    command.arg("simulate").arg(scenario).arg("--output=watch").args(flags).output().unwrap()
}

impl Run {
    pub fn read(stream: &[u8]) -> Self {
        Self(serde_json::Deserializer::from_slice(stream).into_iter().map(Result::unwrap).collect())
    }

    /// Each state that `read` finds in the objects of a kind whose names begin so, with the second at which it came.
    pub fn states(&self, kind: &'static str, name: &str, read: impl Fn(&Value) -> String) -> Vec<String> {
        let named =
            self.lines(kind).filter(|(_, it)| it["object"]["metadata"]["name"].as_str().unwrap().starts_with(name));
        let state = |line: &Value| if line["type"] == "DELETED" { "gone".into() } else { read(&line["object"]) };
        let mut states: Vec<_> = named.map(|(time, line)| (time, state(line))).collect();
        states.dedup_by(|later, earlier| later.1 == earlier.1);
        states.into_iter().map(|(time, state)| format!("{time} {state}")).collect()
    }

    pub fn lines(&self, kind: &'static str) -> impl Iterator<Item = (i64, &Value)> {
        let lines = self.0.iter().filter(move |line| line["object"]["kind"] == kind);
        lines.map(|line| (line["time"].as_f64().unwrap() as i64, line))
    }

    /// Each value that a field of the one object of a kind comes to have, with its second. Absent is 0.
    pub fn series(&self, kind: &'static str, pointer: &str) -> Vec<(i64, i64)> {
        let value = |line: &Value| line["object"].pointer(pointer).and_then(Value::as_i64).unwrap_or(0);
        let mut series: Vec<_> = self.lines(kind).map(|(time, line)| (time, value(line))).collect();
        series.dedup_by_key(|&mut (_, value)| value);
        series
    }

    pub fn replicas(&self) -> Vec<(i64, i64)> {
        self.series("Deployment", "/spec/replicas")
    }

    /// When pods of an image are first ready, after the start.
    pub fn ready(&self, image: &str) -> Vec<i64> {
        let mut seen = Vec::new();
        let ready = self.lines("Pod").filter(|(_, line)| {
            let (container, uid) =
                (&line["object"]["status"]["containerStatuses"][0], &line["object"]["metadata"]["uid"]);
            let first = container["image"] == image && container["ready"] == true && !seen.contains(&uid);
            seen.extend(first.then_some(uid));
            first
        });
        ready.map(|(time, _)| time).filter(|&time| time > 0).collect()
    }

    pub fn changes(&self, kind: &'static str, change: &str) -> Vec<(i64, &str)> {
        let lines = self.lines(kind).filter(|(_, line)| line["type"] == change);
        lines.map(|(time, line)| (time, line["object"]["metadata"]["name"].as_str().unwrap())).collect()
    }

    pub fn events(&self, reason: &str) -> Vec<(i64, &str)> {
        let events = self.lines("Event").filter(|(_, line)| line["object"]["reason"] == reason);
        events.map(|(time, line)| (time, line["object"]["message"].as_str().unwrap())).collect()
    }

    pub fn times(&self, reason: &str) -> Vec<i64> {
        self.events(reason).into_iter().map(|(time, _)| time).collect()
    }
}

/// A workload named `web`. `spec` and `pod` are further fields, each followed by a comma.
pub fn workload(kind: &str, spec: &str, pod: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: web}}, spec: {{{spec} selector: {{matchLabels: {{app: web}}}}, \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{{pod} containers: \
         [{{name: web, image: 'web:1', resources: {{requests: {{cpu: 100m}}}}}}]}}}}}}}}"
    )
}

pub fn step(at: u32, command: &str) -> String {
    format!("[[step]]\nat = '{at}s'\nrun = '{command}'\n")
}

pub fn image(name: &str, keys: &str) -> String {
    format!("[[image]]\nname = '{name}'\n{keys}\n")
}

//! The scenarios and manifests that are measured.

use std::{fs, path::Path, time::Duration};

use rollsim::{Scenario, Workload};

/// One rollout of 10 replicas with the default limits, with every invariant checked.
pub fn small_rollout() -> Scenario {
    let builder = Scenario::builder().workload(Workload::deployment("web", "web:1").replicas(10)).invariants();
    builder.step(Duration::from_secs(5), "kubectl set image deployment/web web=web:2").build().unwrap()
}

/// Writes a file into Cargo's scratch folder, and returns its path.
pub fn save(name: &str, text: &str) -> String {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, text).unwrap();
    path.to_str().unwrap().into()
}

/// Running Deployments that all get a new image at 5s. A run that does not replace every pod fails.
pub fn rollout(deployments: u32, replicas: u32, nodes: u32, limits: &str) -> String {
    let deployment = |number| {
        format!(
            "[[deployment]]\nname = 'web-{number}'\nimage = 'web:1'\nreplicas = {replicas}\ncpu = '100m'\n{limits}\n"
        )
    };
    let finished = |number| format!("[[expect]]\nobject = 'deployment/web-{number}'\nthat = 'created == {replicas}'\n");
    format!(
        "[[node]]\nname = 'node'\ncount = {nodes}\n{}\
         [[step]]\nat = '5s'\nrun = 'kubectl set image deployment --all *=web:2'\n{}{}",
        (1..=deployments).map(deployment).collect::<String>(),
        finished(1),
        finished(deployments),
    )
}

/// A StatefulSet with a claim for each pod, or a DaemonSet, that gets a new image. Both roll one pod at a time.
pub fn other_kind(kind: &str, pods: u32) -> String {
    let (nodes, rest) = match kind {
        "DaemonSet" => (pods, String::new()),
        _ => (1, format!("replicas: {pods}, volumeClaimTemplates: [{{metadata: {{name: data}}}}], ")),
    };
    format!(
        "[[node]]\nname = 'node'\ncount = {nodes}\npods = 100000\n[start]\nfiles = ['web.yaml']\n\
         [[step]]\nat = '5s'\nrun = 'kubectl set image {kind}/web web=web:2'\n\
         [[expect]]\nobject = '{kind}/web'\nthat = 'created == {pods}'\n[files]\n\
         'web.yaml' = '{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: web}}, spec: {{{rest}\
         selector: {{matchLabels: {{app: web}}}}, \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: web}}]}}}}}}}}'\n"
    )
}

/// A rollout whose new pods never get ready, watched for some time.
pub fn stuck(replicas: u32, nodes: u32, until: &str, then: &str) -> String {
    format!(
        "until = '{until}'\n[[node]]\nname = 'node'\ncount = {nodes}\n[[image]]\nname = 'web:2'\nready_in = 'never'\n\
         [[deployment]]\nname = 'web'\nimage = 'web:1'\nreplicas = {replicas}\n\
         [[step]]\nat = '5s'\nrun = 'kubectl set image deployment/web web=web:2'\n{then}"
    )
}

/// Healthy pods behind a Service, each with three probes that run every second.
pub fn probed(replicas: u32, until: &str) -> String {
    let probes = ["startup", "readiness", "liveness"]
        .map(|it| format!("{it}Probe: {{tcpSocket: {{port: 80}}, periodSeconds: 1}}"));
    format!(
        "until = '{until}'\n[start]\nfiles = ['web.yaml']\n[[step]]\nrun = 'kubectl expose deployment web --port=80'\n\
         [[expect]]\nobject = 'deployment/web'\nthat = 'ready == {replicas}'\n[files]\n\
         'web.yaml' = '{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{replicas: {replicas}, \
         selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, \
         spec: {{containers: [{{name: web, image: web, {}}}]}}}}}}}}'\n",
        probes.join(", ")
    )
}

/// A Deployment of 20 replicas that is restarted every minute.
pub fn restarts(count: u32) -> String {
    format!(
        "[[deployment]]\nname = 'web'\nimage = 'web:1'\nreplicas = 20\n\
         [[step]]\nrun = 'kubectl rollout restart deployment/web'\nevery = '1m'\ncount = {count}\n"
    )
}

/// Deployments as people write them, each with a Service. Every tenth has a single pod that goes down in a rollout.
pub fn manifests(count: u32) -> String {
    let one = |number: u32| {
        let (replicas, unavailable) = if number.is_multiple_of(10) { (1, 1) } else { (3, 0) };
        format!(
            "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web-{number}}}\nspec:\n  replicas: {replicas}\n  \
             strategy: {{rollingUpdate: {{maxUnavailable: {unavailable}}}}}\n  selector: {{matchLabels: {{app: web-{number}}}}}\n  \
             template:\n    metadata: {{labels: {{app: web-{number}}}}}\n    spec:\n      containers:\n      - name: web\n        \
             image: web:1\n        readinessProbe: {{tcpSocket: {{port: 80}}}}\n        resources: {{requests: {{cpu: 100m}}}}\n\
             ---\napiVersion: v1\nkind: Service\nmetadata: {{name: web-{number}}}\n\
             spec: {{selector: {{app: web-{number}}}, ports: [{{port: 80}}]}}\n"
        )
    };
    (1..=count).map(one).collect()
}

/// A command that is repeated while a rollout is stuck.
pub fn repeated(line: &str, every: &str, count: u32, fails: bool) -> String {
    stuck(10, 1, "24h", &format!("[[step]]\nrun = '{line}'\nevery = '{every}'\ncount = {count}\nfails = {fails}\n"))
}

fn daemon_sets(count: u32) -> String {
    let one = |number: u32| {
        format!(
            "---\napiVersion: apps/v1\nkind: DaemonSet\nmetadata: {{name: agent-{number}}}\nspec:\n  \
             selector: {{matchLabels: {{app: agent-{number}}}}}\n  template:\n    \
             metadata: {{labels: {{app: agent-{number}}}}}\n    spec: {{containers: [{{name: agent, image: agent}}]}}\n"
        )
    };
    (1..=count).map(one).collect()
}

/// A file's name, what makes its text, and the command that must refuse it.
type PastLimit = (&'static str, fn() -> String, &'static str);

/// One input for each limit in `docs/input.md` that can be seen before a long run.
pub const PAST_LIMITS: [PastLimit; 10] = [
    ("bytes.yaml", || "# a comment line\n".repeat(8 << 20), "plan"),
    ("maps.yaml", || "- a: b\n".repeat(1_500_001), "plan"),
    ("values.json", || format!("[{}1]", "\"a\",".repeat(8_000_000)), "diagnose"),
    ("nesting.yaml", || "[".repeat(1 << 20), "plan"),
    ("aliases.yaml", aliases, "plan"),
    ("replicas.toml", || rollout(2, 300_000, 1, ""), "simulate"),
    ("daemon-sets.yaml", || daemon_sets(11), "plan --nodes 50000"),
    ("nodes.toml", || rollout(1, 1, 50_001, ""), "simulate"),
    ("steps.toml", || restarts(100_001), "simulate"),
    ("strays.yaml", || manifests(1).replacen("{app: web-1}", "{pod-template-hash: a}", 2), "plan"),
];

/// Each line stands for ten times as much as the one before.
fn aliases() -> String {
    let line = |level: u32| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10));
    format!("a0: &a0 [a]\n{}", (1..12).map(line).collect::<String>())
}

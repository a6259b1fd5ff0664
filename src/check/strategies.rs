//! [`proptest`](mod@proptest) strategies.
//!
//! Each shrinks toward fewer replicas, fewer steps and the server's defaults.
//!
//! ```
//! use proptest::prelude::*;
//! use rollsim::{Check, strategies};
//!
//! proptest!(ProptestConfig::with_cases(3), |(scenario in strategies::scenario())| {
//!     Check::new(&scenario).seeds(5).all_faults().assert();
//! });
//! ```

use std::time::Duration;

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{
    apiserver::Span,
    environment::Wait,
    math::Amount,
    scenario::file::{Image, Written},
    simulation::{Builder, Rollout, Scenario, Workload},
};

fn amount() -> impl Strategy<Value = Amount> {
    prop_oneof![(0..4_i64).prop_map(Amount::Count), (0..=100_i64).prop_map(Amount::Percent)]
}

/// Any strategy that the server accepts.
pub fn rollout() -> impl Strategy<Value = Rollout> {
    let rolling = (amount(), amount()).prop_map(|(surge, max_unavailable)| {
        let max_surge = if surge.written() == 0 && max_unavailable.written() == 0 { Amount::Count(1) } else { surge };
        Rollout::Rolling { max_surge, max_unavailable }
    });
    prop_oneof![4 => rolling, 1 => Just(Rollout::Recreate)]
}

fn tuned(workload: Workload) -> impl Strategy<Value = Workload> {
    let extras = (option::weighted(0.3, 1..4_i64), option::weighted(0.3, 0..3_i64));
    (1..9_u32, option::weighted(0.85, rollout()), extras).prop_map(move |(replicas, rollout, (min_ready, history))| {
        let mut workload = rollout.into_iter().fold(workload.clone().replicas(replicas), Workload::rollout);
        (workload.fields.min_ready_seconds, workload.fields.revision_history_limit) = (min_ready, history);
        // A deployer polls every second until its timeout, which by default is ten minutes.
        workload.fields.progress_deadline_seconds = workload.is_config.then_some(40);
        workload
    })
}

/// A Deployment of this name with up to 8 replicas of the image `NAME:1`.
pub fn deployment(name: &str) -> impl Strategy<Value = Workload> + use<> {
    tuned(Workload::deployment(name, &format!("{name}:1")))
}

/// The same as a DeploymentConfig.
pub fn deployment_config(name: &str) -> impl Strategy<Value = Workload> + use<> {
    tuned(Workload::deployment_config(name, &format!("{name}:1")))
}

const ON_DELETE: &str = r#"patch {it} -p '{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}'"#;

/// A command that an operator might run against a workload such as `deployment/web`, `dc/web`, `statefulset/web`,
/// `daemonset/web`, `rs/web`, `rc/web`, `job/web` or `cronjob/web`, whose container is named as it is.
/// The images that it sets are `NAME:1` to `NAME:4` and `NAME:bad`.
pub fn action(workload: &str) -> impl Strategy<Value = String> + use<> {
    let (kind, name) = workload.split_once('/').unwrap_or(("deployment", workload));
    let kind = crate::api::catalog::by_spelling(kind)
        .map(|entry| entry.short)
        .filter(|short| !short.is_empty())
        .unwrap_or(kind);
    let anywhere = [
        "rollout undo {it}",
        "delete pod {name}@oldest --wait=false",
        "delete pod {name}@newest --wait=false",
        "label pod {name}@newest app=other --overwrite",
        "rollout status {it} --timeout=30s",
    ];
    let of_kind: &[&str] = match kind {
        "deploy" => &[
            "rollout restart {it}",
            "rollout pause {it}",
            "rollout resume {it}",
            "scale rs/{name}@new --replicas={n}",
            "scale rs/{name}@old --replicas={n}",
            "delete rs/{name}@new --wait=false",
            "delete rs/{name}@new --cascade=orphan --wait=false",
            "delete rs/{name}@old --cascade=foreground --wait=false",
        ],
        "dc" => &[
            "rollout latest {it}",
            "rollout cancel {it}",
            "rollout retry {it}",
            "rollout pause {it}",
            "rollout resume {it}",
            "scale rc/{name}@new --replicas={n}",
            "delete rc/{name}@old --wait=false",
        ],
        "sts" => &[
            "rollout restart {it}",
            r#"patch {it} -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":{n}}}}}'"#,
            r#"patch {it} -p '{"spec":{"ordinals":{"start":{n}}}}'"#,
            ON_DELETE,
        ],
        "ds" => &[
            "rollout restart {it}",
            r#"patch {it} -p '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"a"}}}}}'"#,
            r#"patch {it} -p '{"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}'"#,
            ON_DELETE,
        ],
        "job" => &[r#"patch {it} -p '{"spec":{"suspend":true}}'"#, r#"patch {it} -p '{"spec":{"suspend":false}}'"#],
        "cj" => &[
            r#"patch {it} -p '{"spec":{"suspend":true}}'"#,
            r#"patch {it} -p '{"spec":{"suspend":false}}'"#,
            "delete jobs --all --wait=false",
            "delete pods --all --wait=false",
        ],
        _ => &[],
    };
    let scale = match kind {
        "ds" => "label nodes node-1 turn={n} --overwrite",
        "job" => r#"patch {it} -p '{"spec":{"parallelism":{n}}}'"#,
        "cj" => "create job {name}-{n} --from={it}",
        _ => "scale {it} --replicas={n}",
    };
    let ending = select(vec!["background", "foreground", "orphan"]);
    let form = prop_oneof![
        8 => select(vec!["2", "3", "4", "1", "bad"]).prop_map(|tag| format!("set image {{it}} {{name}}={{name}}:{tag}")),
        3 => Just(scale.to_string()),
        8 => select([&anywhere[..], of_kind].concat()).prop_map(String::from),
        1 => ending.prop_map(|cascade| format!("delete {{it}} --cascade={cascade} --wait=false")),
    ];
    let (program, it, name) = (if kind == "dc" { "oc" } else { "kubectl" }, workload.to_string(), name.to_string());
    (form, 0..9_u32).prop_map(move |(form, number)| {
        format!("{program} {}", form.replace("{it}", &it).replace("{name}", &name).replace("{n}", &number.to_string()))
    })
}

/// The manifest of a workload named `web` of a kind that has no short form.
fn manifest(api_version: &str, kind: &str, mut spec: Value) -> Value {
    let pod = json!({"containers": [{"name": "web", "image": if kind == "Job" { "task:1" } else { "web:1" }}]});
    spec["template"] = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    match kind {
        "Job" => spec["template"]["spec"]["restartPolicy"] = "Never".into(),
        "ReplicationController" => spec["selector"] = json!({"app": "web"}),
        _ => spec["selector"] = json!({"matchLabels": {"app": "web"}}),
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec})
}

fn stateful_set() -> impl Strategy<Value = Value> {
    (1..6_u32, select(vec!["OrderedReady", "Parallel"]), 0..3_u32).prop_map(|(replicas, policy, min_ready)| {
        let spec = json!({"replicas": replicas, "serviceName": "web", "podManagementPolicy": policy, "minReadySeconds": min_ready});
        manifest("apps/v1", "StatefulSet", spec)
    })
}

fn daemon_set() -> impl Strategy<Value = Value> {
    (any::<bool>(), 1..3_u32, 0..3_u32).prop_map(|(surges, count, min_ready)| {
        let (surge, unavailable) = if surges { (count, 0) } else { (0, count) };
        let strategy = json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
        manifest("apps/v1", "DaemonSet", json!({"updateStrategy": strategy, "minReadySeconds": min_ready}))
    })
}

fn bare_set(api_version: &'static str, kind: &'static str) -> impl Strategy<Value = Value> {
    (1..6_u32).prop_map(move |replicas| manifest(api_version, kind, json!({"replicas": replicas})))
}

fn job() -> impl Strategy<Value = Value> {
    (1..4_u32, 1..6_u32, select(vec!["NonIndexed", "Indexed"])).prop_map(|(parallelism, completions, mode)| {
        let spec = json!({"parallelism": parallelism, "completions": completions, "completionMode": mode});
        manifest("batch/v1", "Job", spec)
    })
}

fn cron_job() -> impl Strategy<Value = Value> {
    (job(), select(vec!["Allow", "Forbid", "Replace"])).prop_map(|(job, policy)| {
        let spec = json!({"schedule": "* * * * *", "concurrencyPolicy": policy, "jobTemplate": {"spec": job["spec"]}});
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "web"}, "spec": spec})
    })
}

/// A node comes, goes, or changes which pods it takes. Some name a node that does not exist.
fn node_change() -> impl Strategy<Value = String> {
    let forms = vec![
        "delete node {node} --wait=false",
        "apply -f {node}.json",
        "cordon {node}",
        "uncordon {node}",
        "taint node {node} busy=yes:NoSchedule --overwrite",
        "taint node {node} busy=yes:NoExecute --overwrite",
        "taint node {node} busy-",
        "taint node {node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute --overwrite",
        "label node {node} pool=a --overwrite",
        "label nodes --all pool=a --overwrite",
        "label node {node} pool-",
    ];
    (select(forms), select(&NODES[..])).prop_map(|(form, node)| format!("kubectl {}", form.replace("{node}", node)))
}

const NODES: [&str; 3] = ["node-1", "node-2", "node-3"];

/// What the neighbours of a rollout do.
fn interference() -> impl Strategy<Value = String> {
    let forms = vec![
        "kubectl create pdb web --selector=app=web --max-unavailable=1",
        "kubectl drain node-1 --ignore-daemonsets --force --timeout=40s",
        "kubectl uncordon node-1",
        "kubectl create quota room --hard=pods=6",
        "kubectl delete quota room",
        "kubectl create job task --image=task:1",
        "kubectl run stray --image=web:1 --labels=app=web",
    ];
    select(forms).prop_map(String::from)
}

/// Up to six steps, each some seconds after the one before.
fn with_steps(start: impl Strategy<Value = Builder>, workload: &str) -> impl Strategy<Value = Builder> {
    let node_weight = if workload.starts_with("daemonset/") { 5 } else { 1 };
    let command = prop_oneof![6 => action(workload), 1 => interference(), node_weight => node_change()];
    // A CronJob runs only until the last step.
    let longest = if workload.starts_with("cronjob/") { 90 } else { 30 };
    let gap = select(vec![longest, 5, 2, 1, 0]).prop_map(Duration::from_secs);
    (start, vec((gap, command), 1..7)).prop_map(|(builder, steps)| {
        let mut at = Duration::ZERO;
        steps.into_iter().fold(builder, |builder, (gap, command)| {
            at += gap;
            let node = NODES.into_iter().find(|node| command.ends_with(&format!("{node}.json")));
            let Some(node) = node else { return builder.step(at, command) };
            let manifest = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}});
            builder.file(&format!("{node}.json"), manifest).step(at, command)
        })
    })
}

/// A workload of any built-in kind named `web` on up to four nodes, and up to six steps: [actions](action), changes to
/// nodes, drains, budgets, quotas, Jobs and stray pods. Pods of `web:bad` never turn ready.
///
/// Each has a [seed](Scenario::with_seed) of its own, so short checks of many scenarios meet many kinds of fault.
pub fn scenario() -> impl Strategy<Value = Scenario> {
    let of = |manifest: Value| Scenario::builder().manifest(manifest);
    let start = prop_oneof![
        12 => with_steps(deployment("web").prop_map(|it| Scenario::builder().workload(it)), "deployment/web"),
        4 => with_steps(deployment_config("web").prop_map(|it| Scenario::builder().workload(it)), "dc/web"),
        3 => with_steps(stateful_set().prop_map(of), "statefulset/web"),
        4 => with_steps(daemon_set().prop_map(of), "daemonset/web"),
        1 => with_steps(bare_set("apps/v1", "ReplicaSet").prop_map(of), "rs/web"),
        1 => with_steps(bare_set("v1", "ReplicationController").prop_map(of), "rc/web"),
        1 => with_steps(job().prop_map(of), "job/web"),
        1 => with_steps(cron_job().prop_map(of), "cronjob/web"),
    ];
    let wait = || {
        let span = |(least, more)| Span { least: Duration::from_secs(least), most: Duration::from_secs(least + more) };
        option::of((0..4_u64, 0..3_u64).prop_map(move |seconds| Written(Wait::For(span(seconds)))))
    };
    (start, 1..5_u32, wait(), wait(), any::<u32>().no_shrink()).prop_map(
        |(builder, nodes, ready_in, stops_in, seed)| {
            let mut builder = builder.nodes(nodes);
            builder.file.seed = Some(seed.into());
            let exits_in = Some(Written(Duration::from_secs(4).into()));
            builder.file.image.push(Image { name: "web:*".into(), ready_in, stops_in, ..Image::default() });
            builder.file.image.push(Image { name: "task:*".into(), exits_in, ..Image::default() });
            builder.ready_in("web:bad", None).build().expect("every generated scenario is valid")
        },
    )
}

//! The choice of victims in preemption, and what quotas count by scope and after a LimitRange's defaults.

use crate::run::{Run, run, step, workload};

const CLASSES: &str = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 1}\n---\n\
    {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: middle}, value: 2}\n---\n\
    {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 3}";

/// A Deployment whose image has its name.
fn deployment(name: &str, replicas: u32, class: &str, cpu: &str) -> String {
    let manifest = workload("Deployment", &format!("replicas: {replicas},"), &format!("priorityClassName: {class},"));
    manifest.replace("web", name).replace("100m", cpu)
}

fn scale(at: u32, name: &str, replicas: u32) -> String {
    step(at, &format!("kubectl scale deployment {name} --replicas={replicas}"))
}

/// The Deployments whose pods were preempted, each with its second.
fn victims(run: &Run) -> Vec<(i64, &str)> {
    let events = run.lines("Event").filter(|(_, line)| line["object"]["reason"] == "Preempted");
    let pods = events.map(|(time, line)| (time, line["object"]["involvedObject"]["name"].as_str().unwrap()));
    pods.map(|(time, pod)| (time, pod.split('-').next().unwrap())).collect()
}

#[test]
fn only_the_pods_that_must_go_are_preempted() {
    let [tiny, batch, cache] = [
        deployment("tiny", 1, "low", "500m"),
        deployment("batch", 1, "low", "1500m"),
        deployment("cache", 1, "middle", "2"),
    ];
    let scenario = format!("[[node]]\nname = 'n'\ncpu = '4'\n{}", scale(5, "web", 1));
    let run = run(&scenario, &[CLASSES, &tiny, &batch, &cache, &deployment("web", 0, "high", "1200m")]);
    assert_eq!(victims(&run), [(5, "batch")]);
    assert_eq!(run.ready("web:1"), [5 + 1 + 2]);
}

#[test]
fn a_budget_is_broken_only_when_no_other_victim_is_left() {
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, \
        spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}";
    let [db, cache, batch] =
        [("db", "low"), ("cache", "middle"), ("batch", "low")].map(|(name, class)| deployment(name, 1, class, "1"));
    let steps = scale(10, "web", 1) + &scale(20, "web", 2);
    let scenario = format!("[[node]]\nname = 'n'\ncount = 3\ncpu = '1'\n{steps}");
    let run = run(&scenario, &[CLASSES, budget, &db, &cache, &batch, &deployment("web", 0, "high", "1")]);
    // The second web pod spares db. The replacement of the pod that it takes instead has no such choice.
    assert_eq!(victims(&run), [(10, "batch"), (20, "cache"), (20, "db")]);
}

#[test]
fn a_quota_counts_only_the_pods_that_its_selector_picks() {
    let ready = |rule: &str| {
        let quota = format!(
            "{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: team}}, \
             spec: {{hard: {{pods: 1}}, scopeSelector: {{matchExpressions: [{{{rule}}}]}}}}}}"
        );
        let (web, batch) = (deployment("web", 0, "high", "1"), deployment("batch", 0, "low", "0"));
        let run = run(&(scale(1, "web", 2) + &scale(5, "batch", 2)), &[CLASSES, &quota, &web, &batch]);
        [run.ready("web:1").len(), run.ready("batch:1").len()]
    };
    assert_eq!(ready("scopeName: PriorityClass, operator: In, values: [high]"), [1, 2]);
    assert_eq!(ready("scopeName: PriorityClass, operator: NotIn, values: [high]"), [2, 1]);
    assert_eq!(ready("scopeName: PriorityClass, operator: Exists"), [1, 0]);
    assert_eq!(ready("scopeName: BestEffort, operator: Exists"), [2, 1]);
}

#[test]
fn the_defaults_of_a_limit_range_count_for_a_quota() {
    let range = "{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, \
        spec: {limits: [{type: Container, default: {cpu: 1}}]}}";
    let quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {limits.cpu: 3}}}";
    let web = workload("Deployment", "replicas: 0,", "");
    assert_eq!(run(&scale(1, "web", 4), &[range, quota, &web]).ready("web:1").len(), 3);
    assert_eq!(run(&scale(1, "web", 4), &[quota, &web]).ready("web:1").len(), 0);
}

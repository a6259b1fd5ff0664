//! What the recorder cannot run: volumes, autoscalers, failing nodes and claim templates.
//!
//! The expected values are worked out from the upstream source, not recorded.

use crate::run::{Run, run, step, workload};

fn claim(mode: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data}}, \
         spec: {{volumeName: disk, accessModes: [{mode}], resources: {{requests: {{storage: 1Gi}}}}}}}}"
    )
}

fn autoscaler(spec: &str) -> String {
    format!(
        "{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: web}}, spec: {{{spec}, \
         scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}, \
         metrics: [{{type: Resource, resource: {{name: cpu, target: {{type: Utilization, averageUtilization: 50}}}}}}]}}}}"
    )
}

fn load(at: u32, cpu: &str) -> String {
    format!("[[load]]\nat = '{at}s'\nobject = 'deployment/web'\ncpu = '{cpu}'\n")
}

const MOUNT: &str = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],";
const TWO_NODES: &str = "[[node]]\nname = 'node'\ncount = 2\n";
const FIRST_ON_NODE_1: &str = "[[place]]\nimage = 'web:1'\nnode = 'node-1'\n";
const NODE_1_FAILS: &str = "[[fault]]\nkind = 'node-failure'\nobject = 'node/node-1'\nat = '10s'\n";

/// Updates a one-replica Deployment with a claim at 5s, and sends the new pod to `node`.
fn roll_with_claim(mode: &str, strategy: &str, node: &str, cluster: &str) -> Run {
    let update = step(5, "kubectl set image deployment/web web=web:2");
    let place = format!("[[place]]\nimage = 'web:2'\nnode = '{node}'\n");
    let scenario = format!("[cluster]\n{cluster}\n{TWO_NODES}{FIRST_ON_NODE_1}{place}{update}");
    run(&scenario, &[&claim(mode), &workload("Deployment", strategy, MOUNT)])
}

#[test]
fn a_surge_pod_on_another_node_never_gets_the_volume() {
    let run = roll_with_claim("ReadWriteOnce", "", "node-2", "");
    let old = run.changes("Pod", "ADDED")[0].1;
    let message = format!("Multi-Attach error for volume \"disk\" Volume is already used by pod(s) {old}");
    assert_eq!(run.events("FailedAttachVolume"), [(5, message.as_str())]);
    assert!(run.ready("web:2").is_empty());
}

#[test]
fn pods_share_a_volume_on_one_node_or_if_it_is_read_write_many() {
    assert_eq!(roll_with_claim("ReadWriteOnce", "", "node-1", "attach_in = '9s'").ready("web:2"), [7]);
    assert_eq!(roll_with_claim("ReadWriteMany", "", "node-2", "attach_in = '9s'").ready("web:2"), [16]);
}

#[test]
fn a_volume_moves_once_its_pod_is_gone() {
    let run =
        roll_with_claim("ReadWriteOnce", "strategy: {type: Recreate},", "node-2", "attach_in = '4s'\ndetach_in = '7s'");
    assert_eq!(run.ready("web:2"), [5 + 1 + 7 + 4 + 2]);
    assert!(
        run.events("FailedAttachVolume")[0]
            .1
            .ends_with("exclusively attached to one node and can't be attached to another")
    );
}

#[test]
fn read_write_once_pod_keeps_the_surge_pod_off_every_node() {
    let run = roll_with_claim("ReadWriteOncePod", "", "node-1", "");
    let reason = "0/2 nodes are available: 2 node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod";
    assert!(run.events("FailedScheduling")[0].1.starts_with(reason));
    assert!(run.ready("web:2").is_empty());
}

#[test]
fn a_deleted_claim_stays_until_its_pod_goes_and_is_then_missed() {
    let steps = step(5, "kubectl delete pvc data --wait=false") + &step(10, "kubectl delete pod -l app=web");
    let run = run(&steps, &[&claim("ReadWriteOnce"), &workload("Deployment", "", MOUNT)]);
    assert_eq!(run.changes("PersistentVolumeClaim", "DELETED"), [(11, "data")]);
    let failures = run.events("FailedScheduling");
    assert!(failures[0].1.contains("persistentvolumeclaim \"data\" is being deleted"));
    assert!(failures.last().unwrap().1.contains("persistentvolumeclaim \"data\" not found"));
}

#[test]
fn a_dead_nodes_pod_turns_unready_after_50s_and_is_replaced_300s_later() {
    let run = run(&format!("{TWO_NODES}{FIRST_ON_NODE_1}{NODE_1_FAILS}"), &[&workload("Deployment", "", "")]);
    assert_eq!(run.series("Deployment", "/status/availableReplicas"), [(0, 1), (60, 0), (362, 1)]);
    assert_eq!(run.times("TaintManagerEviction"), [360]);
    assert!(run.changes("Pod", "DELETED").is_empty());
}

#[test]
fn a_node_that_comes_back_in_time_keeps_its_pod() {
    let run =
        run(&format!("{TWO_NODES}{FIRST_ON_NODE_1}{NODE_1_FAILS}for = '100s'"), &[&workload("Deployment", "", "")]);
    assert_eq!(run.series("Deployment", "/status/availableReplicas"), [(0, 1), (60, 0), (110, 1)]);
    assert_eq!(run.changes("Pod", "ADDED").len(), 1);
}

#[test]
fn a_toleration_shortens_the_wait_and_a_daemon_never_leaves() {
    let scenario = format!("{TWO_NODES}{FIRST_ON_NODE_1}{NODE_1_FAILS}");
    let toleration = "tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 20}],";
    assert_eq!(run(&scenario, &[&workload("Deployment", "", toleration)]).times("TaintManagerEviction"), [80]);
    assert!(run(&scenario, &[&workload("DaemonSet", "", "")]).times("TaintManagerEviction").is_empty());
}

#[test]
fn a_volume_is_taken_from_a_dead_node_six_minutes_after_its_pod_is_forced_out() {
    let manifests = [&claim("ReadWriteOnce"), &*workload("StatefulSet", "serviceName: web,", MOUNT)];
    let scenario = format!("{TWO_NODES}{FIRST_ON_NODE_1}{NODE_1_FAILS}");
    assert!(run(&scenario, &manifests).ready("web:1").is_empty());
    let forced = scenario + &step(500, "kubectl delete pod web-0 --force --grace-period=0");
    assert_eq!(run(&forced, &manifests).ready("web:1"), [500 + 360 + 2]);
}

#[test]
fn a_silent_node_stays_ready_for_50s() {
    let run = run(&format!("{TWO_NODES}{FIRST_ON_NODE_1}{NODE_1_FAILS}"), &[&workload("Deployment", "", "")]);
    let is_unknown = |node: &serde_json::Value| node["status"].to_string().contains("NodeStatusUnknown").to_string();
    assert_eq!(run.states("Node", "node-1", is_unknown).last().unwrap(), "60 true");
}

#[test]
fn the_out_of_service_taint_frees_the_pod_and_the_volume_of_a_dead_node_only() {
    let manifests = [&claim("ReadWriteOnce"), &*workload("StatefulSet", "serviceName: web,", MOUNT)];
    let taint = step(100, "kubectl taint node node-1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute");
    let dead = run(&format!("{TWO_NODES}{FIRST_ON_NODE_1}{NODE_1_FAILS}{taint}"), &manifests);
    assert_eq!(dead.ready("web:1"), [100 + 20 + 2]);
    let slow = crate::run::image("web:1", "stops_in = '25s'");
    let alive = run(&format!("{TWO_NODES}{FIRST_ON_NODE_1}{slow}{taint}"), &manifests);
    assert_eq!(alive.changes("Pod", "DELETED"), [(125, "web-0")]);
}

#[test]
fn a_deleted_nodes_pods_are_removed_after_a_quarantine() {
    let scenario = format!("{TWO_NODES}{FIRST_ON_NODE_1}{}", step(5, "kubectl delete node node-1"));
    assert_eq!(run(&scenario, &[&workload("Deployment", "", "")]).ready("web:1"), [5 + 40 + 2]);
}

fn with_claim_templates(retention: &str, steps: &str) -> Run {
    let spec = format!(
        "replicas: 3, serviceName: web, persistentVolumeClaimRetentionPolicy: {{{retention}}}, \
         volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {{accessModes: [ReadWriteOnce]}}}}],"
    );
    run(steps, &[&workload("StatefulSet", &spec, "")])
}

#[test]
fn claims_outlive_updates_scaling_and_their_set() {
    let steps = step(5, "kubectl set image statefulset/web web=web:2")
        + &step(30, "kubectl scale statefulset/web --replicas=1")
        + &step(40, "kubectl delete statefulset web");
    let run = with_claim_templates("", &steps);
    assert_eq!(
        run.changes("PersistentVolumeClaim", "ADDED"),
        [(0, "data-web-0"), (0, "data-web-1"), (0, "data-web-2")]
    );
    assert_eq!(run.ready("web:2"), [8, 11, 14]);
    assert!(run.changes("PersistentVolumeClaim", "DELETED").is_empty());
}

#[test]
fn a_retention_policy_deletes_claims_with_their_pod_or_their_set() {
    let steps = step(5, "kubectl scale statefulset/web --replicas=1") + &step(20, "kubectl delete statefulset web");
    let run = with_claim_templates("whenScaled: Delete, whenDeleted: Delete", &steps);
    assert_eq!(
        run.changes("PersistentVolumeClaim", "DELETED"),
        [(6, "data-web-2"), (7, "data-web-1"), (21, "data-web-0")]
    );
}

fn autoscale(replicas: u32, spec: &str, scenario: &str) -> Run {
    run(scenario, &[&workload("Deployment", &format!("replicas: {replicas},"), ""), &autoscaler(spec)])
}

#[test]
fn an_autoscaler_doubles_or_with_a_behavior_adds_four() {
    assert_eq!(
        autoscale(1, "maxReplicas: 30", &load(0, "1")).replicas(),
        [(0, 1), (15, 4), (30, 8), (45, 16), (60, 20)]
    );
    let with_behavior = autoscale(1, "maxReplicas: 18, behavior: {scaleDown: {selectPolicy: Max}}", &load(0, "1"));
    assert_eq!(with_behavior.replicas(), [(0, 1), (15, 5), (30, 10), (45, 18)]);
}

#[test]
fn an_autoscaler_waits_out_its_window_before_scaling_down() {
    let run = autoscale(4, "maxReplicas: 10", &(load(0, "200m") + &load(1000, "90m")));
    assert_eq!(run.replicas(), [(0, 4), (990 + 300, 2)]);
    assert_eq!(run.events("SuccessfulRescale"), [(1290, "New size: 2; reason: All metrics below target")]);
}

#[test]
fn an_autoscaler_keeps_to_its_scale_down_policy() {
    let behavior =
        "behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 2, periodSeconds: 60}]}}";
    let run = autoscale(6, &format!("maxReplicas: 10, {behavior}"), &load(0, "40m"));
    assert_eq!(run.replicas(), [(0, 6), (15, 4), (75, 2), (135, 1)]);
    let disabled = autoscale(6, "maxReplicas: 10, behavior: {scaleDown: {selectPolicy: Disabled}}", &load(0, "40m"));
    assert_eq!(disabled.replicas(), [(0, 6)]);
}

#[test]
fn an_autoscaler_tolerates_ten_percent() {
    assert_eq!(autoscale(10, "maxReplicas: 20", &load(0, "550m")).replicas(), [(0, 10)]);
    assert_eq!(autoscale(10, "maxReplicas: 20", &load(0, "560m")).replicas(), [(0, 10), (15, 12)]);
}

#[test]
fn an_autoscaler_without_metrics_enforces_its_bounds_and_is_off_at_zero() {
    let scale = |(time, to)| step(time, &format!("kubectl scale deployment/web --replicas={to}"));
    let steps = [(5, 1), (20, 9), (50, 0)].map(scale).concat();
    let run = autoscale(1, "minReplicas: 2, maxReplicas: 5", &steps);
    assert_eq!(run.replicas(), [(0, 2), (5, 1), (15, 2), (20, 9), (30, 5), (50, 0)]);
    assert_eq!(run.times("FailedGetResourceMetric"), [45]);
}

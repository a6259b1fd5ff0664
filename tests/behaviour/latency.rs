//! Controllers that see changes late, or stop for a while.

use crate::run::{Run, run, step, workload};

fn scale_up(rest: &str) -> Run {
    run(&(step(10, "kubectl scale deployment/web --replicas=3") + rest), &[&workload("Deployment", "", "")])
}

fn created(run: &Run) -> Vec<i64> {
    run.changes("Pod", "ADDED").into_iter().map(|(time, _)| time).skip(1).collect()
}

#[test]
fn latencies_add_up_along_the_chain() {
    let run = scale_up("[latency]\ndeployment = '2s'\nreplicaset = '3s'\nscheduler = '4s'");
    assert_eq!(run.series("ReplicaSet", "/spec/replicas"), [(0, 1), (12, 3)]);
    assert_eq!((created(&run), run.times("Scheduled")), (vec![15, 15], vec![19, 19]));
    assert_eq!(run.series("Deployment", "/status/availableReplicas").last(), Some(&(26, 3)));
}

#[test]
fn expectations_keep_a_late_controller_from_creating_twice() {
    let poke = step(16, "kubectl annotate rs --all poke=1") + &step(12, "kubectl annotate rs --all early=1");
    assert_eq!(created(&scale_up(&format!("{poke}[latency]\nreplicaset = '5s'"))), [15, 15]);
}

#[test]
fn a_stopped_controller_catches_up() {
    let run = scale_up("[[fault]]\nkind = 'stop'\ncontroller = 'replicaset'\nat = '5s'\nfor = '55s'");
    assert_eq!(created(&run), [60, 60]);
}

#[test]
fn a_rollout_completes_whatever_the_latencies() {
    let update = step(10, "kubectl set image deployment/web web=web:2");
    let expect = "[[expect]]\nobject = 'deployment/web'\nthat = 'outcome == complete'\n";
    for seed in 0..10 {
        let scenario = format!("seed = {seed}\n{update}{expect}[latency]\n'*' = '0s..3s'");
        assert_eq!(run(&scenario, &[&workload("Deployment", "replicas: 6,", "")]).ready("web:2").len(), 6);
    }
}

#[test]
fn of_two_stale_caches_the_longer_delay_holds() {
    let fault = |delay| format!("[[fault]]\nkind = 'stale-cache'\ncontroller = 'deployment'\ndelay = '{delay}'\n");
    assert_eq!(created(&scale_up(&(fault("7s") + &fault("1s")))), [17, 17]);
}

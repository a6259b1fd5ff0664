//! The built-in scenarios, and the answers that their askers need.

use crate::{
    answer::{ask, says},
    program::rollsim,
};

#[test]
fn every_built_in_scenario_meets_its_expectations() {
    let listed = rollsim("scenarios", "").ok();
    let names: Vec<&str> =
        listed.lines().filter_map(|line| line.split(' ').next()).filter(|it| !it.is_empty()).collect();
    assert!(names.len() > 15, "{listed}");
    for name in names {
        assert!(rollsim(&format!("scenarios {name}"), "").ok().contains("[[expect]]"), "{name} expects nothing");
        let run = rollsim(&format!("simulate {name}"), "");
        assert_eq!(run.code, 0, "{name}: {}", run.stderr);
    }
}

#[test]
fn each_situation_has_its_findings_and_a_fix_that_works() {
    let situations: [(&str, &[&str]); 16] = [
        ("single-replica", &["downtime", "lost-requests"]),
        ("lost-requests", &["lost-requests"]),
        ("slow-starter", &["stuck:crash"]),
        ("manual-rc-scale", &["reverted"]),
        ("zombie-replicaset", &["recreated", "reverted", "stuck:volume"]),
        ("trailing-replicasets-orphaned", &["left-behind:orphaned"]),
        ("helm-hook", &["left-behind:helm-hook", "recreated", "stuck:creating"]),
        ("autoscaler-vs-gitops", &["replicas-reset"]),
        ("blocked-by-anti-affinity", &["stuck:anti-affinity"]),
        ("blocked-by-capacity", &["stuck:capacity"]),
        ("blocked-by-host-port", &["stuck:host-port"]),
        ("blocked-by-node-selector", &["stuck:node-selector"]),
        ("blocked-by-quota", &["stuck:quota"]),
        ("blocked-by-volume", &["stuck:volume"]),
        ("blocked-drain", &["stuck:budget"]),
        ("trailing-replicasets-healthy", &[]),
    ];
    for (name, codes) in situations {
        let answer = ask(&format!("simulate {name}"), "");
        assert_eq!(answer.codes(), codes, "{name}");
        let mended = answer.findings().last().is_some_and(|it| says(&it["tried"], r#""works":true"#));
        assert!(mended || codes.is_empty(), "{name}: {:#}", answer.json);
    }
}

#[test]
fn max_unavailable_zero_alone_hangs_on_the_disk() {
    let answer = ask("simulate single-replica", "");
    assert!(says(&answer.finding("downtime")["why"], "its default in extensions/v1beta1 is 1"));
    let obvious = answer.tried("downtime", "maxUnavailable: 0");
    assert!(obvious["works"] == false && says(&obvious["result"], "disk"), "{obvious}");
    assert_eq!(answer.tried("downtime", "ReadWriteMany")["works"], true);
    assert_eq!((&answer.workload()["minAvailable"], &answer.workload()["outcome"]), (&0.into(), &"complete".into()));
}

#[test]
fn a_tried_setting_can_be_repeated_with_set() {
    let answer = ask("simulate single-replica", "");
    let settings = answer.tried("downtime", "ReadWriteMany")["set"].as_array().unwrap().iter();
    let flags: Vec<String> =
        settings.map(|it| format!("--set {}", shlex::try_quote(it.as_str().unwrap()).unwrap())).collect();
    assert_eq!(ask(&format!("simulate single-replica {}", flags.join(" ")), "").workload()["downtimeSeconds"], 0);
}

#[test]
fn the_zombie_survives_deletion_and_yields_to_an_undo() {
    let answer = ask("simulate zombie-replicaset", "");
    assert_eq!(answer.tried("stuck", "delete pod")["works"], false);
    assert!(says(&answer.tried("stuck", "rollout undo")["cost"], "revisionHistoryLimit 0"));
    assert!(says(&answer.tried("stuck", "Recreate")["cost"], "of downtime"));
}

#[test]
fn a_stalled_collector_is_told_from_an_orphaning() {
    for name in ["trailing-replicasets", "trailing-replicasets-stalled"] {
        let answer = ask(&format!("simulate {name}"), "");
        assert!(answer.codes().iter().all(|it| it == "left-behind:collector-stalled"), "{:?}", answer.codes());
        assert!(says(&answer.finding("left-behind")["why"], "revisionHistoryLimit does not help"));
    }
}

#[test]
fn the_hook_names_the_one_object_to_delete() {
    let answer = ask("simulate helm-hook", "");
    assert_eq!(answer.tried("left-behind", "kubectl delete job/setup")["works"], true);
}

#[test]
fn a_pod_that_never_served_is_pointed_out() {
    let unserved = &ask("simulate manual-rc-scale-quick", "").json["unservedPods"][0];
    assert!(says(&unserved["created"], "oc scale") && says(&unserved["deleted"], "from 2 to 1"), "{unserved}");
}

#[test]
fn the_scenarios_in_the_manual_run() {
    let pages = [include_str!("../../README.md"), include_str!("../../docs/scenarios.md")];
    let blocks =
        pages.iter().flat_map(|page| page.split("```toml").skip(1)).filter_map(|rest| rest.split("```").next());
    let outputs: Vec<String> = blocks.map(|block| rollsim("simulate -", block).ok()).collect();
    assert_eq!(outputs.len(), 3);
}

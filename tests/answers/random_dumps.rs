//! Random rollouts with a known fault, or none, are dumped at a random moment, in part, and diagnosed.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{
    answer::{apart, ask, claim, list, says, web},
    program::rollsim,
};

const CAUSES: &[&str] = &[
    "none",
    "none",
    "image",
    "crash",
    "creating",
    "not-ready",
    "quota",
    "capacity",
    "anti-affinity",
    "host-port",
    "node-selector",
    "volume",
];
const KINDS: &[&str] = &["Deployment", "Deployment", "StatefulSet", "DaemonSet", "DeploymentConfig"];
const WORKLOADS: &str = "deploy,dc,sts,ds";
/// What is dumped beside the workloads.
const PARTS: &[&str] = &[
    "",
    ",pods",
    ",rs,rc",
    ",rs,rc,pods",
    ",rs,rc,pods,events",
    ",rs,rc,pods,events,controllerrevisions,pvc,quota,nodes",
];

#[derive(Debug)]
struct Case {
    cause: &'static str,
    kind: &'static str,
    replicas: u32,
    ready_in: u32,
    moment: u32,
    parts: &'static str,
    seed: u8,
}

impl Case {
    /// Only a surge pod contends with the old ones, and that is a Deployment's default.
    fn is_contended(&self) -> bool {
        ["quota", "capacity", "anti-affinity", "host-port", "volume"].contains(&self.cause)
    }

    fn scenario(&self) -> String {
        let Self { cause, ready_in, moment, parts, .. } = *self;
        let kind = if self.is_contended() { "Deployment" } else { self.kind };
        let replicas = if cause == "volume" { 1 } else { self.replicas };
        let none = || json!({});
        let (others, pod, container) = match cause {
            "quota" => {
                let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": replicas}}});
                (vec![quota], none(), none())
            }
            "capacity" => (vec![], none(), json!({"resources": {"requests": {"cpu": "600m"}}})),
            "anti-affinity" => (vec![], apart(), none()),
            "host-port" => (vec![], none(), json!({"ports": [{"containerPort": 80, "hostPort": 80}]})),
            "volume" => (vec![claim().0], claim().1, none()),
            _ => (vec![], none(), none()),
        };
        let spec = if kind == "DaemonSet" { none() } else { json!({"replicas": replicas}) };
        let objects = list(&[others, vec![web(kind, spec, pod, container)]].concat());
        let habit = match cause {
            "image" => "stuck = 'ImagePullBackOff'".into(),
            "crash" => "stuck = 'CrashLoopBackOff'".into(),
            "creating" => "stuck = 'ContainerCreating'".into(),
            "not-ready" => "ready_in = 'never'".into(),
            _ => format!("ready_in = '{ready_in}s'"),
        };
        let change = match cause {
            "node-selector" if kind != "DaemonSet" => {
                format!(
                    r#"patch {kind}/web -p '{{"spec":{{"template":{{"spec":{{"nodeSelector":{{"gpu":"yes"}}}}}}}}}}'"#
                )
            }
            _ => format!("set image {kind}/web web=web:2"),
        };
        let nodes = if cause == "volume" { 2 } else { replicas };
        format!(
            "until = '{}s'\n[start]\nfiles = ['all.json']\n[[node]]\nname = 'n'\ncount = {nodes}\ncpu = 1\n\
             [[image]]\nname = 'web:2'\n{habit}\n[[step]]\nat = '0s'\nrun = '''oc {change} '''\n\
             [[step]]\nat = '{moment}s'\nrun = 'oc get {WORKLOADS}{parts} -o json'\n[files]\n'all.json' = '''{objects}'''",
            moment + 1
        )
    }

    fn dump(&self) -> String {
        let stream = rollsim(&format!("simulate - -o watch --seed {}", self.seed), &self.scenario()).ok();
        let line = stream.lines().rfind(|line| line.contains(r#""type":"COMMAND""#)).unwrap();
        serde_json::from_str::<Value>(line).unwrap()["stdout"].as_str().unwrap().into()
    }

    fn is_faulty(&self) -> bool {
        self.cause != "none" && (self.cause, self.kind) != ("node-selector", "DaemonSet")
    }
}

/// Words in a dump that give the cause away, and those that only show that there is one.
const TELLING: [&str; 6] = [
    "\"ImagePullBackOff\"",
    "\"ErrImagePull\"",
    "CrashLoopBackOff",
    "\"Unschedulable\"",
    "ReplicaFailure",
    "FailedAttachVolume",
];
const OVERDUE: &str = "ProgressDeadlineExceeded";

fn cases() -> impl Strategy<Value = Case> {
    let moment = prop_oneof![0..12u32, 0..60u32, 590..800u32];
    (select(CAUSES), select(KINDS), 1..4u32, 0..20u32, moment, select(PARTS), any::<u8>()).prop_map(
        |(cause, kind, replicas, ready_in, moment, parts, seed)| Case {
            cause,
            kind,
            replicas,
            ready_in,
            moment,
            parts,
            seed,
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_dump_gets_no_alarm_without_evidence_and_the_true_cause_with_it(case in cases()) {
        let dump = case.dump();
        let answer = ask("diagnose -", &dump);
        let stuck = answer.findings().iter().find(|it| it["code"] == "stuck" && it["severity"] == "error");
        let (told, overdue) = (TELLING.iter().any(|word| dump.contains(word)), dump.contains(OVERDUE));
        // A pod that has been unready for ten minutes, or has exited, shows trouble too, though not as surely.
        let hinted = case.moment >= 600 || dump.contains("\"Warning\"") || case.cause == "crash" && dump.contains("\"terminated\"");
        let said = &answer.json["findings"];
        if !case.is_faulty() || !(told || overdue || hinted) {
            prop_assert!(stuck.is_none() && answer.code == 0, "a false alarm: {said}");
            if answer.workload()["outcome"] != "complete" || case.is_faulty() {
                prop_assert!(says(&answer.finding("progressing")["check"], "describe"), "{said}");
            }
        } else if answer.workload()["outcome"] == "failed" && !told {
            // A DeploymentConfig that gives up deletes the evidence.
            prop_assert!(answer.code == 1 && case.kind == "DeploymentConfig", "{said}");
        } else if let Some(stuck) = stuck {
            let unsettled = !told && !case.parts.contains("pods") && stuck["certainty"] == "likely" && stuck["reason"] == "unknown";
            prop_assert!(stuck["reason"] == case.cause || unsettled, "another cause: {said}");
        } else {
            prop_assert!(!told && !overdue, "the evidence was missed: {said}");
        }
    }
}

//! Pods that `nodeName` pins to a node that is lost.

use crate::folder::{Folder, WEB};

const LOSSES: [&str; 3] = [
    "[[step]]\nrun = 'kubectl delete node n-1'",
    "[[step]]\nrun = 'kubectl taint node n-1 a=b:NoExecute'",
    "[[fault]]\nkind = 'node-failure'\nobject = 'node/n-1'",
];

fn folder(name: &str, kind: &str, rest: &str) -> Folder {
    let web = WEB.replace("Deployment", kind).replace("      containers", "      nodeName: n-1\n      containers");
    let web = web.replace("  strategy:\n    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}\n", "");
    let scenario = format!("start = {{ files = ['web.yaml'] }}\nnode = [{{ name = 'n', count = 2 }}]\n{rest}\n");
    Folder::with(name, &[("web.yaml", &web), ("s.toml", &scenario)])
}

#[test]
fn the_finding_names_node_name() {
    let words =
        ["stuck with 0 of 1 available", "pinned by nodeName to node/n-1", "spec.template.spec.nodeName (web.yaml:"];
    for loss in LOSSES {
        for kind in ["Deployment", "ReplicaSet"] {
            folder("pinned", kind, loss).expect("rollsim simulate s.toml && rollsim check s.toml --seeds 3", 0, &words);
        }
    }
    folder("pinned", "StatefulSet", LOSSES[0]).expect("rollsim simulate s.toml", 0, &words);
}

#[test]
fn the_pod_runs_once_the_cause_is_gone() {
    let unpin = |kind: &str| {
        format!(r#"kubectl patch {kind} web -p '{{"spec":{{"template":{{"spec":{{"nodeName":null}}}}}}}}'"#)
    };
    for (kind, loss, remedy) in [
        ("Deployment", LOSSES[1], "kubectl taint node n-1 a-".into()),
        ("Deployment", LOSSES[0], unpin("deployment")),
        ("StatefulSet", LOSSES[0], unpin("statefulset")),
    ] {
        let expect =
            |when: &str, that: &str| format!("[[expect]]\nobject = '{kind}/web'\nwhen = '{when}'\nthat = '{that}'\n");
        let expected =
            expect("19m", "available == 0") + &expect("end", "available == 1") + &expect("end", "terminating == 0");
        let rest = format!("{loss}\n[[step]]\nat = '20m'\nrun = \'\'\'\n{remedy}\n\'\'\'\n{expected}");
        folder("unpinned", kind, &rest).expect("rollsim simulate s.toml", 0, &[]);
    }
}

#[test]
fn a_lost_node_s_downtime_is_not_blamed_on_the_strategy() {
    let folder = folder("blame", "Deployment", LOSSES[0]);
    folder.write("web.yaml", &WEB.replace("      containers", "      nodeName: n-1\n      containers"));
    let printed = folder.expect("rollsim simulate s.toml -o summary", 0, &["error[downtime]"]);
    assert!(!printed.contains("maxUnavailable"), "{printed}");
}

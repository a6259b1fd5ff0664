//! `rollsim diagnose`, on dumps of a real control plane.

use serde_json::Value;

use crate::{
    answer::{Answer, ask, list, says},
    program::rollsim,
};

fn dump(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/answers/dumps/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn diagnose_part(name: &str, keep: impl Fn(&Value) -> bool) -> Answer {
    let all: Value = serde_saphyr::from_str(&dump(name)).unwrap();
    let kept: Vec<Value> = all["items"].as_array().unwrap().iter().filter(|it| keep(it)).cloned().collect();
    ask("diagnose -", &list(&kept))
}

#[test]
fn each_dump_gives_its_expected_finding() {
    for row in dump("EXPECTED.tsv").lines().skip(1) {
        let [file, expected, situation] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let answer = ask("diagnose -", &dump(file));
        let Some((code, _)) = expected.split_once(':') else {
            assert_eq!((answer.codes(), answer.code), (vec![], 0), "{file}");
            continue;
        };
        assert!(answer.codes().contains(&expected.into()), "{file}: {:?}", answer.codes());
        assert_eq!(answer.finding(code)["certainty"] == "likely", situation.contains("likely"), "{file}");
    }
}

#[test]
fn the_deployment_and_its_newest_set_are_enough_for_a_useful_answer() {
    let is_kept =
        |it: &Value| it["kind"] != "Pod" && it["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2";
    let answer = diagnose_part("zombie.yaml", is_kept);
    let stuck = answer.finding("stuck");
    assert_eq!((answer.code, &stuck["reason"], &stuck["certainty"]), (1, &"volume".into(), &"likely".into()));
    assert!(
        says(&stuck["check"], "kubectl describe pods -l") && says(&stuck["check"], "kubectl get pvc/data"),
        "{stuck}"
    );
    assert_eq!(answer.tried("stuck", "Recreate")["works"], true);
    assert!(says(&answer.json["assumptions"], "made up"));
}

#[test]
fn an_owner_that_was_not_dumped_is_not_missing() {
    for kinds in [&["Pod"][..], &["ReplicaSet", "Pod"], &["Deployment", "Pod"], &["Deployment"]] {
        for file in ["healthy.yaml", "mid-rollout.json"] {
            let answer = diagnose_part(file, |it| kinds.iter().any(|kind| it["kind"] == *kind));
            assert_eq!((answer.codes(), answer.code), (vec![], 0), "{kinds:?} of {file}");
            // ReplicaSets that a dumped Deployment counts are filled in, so the pods' owners are then known.
            let lacks_an_owner = !kinds.contains(&"Deployment");
            assert_eq!(answer.notes().contains(&"owner-unseen".into()), lacks_an_owner, "{kinds:?} of {file}");
        }
    }
}

#[test]
fn a_rehearsed_command_is_judged_and_proves_nothing_about_the_cause() {
    let futile = ask("diagnose - --try 'kubectl delete rs ca@new'", &dump("zombie.yaml"));
    assert!(says(&futile.tried("stuck", "delete rs")["result"], "creates another"));
    let after = futile.json["rehearsal"]["findings"].as_array().unwrap();
    assert_eq!(after.iter().find(|it| it["code"] == "stuck").unwrap()["certainty"], "likely");
    let undone = ask("diagnose - --try 'kubectl rollout undo deployment/ca'", &dump("zombie.yaml"));
    assert_eq!(undone.json["rehearsal"]["workloads"][0]["outcome"], "complete");
    assert_eq!(rollsim("diagnose - --try 'kubectl frobnicate'", &dump("zombie.yaml")).code, 2);
}

#[test]
fn sets_without_owner_references_belong_to_the_workload_that_selects_them() {
    let mut all: Value = serde_json::from_str(&dump("mid-rollout.json")).unwrap();
    let sets = all["items"].as_array_mut().unwrap().iter_mut().filter(|it| it["kind"] == "ReplicaSet");
    sets.for_each(|set| set["metadata"]["ownerReferences"] = Value::Null);
    let answer = ask("diagnose -", &all.to_string());
    assert_eq!((answer.json["tree"].as_array().unwrap().len(), answer.codes()), (1, vec![]));
}

#[test]
fn an_unseen_owner_is_named_with_the_command_that_looks_for_it() {
    let answer = diagnose_part("healthy.yaml", |it| it["kind"] != "Deployment");
    assert_eq!(answer.notes(), ["owner-unseen"]);
    let unseen = answer.finding("owner-unseen");
    assert!(says(&unseen["message"], "deployment/web"), "{unseen}");
    assert!(says(&unseen["check"], "kubectl get deployment/web"), "{unseen}");
}

//! `rollsim why`.

use crate::program::rollsim;

/// The texts appear, in this order.
#[track_caller]
fn assert_tells(output: &str, texts: &[&str]) {
    texts
        .iter()
        .fold(output, |rest, text| rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} in\n{output}")).1);
}

fn scenario(commands: &[&str]) -> String {
    let steps = commands.iter().map(|line| format!("[[step]]\nat = '5s'\nrun = 'kubectl {line}'\n"));
    "[[deployment]]\nname = 'web'\nimage = 'web:1'\nreplicas = 2\n".to_string() + &steps.collect::<String>()
}

#[test]
fn a_deletion_is_traced_from_the_command_through_each_controller() {
    assert_tells(
        &rollsim("why rolling-update pod/web@old", "").ok(),
        &[
            "Why it was deleted",
            "kubectl set image",
            "deployment-controller",
            "the minimum is 8",
            "replicaset-controller deleted",
            "the pods were tied",
        ],
    );
}

#[test]
fn a_pod_that_stays_has_what_it_waits_for() {
    assert_tells(
        &rollsim("why blocked-by-volume pod/web@newest", "").ok(),
        &[
            "Why it is still here",
            "can attach to only one node",
            "removing an old pod would leave fewer",
            "error[stuck: volume]",
        ],
    );
}

#[test]
fn a_command_that_did_nothing_is_explained() {
    let same = rollsim("why - deploy/web", &scenario(&["set image deploy/web web=web:1"])).ok();
    assert_tells(&same, &["Why nothing happened", "left the pod template unchanged"]);
    let paused =
        rollsim("why - deploy/web", &scenario(&["rollout pause deploy/web", "set image deploy/web web=web:2"])).ok();
    assert_tells(&paused, &["Why nothing happened", "while it was paused", "rollout resume"]);
}

#[test]
fn a_prefix_names_an_object_unless_it_is_ambiguous() {
    assert!(rollsim("why - rs/we", &scenario(&[])).ok().starts_with("rs/web-"));
    let (several, none) = (rollsim("why - pod/web", &scenario(&[])), rollsim("why - wbe", &scenario(&[])));
    assert_eq!((several.code, several.stderr.matches(" pod/web-").count()), (2, 2));
    assert!(none.code == 2 && none.stderr.contains("web"), "{}", none.stderr);
}

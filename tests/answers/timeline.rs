//! The timeline's labels, counts and layout.

use std::process::Command;

use crate::program::rollsim;

const WEB: &str = "[[deployment]]\nname = 'web'\nimage = 'web:1'\n";

fn timeline(start: &str, commands: &[&str]) -> String {
    let step = |(index, command): (usize, &&str)| format!("[[step]]\nat = '{}s'\nrun = '{command}'\n", 60 * index);
    let steps: String = commands.iter().enumerate().map(step).collect();
    rollsim("simulate - --all", &format!("{start}\n{steps}")).ok()
}

/// The direction and the label of each scaling of a ReplicaSet or ReplicationController.
fn scalings(timeline: &str) -> Vec<String> {
    let scaling = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().skip_while(|word| !["↑", "↓", "+"].contains(word)).collect();
        let is_of_set = words.get(2).is_some_and(|name| name.starts_with("rs/") || name.starts_with("rc/"));
        is_of_set.then(|| words[..2].join(" "))
    };
    timeline.lines().filter_map(scaling).collect()
}

#[test]
fn old_and_new_are_as_of_each_line() {
    let commands = ["kubectl set image deployment/web web=web:2", "kubectl rollout undo deployment/web"];
    assert_eq!(scalings(&timeline(WEB, &commands)), ["+ new", "↓ old", "↑ new", "↓ old"]);
    let recreated = timeline(&format!("{WEB}strategy = 'Recreate'"), &commands);
    assert_eq!(scalings(&recreated), ["↓ old", "+ new", "↓ old", "↑ new"]);
    let config = timeline(&WEB.replace("deployment", "deployment_config"), &["oc set image dc/web web=web:2"]);
    assert_eq!(scalings(&config), ["+ new", "↑ new", "↓ old"]);
}

#[test]
fn outside_a_rollout_nothing_is_old_or_new() {
    let text = timeline(WEB, &["kubectl scale deployment/web --replicas=2"]);
    assert!(text.contains("↑ rs/web-") && text.contains("+ pod/web-"), "{text}");
}

#[test]
fn counts_are_those_of_the_owner_at_the_time() {
    let counts_when_ready = |text: &str| {
        let line = text.lines().find(|line| line.contains('✓')).unwrap();
        line.split_whitespace().take_while(|word| *word != "✓").last().unwrap().to_string()
    };
    let orphaned = rollsim("simulate trailing-replicasets-orphaned", "").ok();
    assert_eq!(counts_when_ready(&orphaned), "2/1", "{orphaned}");
    let commands = ["kubectl scale deployment/web --replicas=3", "kubectl label pod web@newest app=other --overwrite"];
    let released = timeline(WEB, &commands);
    assert_eq!(counts_when_ready(&released), "3/3", "{released}");
}

#[test]
fn namespaces_are_shown_only_when_there_are_several() {
    let command = ["kubectl scale deployment/web -n shop --replicas=2"];
    let in_shop = format!("{WEB}namespace = 'shop'\n");
    assert!(!timeline(&in_shop, &command).contains("shop  "));
    let both = timeline(&(in_shop + WEB), &command);
    assert!(both.contains("shop  ↑ rs/web-") && both.contains("default/deployment/web  replicas"), "{both}");
}

#[test]
fn the_legend_has_the_signs_that_are_used() {
    let text = timeline(WEB, &["kubectl scale deployment/web --replicas=2"]);
    assert!(text.contains("Legend: $ command, + created, ↑ scaled up, ✓ ready, N/M"), "{text}");
}

#[test]
fn prose_is_wrapped_to_the_terminal_and_no_word_is_lost() {
    let unwrapped = rollsim("simulate bad-image", "").stdout;
    assert!(unwrapped.lines().any(|line| line.chars().count() > 120) && !unwrapped.contains('\x1b'));
    for columns in [90, 120] {
        let mut program = Command::new(env!("CARGO_BIN_EXE_rollsim"));
        let output = program.args(["simulate", "bad-image"]).env("COLUMNS", columns.to_string()).output().unwrap();
        let wrapped = String::from_utf8(output.stdout).unwrap();
        assert!(wrapped.lines().all(|line| line.chars().count() <= columns), "{wrapped}");
        assert!(wrapped.split_whitespace().eq(unwrapped.split_whitespace()));
    }
}

#[test]
fn a_folded_line_gives_no_pod_the_reason_of_another() {
    let scheduled = |nodes: u32| {
        let scenario = format!(
            "node = [{{name = 'n', count = {nodes}, taints = ['a:NoSchedule']}}]\n\
             step = [{{at = '0s', run = 'kubectl create deployment web --image=web --replicas=2'}},\n\
                     {{at = '5s', run = 'kubectl taint nodes --all a-'}}]"
        );
        rollsim("simulate -", &scenario).ok().lines().find(|line| line.contains(" scheduled ")).unwrap().to_string()
    };
    assert!(scheduled(1).contains("each fits on node/"), "{}", scheduled(1));
    assert!(scheduled(2).contains("for example pod/web-"), "{}", scheduled(2));
}

//! Explanations that must name the true cause.

use crate::program::rollsim;

const WEB: &str = "[[deployment]]\nname = 'web'\nimage = 'web:1'\n";

fn step(at: u32, line: &str) -> String {
    format!("[[step]]\nat = '{at}s'\nrun = '''{line}'''\n")
}

#[test]
fn pods_that_stop_slowly_are_named_as_the_excess() {
    let text = rollsim("simulate scale-mid-rollout --set image.*.stops_in=20s", "").stdout;
    assert!(text.contains("of them were terminating") && !text.contains("were not terminating"), "{text}");
}

#[test]
fn a_short_stop_and_a_scale_down_are_no_over_surge() {
    assert!(!rollsim("simulate rounding", "").stdout.contains("note[over-surge]"));
    // Five pods stop for 20s while five new ones run. The scale-down then lowers the ceiling, and adds no pod.
    let slow = format!("[[image]]\nname = '*'\nstops_in = '20s'\n{WEB}replicas = 5\nmax_surge = 5\n");
    let steps =
        step(1, "kubectl set image deployment/web web=web:2") + &step(10, "kubectl scale deployment/web --replicas=4");
    let text = rollsim("simulate -", &(slow + &steps)).stdout;
    assert!(text.contains("complete") && !text.contains("over-surge"), "{text}");
}

#[test]
fn surplus_pods_are_put_down_to_the_lost_reply() {
    assert!(rollsim("simulate myth-replicas", "").stdout.contains("the reply to an earlier create was lost"));
}

#[test]
fn a_max_unavailable_above_the_replicas_gives_no_false_sum() {
    let scenario = format!("{WEB}max_unavailable = 2\n{}", step(1, "kubectl set image deployment/web web=web:2"));
    let text = rollsim("simulate - --output summary", &scenario).stdout;
    assert!(text.contains("maxUnavailable is 2\n") && text.contains("allows the only pod to be deleted"), "{text}");
}

#[test]
fn only_a_command_that_could_start_a_rollout_is_said_not_to_have() {
    let why = |line: &str| {
        let steps = step(1, "kubectl expose deployment web --port=80") + &step(2, line);
        rollsim("why - deployment/web", &format!("{WEB}{steps}"))
            .stdout
            .matches("left the pod template unchanged")
            .count()
    };
    assert_eq!(why("kubectl label service web tier=front"), 0);
    assert_eq!(why("kubectl label deployment web tier=front"), 1);
}

#[test]
fn a_stale_replace_is_refused() {
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, resourceVersion: \"1\"}}";
    let steps = step(1, "kubectl create -f c.yaml") + &step(2, "kubectl replace -f c.yaml");
    let run = rollsim("simulate -", &format!("[files]\n'c.yaml' = '{map}'\n{steps}"));
    assert!(run.stdout.contains("Error from server (Conflict)"), "{}", run.stdout);
}

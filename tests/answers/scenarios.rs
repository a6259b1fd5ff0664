//! What a scenario file may say, and what it is told when that cannot be meant.

use std::{fs, path::Path};

use crate::{answer::write, program::rollsim};

const WEB: &str = "[[deployment]]\nname = 'web'\nimage = 'web:1'\n";

#[test]
fn a_slip_of_the_pen_is_never_silent() {
    for (text, code, complaint) in [
        ("[cluster]\nkubernetes = 1.30", 2, "if 1.30 is meant, put it in quotes"),
        (
            "[[pin]]\nat = '1s'\nturn = 1\ncontroller = 'replicaset-controler'",
            2,
            "did you mean `replicaset-controller`?",
        ),
        ("[[fault]]\nkind = 'kill-pod'\nobject = 'deployment/wbe'", 0, "found nothing to hit in deployment/wbe"),
    ] {
        let run = rollsim("simulate -", &format!("{WEB}{text}"));
        assert!(run.code == code && run.stderr.contains(complaint), "{text}: {}", run.stderr);
    }
}

#[test]
fn each_comparison_means_what_it_says() {
    let holding = ["> 0", ">= 1", "== 1", "= 1", "!= 0", "!= 2", "<= 1", "< 2"].map(|it| (it, 0));
    for (comparison, code) in
        holding.into_iter().chain(["> 1", ">= 2", "== 0", "!= 1", "<= 0", "< 1"].map(|it| (it, 1)))
    {
        let expect = format!("[[expect]]\nobject = 'deployment/web'\nthat = 'pods {comparison}'");
        assert_eq!(rollsim("simulate -", &format!("{WEB}{expect}")).code, code, "{comparison}");
    }
}

#[test]
fn downtime_that_lasts_is_counted_up_to_until() {
    let rest = "strategy = 'Recreate'\n[[image]]\nname = 'web:2'\nready_in = 'never'\n\
                [[step]]\nrun = 'kubectl set image deployment/web web=web:2'\n\
                [[expect]]\nobject = 'deployment/web'\nthat = 'downtime == 30s'";
    rollsim("simulate -", &format!("until = '30s'\n{WEB}{rest}")).ok();
}

#[test]
fn from_file_takes_every_file_of_a_folder() {
    fs::create_dir_all(Path::new(env!("CARGO_TARGET_TMPDIR")).join("settings/below")).unwrap();
    ["app.ini", ".env", "below/deep.yaml"].iter().for_each(|name| write(&format!("settings/{name}"), "x"));
    let steps =
        "step = [{ run = 'kubectl create configmap a --from-file=settings' }, { run = 'kubectl get cm a -o yaml' }]";
    let text = rollsim("simulate -", steps).ok();
    assert!(text.contains("app.ini") && text.contains(".env") && !text.contains("deep"), "{text}");
}

#[test]
fn a_reason_can_speak_of_weeks() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {ttlSecondsAfterFinished: 2592000, \
               template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let rest = "image = [{ name = 'a', exits_in = '1s' }]\nstep = [{ run = 'kubectl apply -f a.yaml' }]";
    let text = rollsim("simulate -", &format!("until = '800h'\n{rest}\nfiles = {{ 'a.yaml' = '{job}' }}")).ok();
    assert!(!text.contains("596h") && text.contains("− job/a"), "{text}");
}

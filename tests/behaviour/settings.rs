//! `--set` gives the run that editing the file would.

use crate::run::{image, run_with, simulate, step, workload};

fn short(table: &str, keys: &str) -> String {
    let kind = if table == "deployment" { table } else { "dc" };
    format!("[[{table}]]\nname = 'web'\nimage = 'web:1'\n{keys}\n")
        + &step(5, &format!("oc set image {kind}/web web=web:2"))
}

/// When pods come and go.
fn pods(scenario: &str, manifests: &[&str], settings: &[&str]) -> Vec<String> {
    let flags: Vec<&str> = settings.iter().flat_map(|setting| ["--set", setting]).collect();
    let run = run_with(scenario, manifests, &flags);
    run.lines("Pod").map(|(time, line)| format!("{time} {}", line["type"])).collect()
}

#[test]
fn short_names_change_either_kind_of_workload() {
    for table in ["deployment", "deployment_config"] {
        for (setting, keys) in [
            ("maxSurge=3", "max_surge = 3"),
            ("max_unavailable=50%", "max_unavailable = '50%'"),
            ("strategy=Recreate", "strategy = 'Recreate'"),
            ("minReadySeconds=7", "min_ready_seconds = 7"),
            ("terminationGracePeriodSeconds=0", "termination_grace_period_seconds = 0"),
        ] {
            let plain = short(table, "replicas = 4");
            let edited = pods(&short(table, &format!("replicas = 4\n{keys}")), &[], &[]);
            assert_eq!(pods(&plain, &[], &[setting]), edited, "{table}: {setting}");
            assert_ne!(pods(&plain, &[], &[]), edited, "{table}: {setting}");
        }
    }
}

#[test]
fn keys_of_the_scenario_can_be_set() {
    let plain = short("deployment", "");
    for (setting, edited) in [
        ("image.web:2.ready_in=9s", plain.clone() + &image("web:2", "ready_in = '9s'")),
        ("latency.replicaset=2s", plain.clone() + "[latency]\nreplicaset = '2s'"),
        ("step.1.at=8s", plain.replace("5s", "8s")),
        ("until=6s", format!("until = '6s'\n{plain}")),
    ] {
        assert_eq!(pods(&plain, &[], &[setting]), pods(&edited, &[], &[]), "{setting}");
        assert_ne!(pods(&plain, &[], &[]), pods(&edited, &[], &[]), "{setting}");
    }
}

#[test]
fn a_setting_reaches_one_object_and_the_files_that_steps_apply() {
    let (web, api) = (workload("Deployment", "", ""), workload("Deployment", "", "").replace("web", "api"));
    let run = run_with(&step(5, "kubectl apply -f app.yaml"), &[&web, &api], &["--set", "deployment/api.replicas=3"]);
    let replicas = |name| run.states("Deployment", name, |it| it["spec"]["replicas"].to_string());
    assert_eq!([replicas("web"), replicas("api")], [["0 1"], ["0 3"]]);
}

#[test]
fn a_setting_that_would_change_nothing_is_refused() {
    for (setting, complaint) in [
        ("maxSurg=1", "did you mean `maxSurge`?"),
        ("spec.pasued=true", "did you mean `paused`?"),
        ("deployment/api.replicas=2", "deployment/api"),
        ("step.7.at=1s", "no such [[step]]"),
        ("maxUnavailable=200%", "must not be greater than 100%"),
    ] {
        let output = simulate(&short("deployment", ""), &[], &["--set", setting]);
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && errors.contains(complaint), "{setting}: {errors}");
    }
}

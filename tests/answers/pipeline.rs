//! `plan` in a pipeline: its flags, annotations and formats.

use serde_json::{Value, json};

use crate::{
    answer::{apart, ask, budget, deployment, list, patched, says, web, write},
    program::rollsim,
};

fn annotated(workload: Value, annotations: Value) -> Value {
    patched(workload, json!({"metadata": {"annotations": annotations}}))
}

/// It deletes its only pod first.
fn careless() -> Value {
    deployment(json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}), json!({}))
}

#[test]
fn pods_that_shun_each_others_zone_need_a_spare_zone() {
    let by_zone: Value =
        apart().to_string().replace("kubernetes.io/hostname", "topology.kubernetes.io/zone").parse().unwrap();
    let plan = |replicas: u32, flags: &str| {
        ask(&format!("plan - {flags}"), &list(&[deployment(json!({"replicas": replicas}), by_zone.clone())]))
    };
    let open = plan(3, "");
    assert_eq!(
        (open.code, &open.json["zonesNeeded"], &open.finding("stuck")["severity"]),
        (0, &4.into(), &"warning".into())
    );
    assert_eq!([plan(3, "--zones 3 --nodes 30").code, plan(3, "--zones 4").code], [1, 0]);
    assert_eq!(plan(2, "").codes(), [""; 0]);
}

#[test]
fn a_removed_api_is_a_warning_until_a_version_decides() {
    let old = list(&[patched(deployment(json!({}), json!({})), json!({"apiVersion": "apps/v1beta2"}))]);
    let codes = |flags: &str| ask(&format!("plan - {flags}"), &old).codes();
    assert_eq!([codes(""), codes("--kube-version 1.30")], [["removed-api"], ["refused"]]);
    assert_eq!(codes("--kube-version v1.15.3"), [""; 0]);
}

#[test]
fn each_node_is_drained_on_a_copy() {
    let plan = |spec: Value| {
        ask("plan - --drain --nodes 3", &list(&[deployment(json!({"replicas": 3}), json!({})), budget(spec)]))
    };
    let (open, blocked) = (plan(json!({"minAvailable": 2})), plan(json!({"minAvailable": 3})));
    let drains = open.json["drains"].as_array().unwrap();
    assert!(
        !drains.is_empty() && drains.iter().all(|it| it["finishes"] == true && says(&it["costs"], "drops to 2 of 3")),
        "{drains:#?}"
    );
    assert_eq!((open.code, blocked.code, &blocked.json["drains"][0]["finishes"]), (0, 1, &false.into()));
    assert_eq!(blocked.finding("stuck")["reason"], "budget");
    let lone = ask("plan - --drain", &list(&[deployment(json!({}), json!({}))]));
    assert!(says(&lone.json["drains"][0]["costs"], "deployment/web is down for 2s"));
}

#[test]
fn an_annotation_accepts_a_code_for_its_own_object() {
    let accepting = annotated(careless(), json!({"rollsim/allow": "stuck, downtime"}));
    let answer = ask("plan -", &list(std::slice::from_ref(&accepting)));
    assert_eq!((answer.code, &answer.finding("downtime")["accepted"]), (0, &true.into()));
    let other: Value = careless().to_string().replace("web", "mail").parse().unwrap();
    let run = rollsim("plan -", &list(&[accepting, other]));
    assert!(run.code == 1 && run.stdout.ends_with("1 error, 0 warnings, 1 accepted.\n"), "{}", run.stdout);
}

#[test]
fn annotations_say_how_one_workload_behaves() {
    let probed = |name: &str| {
        let workload = web(
            "Deployment",
            json!({}),
            json!({}),
            json!({"readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1}}),
        );
        workload.to_string().replace("\"web\"", &format!("\"{name}\"")).parse::<Value>().unwrap()
    };
    let slow = annotated(probed("slow"), json!({"rollsim/listens-in": "40s"}));
    let answer = ask("plan - --ready-in 10s", &list(&[slow, probed("usual")]));
    assert_eq!([0, 1].map(|place| answer.json["workloads"][place]["durationSeconds"].clone()), [42, 12]);
}

#[test]
fn a_wrong_annotation_is_an_error_at_its_line() {
    for (key, value, said) in [
        ("rollsim/allow", "downtim", "did you mean `downtime`"),
        ("rollsim/listen-in", "5s", "did you mean `rollsim/listens-in`"),
        ("rollsim/listens-in", "soon", "soon"),
    ] {
        let input = list(&[annotated(careless(), json!({key: value}))]);
        let (run, line) = (rollsim("plan -", &input), input.lines().position(|it| it.contains(key)).unwrap() + 1);
        assert!(
            run.code == 2 && run.stderr.contains(said) && run.stderr.contains(&format!("input:{line}")),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn sarif_has_each_finding_at_its_file_and_line() {
    let input = list(&[careless()]);
    write("pipeline #1.json", &input);
    let run = rollsim("plan 'pipeline #1.json' -o sarif", "");
    let log: Value = run.stdout.parse().unwrap();
    let result = &log["runs"][0]["results"][0];
    let line = input.lines().position(|it| it.contains("maxUnavailable")).unwrap() + 1;
    let place = json!({"artifactLocation": {"uri": "pipeline%20%231.json"}, "region": {"startLine": line}});
    assert_eq!((run.code, &log["version"], &result["locations"][0]["physicalLocation"]), (1, &"2.1.0".into(), &place));
    assert_eq!((&result["ruleId"], &result["level"]), (&"downtime".into(), &"error".into()));
}

#[test]
fn every_note_reaches_each_format() {
    let misspelt = list(&[web("Deployment", json!({}), json!({}), json!({"imagePulPolicy": "Always"}))]);
    for format in ["json", "markdown", "sarif"] {
        let run = rollsim(&format!("plan - -o {format}"), &misspelt);
        assert!(run.stdout.contains("did you mean"), "{format}: {}", run.stdout);
    }
}

#[test]
fn the_comment_is_short_and_names_no_invented_pod() {
    let one = deployment(json!({"replicas": 3}), apart()).to_string();
    let many: Vec<Value> = (0..30).map(|it| one.replace("web", &format!("app{it}")).parse().unwrap()).collect();
    let page = rollsim("plan - --nodes 3 -o markdown", &list(&many)).stdout;
    let open = page.split("<details>").next().unwrap();
    assert!(open.lines().count() < 60 && open.contains("a new pod fits on no node"), "{open}");
    assert!(
        !page.contains("pod/") && !page.contains("rs/") && page.contains("More errors and warnings (25)"),
        "{page}"
    );
}

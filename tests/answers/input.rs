//! Input as people really have it: untidy files read as clean ones do, and bad ones get a message that names the cause.

use crate::{
    answer::{ask, write},
    program::rollsim,
};

const CLEAN: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 4
  strategy:
    rollingUpdate:
      maxUnavailable: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m, memory: 1k}}
      volumes:
      - {name: notes, configMap: {name: notes, defaultMode: 420}}
";

#[track_caller]
fn assert_refused(arguments: &str, input: &str, words: &[&str]) {
    let run = rollsim(arguments, input);
    assert!(run.code == 2 && words.iter().all(|word| run.stderr.contains(word)), "{}: {}", run.code, run.stderr);
}

#[test]
fn untidy_files_give_the_result_of_a_clean_one() {
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let as_json = serde_saphyr::from_str::<serde_json::Value>(CLEAN).unwrap();
    let service = r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}"#;
    let variants: [Vec<u8>; 13] = [
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace("replicas: 4", "replicas: 4.0").into(),
        CLEAN.replace('\n', "\r\n").into(),
        format!("\u{feff}{CLEAN}").into(),
        utf16(format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"))),
        format!("---\n# nothing, größer\n---\n{CLEAN}---\n---\n").into(),
        CLEAN
            .replace(
                "  name: web\nspec:",
                "  name: web\n  creationTimestamp: null\n  labels:\nstatus:\nspec:\n  paused: ~",
            )
            .into(),
        CLEAN
            .replace("matchLabels: {", "matchLabels: &own {")
            .replace(" labels: {app: web}", " labels: {<<: *own}")
            .into(),
        CLEAN.replace("420", "0644").into(),
        CLEAN.replace("500m", "0.5").replace("1k", "1e3").into(),
        CLEAN.replace("500m", "'0.5'").replace("1k", "'1e3'").into(),
        format!("{service}\n{as_json:#}").into(),
        format!("{as_json}{service}").into(),
    ];
    let clean = ask("plan -", CLEAN);
    assert_eq!((&clean.workload()["minAvailable"], &clean.workload()["extraMemoryBytes"]), (&2.into(), &3000.into()));
    for (index, variant) in variants.iter().enumerate() {
        write("übung 日本.yaml", variant);
        assert_eq!(ask("plan 'übung 日本.yaml'", "").json["workloads"], clean.json["workloads"], "variant {index}");
    }
}

#[test]
fn what_is_no_manifest_is_named_for_what_it_is() {
    let flattened: String = CLEAN.lines().map(|line| format!("{}\n", line.trim_start())).collect();
    let inputs = [
        (
            "NAME   READY   STATUS    RESTARTS   AGE\nweb-1  1/1     Running   0          3d\n",
            "a table from `kubectl get`",
        ),
        ("Name:         web\nNamespace:    default\nLabels:       app=web\n", "`kubectl describe`"),
        (&flattened, "lost its indentation"),
        (&CLEAN.replace("replicas: 4", "replicas: {{ .Values.replicas }}"), "helm template"),
        (&CLEAN.replace("web:1", "\"{{ .Values.image }}\""), "helm template"),
        ("- op: replace\n  path: /spec/replicas\n  value: 3\n", "kustomize build"),
        ("# nothing\n", "no Kubernetes object"),
        (&format!("```yaml\n{CLEAN}```\n"), "Markdown"),
        (&CLEAN.replace(": ", ":\u{a0}"), "no-break space"),
        (&CLEAN.replace("  replicas", "\treplicas"), "standard input:6"),
    ];
    for (input, message) in inputs {
        ["plan -", "diagnose -"].iter().for_each(|command| assert_refused(command, input, &[message]));
    }
    let patch = rollsim("plan -", CLEAN.split("  selector").next().unwrap());
    assert!(patch.code != 0 && (patch.stdout + &patch.stderr).contains("kustomize build"));
    assert_refused("simulate -", CLEAN, &["rollsim plan"]);
    assert_refused("simulate -", "\n", &["is empty"]);
}

#[test]
fn a_misspelt_field_is_never_passed_over() {
    let strategy = rollsim("plan -", &CLEAN.replace("maxUnavailable", "maxUnavaliable"));
    assert!(
        strategy.code == 1 && strategy.stdout.contains("maxUnavaliable") && strategy.stdout.contains("input:9"),
        "{}",
        strategy.stdout
    );
    let kind = rollsim("plan -", &CLEAN.replace("Deployment", "Deploymnet"));
    assert!(kind.code == 1 && kind.stdout.contains("no matches for kind"), "{}", kind.stdout);
    let misspelt = CLEAN.replace("      volumes:", "      nodeSelectr: {a: b}\n      volumes:");
    for command in ["plan -", "diagnose -"] {
        let pod = rollsim(command, &misspelt);
        assert!(pod.stderr.contains("nodeSelector"), "{command}: {}", pod.stderr);
    }
}

#[test]
fn a_fault_in_a_scenario_points_at_its_line() {
    let start = "[[deployment]]\nname = 'web'\nimage = 'web:1'\n";
    let faults = [
        ("max_surg = 1", "max_surge"),
        ("[[step]]\nrun = 'kubectl get pods'\nat = '5 sec0nds'", "5 sec0nds"),
        ("[[step]]\nrun = 'kubectl apply -f nowhere.yaml'", "nowhere.yaml"),
        ("[[step]]\nrun = 'kubectl scale deploy/web --replica=3'", "--replica"),
        ("[[expect]]\nobject = 'deploy/web'\nthat = 'avialable > 1'", "available"),
    ];
    for (fault, cause) in faults {
        let text = format!("{start}{fault}\n");
        assert_refused("simulate -", &text, &[cause, &format!("standard input:{}", text.lines().count())]);
    }
}

#[test]
fn namesakes_in_two_api_groups_are_two_objects() {
    let custom = CLEAN.replace("apps/v1", "apps.example.com/v1").replace(": 4\n", ": 9\n");
    let run = rollsim("plan - --output json", &format!("{CLEAN}---\n{custom}"));
    let answer: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(answer["workloads"].as_array().unwrap().len(), 1);
    assert_eq!(answer["workloads"][0]["replicas"], 4);
    assert_eq!(answer["findings"][0]["code"], "not-simulated");
}

#[test]
fn input_past_a_limit_is_refused() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {parallelism: 2000000000, \
               template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}";
    let maps = format!("[{}{{}}]", "{},".repeat(1_500_000));
    let bomb = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
    for (input, limit) in [
        (bomb, "limit of 50000 aliases"),
        ("[".repeat(200_000), "limit of 64 levels"),
        ("{\"a\":".repeat(200_000), "128 in JSON"),
        (CLEAN.replace(": 4\n", ": 2000000000\n"), "limit is 500000"),
        (job.into(), "limit is 500000"),
        (job.replace("parallelism", "completions"), "limit is 500000"),
        (maps, "limit is 1500000 maps"),
    ] {
        ["plan -", "diagnose -"].iter().for_each(|command| assert_refused(command, &input, &[limit]));
    }
    assert_refused("simulate - ", "[[deployment]]\nname = 'web'\nimage = 'web:1'\nreplicas = 2000000000", &["limit"]);
    assert_refused(
        "simulate rolling-update --set 'step.1.run=kubectl scale deploy/web --replicas=2000000000'",
        "",
        &["limit"],
    );
    assert_refused("simulate -", &format!("name = {}", "[".repeat(200_000)), &["standard input:1"]);
}

#[test]
fn statuses_that_count_too_many_pods_are_refused() {
    let workload = |kind: &str, count: &str, name: &str, pods: u32| {
        let group = if kind == "Job" { "batch" } else { "apps" };
        format!(
            "---\napiVersion: {group}/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nstatus: {{{count}: {pods}}}\n\
             spec: {{selector: {{matchLabels: {{a: b}}}}, template: {{metadata: {{labels: {{a: b}}}}, \
             spec: {{containers: [{{name: a, image: a}}]}}}}}}\n"
        )
    };
    for (kind, count) in [
        ("Deployment", "replicas"),
        ("ReplicaSet", "replicas"),
        ("StatefulSet", "replicas"),
        ("DaemonSet", "currentNumberScheduled"),
        ("Job", "active"),
    ] {
        let one = workload(kind, count, "a", 2_147_483_647);
        assert_refused("diagnose -", &one, &["standard input:5", "2147483647 pods, and the limit is 500000"]);
        let two = ["a", "b"].map(|name| workload(kind, count, name, 300_000)).concat();
        assert_refused("diagnose -", &two, &["standard input:11", "600000 pods, and the limit is 500000"]);
    }
}

#[test]
fn a_workload_that_never_matches_what_it_makes_is_stopped() {
    let daemon_set = CLEAN.replace("Deployment", "DaemonSet");
    let daemon_set = daemon_set.replace("  replicas: 4\n  strategy:", "  updateStrategy:");
    for (workload, label) in [(CLEAN, "pod-template-hash"), (&daemon_set, "controller-revision-hash")] {
        let manifest = workload.replace("{app: web}", &format!("{{app: web, {label}: copied}}"));
        let scenario = format!("[[step]]\nrun = 'kubectl apply -f a.yaml'\n[files]\n'a.yaml' = '''\n{manifest}'''");
        let advice = format!("take {label} out of spec.selector");
        ["plan -", "diagnose -"].iter().for_each(|command| assert_refused(command, &manifest, &[&advice]));
        ["simulate -", "simulate - -o watch"].iter().for_each(|command| assert_refused(command, &scenario, &[&advice]));
    }
}

#[test]
fn control_characters_and_secrets_never_reach_the_terminal() {
    let hostile = CLEAN.replace("web:1", r#""web:\e]0;x\a\u009b""#)
        + "---\napiVersion: a/v1\nkind: \"K\\e[2J\"\nmetadata: {name: \"\\e[2J\"}\n";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: hunter2";
    let steps = "[[step]]\nrun = 'kubectl apply -f a.yaml'\n[[step]]\nrun = 'kubectl get secret,deploy -o yaml'\n[[step]]\nrun = 'kubectl describe secret,deploy'\n";
    let scenario = |file: &str| format!("{steps}[files]\n'a.yaml' = '''\n{file}'''");
    let runs = [
        ("plan -", hostile.clone()),
        ("plan - -o markdown", hostile.clone()),
        ("diagnose - -o json", hostile.clone()),
        ("plan -", "a: [\x1b[2J".into()),
        ("plan -", secret.into()),
        ("simulate -", scenario(&hostile)),
        ("simulate - -o watch", scenario(&hostile)),
        ("simulate -", scenario(secret)),
        ("simulate -", scenario(&format!("{secret}}}"))),
        ("simulate - -o watch", scenario(&format!("{secret}}}"))),
        ("simulate -", "[[step]]\nrun = 'kubectl create secret generic s --from-literal=a=hunter2 --oops'".into()),
        ("simulate '\x1b[2J'", String::new()),
        ("'\x1b]0;x\x07'", String::new()),
    ];
    for (arguments, input) in runs {
        let run = rollsim(arguments, &input);
        let printed = run.stdout + &run.stderr;
        let is_raw = |it: char| it.is_control() && it != '\n' && it != '\t';
        assert!(!printed.is_empty() && !printed.contains(is_raw), "{arguments}: {printed:?}");
        assert!(!printed.contains("hunter2") && !printed.contains("aHVudGVyMg"), "{arguments}: {printed}");
    }
}

//! What students type out of habit, in the shell.
#![cfg(feature = "cli")]

mod program;

use std::{fs, path::Path};

use program::{Run, rollsim};

const UPDATE: &str = "kubectl set image deployment/web web=web:2";

fn typed(lines: &[&str]) -> Run {
    rollsim("shell playground", &lines.join("\n"))
}

/// What the last line printed, with single spaces between words.
fn last_answer(run: &Run) -> Vec<String> {
    let is_prompt = |line: &&str| line.starts_with(char::is_numeric) && line.split(' ').next().unwrap().ends_with('>');
    let mut lines: Vec<&str> = run.stdout.lines().rev().take_while(|line| !is_prompt(line)).collect();
    lines.reverse();
    lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn write(name: &str, text: &str) {
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name), text).unwrap();
}

#[test]
fn a_watch_shows_each_change_and_ends_when_nothing_more_happens() {
    let run = typed(&[UPDATE, "kubectl get pods -w"]);
    let rows = last_answer(&run);
    let last_new = rows.iter().rfind(|row| row.contains("Pending")).unwrap().split(' ').next().unwrap();
    let mut states: Vec<_> = rows.iter().filter_map(|row| row.strip_prefix(last_new)?.rsplitn(3, ' ').last()).collect();
    states.dedup();
    assert_eq!(states, [" 0/1 Pending", " 0/1 ContainerCreating", " 0/1 Running", " 1/1 Running"]);
    assert_eq!(rows.iter().filter(|row| row.starts_with("NAME")).count(), 1);
    assert!(run.stderr.contains("after 11s nothing more happens, so the watch has ended"));

    let run = typed(&[UPDATE, "kubectl get deploy web -w", "summary", "undo", "kubectl get deploy,rs -w"]);
    assert!(run.stdout.contains("11s> summary") && !run.stdout.contains("still waiting"));
    assert!(run.stdout.ends_with("0s> kubectl get deploy,rs -w\n") && run.stderr.contains("a single resource type"));
}

#[test]
fn events_come_in_the_order_of_time() {
    let rows = last_answer(&typed(&[UPDATE, "run", "kubectl events --for deploy/web"]));
    assert_eq!(rows[0], "LAST SEEN TYPE REASON OBJECT MESSAGE");
    assert!(rows[1].starts_with("11s Normal ScalingReplicaSet Deployment/web Scaled up"), "{rows:?}");
    assert!(rows.last().unwrap().ends_with("from 1 to 0"), "{rows:?}");
    let watched = last_answer(&typed(&[UPDATE, "kubectl events --for deploy/web -w"]));
    assert_eq!(watched.len(), rows.len());
    assert!(
        typed(&[UPDATE, "kubectl events --types=Warning"]).stderr.contains("No events found in default namespace.")
    );
}

#[test]
fn a_log_says_what_happened_to_the_container() {
    let run = rollsim("shell slow-starter", "wait 60s\nkubectl logs web@newest --previous");
    let log = last_answer(&run);
    assert!(log[0].ends_with("container web started, with the image web:2"), "{log:?}");
    assert_eq!(log.iter().filter(|line| line.contains("Liveness probe failed")).count(), 3, "{log:?}");
    assert!(log.last().unwrap().ends_with("because the liveness probe failed"), "{log:?}");
    assert_eq!(last_answer(&rollsim("shell slow-starter", "wait 8s\nkubectl logs -f web@newest")), log);

    let run = typed(&[
        "kubectl set image deploy/web web=web:missing",
        "wait 30s",
        "k logs web@newest",
        "k logs -p web@oldest",
    ]);
    assert!(run.stderr.contains("is waiting to start: trying and failing to pull image"));
    assert!(run.stderr.contains("previous terminated container \"web\""));
}

/// The text is what the real kubectl prints.
#[test]
fn a_client_dry_run_prints_a_manifest_and_creates_nothing() {
    let run = typed(&["kubectl create deployment api --image=api:1 --replicas=3 --dry-run=client -o yaml"]);
    let manifest = run.stdout.split_once('\n').unwrap().1;
    assert_eq!(
        manifest,
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  labels:\n    app: api\n  name: api\nspec:\n  replicas: 3\n  \
         selector:\n    matchLabels:\n      app: api\n  strategy: {}\n  template:\n    metadata:\n      labels:\n        \
         app: api\n    spec:\n      containers:\n      - image: api:1\n        name: api\n        resources: {}\nstatus: {}\n"
    );
    write("generated.yaml", manifest);
    let run = typed(&["kubectl create -f generated.yaml --dry-run=client", "kubectl apply -f generated.yaml"]);
    assert!(run.stdout.contains("deployment.apps/api created (dry run)\n"));
    assert_eq!(last_answer(&run)[0], "deployment.apps/api created");
    for mode in ["client", "server", "none"] {
        let run =
            typed(&[&format!("kubectl create secret generic a --from-literal=b=hunter2 --dry-run={mode} -o yaml")]);
        assert!(
            run.stdout.contains("b: (hidden)") && !run.stdout.contains("hunter2") && !run.stdout.contains("aHVudGVy")
        );
    }
}

#[cfg(unix)]
#[test]
fn an_edit_is_applied_saved_and_undone_like_any_command() {
    let edited = |script: &str, lines: &str| {
        write("editing.txt", lines);
        let mut shell = std::process::Command::new(env!("CARGO_BIN_EXE_rollsim"));
        shell.args(["shell", "playground"]).current_dir(env!("CARGO_TARGET_TMPDIR"));
        shell.env("KUBE_EDITOR", format!("perl -pi -e '{script}'"));
        let input = fs::File::open(Path::new(env!("CARGO_TARGET_TMPDIR")).join("editing.txt")).unwrap();
        let output = shell.stdin(input).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let image = "kubectl get deploy web -o jsonpath='{.spec.template.spec.containers[0].image}'";
    let printed = edited("s/web:1/web:2/", &format!("k edit deploy web\n{image}\nsave edit.toml\nundo\n{image}"));
    assert!(printed.contains("deployment.apps/web edited\n") && printed.contains("}'\nweb:2\n"), "{printed}");
    assert!(printed.contains("}'\nweb:1\n"), "{printed}");
    assert!(rollsim("simulate edit.toml", "").ok().contains("new pod/web-"));

    for (script, cause) in [
        ("s/nothing/else/", "Edit cancelled, no changes made."),
        ("s/maxSurge/maxSurg/", "did you mean `maxSurge`"),
        ("s/^  replicas: 4/  replicas: -1/", "must be greater than or equal to 0"),
        ("s/^  name: web/  name: api/", "cannot change metadata.name"),
        ("s/^spec:/spec: [/", "deployment/web:"),
        ("exit 3", "cannot edit with"),
    ] {
        let printed = edited(script, "kubectl -n default edit deployment/web\nundo");
        assert!(printed.contains(cause) && printed.contains("nothing to undo"), "{script}: {printed}");
    }
    let printed = edited("s/a/b/", "kubectl create secret generic a --from-literal=b=c\nkubectl edit secret a");
    assert!(printed.contains("would show the values of a Secret"));
}

#[test]
fn explain_describes_fields() {
    let lines = last_answer(&typed(&["kubectl explain deploy.spec.strategy.rollingUpdate"]));
    assert!(lines.contains(&"FIELD: rollingUpdate <RollingUpdateDeployment>".into()));
    assert!(lines.contains(&"maxSurge <IntOrString>".into()) && lines.join(" ").contains("A percentage rounds up."));
    assert!(last_answer(&typed(&["kubectl explain pod --recursive"])).contains(&"failureThreshold <integer>".into()));
    assert!(typed(&["kubectl explain deploy.spec.stratgy"]).stderr.contains("did you mean `strategy`"));
}

#[test]
fn every_command_has_help_with_an_example_that_is_understood() {
    write("web.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}");
    write("chart.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}");
    write("password.txt", "made up");
    for program in ["oc", "helm"] {
        let list = typed(&[program]).stdout;
        let verbs = list.lines().filter_map(|line| line.strip_prefix("  ")?.split("  ").next());
        let asks: Vec<String> = verbs.map(|verb| format!("{program} {verb} --help")).collect();
        let helps = typed(&asks.iter().map(String::as_str).collect::<Vec<_>>()).stdout;
        let examples: Vec<&str> = helps.split("Example:\n").skip(1).filter_map(|it| it.lines().next()).collect();
        assert!(asks.len() > 5 && examples.len() == asks.len(), "each verb needs a line in help.rs: {list}");
        let steps =
            examples.iter().filter(|it| !it.contains(" edit ")).map(|it| format!("[[step]]\nrun = '''{it} '''\n"));
        let run = rollsim("simulate - -o json", &steps.collect::<String>());
        assert!(run.code < 2, "{}", run.stderr);
    }
    for line in ["--help", "wait --help", "help kubectl", "kubectl help get", "kubectl rollout -h", "clear"] {
        assert_eq!(typed(&[line]).stderr, "", "{line}");
    }
}

#[test]
fn namespaces_and_releases_can_be_looked_at() {
    assert!(last_answer(&typed(&["kubectl get ns"])).contains(&"default Active 24h".into()));
    write("release.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}");
    let lines = ["helm install shop release.yaml", "helm upgrade shop release.yaml", "helm status shop --revision 1"];
    assert_eq!(
        last_answer(&typed(&lines))[2..],
        ["NAMESPACE: default", "STATUS: superseded", "REVISION: 1", "TEST SUITE: None"]
    );
    assert!(typed(&["helm status shop"]).stderr.contains("Error: release: not found"));
}

#[test]
fn a_cluster_that_waits_for_the_clock_says_so() {
    let reminders = |lines: &[&str]| typed(lines).stderr.matches("waiting for the clock").count();
    assert_eq!(reminders(&["kubectl get pods", "kubectl get pods"]), 0);
    assert_eq!(reminders(&[UPDATE, "kubectl get pods"]), 1);
    assert_eq!(reminders(&[UPDATE, "kubectl get pods", "kubectl get pods"]), 2);
    assert_eq!(reminders(&[UPDATE, "run", "kubectl get pods"]), 1);
    assert!(typed(&[UPDATE, "wait 2s", "kubectl get pods"]).stderr.ends_with("type `wait 3s` or `run`\n"));
}

#[test]
fn the_clock_stands_where_a_command_that_polls_has_ended() {
    write(
        "polled.yaml",
        typed(&["k create deploy api --image=api:1 --dry-run=client -o yaml"]).stdout.split_once('\n').unwrap().1,
    );
    let run = typed(&["helm install shop polled.yaml --wait", "kubectl get pods"]);
    assert!(run.stdout.contains("\n6s> kubectl get pods"), "{}", run.stdout);
}

#[test]
fn a_built_in_scenario_with_other_settings_is_an_experiment() {
    let run = rollsim("simulate rounding --set replicas=4", "");
    assert!(run.code == 0 && run.stderr.contains("an experiment with replicas=4") && !run.stderr.contains("error"));
    assert_eq!(rollsim("simulate rounding --set image.web:2.ready_in=never", "").code, 1);
    let own = rollsim("simulate - --set replicas=4", &rollsim("scenarios rounding", "").ok());
    assert!(own.code == 1 && own.stderr.contains("expected always"), "a user's own expectations still hold");
}

#[test]
fn a_dump_opens_to_rehearse_on() {
    let look = "kubectl get deploy,rs,pods -o yaml";
    let printed = typed(&["kubectl set image deploy/web web=web:missing", "wait 30s", look]).stdout;
    for name in ["stuck.yaml", "stuck-dump"] {
        write(name, printed.split_once(&format!("{look}\n")).unwrap().1);
        let lines =
            format!("summary\nk rollout undo deploy/web\nrun\nsave {name}\nsave rehearsal.toml\nk get deploy web");
        let run = rollsim(&format!("shell {name}"), &lines);
        assert!(run.stdout.contains("stuck: image") && last_answer(&run)[1].starts_with("web 4/4"), "{}", run.stdout);
        assert!(run.stderr.contains("a simulated copy") && run.stderr.contains("is an input"), "{}", run.stderr);
        write(name, "");
        assert!(rollsim("simulate rehearsal.toml", "").ok().contains("complete"));
    }
    assert!(rollsim("shell stuck.yaml", "").stderr.contains("no Kubernetes object"));
}

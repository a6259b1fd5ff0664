//! The findings about CronJobs, Jobs, preemption, LimitRanges and older versions, each beside a healthy look-alike.

use serde_json::{Value, json};

use crate::{
    answer::{Answer, apart, ask, deployment, list, patched, says, web},
    program::rollsim,
};

/// A scenario that applies `later` at its start, to a cluster that has `running`.
fn scenario(head: &str, running: &[Value], later: &[Value]) -> String {
    let start = if running.is_empty() { "" } else { "[start]\nfiles = ['old.json']\n" };
    let files = format!("[files]\n'old.json' = '''{}'''\n'new.json' = '''{}'''", list(running), list(later));
    format!("{head}\n{start}[[step]]\nat = '0s'\nrun = 'kubectl apply -f new.json'\n{files}")
}

fn simulate(head: &str, running: &[Value], later: &[Value]) -> Answer {
    ask("simulate -", &scenario(head, running, later))
}

/// Diagnoses what `kubectl get` prints at a moment of such a scenario, after `edit` has changed its items.
fn diagnose(head: &str, later: &[Value], minute: u32, edit: impl Fn(&mut Vec<Value>)) -> Answer {
    let step = format!("[[step]]\nat = '{minute}m'\nrun = 'kubectl get cronjobs,jobs,pods -o json'");
    let text = scenario(&format!("until = '{minute}m1s'\n{head}\n{step}"), &[], later);
    let stream = rollsim("simulate - -o watch", &text).ok();
    let line = stream.lines().rfind(|it| it.contains("\"COMMAND\"")).unwrap();
    let printed: Value = serde_json::from_str(line).unwrap();
    let dump: Value = serde_json::from_str(printed["stdout"].as_str().unwrap()).unwrap();
    let mut items = dump["items"].as_array().unwrap().clone();
    edit(&mut items);
    ask(&format!("diagnose - --now 2025-01-01T00:{minute:02}:00Z"), &list(&items))
}

fn job_spec(restart_policy: &str) -> Value {
    json!({"template": {"spec": {"restartPolicy": restart_policy, "containers": [{"name": "scan", "image": "scan:1"}]}}})
}

fn cron_job(spec: Value) -> Value {
    let spec = patched(json!({"schedule": "*/5 * * * *", "jobTemplate": {"spec": job_spec("Never")}}), spec);
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "scan"}, "spec": spec})
}

fn runs_for(time: &str) -> String {
    format!("[[image]]\nname = 'scan:1'\nexits_in = '{time}'\n")
}

fn class(name: &str, value: i32) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

#[test]
fn runs_that_outlast_their_schedule_are_reported_under_each_policy() {
    let run = |policy: &str, time: &str| {
        simulate(&format!("until = '22m'\n{}", runs_for(time)), &[], &[cron_job(json!({"concurrencyPolicy": policy}))])
    };
    let allowed = run("Allow", "12m");
    assert!(says(&allowed.finding("overlapping-runs")["message"], "had 3 Jobs running at once"));
    assert_eq!(allowed.tried("overlapping-runs", "Forbid")["works"], true);
    assert!(says(&run("Replace", "12m").finding("overlapping-runs")["message"], "deleted 3 Jobs that had not ended"));
    assert_eq!(run("Forbid", "6m").notes(), ["missed-runs"]);
    assert!(says(&run("Forbid", "1h").finding("missed-runs")["message"], "has not started 3 runs"));
    for policy in ["Allow", "Replace", "Forbid"] {
        assert_eq!(run(policy, "1m").findings(), &[] as &[Value], "{policy}");
    }
}

#[test]
fn a_dump_shows_runs_that_pile_up_hang_or_stop() {
    let seen = |spec: Value, time: &str| diagnose(&runs_for(time), &[cron_job(spec)], 23, |_| {}).codes();
    assert_eq!(seen(json!({}), "1h"), ["overlapping-runs"]);
    assert_eq!(seen(json!({"concurrencyPolicy": "Forbid"}), "1h"), ["missed-runs"]);
    assert_eq!(seen(json!({"concurrencyPolicy": "Forbid"}), "4m"), [""; 0]);
    assert_eq!(seen(json!({"suspend": true}), "1m"), [""; 0]);
    let hung = diagnose(&runs_for("1h"), &[cron_job(json!({"concurrencyPolicy": "Forbid"}))], 23, |_| {});
    assert_eq!((hung.notes(), &hung.tried("missed-runs", "delete")["works"]), (vec![], &json!(true)));
    let resumed = |items: &mut Vec<Value>| items[0]["spec"]["suspend"] = false.into();
    let stopped = diagnose("", &[cron_job(json!({"suspend": true}))], 23, resumed);
    assert!(says(&stopped.finding("missed-runs")["message"], "has missed 4 runs"));
}

#[test]
fn a_failed_run_is_reported_although_its_job_is_not_kept() {
    let forgetful = [cron_job(json!({"failedJobsHistoryLimit": 0, "jobTemplate": {"spec": {"backoffLimit": 0}}}))];
    let fails = runs_for("5s") + "exit_code = 1\n";
    assert_eq!(simulate(&format!("until = '7m'\n{fails}"), &[], &forgetful).codes(), ["failed"]);
    assert_eq!(diagnose(&fails, &forgetful, 7, |_| {}).codes(), ["failed"]);
    assert_eq!(diagnose(&runs_for("5s"), &forgetful, 7, |_| {}).codes(), [""; 0]);
}

#[test]
fn a_schedule_with_no_day_and_a_refused_job_are_reported() {
    let never = ask("plan -", &list(&[cron_job(json!({"schedule": "0 0 30 2 *"}))]));
    assert_eq!(never.codes(), ["missed-runs"]);
    let spec = json!({"hard": {"count/jobs.batch": "1"}});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec});
    let refused = simulate("until = '16m'", &[quota], &[cron_job(json!({}))]);
    assert!(says(&refused.finding("missed-runs")["why"], "exceeded quota: team"));
}

#[test]
fn a_failed_job_names_the_setting_that_ended_it() {
    let failure = |spec: Value| {
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "scan"}, "spec": spec});
        simulate(&(runs_for("2s") + "exit_code = 42"), &[], &[job]).finding("failed").clone()
    };
    assert!(says(&failure(job_spec("OnFailure"))["why"], "restartPolicy OnFailure"));
    assert!(!says(&failure(job_spec("Never"))["why"], "restartPolicy"));
    let rule = json!({"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}});
    let at_once = failure(patched(job_spec("Never"), json!({"podFailurePolicy": {"rules": [rule]}})));
    assert_eq!(at_once["field"]["path"], "spec.podFailurePolicy");
}

#[test]
fn a_raised_class_preempts_the_old_pods_and_an_unknown_one_gets_a_note() {
    let version = |class: &str| {
        let spec = json!({"replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 1}}});
        deployment(spec, patched(apart(), json!({"priorityClassName": class})))
    };
    let nodes = "[[node]]\nname = 'node'\ncount = 3\n[[image]]\nname = '*'\nready_in = '60s'";
    let raised = simulate(nodes, &[class("low", 1), class("high", 9), version("low")], &[version("high")]);
    assert_eq!(raised.codes(), ["downtime", "preempted"]);
    assert!(says(&raised.finding("preempted")["message"], "by its own new pods"));
    let lowered = simulate(nodes, &[class("low", 1), class("high", 9), version("high")], &[version("low")]);
    assert_eq!(lowered.codes(), [""; 0]);
    let unknown = simulate(nodes, &[version("low")], &[version("high")]);
    assert!(says(&unknown.finding("not-simulated")["message"], "preemption"));
}

#[test]
fn a_dump_shows_preemption_in_an_event() {
    let mut dump = crate::answer::live(&web("StatefulSet", json!({}), json!({}), json!({})), "get pods", "");
    assert_eq!(ask("diagnose -", &dump.to_string()).codes(), [""; 0]);
    let (about, metadata) =
        (json!({"kind": "Pod", "name": "web-1"}), json!({"name": "web-1.1", "namespace": "default"}));
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about, "reason": "Preempted"});
    dump["items"].as_array_mut().unwrap().push(event);
    assert_eq!(ask("diagnose -", &dump.to_string()).codes(), ["preempted"]);
}

#[test]
fn a_limit_range_that_refuses_new_pods_is_the_cause_of_a_stuck_rollout() {
    let spec = json!({"limits": [{"type": "Container", "default": {"cpu": "500m"}}]});
    let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}, "spec": spec});
    let requesting = |cpu: &str| {
        let new = web("Deployment", json!({}), json!({}), json!({"resources": {"requests": {"cpu": cpu}}}));
        simulate("", &[range.clone(), deployment(json!({}), json!({}))], &[new])
    };
    let stuck = requesting("1");
    assert!(says(&stuck.finding("stuck")["why"], "cpu limit of 500m, which is the default of limitrange/limits"));
    assert_eq!(stuck.finding("stuck")["field"]["path"], "spec.template.spec.containers[0].resources");
    assert_eq!(requesting("200m").codes(), [""; 0]);
}

#[test]
fn a_field_that_an_older_version_lacks_is_named() {
    let sidecar = json!({"initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}]});
    let on = |version: &str, object: Value| simulate(&format!("[cluster]\nkubernetes = '{version}'"), &[], &[object]);
    let old = on("1.28", deployment(json!({}), sidecar.clone()));
    assert_eq!(old.finding("older-version")["field"]["path"], "spec.template.spec.initContainers[0].restartPolicy");
    assert_eq!(on("1.29", deployment(json!({}), sidecar)).codes(), [""; 0]);
    let suspended =
        |suspend: bool| on("1.21", cron_job(json!({"jobTemplate": {"spec": {"suspend": suspend}}}))).codes();
    assert_eq!([suspended(true), suspended(false)], [vec!["older-version"], vec![]]);
}

#[test]
fn a_plan_on_assumed_nodes_says_that_a_raised_class_may_preempt() {
    let version = |name: &str| {
        list(&[class("low", 1), class("high", 9), deployment(json!({}), json!({"priorityClassName": name}))])
    };
    let notes = |old: &str, new: &str| {
        crate::answer::write(&format!("class-{old}.json"), version(old));
        ask(&format!("plan - --from class-{old}.json"), &version(new)).notes()
    };
    assert_eq!([notes("low", "high"), notes("high", "low")], [vec!["not-simulated"], vec![]]);
}

#[test]
fn a_scheduler_with_a_stale_cache_preempts_a_pod_that_it_has_just_bound() {
    let pod = |name: &str| {
        let container = json!({"name": name, "image": name, "resources": {"requests": {"cpu": "1"}}});
        let spec = json!({"priorityClassName": name, "containers": [container]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    };
    let head =
        "[[node]]\nname = 'n'\ncpu = '1'\n[[fault]]\nkind = 'stale-cache'\ncontroller = 'scheduler'\ndelay = '10s'";
    let answer = simulate(head, &[class("low", 1), class("high", 9)], &[pod("low"), pod("high")]);
    assert_eq!(answer.codes(), ["preempted"]);
}

#[test]
fn a_job_that_would_retry_for_ever_is_stuck_and_one_with_an_end_fails() {
    let run = |spec: Value| {
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "scan"}, "spec": patched(job_spec("Never"), spec)});
        simulate("image = [{name = 'scan:1', exits_in = '5s', exit_code = 42}]", &[], &[job])
    };
    let rule = json!({"action": "Ignore", "onExitCodes": {"operator": "In", "values": [42]}});
    let ignoring = |more| patched(json!({"podFailurePolicy": {"rules": [rule]}}), more);
    assert!(says(&run(ignoring(json!({}))).finding("stuck")["message"], "podFailurePolicy ignores them"));
    for (spec, outcome) in [
        (ignoring(json!({"parallelism": 3})), "stuck"),
        (ignoring(json!({"completionMode": "Indexed", "completions": 2, "backoffLimitPerIndex": 1})), "stuck"),
        (json!({"backoffLimit": i32::MAX}), "stuck"),
        (ignoring(json!({"activeDeadlineSeconds": 30_000})), "failed"),
        (json!({"backoffLimit": 50}), "failed"),
    ] {
        assert_eq!(run(spec.clone()).workload()["outcome"], outcome, "{spec}");
    }
}
